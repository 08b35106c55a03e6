"""A model: the recipe that trains it, and its use once trained. `model._target_` names a subclass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from nlplab.data.tables import BATCH_ROWS
from nlplab.errors import UserError
from nlplab.reports import terminal
from nlplab.reports.progress import progress

if TYPE_CHECKING:
    from nlplab.context import Context
    from nlplab.data.splits import Splits
    from nlplab.reports.sections import Section
    from nlplab.task import Task


class Predictor(ABC):
    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        """Subclasses load the model from `folder`, which is all that they may need."""
        self.task, self.folder, self.context = task, folder, context
        self.tallies: dict[str, int] = {}  # a remark about rows, such as "cut to 220 tokens", and how many it fits

    @classmethod
    @abstractmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        """The recipe: call stages, and return the folder that becomes the run's model/."""

    @abstractmethod
    def predict_table(self, rows: pa.Table) -> pa.Table:
        """One row of predictions for each of a few thousand rows of inputs."""

    def sections(self) -> list[Section]:
        """The model's own parts of the run's report."""
        return []

    def export(self, folder: Path) -> str:
        """Write the model for other libraries into an empty folder. Returns a line on how to use it."""
        raise UserError(f"model={self.task.config.model.kind} has no export. Use nlplab.load(RUN) or mode=predict.")

    def predict_rows(self, rows: pa.Table) -> pa.Table:
        """`predict_table` for any number of rows."""
        with progress("Predicting", len(rows)) as bar:
            parts = []
            for start in range(0, len(rows), BATCH_ROWS):
                chunk = rows.slice(start, BATCH_ROWS)
                with bar.part(len(chunk)):
                    parts.append(self.predict_chunk(chunk))
        return pa.concat_tables(parts)

    def predict_chunk(self, rows: pa.Table) -> pa.Table:
        """A task whose work grows with the whole text sets task.max_characters, so that no row holds up the rest."""
        limit = self.task.config.task.get("max_characters")
        for name in self.task.input_columns() if limit else []:
            cut = pc.sum(pc.greater(pc.utf8_length(rows[name]), limit)).as_py()
            self.tally(f"cut to {limit:,} characters (task.max_characters)", cut)
            rows = rows.set_column(rows.column_names.index(name), name, pc.utf8_slice_codeunits(rows[name], 0, limit))
        return self.predict_table(rows)

    def predict(self, inputs: Iterable[str] | Iterable[Sequence[str]]) -> list[Any]:
        """A prediction for each text, or each tuple of texts: a plain value, or a dict if it has several parts."""
        names = self.task.input_columns()
        if isinstance(inputs, str):
            raise UserError("predict takes a list. For one text, write predict([text])[0].")
        rows = [(item,) if isinstance(item, str) else item for item in inputs]
        for index, row in enumerate(rows):
            if not isinstance(row, tuple | list) or [isinstance(text, str) for text in row] != [True] * len(names):
                wanted = "a string" if len(names) == 1 else f"a tuple of {len(names)} strings"
                raise UserError(f"Input {index} is {row!r:.80}, but each must be {wanted}.")
        if not rows:
            return []
        with terminal.fresh_notes(show_progress=False), terminal.quiet_libraries():
            columns = {name: pa.array([row[i] for row in rows], pa.large_string()) for i, name in enumerate(names)}
            predictions = self.predict_rows(pa.table(columns))
            self.report_tallies("input")
        return predictions.column(0).to_pylist() if predictions.num_columns == 1 else predictions.to_pylist()

    def tally(self, remark: str, rows: int) -> None:
        if rows:
            self.tallies[remark] = self.tallies.get(remark, 0) + rows

    def report_tallies(self, which: str) -> None:
        for remark, rows in self.tallies.items():
            terminal.note(f"{terminal.counted(rows, f'{which} row')} {'was' if rows == 1 else 'were'} {remark}.")
        self.tallies.clear()
