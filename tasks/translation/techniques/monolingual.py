"""Text in one language: read, cleared of dev and test sentences, and filtered by a language model of the pairs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from nlplab.context import Context
from nlplab.data.rows import Rows, text_hashes, texts, write_rows
from nlplab.data.tokens import Tokens
from nlplab.errors import UserError
from nlplab.reports.progress import progress
from nlplab.reports.terminal import counted, note

from ..bpe import Bpe
from ..filtering.corpus import Corpus
from ..filtering.cross_entropy import lowest
from ..filtering.ngram import NgramModel

MAX_LM_SENTENCES = 1_000_000  # of each corpus, taken at even steps
FILTER_ORDER = 3


def language_model(corpora: Sequence[Rows], side: str, bpe: Bpe, order: int) -> NgramModel:
    """Of the column `side`, over the translator's own tokens, EOS included."""
    parts = [
        bpe.encode(batch[:: math.ceil(len(rows) / MAX_LM_SENTENCES)], side)
        for rows in corpora
        for batch in texts(rows.table, side)
    ]
    return NgramModel(Tokens.join(parts), order, bpe.size(side))


def select_text(
    context: Context, side: str, rows: Rows, train: Rows, held_out: list[Rows], bpe: Bpe, max_length: int, keep: float
) -> Rows:
    """`keep` is a share or a count of the usable lines: those with the lowest cross-entropy."""
    inputs = {"rows": rows, "train": train, "held_out": held_out, "bpe": bpe, "max_length": max_length, "keep": keep}
    stage = context.stage(f"mono-{side}", _select, False, side=side, **inputs)
    return Rows.open(stage.path / "rows.arrow", stage.key)


def _select(
    context: Context,
    folder: Path,
    side: str,
    rows: Rows,
    train: Rows,
    held_out: list[Rows],
    bpe: Bpe,
    max_length: int,
    keep: float,
) -> None:
    model = language_model([train], side, bpe, FILTER_ORDER) if keep != 1 else None
    banned = np.concatenate([text_hashes(one.table, side) for one in held_out])
    removed = dict.fromkeys(("blank", "over model.max_length", "also in dev or test"), 0)
    scores = np.empty(len(rows), np.float32)  # NaN: not usable
    with progress("Filtering text", len(rows), "lines") as bar:
        for _, place, table in Corpus([rows]).batches():
            tokens = bpe.encode(table[side].to_pylist(), side)
            faults = tokens.lengths == 1, tokens.lengths > max_length, np.isin(text_hashes(table, side), banned)
            scores[place] = model.cross_entropies(tokens) if model else 0
            for reason, fault in zip(removed, faults, strict=True):
                removed[reason] += int((fault & ~np.isnan(scores[place])).sum())
                scores[place][fault] = np.nan
            bar.advance(len(table))
    kept = lowest(scores, keep)
    removed["least like the training pairs (mono.keep)"] = len(rows) - sum(removed.values()) - int(kept.sum())
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in removed.items() if count)
    if not kept.any():
        raise UserError(f"No line of data.mono.{side} is left: {reasons}. Give other text, one sentence a line.")
    if reasons:
        note(f"Removed {len(rows) - kept.sum():,} of {counted(len(rows), 'line')} of data.mono.{side}: {reasons}.")
    write_rows(folder / "rows.arrow", (pa.table({side: table[side]}) for _, table in Corpus([rows]).chosen(kept)))
