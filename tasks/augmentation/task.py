"""The augmentation task: a text classifier whose training rows may be multiplied first."""

from __future__ import annotations

import csv
import re
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.columns import Column
from nlplab.data.splits import Splits
from nlplab.data.tables import TableReader, headers
from nlplab.errors import UserError
from nlplab.files import inert
from nlplab.reports.sections import Section, Table
from nlplab.results import Predicted
from nlplab.runs import Run
from nlplab.stats.scorer import Scorer
from nlplab.task import Task

from . import report
from .metrics import ClassScorer
from .reader import LabelledReader
from .splits import LabelledSplits, classes_of, only_classes, read_splits

if TYPE_CHECKING:
    from nlplab.predictor import Predictor

    from .pipeline import Pipeline


class Augmentation(Task):
    objectives = ("accuracy",)
    stratify = "label"
    sample = Path(__file__).with_name("sample")

    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        config.check_range("task.min_confidence", 0, 1)
        config.check_range("task.small_rows", 0, whole=True)
        config.check_range("task.folds", 2, whole=True)
        if config.mode.kind != "study":  # which takes a list of sizes
            config.check_range("data.per_class", 1, whole=True, optional=True)
        self.fallback = str(config.task.fallback).strip()
        if config.task.fallback is None or not self.fallback:
            raise UserError("task.fallback is empty. Give a label, such as unknown.")
        if config.data.kind == "hub" and config.data.dir:  # a preset's files, downloaded by the user
            config.put("data.kind", "files")
        self.pipeline: Pipeline | None = None  # set by training
        self.generated: list[list[str]] = []  # examples of what it added

    def columns(self) -> list[Column]:
        names = self.config.data.columns
        label = Column("label", headers(names.label, "label"), "category", "label")
        return [Column("text", headers(names.text, "text")), label]

    def reader(self, labelled: bool = True) -> TableReader:
        plain = super().reader(labelled)
        reader = LabelledReader(plain.columns, plain.encoding, plain.format)
        return only_classes(reader, self._run_classes) if self.config.mode.kind == "evaluate" else reader

    @cached_property
    def _run_classes(self) -> list[str]:
        classes = Run(Path(self.config.run)).info.get("decision", {}).get("classes")
        return [*classes, self.fallback] if classes else []

    def splits(self, context: Context) -> LabelledSplits:
        splits, spellings = read_splits(self, context), dict[str, str]()
        for name in classes_of(splits.train.table):
            if (other := spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)) != name:
                raise UserError(
                    f"The training labels '{other}' and '{name}' differ only in case or in the form of a letter. "
                    "Spell them alike or, if they are two classes, rename one."
                )
        return splits.thinned(self.config.data.per_class, self.config.seed)

    def test(self, predictor: Predictor, splits: Splits, context: Context) -> dict[str, Predicted]:
        assert isinstance(splits, LabelledSplits) and self.pipeline
        if splits.folds is None:
            predicted = super().test(predictor, splits, context)
        else:
            trial = self.pipeline.trial(context, "fold", splits, self.config.data.per_class, self.config.seed)
            predicted = {"test": Predicted(splits.test.table, self.with_fallback(trial.predictions, predictor))}
            predictor.report_tallies("test")
        self.decision = {"classes": classes_of(splits.train.table)}
        return predicted

    def with_fallback(self, predictions: pa.Table, predictor: Predictor) -> pa.Table:
        unsure = predictions["confidence"].to_numpy() < self.config.task.min_confidence
        predictor.tally(f"below task.min_confidence, and labelled '{self.fallback}'", int(unsure.sum()))
        return predictions.set_column(0, "label", pc.if_else(unsure, self.fallback, predictions["label"]))

    def items(self, rows: pa.Table, predictions: pa.Table) -> pa.Table:
        return pa.table({"label": rows["label"], "predicted": predictions["label"]})

    def scorer(self, items: pa.Table) -> ClassScorer:
        return ClassScorer(items, self.fallback)

    def sections(self, rows: pa.Table, predictions: pa.Table, scorer: Scorer) -> list[Section]:
        assert isinstance(scorer, ClassScorer)
        parts = report.sections(rows, predictions, scorer, self.config.task.min_confidence)
        if self.generated:
            title = f"Rows written by {self.config.augmenter.kind}"
            parts.append(Table(title, ["label", "original", "new"], self.generated, quotes_data=True))
        return parts

    def prediction_columns(self) -> list[Column]:
        return [
            Column("label", ("label", "prediction"), "category", if_missing="It holds each row's predicted class."),
            Column("confidence", ("confidence",), "number", required=False),
            Column("text", ("text",), required=False),
        ]

    def write_predictions(self, file: IO[str], rows: pa.Table, predictions: pa.Table, first: bool) -> None:
        columns: dict[str, Any] = {"text": map(inert, rows["text"].to_pylist())} if "text" in rows.column_names else {}
        columns["label"] = map(_label_cell, predictions["label"].to_pylist())
        if "confidence" in predictions.column_names:
            columns["confidence"] = predictions["confidence"].to_pylist()
        write_columns(file, columns, first)

    def read_predictions(self, path: Path, rows: pa.Table) -> pa.Table:
        """Rows have no ids, so they are matched by order, which the texts must confirm where both sides have them."""
        predictions = super().read_predictions(path, rows)
        if "text" in rows.column_names and "text" in predictions.column_names:
            pairs = zip(rows["text"].to_pylist(), predictions["text"].to_pylist(), strict=True)
            for number, (wanted, given) in enumerate(pairs, 1):
                if given.casefold().split() not in (wanted.casefold().split(), inert(wanted).casefold().split()):
                    raise UserError(
                        f"{path}: prediction {number:,} is for '{given[:60]}', but that test row is '{wanted[:60]}'. "
                        "Predictions must be in the order of the test rows."
                    )
        written = {_label_cell(name): name for name in classes_of(rows)}
        labels = pa.array([written.get(label, label) for label in predictions["label"].to_pylist()], pa.string())
        if not {*written.values(), self.fallback} & {*labels.to_pylist()} and len(written) > 1:
            raise UserError(
                f"{path} predicts labels such as '{labels[0]}', but the test set's classes are "
                f"{', '.join(list(written.values())[:10])}. Write the predictions with those names."
            )
        return predictions.set_column(predictions.column_names.index("label"), "label", labels)


def _label_cell(label: str) -> str:
    return label if re.fullmatch(r"[+-]\d+(\.\d+)?", label) else inert(label)  # the class -1 is no formula


def write_columns(file: IO[str], columns: dict[str, Any], header: bool, separator: str = ",") -> None:
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    # With "\n" as the terminator, older Pythons leave a lone CR unquoted, and it would end the row for a reader.
    quoting = csv.writer(file, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    if header:
        writer.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        (quoting if "\r" in str(row[0]) else writer).writerow(row)
