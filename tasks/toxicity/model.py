"""From texts to scores: what every toxicity model does in the same way."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from nlplab.config.settings import Settings
from nlplab.errors import UserError
from nlplab.hardware import Hardware
from nlplab.inference import map_rows
from nlplab.predictor import Predictor
from nlplab.pretrained import Pretrained
from nlplab.reports.progress import progress

from .preprocess import Preprocess
from .targets import SUBTYPE
from .windows import Windows

if TYPE_CHECKING:
    from nlplab.context import Context
    from nlplab.task import Task

    from .task import Toxicity

Scores = dict[str, np.ndarray]  # a probability for each text, under each output's name


@dataclass(frozen=True)
class Model:
    network: nn.Module  # maps `Tokens` to the logits of all its members, side by side
    outputs: list[list[str]]  # their names, for each member
    preprocess: Preprocess
    windows: Windows
    hardware: Hardware
    encoder: Pretrained | None = None  # the first member's, for transformers to load

    def __post_init__(self) -> None:
        self.network.to(self.hardware.device).eval()

    def score(self, texts: Sequence[str]) -> tuple[list[Scores], dict[str, int]]:
        """Each member's scores, which are the highest of a text's windows, and the remarks on long texts."""
        tokens, owners, remarks = self.windows.encode([self.preprocess(text) for text in texts])
        by_window = map_rows(lambda rows: self.network(tokens.take(rows)), tokens.lengths, self.hardware, in_pairs=True)
        logits = np.full((len(texts), by_window.shape[1]), -np.inf)  # float64, where the sigmoid keeps them apart
        np.maximum.at(logits, owners, by_window)
        columns = iter(torch.from_numpy(logits.T.copy()).sigmoid().numpy())
        return [{name: next(columns) for name in names} for names in self.outputs], remarks


def score_all(models: Sequence[Model], texts: Sequence[str]) -> tuple[list[Scores], dict[str, int]]:
    members: list[Scores] = []
    remarks: dict[str, int] = {}
    with progress("Predicting", len(models) * len(texts)) as bar:
        for model in models:
            with bar.part(len(texts)):
                scores, own = model.score(texts)
            members += scores
            remarks |= {remark: max(rows, remarks.get(remark, 0)) for remark, rows in own.items()}
    return members, remarks


class ToxicityPredictor(Predictor):
    task: Toxicity
    models: list[Model]

    def combine(self, members: list[Scores]) -> Scores:
        (scores,) = members
        return scores

    def predict_table(self, rows: pa.Table) -> pa.Table:
        members, remarks = score_all(self.models, rows["text"].to_pylist())
        for remark, count in remarks.items():
            self.tally(remark, count)
        scores, threshold = self.combine(members), self.task.threshold
        columns = {"prediction": scores["target"]}
        columns |= {name.removeprefix(SUBTYPE): scores[name] for name in self.wanted_subtypes(list(scores))}
        if self.task.config.task.write_flag and threshold is not None:
            columns["flagged"] = np.where(scores["target"] >= threshold, "yes", "no")
        elif self.task.config.task.write_flag and not self.context.training:  # there, dev comes before the threshold
            raise UserError("task.write_flag needs a threshold, and this run stored none. Add task.threshold=0.5.")
        return pa.table(columns)

    def wanted_subtypes(self, outputs: list[str]) -> list[str]:
        if not self.task.config.task.write_subtypes:
            return []
        subtypes = [name for name in outputs if name.startswith(SUBTYPE)]
        if not subtypes and not self.context.training:
            raise UserError("This model learnt no subtypes: its training file had none. Leave out task.write_subtypes.")
        return subtypes


class SingleModel(ToxicityPredictor):
    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        super().__init__(task, folder, context)
        task.config.check_range("model.max_length", 3, whole=True)
        self.models = [self.load(folder, task.config.model, task.config.task.max_windows, context)]

    @staticmethod
    @abstractmethod
    def load(folder: Path, model: Settings, max_windows: int, context: Context) -> Model:
        """Of the `model` settings, it reads `max_length` and `preprocess`."""

    def exported_outputs(self) -> list[str]:
        return ["target", *self.wanted_subtypes(self.models[0].outputs[0])]
