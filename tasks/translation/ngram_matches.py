"""The n-grams that each output shares with its reference, counted for many sentences at once."""

import numpy as np


def clipped_matches(symbols: np.ndarray, lengths: np.ndarray, orders: int) -> np.ndarray:
    """(sentences, orders). An n-gram counts as often as the side that has it less often.

    `symbols` holds all outputs and then all references, end to end, and `lengths` is (2, sentences).
    """
    count, kinds, sizes = lengths.shape[1], int(symbols.max(initial=0)) + 1, lengths.ravel()
    ends, places = np.repeat(np.cumsum(sizes), sizes), np.arange(len(symbols))
    sentences = np.repeat(np.tile(np.arange(count), 2), sizes)
    matches, grams = np.zeros((count, orders), np.int64), sentences  # equal n-grams of a sentence get one number
    for order in range(orders):
        distinct, grams = np.unique(grams * kinds + symbols[places + order], return_inverse=True)
        outputs = np.searchsorted(places, lengths[0].sum())
        shared = np.minimum(*(np.bincount(side, minlength=len(distinct)) for side in np.split(grams, [outputs])))
        owners = np.empty(len(distinct), np.int64)
        owners[grams] = sentences[places]
        matches[:, order] = np.bincount(owners, shared, count)
        growing = (shared[grams] > 0) & (places + order + 1 < ends[places])  # only a match can grow into a longer one
        places, grams = places[growing], grams[growing]
    return matches


def ngram_totals(lengths: np.ndarray, orders: int) -> np.ndarray:
    """How many n-grams of each order texts of these lengths have: (..., orders)."""
    return np.maximum(0, lengths[..., None] - np.arange(orders))
