"""Parallel text: two line-aligned files, WMT's SGML, or a table with a column for each language."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from nlplab.data.delimited import NumberedRows, first_lines
from nlplab.data.streams import COMPRESSIONS, STDIN, empty, inner_suffix, read_lines, shown
from nlplab.data.tables import FORMATS, TableReader, chunks
from nlplab.errors import UserError
from nlplab.reports.terminal import counted, note

from .languages import Language

SIDES = ("source", "target")
_PACKED = ("", *COMPRESSIONS, ".zip")
_OPENING, _CLOSING = re.compile(r"<seg\b[^<>]*>", re.IGNORECASE), re.compile("</seg>", re.IGNORECASE)
_ENTITIES = {"&quot;": '"', "&apos;": "'", "&lt;": "<", "&gt;": ">", "&amp;": "&"}
LINES_INSPECTED = 200


@dataclass(frozen=True)
class ParallelReader(TableReader):
    languages: tuple[str, str] = ("", "")

    def files(self, source: str) -> list[Path]:
        """A prefix stands for a file a side, and so does either of those files if the other is beside it."""
        sides = [SIDES.index(column.name) for column in self.columns]
        if source == str(STDIN):
            return [STDIN]
        for prefix in self._prefixes(source):
            found = [self._side_file(prefix, side) for side in sides]
            if all(found) and (Path(source) in found or not Path(source).is_file()):
                return list(filter(None, found))
        if Path(source).exists():
            return super().files(source)
        needed = [SIDES.index(column.name) for column in self.columns if column.required]
        missing = [f"{source}.{self.languages[side]}" for side in needed if not self._side_file(source, side)]
        if missing:
            raise UserError(
                f"Found neither {source} nor {' and '.join(missing)}. Name a table, or the prefix of line-aligned "
                "files. task.source and task.target give their endings."
            )
        return list(filter(None, (self._side_file(source, side) for side in needed)))

    def find(self, folder: Path, stems: Sequence[str]) -> str | None:
        prefixes = (str(folder / stem) for stem in stems)
        aligned = (prefix for prefix in prefixes if self._side_file(prefix, 0) or self._side_file(prefix, 1))
        return next(aligned, None) or super().find(folder, stems)

    def batches(self, files: Sequence[Path]) -> Iterator[pa.Table]:
        if len(files) == 2:
            tables = self._aligned(files, SIDES)
        elif kind := self._table_format(files[0]):
            tables = TableReader.batches(replace(self, format=kind), files)
        else:
            needed = [column.name for column in self.columns if column.required]
            if len(needed) > 1:
                raise UserError(
                    f"{shown(files[0])} holds one language only. Give the prefix of two line-aligned files, such as "
                    f"train for train.{self.languages[0]} and train.{self.languages[1]}, or a table with two columns."
                )
            tables = self._aligned(files, needed)
        for number, table in enumerate(tables):
            if number == 0:
                self.check_languages(table, files)
            yield table

    def _endings(self, side: int) -> list[str]:
        code = self.languages[side]
        names = [f".{code}", f".{code}.txt", f".{code}.sgm", f"-{('src', 'ref')[side]}.{code}.sgm"]
        names.append(f"-{('ref', 'src')[side]}.{code}.sgm")  # a test set used in the other direction
        return [name + packing for name in names for packing in _PACKED]

    def _prefixes(self, source: str) -> list[str]:
        endings = [ending for side in (0, 1) for ending in self._endings(side) if source.endswith(ending)]
        return [source, *(source.removesuffix(ending) for ending in endings)]

    def _side_file(self, prefix: str, side: int) -> Path | None:
        return next((Path(prefix + end) for end in self._endings(side) if Path(prefix + end).is_file()), None)

    def _table_format(self, path: Path) -> str | None:
        """None for a file of sentences. Where pairs are wanted, a text file with a tab on each line is a table."""
        kind = self.format or FORMATS.get(inner_suffix(path), "txt")
        if kind != "txt":
            return kind
        if len(self.columns) == 1 or path == STDIN:
            return None
        with closing(read_lines(path, self.encoding)) as lines:  # type: ignore[type-var]
            head = [line for line in first_lines(lines, LINES_INSPECTED) if line.strip()]
        return "tsv" if head and all("\t" in line for line in head) else None

    def _aligned(self, files: Sequence[Path], names: Sequence[str]) -> Iterator[pa.Table]:
        rows = None
        for _, rows in chunks(_side_by_side(files, self.encoding), f"{shown(files[0])}, line"):
            sides = zip(names, zip(*rows, strict=True), strict=True)
            yield pa.table({name: pa.array(texts, pa.string()) for name, texts in sides})
        if rows is None:
            raise empty(files[0])

    def check_languages(self, table: pa.Table, files: Sequence[Path]) -> None:
        """Two sides in each other's script are refused. One side alone may be names or code, so it gets a note."""
        codes, where = dict(zip(SIDES, self.languages, strict=True)), " and ".join(map(shown, files))
        foreign = {}  # how much more of each side is in the other's script than in its own
        for side, other in (SIDES, SIDES[::-1]):
            if side in table.column_names:
                texts = table[side].slice(0, LINES_INSPECTED).to_pylist()
                foreign[side, other] = Language(codes[other]).share_of(texts) - Language(codes[side]).share_of(texts)
        if sum(foreign.values()) <= 0.8:
            return
        if len(foreign) == 2:
            raise UserError(
                f"The languages in {where} look swapped: the source should be {codes['source']} and the target "
                f"{codes['target']}. Swap the files or columns, or set task.source and task.target."
            )
        ((side, other),) = foreign
        note(f"{where} should be in {codes[side]}, but looks like {codes[other]}. Are the languages swapped?")


def _side_by_side(files: Sequence[Path], encoding: str | None) -> NumberedRows:
    lines = itertools.zip_longest(*(read_segments(file, encoding) for file in files))
    for number, row in enumerate(lines, 1):
        if None not in row:
            yield number, list(row)
            continue
        longer, surplus, blank = 1 - row.index(None), 0, True
        for rest in itertools.chain([row], lines):
            surplus, blank = surplus + 1, blank and not rest[longer].strip()
        if not blank:
            counts = [number - 1 + surplus * (side == longer) for side in (0, 1)]
            raise UserError(
                f"{files[0]} has {counts[0]:,} lines but {files[1]} has {counts[1]:,}. Line N of one must "
                "translate line N of the other, so find the line where they part."
            )
        note_blank_end(files[longer], surplus)


def note_blank_end(path: Path, lines: int) -> None:
    note(f"{path.name}: skipped {counted(lines, 'blank line')} at the end.")


def read_segments(path: Path, encoding: str | None) -> Iterator[str]:
    """A file's lines or, in SGML, its segments."""
    lines = read_lines(path, encoding)
    return _sgml(lines, path) if inner_suffix(path) in (".sgm", ".sgml") else lines


def _sgml(lines: Iterator[str], path: Path) -> Iterator[str]:
    # WMT's files are not XML: they hold bare & and <, so no parser takes them.
    for number, line in enumerate(lines, 1):
        *closed, rest = (_OPENING.split(piece) for piece in _CLOSING.split(line))
        if len(rest) != 1 or any(len(parts) != 2 for parts in closed):
            raise UserError(f"{path}, line {number}: a <seg> is not closed. Put each segment on one line.")
        for _, segment in closed:
            yield re.sub("|".join(_ENTITIES), lambda entity: _ENTITIES[entity[0]], segment.strip())
