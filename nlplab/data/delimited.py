"""Rows of delimited text. The header is the line that names the wanted columns, and it gives the separator."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from nlplab.data.streams import MAX_ROW_CHARACTERS, too_long
from nlplab.errors import UserError
from nlplab.reports.terminal import counted, note

NumberedRows = Iterator[tuple[int, list[str]]]
SEPARATORS = ("\t", ",", ";", "|")
NO_SEPARATOR = "\x1f"
HEADER_SEARCH_LINES = 20
HEADER_CHARACTERS = 1_000_000
QUOTING_SEARCH_LINES = 20_000
_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')


def first_lines(lines: Iterator[str], count: int) -> list[str]:
    """Take up to `count` lines, stopping early if they are huge."""
    taken, size = [], 0
    for line in itertools.islice(lines, count):
        taken.append(line)
        if (size := size + len(line)) > MAX_ROW_CHARACTERS:
            break
    return taken


def find_header(
    head: Sequence[str], matches: Callable[[list[str]], int], separators: Sequence[str] = SEPARATORS
) -> tuple[int, str, list[str]]:
    """The index, separator and cells of the line that matches best; failing that, of the first with several cells."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    starts = [(index, line[:HEADER_CHARACTERS].replace("\r", " ")) for index, line in enumerate(head) if line.strip()]
    candidates = (
        (index, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for index, line in starts
        for separator in separators
    )
    index, separator, cells = max(candidates, key=lambda c: (n := matches(c[2]), -c[0], n or len(c[2])))
    return index, separator if len(cells) > 1 else NO_SEPARATOR, cells


def note_title(path: Path, lines: int) -> None:
    if lines:
        note(f"{path.name}: skipped {counted(lines, 'line')} above the header.")


def split_rows(
    lines: Iterator[str], first_number: int, separator: str, width: int, name: str, padded: bool
) -> NumberedRows:
    """`padded`: a space follows each separator, as people type it."""
    if separator == "\t":
        head = first_lines(lines, QUOTING_SEARCH_LINES)
        lines = itertools.chain(head, lines)
        if not _uses_quoting(head, width):
            yield from enumerate((line.removesuffix("\n").split("\t") for line in lines), first_number)
            return
    number, size = first_number, 0

    def measured() -> Iterator[str]:
        nonlocal size
        for line in lines:
            if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                raise too_long(f"{name}, line {number} (is a quote left open?)")
            yield line

    reader = csv.reader(measured(), delimiter=separator, strict=True, skipinitialspace=padded)
    try:
        for cells in reader:
            yield number, cells
            number, size = first_number + reader.line_num, 0
    except csv.Error as error:
        raise UserError(
            f'{name}, line {number}: a quote is not closed properly ({error}). A cell that holds a " must be '
            'wrapped in quotes, with the inner one doubled: "she said ""hi""".'
        ) from error


def _uses_quoting(head: list[str], width: int) -> bool:
    """In plain TSV a quote is text. Spreadsheets and pandas quote TSV as they do CSV, which leaves clear traces."""
    rows = [line.removesuffix("\n").split("\t") for line in head if line.strip()]
    with_quotes = [cell for row in rows for cell in row if '"' in cell]
    if any(len(row) != width for row in rows):  # a quoted line break or tab
        return any(cell.startswith('"') for cell in with_quotes)
    if not with_quotes or not all(map(_QUOTED_CELL.fullmatch, with_quotes)):
        return False
    return any('""' in cell[1:-1] for cell in with_quotes) or all('"' in "".join(row) for row in rows)
