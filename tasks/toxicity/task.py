"""The toxicity task: its columns, threshold and metrics."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.columns import Column, normal_name
from nlplab.data.splits import Splits
from nlplab.data.tables import headers
from nlplab.errors import UserError
from nlplab.reports.sections import Section
from nlplab.reports.terminal import note
from nlplab.stats.ranking import choose_threshold
from nlplab.stats.scorer import Scorer
from nlplab.task import Task

from . import report
from .identities import with_identities
from .metrics import IDENTITY, OBJECTIVES, JigsawScorer
from .targets import SUBTYPE, is_set, memberships

# A file may lack any of Jigsaw's own columns. One that the user names must be there, or a typo would go unnoticed.
JIGSAW_COLUMNS = frozenset(
    {"severe_toxicity", "obscene", "identity_attack", "insult", "threat", "male", "female", "christian", "jewish"}
    | {"homosexual_gay_or_lesbian", "muslim", "black", "white", "psychiatric_or_mental_illness"}
)


class Toxicity(Task):
    objectives = OBJECTIVES
    lower_is_better = ("flagged",)
    stratify = "target"
    sample = Path(__file__).with_name("sample")

    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        config.check_choice("task.target_weights", ("balanced", "equal"))
        config.check_choice("task.sample_weights", ("none", "reference", "metric"))
        config.check_range("task.min_identity_rows", 1, whole=True)
        config.check_range("task.max_windows", 1, whole=True)
        config.check_range("task.pair_loss", 0)
        for key in ("min_precision", "max_fpr", "threshold"):
            config.check_range(f"task.{key}", 0, 1, optional=True)

    def columns(self) -> list[Column]:
        task, names = self.config.task, self.config.data.columns
        positive = tuple(map(str, task.positive))
        advice = "" if positive else "Correct it or, for labels of your own, list the toxic ones: task.positive=[a,b]."
        target = headers(names.target, "target", "toxicity")
        columns = [
            Column("id", headers(names.id, "id"), role="id", required=names.id != "id"),
            Column("text", headers(names.text, "comment_text", "text")),
            Column("target", target, "fraction", "label", positive=positive, if_invalid=advice),
        ]
        for prefix, key in ((SUBTYPE, "subtypes"), (IDENTITY, "identities")):
            for name in dict.fromkeys(normal_name(str(name)) for name in task[key]):
                required, why = name not in JIGSAW_COLUMNS, f"task.{key} names it."
                columns.append(
                    Column(prefix + name, (name,), "fraction", "label", required, sparse=True, if_missing=why)
                )
        if names.weight:
            columns.append(Column("weight", headers(names.weight), "number", "label", required=False))
        if task.annotator_weights:
            columns.append(Column("annotators", headers(names.annotators), "number", "label", required=False))
        return columns

    def splits(self, context: Context) -> Splits:
        splits, task = super().splits(context), self.config.task
        toxic = is_set(splits.train.table["target"].to_numpy())
        if toxic.all() or not toxic.any():
            remedy = "Check task.positive against the labels." if task.positive else "Both kinds are needed."
            raise UserError(f"{'All' if toxic.all() else 'None'} of the training rows are toxic. {remedy}")
        for column in self.columns():
            if column.name in ("weight", "annotators") and column.name not in splits.train.table.column_names:
                raise UserError(f"The training rows have no column '{column.headers[0]}' to weigh them by.")
        return splits

    def prediction_columns(self) -> list[Column]:
        return [Column("prediction", ("prediction",), "number", if_missing="It holds each row's score.")]

    def decide(self, dev: pa.Table, predictions: pa.Table) -> dict[str, Any]:
        task, toxic = self.config.task, is_set(dev["target"].to_numpy())
        if task.threshold is not None:
            return {"threshold": task.threshold}
        threshold = choose_threshold(toxic, predictions["prediction"].to_numpy(), task.min_precision, task.max_fpr)
        if threshold is None:
            one_class = toxic.all() or not toxic.any()
            reason = "dev holds one class only" if one_class else "none meets task.min_precision or task.max_fpr on dev"
            note(f"No threshold is stored: {reason}.")
        return {"threshold": threshold}

    @property
    def threshold(self) -> float | None:
        fixed = self.config.task.threshold
        return self.decision.get("threshold") if fixed is None else fixed

    def items(self, rows: pa.Table, predictions: pa.Table) -> pa.Table:
        scores = predictions["prediction"].to_numpy().astype(float)
        items = {"toxic": is_set(rows["target"].to_numpy()), "score": scores}
        if self.threshold is not None:
            items["flagged"] = scores >= self.threshold
        return pa.table(items | memberships(with_identities(rows) if self.config.task.infer_identities else rows))

    def scorer(self, items: pa.Table) -> JigsawScorer:
        return JigsawScorer(items, self.config.task.min_identity_rows)

    def sections(self, rows: pa.Table, predictions: pa.Table, scorer: Scorer) -> list[Section]:
        assert isinstance(scorer, JigsawScorer)
        report.note_what_is_missing(scorer, self.config.task.min_identity_rows)
        return report.sections(rows, scorer, self.threshold)
