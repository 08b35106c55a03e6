"""Batches of rows of similar length. A plan is two arrays, and depends only on the seed and the epoch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

BATCHES_PER_POOL = 50
MIN_POOLS = 8
# In prediction. On a CPU the activations of a larger batch cost page faults and fall out of the cache.
BATCH_TOKENS = {"cpu": 2048, "mps": 8192, "cuda": 32768}


@dataclass(frozen=True)
class Plan:
    order: np.ndarray  # row numbers
    bounds: np.ndarray  # (batches, 2): where in `order` each batch starts and ends

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, batch: int) -> np.ndarray:
        start, end = self.bounds[batch]
        return self.order[start:end]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.order[start:end] for start, end in self.bounds)


def _cut(descending: np.ndarray, max_rows: int | None, max_tokens: int | None) -> np.ndarray:
    """Bounds of batches over lengths sorted longest first. A row over the budget is a batch of its own."""
    edges, count = [0], len(descending)
    while (start := edges[-1]) < count:
        fitting = max_tokens // max(1, int(descending[start])) if max_tokens else count
        edges.append(min(count, start + max(1, min(fitting, max_rows or count))))
    return np.array([edges[:-1], edges[1:]], np.int64).T


def sorted_batches(lengths: np.ndarray, max_tokens: int, max_rows: int | None = None) -> Plan:
    """Longest first, so that a shortage of memory shows at once."""
    order = np.argsort(-lengths, kind="stable")
    return Plan(order, _cut(lengths[order], max_rows, max_tokens))


class LengthBuckets:
    """Every epoch holds each row once, in the same number of batches."""

    def __init__(self, lengths: np.ndarray, batch_size: int | None, batch_tokens: int | None, seed: int) -> None:
        self.lengths, self.seed = np.asarray(lengths, np.int64), seed
        self.bounds = _cut(np.sort(self.lengths)[::-1], batch_size, batch_tokens)
        # Sorting within pools leaves little padding, yet gives a row new batch mates each epoch.
        # A token budget needs one pool: only then are the bounds, and so the number of batches, always the same.
        pool_batches = int(np.clip(len(self.bounds) // MIN_POOLS, 1, BATCHES_PER_POOL))
        self.pool = len(lengths) if batch_tokens or not batch_size else pool_batches * batch_size

    def __len__(self) -> int:
        return len(self.bounds)

    def epoch(self, number: int) -> Plan:
        random = np.random.default_rng([self.seed, number])
        order = random.permutation(len(self.lengths))
        pools = np.arange(len(order)) // self.pool
        order = order[np.argsort(pools * (self.lengths.max() + 1) - self.lengths[order], kind="stable")]
        return Plan(order, random.permutation(self.bounds))


def shard(batch: np.ndarray, rank: int, size: int) -> np.ndarray:
    """A rank's part of a batch. It may be empty, but no row is repeated or left out."""
    return batch[rank::size]
