"""The whole filter: rules, then SentVec, then selection. Scores are cached, so a new threshold costs nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nlplab.config.settings import Settings, as_list
from nlplab.context import Context
from nlplab.data.rows import Rows, read_rows, write_rows
from nlplab.errors import UserError
from nlplab.reports.terminal import counted, note

from ..bpe import Bpe, learn_model
from ..languages import Language
from ..reader import SIDES, ParallelReader
from .corpus import Corpus
from .cross_entropy import lowest, score_cross_entropy
from .ngram import MAX_ORDER
from .rules import CODES, REASONS, apply_rules

MIN_SIMILARITY = {"trained": 0.2, "encoder": 0.4}
# SentVec trains the same way whatever the translation model's settings are.
SENTVEC_TRAINING = {
    **{"schedule": "linear", "warmup": 0.05, "batch_size": 64, "batch_tokens": 4096, "patience": None},
    **{"max_steps": -1, "max_time": None, "accumulate_grad_batches": 1, "limit_train_batches": None},
    "muon": False,
}


@dataclass(frozen=True)
class Verdicts:
    codes: np.ndarray  # (pairs,) indices into REASONS; 0 is kept
    sizes: list[int]  # the pairs in each part of the corpus
    scores: dict[str, np.ndarray]  # `similarity` and `cross_entropy`, where measured

    def tally(self) -> dict[str, int]:
        counts = np.bincount(self.codes, minlength=len(REASONS)).tolist()
        return {reason: count for reason, count in zip(REASONS, counts, strict=True) if count or reason == "kept"}


class Filter:
    def __init__(self, config: Settings, reader: ParallelReader, training: Settings) -> None:
        """`training` comes from `Task.training`."""
        _check(config)
        self.config, self.settings, self.reader = config, config.filter, reader
        self.training = training.replace(**SENTVEC_TRAINING)
        self.languages = [Language(code) for code in reader.languages]
        self.sides = list(SIDES) if self.settings.selection.method == "axelrod" else [self.settings.selection.side]

    def kept_rows(self, context: Context, rows: Rows, dev: Rows, test: Rows) -> Rows:
        verdicts = self.judge(context, Corpus([rows]), [dev, test], self.domain(context, dev))
        removed = verdicts.tally()
        kept = removed.pop("kept")
        if not removed:
            return rows
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in removed.items())
        if not kept:
            remedy = "To test on the training pairs, set task.remove_overlap=false." * ("overlap" in removed)
            raise UserError(f"No training pair is left after filtering: {reasons}. {remedy or 'Check the files.'}")
        note(f"Removed {len(rows) - kept:,} of {counted(len(rows), 'training pair')}: {reasons}.")
        return keep_rows(context, "keep", rows, verdicts.codes == 0)

    def domain(self, context: Context, dev: Rows | None) -> Rows | None:
        """The clean in-domain rows, if a method needs them. For Moore-Lewis, text in one language will do."""
        trains = self.settings.sentvec.method == "trained"
        if not (trains or self.settings.selection.method):
            return None
        if sources := as_list(self.settings.domain.files):
            columns = tuple(replace(c, required=trains or c.name in self.sides) for c in self.reader.columns)
            return read_rows(context, "domain", replace(self.reader, columns=columns), list(map(str, sources)))
        if dev is None:
            raise UserError("Selection and SentVec's training need in-domain pairs. Add filter.domain.files=PREFIX.")
        note("The filter takes dev as its domain, which flatters dev scores. Name other text in filter.domain.files.")
        return dev

    def judge(self, context: Context, corpus: Corpus, held_out: Sequence[Rows], domain: Rows | None) -> Verdicts:
        banned = list(held_out) if self.config.task.remove_overlap else []
        inputs = {"languages": self.languages, "rules": self.settings.rules, "held_out": banned}
        stage = context.stage("rules", apply_rules, corpus=corpus, **inputs)
        codes, scores = np.load(stage.path / "codes.npy"), {}
        if method := self.settings.sentvec.method:
            scores["similarity"] = self._similarities(context, corpus, codes == 0, domain)
            least = self.settings.sentvec.min_similarity
            codes[scores["similarity"] < (MIN_SIMILARITY[method] if least is None else least)] = CODES["similarity"]
        if self.settings.selection.method:
            assert domain is not None
            scores["cross_entropy"] = self._cross_entropies(context, corpus, codes == 0, domain)
            codes[(codes == 0) & ~lowest(scores["cross_entropy"], self.settings.selection.keep)] = CODES[
                "out_of_domain"
            ]
        return Verdicts(codes, stage.info["sizes"], scores)

    def _similarities(self, context: Context, corpus: Corpus, alive: np.ndarray, domain: Rows | None) -> np.ndarray:
        from .sentvec import EncoderSentVec, SentVec, TrainedSentVec, score_similarity  # the rules need no torch

        settings = self.settings.sentvec
        sentvec: SentVec
        if settings.method == "encoder":
            sentvec = EncoderSentVec.find(context, settings)
        else:
            assert domain is not None
            trained = TrainedSentVec.train(context, domain, self.languages, settings, self.training)
            sentvec = TrainedSentVec(trained.path, settings.max_length)
        stage = context.stage("similarity", score_similarity, True, corpus=corpus, alive=alive, sentvec=sentvec)
        return np.load(stage.path / "scores.npy")

    def _cross_entropies(self, context: Context, corpus: Corpus, alive: np.ndarray, domain: Rows) -> np.ndarray:
        # All models of a side share the BPE of the domain's text, in which nothing is unknown.
        languages = dict(zip(SIDES, self.languages, strict=True))
        models = [learn_model(context, domain, {side: (languages[side], None)}) for side in self.sides]
        inputs: dict[str, Any] = {"domain": domain, "bpe": Bpe(models[0], models[-1]), "sides": self.sides}
        inputs |= {"order": self.settings.selection.order, "seed": self.config.data.seed}
        stage = context.stage("cross-entropy", score_cross_entropy, corpus=corpus, alive=alive, **inputs)
        return np.load(stage.path / "scores.npy")


def keep_rows(context: Context, name: str, rows: Rows, kept: np.ndarray) -> Rows:
    stage = context.stage(name, _write_kept, rows=rows, kept=kept)
    return Rows.open(stage.path / "rows.arrow", stage.key)


def _write_kept(context: Context, folder: Path, rows: Rows, kept: np.ndarray) -> None:
    write_rows(folder / "rows.arrow", (table for _, table in Corpus([rows]).chosen(kept)))


def _check(config: Settings) -> None:
    for key in ("min_words", "max_words", "max_ratio"):
        config.check_range(f"filter.rules.{key}", 1, optional=True)
    for key in ("truncated_ratio", "min_own_script", "max_foreign_script", "other_language"):
        config.check_range(f"filter.rules.{key}", 0, 1, optional=True)
    config.check_range("filter.rules.ratio_slack", 0)
    for method, valid in (("selection", ("moore_lewis", "axelrod")), ("sentvec", MIN_SIMILARITY)):
        if config.filter[method].method is not None:
            config.check_choice(f"filter.{method}.method", valid)
    config.check_choice("filter.selection.side", SIDES)
    config.check_range("filter.selection.keep", 1e-9)
    config.check_range("filter.selection.order", 1, MAX_ORDER, whole=True)
    config.check_choice("filter.sentvec.pooling", ("mean", "first", "pooled"))
    config.check_range("filter.sentvec.min_similarity", -1, 1, optional=True)
    config.check_range("filter.sentvec.dropout", 0, 0.99)
    config.check_range("filter.sentvec.lr", 0)
    for key, least in (("max_length", 3), ("width", 2), ("layers", 1), ("epochs", 1)):
        config.check_range(f"filter.sentvec.{key}", least, whole=True)
    if config.filter.sentvec.width % 2:
        raise UserError(f"filter.sentvec.width={config.filter.sentvec.width} is not valid. Give an even number.")
