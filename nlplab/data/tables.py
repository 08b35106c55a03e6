"""The one reader of tables: CSV, TSV, JSON, Parquet, Excel and plain lines, as a stream of Arrow batches."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from nlplab.config.settings import as_list
from nlplab.data import delimited, records
from nlplab.data.columns import Column, normal_name
from nlplab.data.delimited import NumberedRows
from nlplab.data.streams import (
    COMPRESSIONS,
    MAX_ROW_CHARACTERS,
    STDIN,
    decode_lines,
    empty,
    existing,
    open_bytes,
    shown,
    too_long,
)
from nlplab.errors import UserError, suggest
from nlplab.reports.terminal import counted, note

FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".txt": "txt",
}
SPLIT_STEMS = {"train": ["train"], "dev": ["dev", "val", "valid", "validation"], "test": ["test"]}
BATCH_ROWS = 8192
MAX_COLUMNS = 20_000


@dataclass(frozen=True)
class TableReader:
    """A task with another kind of file subclasses this and overrides `files`, `find` and `batches`."""

    columns: tuple[Column, ...]
    encoding: str | None = None  # data.encoding; unset: the file must be UTF-8
    format: str | None = None
    headerless: tuple[str, ...] = ()  # the columns, in order, of a file that has no header
    separators: tuple[str, ...] = delimited.SEPARATORS  # a file that has no header uses the first

    def files(self, source: str) -> list[Path]:
        """The files behind one value of data.train, data.dev, data.test or input."""
        return [existing(Path(source))]

    def find(self, folder: Path, stems: Sequence[str]) -> str | None:
        """The source in `folder` that is named by one of `stems`."""
        found = []
        for path in sorted(folder.iterdir()):
            stem, *suffixes = path.name.lower().split(".")
            known = all(f".{suffix}" in (*FORMATS, *COMPRESSIONS, ".zip") for suffix in suffixes)
            if stem in stems and suffixes and known and path.is_file():
                found.append(path)
        # An archive that was unpacked in place is the same data.
        found = [path for path in found if path.with_suffix("") not in found]
        if len(found) > 1:
            names = " and ".join(path.name for path in found)
            raise UserError(f"{folder} holds {names}. Say which to use with data.train=, data.dev= or data.test=.")
        return str(found[0]) if found else None

    def batches(self, files: Sequence[Path]) -> Iterator[pa.Table]:
        """The wanted columns that the file has, under the task's names. Memory does not grow with the file."""
        (path,) = files
        with self._open(path) as (header, rows, unit):
            place, positions = f"{shown(path)}, {unit}", self._positions(header, shown(path))
            names = {column.name: header[position].strip() for column, position in positions.items()}
            total = 0
            for numbers, cells in chunks(_full_rows(rows, header, place, path), place):
                table = {}
                for column, position in positions.items():
                    strings = _strings([row[position] for row in cells], place, numbers)
                    table[column.name] = column.parse(strings, names[column.name], numbers, place)
                for column in self.columns:
                    if column.role == "id" and column.name not in table:
                        table[column.name] = pa.array(map(str, range(total, total + len(cells))), pa.string())
                total += len(cells)
                yield pa.table(table, metadata={"headers": json.dumps(names)})
        if not total:
            raise UserError(f"{shown(path)} has a header but no rows. Check that it was saved or copied whole.")

    def present(self, path: Path) -> set[str]:
        """The names of the columns that the file has."""
        with self._open(path) as (header, _, _):
            return {column.name for column in self._positions(header, shown(path))}

    @contextmanager
    def _open(self, path: Path) -> Iterator[tuple[list[str], NumberedRows, str]]:
        """The header, the rows, and what their numbers count."""
        if self.format not in (None, *FORMATS.values()):
            raise UserError(f"data.format={self.format} is not valid. {suggest(self.format, set(FORMATS.values()))}")

        def wanted(names: list[str]) -> list[str]:
            return list(dict.fromkeys(names[position] for position in self._positions(names, shown(path)).values()))

        with open_bytes(path) as (stream, suffix):
            kind = self.format or FORMATS.get(suffix, "txt")
            if suffix in (".xls", ".ods", ".numbers") and not self.format:
                raise UserError(f"{path} is a kind of spreadsheet that is not read. Save it as .xlsx or CSV.")
            if kind == "parquet":
                yield *records.parquet(stream, path, wanted), "row"
            elif kind == "xlsx":
                yield *records.workbook(stream, path, self._matches), "row"
            elif kind == "jsonl" and path.is_file() and records.holds_array(path, self.encoding):
                yield *records.json_array(stream, path, self.encoding, wanted), "row"
            elif kind == "jsonl":
                yield *records.json_lines(stream, path, self.encoding, wanted), "line"
            else:
                yield *self._delimited(stream, path, kind), "line"

    def _matches(self, cells: list[str]) -> int:
        names = set(map(normal_name, set(cells[:MAX_COLUMNS])))
        return sum(bool(names & set(map(normal_name, column.headers))) for column in self.columns)

    def _positions(self, header: list[str], name: str) -> dict[Column, int]:
        if len(header) > MAX_COLUMNS:
            raise UserError(f"{name} has over {MAX_COLUMNS:,} columns, the limit. Delete those that are not needed.")
        names, positions = [normal_name(cell) for cell in header], {}
        for column in self.columns:
            present = next((wanted for wanted in map(normal_name, column.headers) if wanted in names), None)
            if present is None and column.required:
                found = ", ".join(cell.strip()[:40] for cell in header[:60])
                usual = f"Name yours with data.columns.{column.name}=NAME, or add a header if there is none."
                remedy = column.if_missing or usual
                raise UserError(f"{name} has no column '{column.headers[0]}'. Its columns are: {found}. {remedy}")
            if present is not None:
                if names.count(present) > 1:
                    raise UserError(f"{name} has two columns named '{present}'. Rename or delete one.")
                positions[column] = names.index(present)
        return positions

    def _delimited(self, stream: IO[bytes], path: Path, kind: str) -> tuple[list[str], NumberedRows]:
        lines = decode_lines(stream, path, self.encoding, lone_cr_ends_line=kind == "csv")
        needed = TableReader(tuple(column for column in self.columns if column.required))
        may_be_lines = kind == "txt" and len(needed.columns) == 1
        head = delimited.first_lines(lines, 1 if may_be_lines else delimited.HEADER_SEARCH_LINES)
        blank = not "".join(head).strip()
        if not head or (blank and not may_be_lines):
            raise empty(path)
        index, separator, header = (0, "", []) if blank else delimited.find_header(head, self._matches, self.separators)
        named = needed._matches(header)
        # Under a one-word header, a text file still holds lines. Standard input may be a CSV of one column.
        if may_be_lines and (not named or (len(header) == 1 and path != STDIN)):
            if named:
                note(f"{path.name}: the first line, '{header[0].strip()}', was read as a header.")
            texts = enumerate(([line.removesuffix("\n")] for line in itertools.chain(head, lines)), 1)
            return [needed.columns[0].headers[0]], itertools.islice(texts, named, None)
        first = next(filter(str.strip, head)).rstrip().split(self.separators[0], len(self.headerless))
        # Further down, a cell such as "text" is data, unless its line names all that is needed.
        by_chance = named < len(needed.columns) and not needed._matches(first)
        if len(first) == len(self.headerless) and (not named or by_chance):
            names = {column.name: column.headers[0] for column in self.columns}
            header, index, separator = [names.get(name, name) for name in self.headerless], -1, self.separators[0]
            note(f"{path.name}: found no header, so every line is read as {', '.join(self.headerless)}.")
        elif len(header) == 1 and kind == "tsv":
            separator = "\t"  # so that its quotes are text
        delimited.note_title(path, sum(bool(line.strip(" \n" + separator)) for line in head[: max(index, 0)]))
        body = itertools.chain(head[index + 1 :], lines)
        if index >= 0 and "\r" in head[index]:
            raise UserError(f"{shown(path)} ends some lines with CR alone. Save it again with LF or CRLF.")
        padded = index >= 0 and head[index].count(f"{separator} ") == len(header) - 1 > 0
        return header, delimited.split_rows(body, index + 2, separator, len(header), shown(path), padded)


