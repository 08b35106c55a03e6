"""A help desk's `id, text, duplicate_of` export as labelled pairs.

Each ticket is first read as a pair with its group's original, so that the usual split keeps a group on one side.
Negatives are mined afterwards, within each side.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.columns import Column
from nlplab.data.rows import Rows, text_hashes, write_rows
from nlplab.data.splits import SPLIT_BY, linked_groups
from nlplab.data.tables import TableReader
from nlplab.errors import UserError
from nlplab.reports.terminal import counted, note

from .prior import LABEL, labels_of
from .texts import is_blank, joined_text

ORIGINAL = "original"  # the column that marks rows as tickets: the id of the first of their group
# Each duplicate is compared with this many tickets at most, so that mining takes time in proportion to the file.
CANDIDATES = 5000
DUPLICATES_AT_ONCE = 1000
MINED_CHARACTERS = 1000


@dataclass(frozen=True)
class PairReader(TableReader):
    """Reads labelled pairs or, from a file that has `duplicate_of` and no first question, tickets."""

    ticket_columns: tuple[Column, ...] = ()
    mining: Settings | None = None  # unset: negatives are mined later, after the split

    def batches(self, files: Sequence[Path]) -> Iterator[pa.Table]:
        if not self._holds_tickets(files):
            yield from super().batches(files)
            return
        extra = tuple(column for column in self.columns if column.name == SPLIT_BY)
        tickets = pa.concat_tables(TableReader(self.ticket_columns + extra, self.encoding, self.format).batches(files))
        rows = with_originals(tickets, files[0])
        yield mine_pairs(rows, self.mining, str(files[0])) if self.mining else rows

    def _holds_tickets(self, files: Sequence[Path]) -> bool:
        if not files[0].is_file():  # a pipe can be read only once
            return False
        optional = tuple(replace(column, required=False) for column in (*self.columns, *self.ticket_columns))
        present = TableReader(optional, self.encoding, self.format).present(files[0])
        return "duplicate_of" in present and "question1" not in present


def with_originals(tickets: pa.Table, path: Path) -> pa.Table:
    """Chains and cycles of `duplicate_of` make one group, and so do tickets that name the same absent one."""
    ids, targets = (pc.utf8_trim_whitespace(tickets[name]) for name in ("id", "duplicate_of"))
    counts = pc.value_counts(ids)
    if len(repeated := counts.field("values").filter(pc.greater(counts.field("counts"), 1))):
        raise UserError(f"{path}: the id '{repeated[0]}' is repeated. Each ticket needs an id of its own.")
    unmarked = pc.is_in(pc.utf8_lower(targets), pa.array(["", "null", "none", "nan", "na", "n/a"]))
    targets = pc.if_else(unmarked, ids, targets)
    # A column of numbers with gaps comes out of pandas as 12.0.
    targets = pc.if_else(pc.is_in(targets, ids), targets, pc.replace_substring_regex(targets, r"^(\d+)\.0$", r"\1"))
    if absent := len(targets.filter(pc.invert(pc.is_in(targets, ids)))):
        note(f"{path.name}: in {counted(absent, 'row')}, duplicate_of names an id that is not in the file.")
    names = pc.unique(pa.chunked_array([*ids.chunks, *targets.chunks]))
    groups = linked_groups([pc.index_in(column, names).to_numpy() for column in (ids, targets)])
    order = np.lexsort((~unmarked.to_numpy(), groups))
    originals = order[np.searchsorted(groups[order], groups)]
    text, later = joined_text(tickets), originals != np.arange(len(tickets))
    rows = {"id": ids, "question1": text, "question2": text.take(originals), LABEL: later.astype(float)}
    extra = {SPLIT_BY: tickets[SPLIT_BY]} if SPLIT_BY in tickets.column_names else {}
    return pa.table({**rows, ORIGINAL: ids.take(originals), **extra})


def mine_pairs(tickets: pa.Table, mining: Settings, name: str) -> pa.Table:
    """Each duplicate with its original, with the most alike tickets of other groups, and with random ones."""
    blank = pc.or_(is_blank(tickets["question1"]), is_blank(tickets["question2"])).to_numpy()
    if blank.any():
        note(f"Left out {counted(int(blank.sum()), 'ticket')} of {name}: the text, or the original's, is empty.")
    tickets = tickets.filter(~blank)
    duplicates = np.flatnonzero(labels_of(tickets))
    groups = linked_groups([text_hashes(tickets, column) for column in ("question1", "question2")])
    if not len(duplicates) or (groups == groups[0]).all():
        raise UserError(
            f"No pairs can be made from the {counted(len(tickets), 'ticket')} of {name}: that takes a duplicate and a "
            "ticket of another group. Give more tickets, or raise data.dev_size and data.test_size."
        )
    first, second = _negatives(tickets["question1"], groups, duplicates, mining)
    parts = []
    kinds = (duplicates, duplicates, ORIGINAL, "question2", 1.0), (first, second, "id", "question1", 0.0)
    for left, right, id_column, text_column, label in kinds:
        ids = pc.binary_join_element_wise(tickets["id"].take(left), tickets[id_column].take(right), "|")
        texts = {"question1": tickets["question1"].take(left), "question2": tickets[text_column].take(right)}
        parts.append(pa.table({"id": ids, **texts, LABEL: np.full(len(left), label)}))
    note(
        f"From {counted(len(tickets), 'ticket')} of {name}: {counted(len(duplicates), 'duplicate pair')} and "
        f"{counted(len(first), 'mined negative')}."
    )
    return pa.concat_tables(parts)


def _negatives(texts: pa.ChunkedArray, groups: np.ndarray, duplicates: np.ndarray, mining: Settings) -> np.ndarray:
    """(2, negatives) ticket numbers. Alike means in character trigrams, which needs no spaces between words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    clipped = pc.utf8_slice_codeunits(texts, 0, MINED_CHARACTERS).to_pylist()
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32).fit_transform(clipped)
    random, found = np.random.default_rng(mining.seed), []
    for start in range(0, len(duplicates), DUPLICATES_AT_ONCE):
        rows = duplicates[start : start + DUPLICATES_AT_ONCE]
        pool = random.choice(len(texts), min(len(texts), CANDIDATES), replace=False)
        allowed = groups[rows, None] != groups[pool]  # (rows, pool)
        likeness = (vectors[rows] @ vectors[pool].T).toarray()
        for scores, count in ((likeness, mining.similar), (random.random(allowed.shape), mining.random)):
            for _ in range(count):
                best, possible = np.where(allowed, scores, -1).argmax(1), allowed.any(1)
                found.append(np.stack([rows, pool[best]])[:, possible])
                allowed[np.arange(len(rows)), best] = False
    negatives = np.concatenate(found, axis=1)
    return negatives[:, np.unique(np.sort(negatives, axis=0), axis=1, return_index=True)[1]]


def as_pairs(context: Context, name: str, rows: Rows, mining: Settings) -> Rows:
    if ORIGINAL not in rows.table.column_names:
        return rows
    stage = context.stage(f"mine-{name}", _mine, rows=rows, mining=mining, split=name)
    return Rows.open(stage.path / "rows.arrow", stage.key)


def _mine(context: Context, folder: Path, rows: Rows, mining: Settings, split: str) -> None:
    plain = rows.table[ORIGINAL].is_null()  # a list of files may hold pairs as well
    mined = mine_pairs(rows.table.filter(pc.invert(plain)), mining, split)
    write_rows(folder / "rows.arrow", [mined, rows.table.filter(plain).select(mined.column_names)])
