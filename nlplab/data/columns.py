"""The columns that a task reads, and turning their cells into values."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from nlplab.errors import UserError

TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})  # only where a number is expected


def normal_name(name: str) -> str:
    """`Comment Text `, `comment-text` and `comment_text` are one column."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Column:
    name: str  # what the task calls it
    headers: tuple[str, ...]  # what a file may call it; the first that is present is read
    # text: kept exactly. category: trimmed, never empty. fraction: 0 to 1, or yes/no. number: any finite one.
    kind: Literal["text", "category", "fraction", "number"] = "text"
    # An input is what a model reads, a label what it learns, an id what its predictions are named by.
    role: Literal["id", "input", "label"] = "input"
    required: bool = True  # the file must have the column
    sparse: bool = False  # its numbers may be empty, and become NaN
    positive: tuple[str, ...] = ()  # for a fraction: these labels are 1 and all others 0
    within: tuple[float, float] = (-math.inf, math.inf)  # for a number: its bounds
    choices: tuple[str, ...] = ()  # for a category: all that it may be
    if_invalid: str = field(default="", compare=False)  # advice for a bad cell
    if_missing: str = field(default="", compare=False)  # advice, if data.columns does not name this column

    def parse(self, cells: pa.Array, header: str, lines: Sequence[int], place: str) -> pa.Array:
        """`lines` holds each cell's line number, and `place` is what precedes it in a message."""
        if self.kind == "text":
            return cells
        # Labels repeat, so each distinct cell is parsed once.
        encoded = pc.dictionary_encode(cells)
        values = []
        for cell in encoded.dictionary.to_pylist():
            try:
                values.append(self._value(cell.strip()))
            except ValueError as error:
                line = lines[pc.index(cells, cell).as_py()]
                found = f"is '{cell[:60]}'" if cell.strip() else "is empty"
                remedy = self.if_invalid or "Correct it or delete the row."
                raise UserError(f"{place} {line}: {header} {found}, {error} {remedy}") from None
        return pa.array(values, pa.string() if self.kind == "category" else pa.float64()).take(encoded.indices)

    def _value(self, cell: str) -> float | str:
        word = cell.casefold()
        numeric = self.kind != "category" and not self.positive
        if not cell or (numeric and word in MISSING):
            if self.sparse:
                return math.nan if self.kind != "category" else ""
            raise ValueError("but every row needs a value.")
        if self.kind == "category":
            if self.choices and cell not in self.choices:
                raise ValueError(f"which is not one of {', '.join(self.choices)}.")
            return cell
        if self.positive:
            return float(any(_same_label(word, label.strip().casefold()) for label in self.positive))
        number = TRUTH.get(word) if self.kind == "fraction" and word in TRUTH else _number(cell)
        if number is None:
            raise ValueError("which is not a number" + (", yes/no or true/false." if self.kind == "fraction" else "."))
        low, high = (0, 1) if self.kind == "fraction" else self.within
        if not low <= number <= high:
            raise ValueError(f"which is not between {low:g} and {high:g}.")
        return number


def _number(cell: str) -> float | None:
    try:
        number = float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _same_label(cell: str, label: str) -> bool:
    return cell == label or (_number(label) is not None and _number(cell) == _number(label))
