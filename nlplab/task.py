"""What a task supplies. Every general mode is written once against this class, which imports no torch."""

from __future__ import annotations

import csv
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa

from nlplab.config.settings import Settings, learning_settings
from nlplab.data.columns import Column
from nlplab.data.joins import join_by_id
from nlplab.data.splits import SplitRule, Splits, draw_split, load_splits
from nlplab.data.tables import TableReader, file_header
from nlplab.errors import UserError
from nlplab.files import inert
from nlplab.results import Predicted
from nlplab.stats.scorer import MeanScorer, Scorer

if TYPE_CHECKING:
    from nlplab.context import Context
    from nlplab.predictor import Predictor
    from nlplab.reports.sections import Section


class Task(ABC):
    # The metric that picks checkpoints and ranks a sweep: the first of these that is defined.
    objectives: tuple[str, ...]
    lower_is_better: tuple[str, ...] = ()
    stratify: str | None = None  # the label column whose classes every split gets in proportion
    notes_overlap = True  # false for a task that removes dev and test rows from train itself
    sample: Path | None = None  # a folder like data.dir
    sample_description = "model-written and model-labelled"
    predictions_file = "predictions.csv"

    def __init__(self, config: Settings) -> None:
        """Subclasses check their own keys here."""
        self.config = config
        self.decision: dict[str, Any] = {}  # what `decide` chose on dev; it is stored with the model

    # Reading

    @abstractmethod
    def columns(self) -> Sequence[Column]:
        """The inputs, the labels and, if rows have ids, a column named `id`."""

    def reader(self, labelled: bool = True) -> TableReader:
        columns = tuple(column for column in self.columns() if labelled or column.role != "label")
        return TableReader(columns, self.config.data.encoding, self.config.data.format)

    def input_columns(self) -> list[str]:
        return [column.name for column in self.columns() if column.role == "input"]

    def disjoint_columns(self) -> list[str]:
        """The columns in which no text may be on two sides of a split."""
        return self.input_columns()

    def split_rule(self) -> SplitRule:
        """A function like `draw_split`. If it marks rows as DROPPED, it must count them in a note."""
        return draw_split

    def splits(self, context: Context) -> Splits:
        return load_splits(self, context)

    # Training

    def predictor_class(self) -> type[Predictor]:
        return self.config.model.locate()

    def training(self, **changes: Any) -> Settings:
        """The settings that `fit` takes: the seed, `optim.*` and the trainer's keys that shape learning."""
        return learning_settings(self.config).replace(**{"seed": self.config.seed, **changes})

    def decide(self, dev: pa.Table, predictions: pa.Table) -> dict[str, Any]:
        """Choose what is left to choose, such as a threshold, from the dev predictions. JSON."""
        return {}

    def test(self, predictor: Predictor, splits: Splits, context: Context) -> dict[str, Predicted]:
        """The predictions that a training run is scored by."""
        predicted = {}
        for name, rows in splits.named().items():
            if name != "train":
                predicted[name] = Predicted(rows.table, predictor.predict_rows(rows.table))
                predictor.report_tallies(name)
            if name == "dev":
                self.decision = self.decide(rows.table, predicted[name].predictions)
        return predicted

    # Scoring

    @abstractmethod
    def items(self, rows: pa.Table, predictions: pa.Table) -> pa.Table:
        """One row of numbers per test item: all that the metrics need. It is stored, so it should hold no text."""

    def scorer(self, items: pa.Table) -> Scorer:
        return MeanScorer(items)

    def objective(self, values: Mapping[str, float]) -> tuple[str, float] | None:
        """The deciding metric's name, and its value signed so that higher is better."""
        for name in self.objectives:
            if math.isfinite(values.get(name, math.nan)):
                return name, -values[name] if name in self.lower_is_better else values[name]
        return None

    def sections(self, rows: pa.Table, predictions: pa.Table, scorer: Scorer) -> list[Section]:
        """The task's own parts of the report on the test rows."""
        return []

    # Predictions

    @abstractmethod
    def prediction_columns(self) -> Sequence[Column]:
        """The columns of a predictions file, beside the id."""

    def write_predictions(self, file: IO[str], rows: pa.Table, predictions: pa.Table, first: bool) -> None:
        """Append a batch of predictions. Ids stay exact, so that they can be joined and submitted."""
        columns = {name: list(map(inert, predictions[name].to_pylist())) for name in predictions.column_names}
        for column in self.columns():
            if column.role == "id":
                header = file_header(rows, column.name)
                columns = {header if header in column.headers[1:] else "id": rows[column.name].to_pylist(), **columns}
        writer = csv.writer(file, lineterminator="\n")
        if first:
            writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))

    def read_predictions(self, path: Path, rows: pa.Table) -> pa.Table:
        """Anyone's predictions, in the order of `rows`: joined by id if the task has ids."""
        ids = [replace(c, headers=(*c.headers, "id"), required=True) for c in self.columns() if c.role == "id"]
        ids = [replace(column, if_missing="Predictions are joined to the test rows by it.") for column in ids]
        reader = TableReader((*ids, *self.prediction_columns()))  # in UTF-8, as nlplab writes them
        predictions = pa.concat_tables(reader.batches([path]))
        if ids:
            return join_by_id(rows, predictions, path)
        if len(predictions) != len(rows):
            raise UserError(f"{path} has {len(predictions):,} rows, but the test set has {len(rows):,}.")
        return predictions
