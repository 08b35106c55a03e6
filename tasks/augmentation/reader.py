"""Labelled texts: any table, headerless `label<TAB>text`, or TREC's original `COARSE:fine question` files."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

from nlplab.data.delimited import NumberedRows
from nlplab.data.streams import decode_lines
from nlplab.data.tables import TableReader
from nlplab.errors import UserError

TREC_CLASSES = {
    "ABBR": "Abbreviation",
    "DESC": "Description",
    "ENTY": "Entity",
    "HUM": "Human",
    "LOC": "Location",
    "NUM": "Numeric",
}


@dataclass(frozen=True)
class LabelledReader(TableReader):
    headerless: tuple[str, ...] = ("label", "text")

    def _delimited(self, stream: IO[bytes], path: Path, kind: str) -> tuple[list[str], NumberedRows]:
        if ".label" not in map(str.lower, path.suffixes):
            return super()._delimited(stream, path, kind)
        headers = {column.name: column.headers[0] for column in self.columns}
        lines = enumerate(decode_lines(stream, path, self.encoding), 1)
        return [headers.get("label", "label"), headers["text"]], ((n, _question(line, path, n)) for n, line in lines)


def _question(line: str, path: Path, number: int) -> list[str]:
    tag, _, text = line.strip().partition(" ")
    label = TREC_CLASSES.get(tag.partition(":")[0])
    if tag and not label:
        raise UserError(f"{path}, line {number}: a .label file has lines such as 'NUM:date When was ...'. Correct it.")
    return [label, text] if label else []
