"""Rows of the formats whose cells have types: JSON, Parquet and Excel. Every cell becomes text, as in a CSV."""

import io
import itertools
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from nlplab.data.delimited import HEADER_SEARCH_LINES, NumberedRows, first_lines, note_title
from nlplab.data.streams import MAX_ROW_CHARACTERS, STDIN, decode_lines, empty, open_bytes, shown, too_long
from nlplab.errors import UserError
from nlplab.reports.terminal import note

Choose = Callable[[list[str]], list[str]]  # from a file's columns to those that are wanted
# These formats cannot be streamed. Their limits keep a whole file within 4 GB of memory.
MAX_ARRAY_BYTES = 100_000_000
MAX_WORKBOOK_BYTES = 400_000_000
MAX_WORKBOOK_CELLS = 30_000_000
PARQUET_ROWS = 32  # few, as their size shows only once they are unpacked
STDIN_KEY_LINES = 8192
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # the id 1.10 is not the number 1.1


def json_array(stream: IO[bytes], path: Path, encoding: str | None, choose: Choose) -> tuple[list[str], NumberedRows]:
    content = stream.read(MAX_ARRAY_BYTES + 1)
    if len(content) > MAX_ARRAY_BYTES:
        raise UserError(f"{shown(path)} is over {MAX_ARRAY_BYTES // 10**6} MB. Save it as JSON Lines, named .jsonl.")
    records = _parse("".join(decode_lines(io.BytesIO(content), path, encoding, limit=MAX_ARRAY_BYTES)), path, 1)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise UserError(f"{shown(path)} is no list of objects. Write [{{...}}, {{...}}] with one {{...}} for each row.")
    return _table(map(_flat, records), enumerate(map(_flat, records), 1), path, choose)


def holds_array(path: Path, encoding: str | None) -> bool:
    """A file named .json is either one array or JSON Lines."""
    with open_bytes(path) as (stream, _):
        return stream.read(1024).decode(encoding or "utf-8", "ignore").lstrip("\ufeff \t\r\n").startswith("[")


def json_lines(stream: IO[bytes], path: Path, encoding: str | None, choose: Choose) -> tuple[list[str], NumberedRows]:
    lines = decode_lines(stream, path, encoding)
    if path == STDIN or not path.is_file():  # a pipe can be read only once
        head = first_lines(lines, STDIN_KEY_LINES)
        return _table(_objects(head, path), enumerate(_objects(itertools.chain(head, lines), path), 1), path, choose)
    with open_bytes(path) as (again, _):  # a sparse label may first occur late
        every = _objects(decode_lines(again, path, encoding), path)
        return _table(every, enumerate(_objects(lines, path), 1), path, choose)


def _table(
    sample: Iterable[dict[str, Any]], records: Iterable[tuple[int, dict[str, Any]]], path: Path, choose: Choose
) -> tuple[list[str], NumberedRows]:
    keys = list({key: None for record in sample for key in record})
    if not keys:
        raise empty(path)
    header = choose(keys)
    return header, ((n, [_text(record.get(key)) for key in header] if record else []) for n, record in records)


def _objects(lines: Iterable[str], path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(lines, 1):
        record = _parse(line.rstrip(), path, number) if line.strip() else {}
        if not isinstance(record, dict):
            raise UserError(f"{shown(path)}, line {number}: this is not a JSON object. Write one {{...}} a line.")
        yield _flat(record)


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise UserError(
            f"{shown(path)}, line {first_line + getattr(error, 'lineno', 1) - 1}: this is not valid JSON "
            f"({getattr(error, 'msg', 'nested too deeply')}). Write one {{...}} a line or, in a .json file, one list."
        ) from error


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """An inner object's fields are `outer.inner`, as in Parquet."""
    inner = {f"{key}.{k}": v for key, value in record.items() if isinstance(value, dict) for k, v in value.items()}
    return inner | {key: value for key, value in record.items() if not isinstance(value, dict)} if inner else record


def parquet(stream: IO[bytes], path: Path, choose: Choose) -> tuple[list[str], NumberedRows]:
    import pyarrow.parquet as pq

    def rows() -> NumberedRows:
        number = 1
        for batch in file.iter_batches(PARQUET_ROWS, columns=header, use_threads=False):
            if batch.nbytes > PARQUET_ROWS * MAX_ROW_CHARACTERS:
                raise too_long(f"{shown(path)}, near row {number}")
            table = pa.table(batch).flatten()
            cells = zip(*(map(_text, table[name].to_pylist()) for name in header), strict=True)
            yield from enumerate(map(list, cells), number)
            number += len(batch)

    file = pq.ParquetFile(stream)
    header = choose(file.schema_arrow.empty_table().flatten().column_names)  # a struct's fields are `struct.field`
    return header, rows()


def workbook(stream: IO[bytes], path: Path, matches: Callable[[list[str]], int]) -> tuple[list[str], NumberedRows]:
    """The sheet whose header matches best."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(stream.read(MAX_WORKBOOK_BYTES + 1))
    try:
        _check_size(content, path)
        book = CalamineWorkbook.from_filelike(content)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{shown(path)} is cut short, locked by a password or not an Excel file ({error}). Save it again as .xlsx."
        ) from error
    sheets = [sheet for sheet in sheets if sheet.start is not None]

    def rows(sheet: Any) -> Iterator[list[str]]:
        return (list(map(_text, row)) for row in sheet.iter_rows())

    def filled(sheet: Any) -> NumberedRows:
        return itertools.islice(((n, row) for n, row in enumerate(rows(sheet), 1) if any(row)), HEADER_SEARCH_LINES)

    starts = [(sheet, titles, *row) for sheet in sheets for titles, row in enumerate(filled(sheet))]
    if not starts:
        raise empty(path)
    sheet, titles, number, header = max(starts, key=lambda start: matches(start[3]))
    if len(sheets) > 1:
        note(f"{path.name}: only the sheet '{sheet.name}' was read.")
    note_title(path, titles)
    return header, itertools.islice(enumerate(rows(sheet), 1), number, None)


def _check_size(content: io.BytesIO, path: Path) -> None:
    """A sheet is loaded as one grid that reaches to its farthest cell, so the size must be known before."""
    cells = 0
    with zipfile.ZipFile(content) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        for part in parts:
            with archive.open(part) as xml:
                if corner := re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', xml.read(4096)):
                    columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                    cells += columns * int(corner[2])
    content.seek(0)
    if cells > MAX_WORKBOOK_CELLS or sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
        raise UserError(
            f"{shown(path)} spans over {MAX_WORKBOOK_CELLS:,} cells or unpacks to over {MAX_WORKBOOK_BYTES // 10**6} "
            "MB. Delete any stray cell far from the table, or save the sheet as CSV."
        )


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # a spreadsheet stores the id 7 as 7.0
    return "" if value is None else str(value)
