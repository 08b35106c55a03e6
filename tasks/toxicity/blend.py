"""Blending the members' scores, with weights fitted by greedy ensemble selection (Caruana et al. 2004)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

METHODS = ("mean", "power", "rank")
QUANTILES = np.linspace(0, 1, 1001)
ROUNDS_PER_MEMBER = 3


@dataclass(frozen=True)
class Blend:
    weights: list[float]  # at least 0, with sum 1
    power: float = 1.0
    # For ranks: each member's dev scores at `QUANTILES`. Ranking among those keeps a row's score free of its batch.
    quantiles: list[list[float]] | None = None

    @classmethod
    def equal(cls, method: str, power: float, dev_scores: np.ndarray) -> Blend:
        quantiles = np.quantile(dev_scores, QUANTILES, axis=1).T.tolist() if method == "rank" else None
        return cls([1 / len(dev_scores)] * len(dev_scores), power if method == "power" else 1.0, quantiles)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(members, rows) to (rows,). The root changes no ranking, and keeps a power blend on the members' scale."""
        if self.quantiles:
            scores = np.array([_rank(row, known) for row, known in zip(scores, self.quantiles, strict=True)])
        # Summed member by member, so that equal rows get equal scores wherever they lie.
        total = sum(weight * row**self.power for weight, row in zip(self.weights, scores, strict=True))
        return np.asarray(np.minimum(total, 1) ** (1 / self.power))

    def weighted(self, shares: np.ndarray) -> Blend:
        return replace(self, weights=(shares / shares.sum()).tolist())

    def without(self, member: int) -> Blend:
        return self.weighted(np.array(self.weights) * (np.arange(len(self.weights)) != member))

    def fitted(self, dev_scores: np.ndarray, merit: Callable[[np.ndarray], float]) -> Blend:
        """Every member starts with one vote; each round, the one that helps most gains another, until none helps.

        The equal start and the few rounds keep a small dev set from being fitted too closely.
        """
        votes, best = np.ones(len(dev_scores)), merit(self(dev_scores))
        for _ in range(ROUNDS_PER_MEMBER * len(votes)):
            merits = [merit(self.weighted(votes + vote)(dev_scores)) for vote in np.eye(len(votes))]
            if not max(merits) > best:
                break
            best = max(merits)
            votes[np.argmax(merits)] += 1
        return self.weighted(votes)


def _rank(scores: np.ndarray, known: list[float]) -> np.ndarray:
    """Stretched to 0 and 1, so that scores beyond those of dev stay in order."""
    return np.interp(scores, [0, *known, 1], np.linspace(0, 1, len(known) + 2))
