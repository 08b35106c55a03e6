"""Binary metrics under row weights: sort once, then reweight. Scores may be probabilities or raw logits."""

from functools import cached_property

import numpy as np


class Ranking:
    """The rows of each class by rising score, and how the two classes interleave."""

    def __init__(self, labels: np.ndarray, scores: np.ndarray, among: np.ndarray | None = None) -> None:
        """`among` lists the rows to use; all by default."""
        rows = np.arange(len(labels)) if among is None else among
        rows = rows[np.argsort(scores[rows], kind="stable")]
        self.positives, self.negatives = rows[labels[rows]], rows[~labels[rows]]
        self.positive_scores, self.negative_scores = scores[self.positives], scores[self.negatives]

    @cached_property
    def negatives_below(self) -> tuple[np.ndarray, np.ndarray]:
        """For each positive, the number of negatives that score lower, and lower or the same."""
        return count_below(self.negative_scores, self.positive_scores)

    @cached_property
    def positives_below(self) -> np.ndarray:
        return np.searchsorted(self.positive_scores, self.positive_scores)

    def weigh(self, weights: np.ndarray) -> Weighted:
        return Weighted(self, weights)


class Weighted:
    """A ranking under weights (resamples, rows). Every result is (resamples,)."""

    def __init__(self, ranking: Ranking, weights: np.ndarray) -> None:
        self.ranking = ranking
        self.positives = weights.take(ranking.positives, axis=1)
        self.negatives = weights.take(ranking.negatives, axis=1)
        self.positive_sums, self.negative_sums = _running(self.positives), _running(self.negatives)
        self.positive_total, self.negative_total = self.positive_sums[:, -1], self.negative_sums[:, -1]

    @cached_property
    def wins(self) -> np.ndarray:
        """The weight of (positive, negative) pairs in the right order. A tie counts half."""
        return pairs_above(self.positives, self.negative_sums, self.ranking.negatives_below)

    def auc(self) -> np.ndarray:
        return self.wins / (self.positive_total * self.negative_total)

    def average_precision(self) -> np.ndarray:
        true = self.positive_total[:, None] - self.positive_sums.take(self.ranking.positives_below, axis=1)
        false = self.negative_total[:, None] - self.negative_sums.take(self.ranking.negatives_below[0], axis=1)
        precision = true / np.maximum(true + false, 1e-300)  # 0/0 only where the positive weighs nothing
        return np.einsum("rn,rn->r", self.positives, precision) / self.positive_total


def count_below(sorted_scores: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `scores`, how many of `sorted_scores` are lower, and lower or the same."""
    return np.searchsorted(sorted_scores, scores, "left"), np.searchsorted(sorted_scores, scores, "right")


def _running(weights: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(weights), weights.shape[1] + 1))
    np.cumsum(weights, axis=1, out=sums[:, 1:])
    return sums


def pairs_above(weights: np.ndarray, other_sums: np.ndarray, below: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The weight of pairs in which a row outscores one of the others, given how many of those lie below it."""
    beaten = other_sums.take(below[0], axis=1) + other_sums.take(below[1], axis=1)
    return np.einsum("rn,rn->r", weights, beaten) / 2


def choose_threshold(
    labels: np.ndarray, scores: np.ndarray, min_precision: float | None = None, max_fpr: float | None = None
) -> float | None:
    """The threshold with the best F1 or, under a limit, the highest recall. None if no threshold keeps the limits."""
    if labels.all() or not labels.any():
        return None
    ranking = Ranking(labels, scores)
    candidates = np.unique(ranking.positive_scores)
    true = len(ranking.positives) - np.searchsorted(ranking.positive_scores, candidates)
    false = len(ranking.negatives) - np.searchsorted(ranking.negative_scores, candidates)
    allowed = (true / (true + false) >= (min_precision or 0)) & (
        false / len(ranking.negatives) <= (1 if max_fpr is None else max_fpr)
    )
    if not allowed.any():
        return None
    limited = min_precision is not None or max_fpr is not None
    merit = true if limited else true / (true + false + len(ranking.positives))
    lowest_flagged = candidates[np.argmax(np.where(allowed, merit, -1))]
    # Half-way to the next score down, so that rounding on other hardware moves no dev row across it.
    return float((lowest_flagged + scores[scores < lowest_flagged].max(initial=min(0, lowest_flagged))) / 2)
