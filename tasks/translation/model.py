"""What all translation models share as predictors."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from nlplab.config.settings import Settings, as_list
from nlplab.context import Context
from nlplab.errors import UserError
from nlplab.files import read_json, write_json
from nlplab.predictor import Predictor
from nlplab.runs import Run
from nlplab.task import Task

from .languages import Language
from .search import Search
from .seq2seq import Generator, Vocabulary
from .translator import Translator

LANGUAGES = "languages.json"


class TranslationModel(Predictor):
    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        super().__init__(task, folder, context)
        config = task.config
        config.check_range("model.max_length", 8, whole=True)
        folders = [folder, *(model_of(config, str(run)) for run in as_list(config.ensemble.runs))]
        check_languages(config, folder)
        first, *others = (self.open(one, context, config.model.max_length) for one in folders)
        self.translator, self.search = first.joined(others).ready(), Search(**config.decode)
        self.random = torch.Generator().manual_seed(config.seed)

    @staticmethod
    @abstractmethod
    def load(folder: Path) -> tuple[Generator, Vocabulary]:
        """What the training stage saved."""

    @classmethod
    def open(cls, folder: Path, context: Context, max_length: int) -> Translator:
        """The translator in a run's model/ or a training stage's folder."""
        network, vocabulary = cls.load(folder)
        network.to(context.hardware.device).eval()
        target = Language(read_json(folder / LANGUAGES)["target"])
        return Translator([network], vocabulary, target, fitting_length(network, max_length), context.hardware)

    @staticmethod
    def recipe(task: Task) -> Settings:
        """The settings that `TranslationLearner` takes."""
        config = task.config
        config.check_range("model.max_length", 8, whole=True)
        config.check_range("model.label_smoothing", 0, 0.99)
        config.check_range("model.average_checkpoints", 1, whole=True)
        # Dev is searched greedily, so the keys of other searches must not make a finished training look stale.
        greedy = config.decode.replace(
            method="greedy", beam=1, margin=None, length_penalty=0.0, temperature=1.0, top_k=None
        )
        return config.model.only("max_length", "label_smoothing", "average_checkpoints").replace(
            decode=greedy,
            bleu_tokenizer=task.bleu_tokenizer,  # type: ignore[attr-defined]
            languages=config.task.only("source", "target"),
        )

    def predict_table(self, rows: pa.Table) -> pa.Table:
        found = self.translator.n_best(rows["source"].to_pylist(), self.search, self.random)
        best = [options[0] for options in found]
        split = f"longer than {self.translator.max_length} tokens (model.max_length) and translated in pieces"
        self.tally(split, sum(one.pieces > 1 for one in best))
        self.tally("stopped at the output limit (decode.length_ratio)", sum(one.at_limit for one in best))
        columns = {"translation": pa.array([one.text for one in best], pa.large_string())}
        if self.search.n_best > 1:
            fields = ("text", "score", "log_probability")
            columns["n_best"] = pa.array([[{f: getattr(one, f) for f in fields} for one in line] for line in found])
        return pa.table(columns)

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """log P(target | source) of each pair."""
        if len(sources) != len(targets):
            raise UserError(f"score got {len(sources):,} sources but {len(targets):,} targets.")
        return self.translator.score(sources, targets)


def fitting_length(network: Generator, max_length: int) -> int:
    return min(max_length, network.max_output or max_length)


def save_languages(folder: Path, recipe: Settings) -> None:
    write_json(folder / LANGUAGES, recipe.languages)


def check_languages(config: Settings, folder: Path) -> None:
    saved = read_json(folder / LANGUAGES)
    if saved != config.task.only("source", "target"):
        raise UserError(
            f"{folder.parent} translates from {saved['source']} to {saved['target']}, not from {config.task.source} "
            f"to {config.task.target}. Set task.source and task.target to match, or train another model."
        )


def model_of(config: Settings, name: str, kinds: Sequence[str] = ()) -> Path:
    """The model/ of another finished run, which must be of this direction, and of this kind or one of `kinds`."""
    run, task, kinds = Run(Path(name)), config.task.kind, kinds or [config.model.kind]
    trained = run.info["kind"] == "train" and run.finished
    if not trained or run.choices["task"] != task or run.choices["model"] not in kinds:
        raise UserError(f"{name} is not a finished run of task={task} model={' or '.join(kinds)}. Name one.")
    run.check_model()
    check_languages(config, run.path / "model")
    return run.path / "model"
