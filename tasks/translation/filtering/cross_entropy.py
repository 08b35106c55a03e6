"""Selection by cross-entropy difference: Moore and Lewis (2010) on one side, Axelrod et al. (2011) on both.

A pair's score is H_domain - H_general, summed over the sides. The lowest are most like the domain.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from nlplab.context import Context
from nlplab.data.rows import Rows
from nlplab.errors import UserError
from nlplab.reports.progress import progress

from ..bpe import Bpe
from .corpus import Corpus
from .ngram import NgramModel


def score_cross_entropy(
    context: Context,
    folder: Path,
    corpus: Corpus,
    alive: np.ndarray,
    domain: Rows,
    bpe: Bpe,
    sides: list[str],
    order: int,
    seed: int,
) -> None:
    """A stage that writes scores.npy, with NaN for the pairs that are not `alive`.

    The general model learns a random sample as large as the domain's. It would find its own sentences too likely, so
    those are scored by a second one, from another sample.
    """
    candidates = np.flatnonzero(alive)
    if len(candidates) < 2:
        raise UserError("Fewer than two pairs are left to select from. Loosen the rules, or give more pairs.")
    size = min(len(domain), len(candidates) // 2)
    sample = np.zeros(len(alive), np.uint8)  # 1 and 2 mark the two samples
    sample[np.random.default_rng(seed).choice(candidates, 2 * size, replace=False)] = np.repeat([1, 2], size)
    drawn = pa.concat_tables(table.select(sides) for _, table in corpus.chosen(sample > 0))
    training = [domain.table, *(drawn.filter(sample[sample > 0] == mark) for mark in (1, 2))]
    models = {
        side: [NgramModel(bpe.encode(table[side].to_pylist(), side), order, bpe.size(side)) for table in training]
        for side in sides
    }
    scores = np.where(alive, np.float32(0), np.float32(np.nan))
    with progress("Selecting", len(candidates), "pairs") as bar:
        for rows, table in corpus.chosen(alive):
            seen = np.flatnonzero(sample[rows] == 1)
            for side, (inside, general, spare) in models.items():
                tokens = bpe.encode(table[side].to_pylist(), side)
                outside = general.cross_entropies(tokens)
                outside[seen] = spare.cross_entropies(tokens.take(seen))
                scores[rows] += inside.cross_entropies(tokens) - outside
            bar.advance(len(rows))
    np.save(folder / "scores.npy", scores)


def lowest(scores: np.ndarray, keep: float) -> np.ndarray:
    """A mask of the lowest scores that are not NaN: a share of them or, above 1, a count."""
    usable = np.count_nonzero(~np.isnan(scores))
    wanted = max(1, round(keep * usable if keep <= 1 else keep))
    mask = np.zeros(len(scores), bool)
    mask[np.argsort(scores, kind="stable")[: min(usable, wanted)]] = True
    return mask
