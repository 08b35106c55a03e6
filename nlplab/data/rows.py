"""Rows that were read once into a memory-mapped Arrow file."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from nlplab.data.tables import BATCH_ROWS, TableReader
from nlplab.errors import UserError
from nlplab.keys import digest
from nlplab.reports.progress import progress
from nlplab.reports.terminal import counted, note

if TYPE_CHECKING:
    from nlplab.context import Context


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    key: str  # stands for the content wherever the rows are a stage's input

    @classmethod
    def open(cls, file: Path, key: str) -> Rows:
        return cls(pa.ipc.open_file(pa.memory_map(str(file))).read_all(), key)

    @classmethod
    def join(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        return cls(pa.concat_tables([part.table for part in parts], promote_options="default"), digest(parts))

    def __len__(self) -> int:
        return self.table.num_rows

    @cached_property
    def content(self) -> str:
        """A digest of the values alone. Unlike the key, it outlives a change of file format or of the reader's code."""
        digests = {}
        for name in self.table.column_names:
            hasher = xxhash.xxh3_128()
            for chunk in self.table[name].chunks:
                if pa.types.is_string(chunk.type):
                    hasher.update("\0".join([*map(str, chunk.to_pylist()), ""]).encode())
                else:
                    hasher.update(chunk.to_numpy(zero_copy_only=False).tobytes())
            digests[name] = hasher.hexdigest()
        return digest(digests)

    def take(self, indices: np.ndarray) -> Rows:
        """A copy in memory, so for small selections."""
        return Rows(self.table.take(indices), digest([self.key, indices]))


def texts(table: pa.Table, column: str) -> Iterator[list[str]]:
    """A text column, a few thousand strings at a time."""
    for batch in table.select([column]).to_batches(BATCH_ROWS):
        yield batch.column(0).to_pylist()


def text_hashes(table: pa.Table, column: str) -> np.ndarray:
    """One uint64 a row, equal for texts that differ only in case and spacing."""
    cells = itertools.chain.from_iterable(texts(table, column))
    hashes = (xxhash.xxh3_64_intdigest(" ".join(str(cell).casefold().split()).encode()) for cell in cells)
    return np.fromiter(hashes, np.uint64, len(table))


def row_hashes(table: pa.Table, columns: Iterable[str]) -> np.ndarray:
    combined = np.zeros(len(table), np.uint64)
    for column in columns:
        combined = combined * np.uint64(0x9E3779B97F4A7C15) + text_hashes(table, column)
    return combined


def write_rows(file: Path, tables: Iterable[pa.Table]) -> int:
    """Write at least one table, all of one schema. Returns the number of rows."""
    stream, count = iter(tables), 0
    first = next(stream)
    with file.open("wb") as sink, pa.ipc.new_file(sink, first.schema) as writer:
        for table in itertools.chain([first], stream):
            writer.write_table(table)
            count += len(table)
    return count


def read_rows(context: Context, name: str, reader: TableReader, sources: Sequence[str]) -> Rows:
    """Read each source through the cache, and join them."""
    parts = []
    for files in [reader.files(source) for source in sources]:
        if not all(file.is_file() for file in files):
            raise UserError(f"The {name} data is read more than once, so it cannot come from a pipe. Name a file.")
        suffixes = [[suffix.lower() for suffix in file.suffixes[-2:]] for file in files]  # they choose the format
        stage = context.stage(f"read-{name}", _read, reader=reader, files=files, suffixes=suffixes)
        parts.append(Rows.open(stage.path / "rows.arrow", stage.key))
    return Rows.join(parts)


def _read(context: Context, folder: Path, reader: TableReader, files: list[Path], suffixes: object) -> None:
    inputs = {column.name for column in reader.columns if column.role == "input" and column.kind == "text"}
    empty: Counter[str] = Counter()

    def tables() -> Iterator[pa.Table]:
        for table in reader.batches(files):
            bar.advance(len(table))
            for name in inputs & {*table.column_names}:
                empty[name] += pc.sum(pc.equal(table[name], "")).as_py() or 0
            yield table

    with progress(f"Reading {files[0].name}", None) as bar:
        write_rows(folder / "rows.arrow", tables())
    for name, count in sorted((+empty).items()):
        note(f"{files[0].name}: {name} is empty in {counted(count, 'row')}.")