def file_header(table: pa.Table, name: str) -> str:
    """What the file that `table` came from calls a column."""
    return json.loads((table.schema.metadata or {}).get(b"headers", "{}")).get(name, name)


def headers(setting: Any, *usual: str) -> tuple[str, ...]:
    """A column's accepted headers: the user's choice if they made one, else the usual names."""
    chosen = tuple(map(str, as_list(setting)))
    return usual if not chosen or chosen == usual[:1] else chosen


def _strings(cells: list[str], place: str, numbers: list[int]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError as error:  # JSON can escape half of a surrogate pair
        line = numbers[cells.index(error.object)]
        raise UserError(f"{place} {line}: the text holds half of a Unicode character. Remove it.") from error


def _full_rows(rows: NumberedRows, header: list[str], place: str, path: Path) -> NumberedRows:
    width, skipped = len(header), {"empty row": 0, "repeated header": 0}
    for number, cells in rows:
        # In a single column, an empty cell is a row: an empty text.
        if not cells or (width > 1 and not any(map(str.strip, cells))):
            skipped["empty row"] += 1
        elif width > 1 and cells == header:  # as where files were joined
            skipped["repeated header"] += 1
        elif len(cells) < width or any(cells[width:]):
            raise UserError(
                f"{place} {number}: {counted(len(cells), 'cell')}, but the header has {width}. "
                "Put quotes around a text that holds the separator or a line break, and delete rows that are not data."
            )
        else:
            yield number, cells
    for kind, count in skipped.items():
        if count:
            note(f"{path.name}: skipped {counted(count, kind)}.")


def chunks(rows: NumberedRows, place: str) -> Iterator[tuple[list[int], list[list[str]]]]:
    """Batches that are bounded in both rows and memory."""
    numbers, chunk, size = [], [], 0
    for number, cells in rows:
        if (characters := sum(map(len, cells))) > MAX_ROW_CHARACTERS:
            raise too_long(f"{place} {number}")
        numbers.append(number)
        chunk.append(cells)
        size += characters + 8 * len(cells)
        if len(chunk) == BATCH_ROWS or size > MAX_ROW_CHARACTERS:
            yield numbers, chunk
            numbers, chunk, size = [], [], 0
    if chunk:
        yield numbers, chunk
