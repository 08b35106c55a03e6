"""The three AUCs of one identity (Borkan et al. 2019), under row weights."""

import numpy as np

from nlplab.stats.ranking import Ranking, Weighted, count_below, pairs_above


class Subgroup:
    """A subset of a ranking's rows, set against the rest at a cost that grows with the subset alone."""

    def __init__(self, whole: Ranking, labels: np.ndarray, scores: np.ndarray, members: np.ndarray) -> None:
        self.ranking = Ranking(labels, scores, np.flatnonzero(members))
        self._all_negatives_below = count_below(whole.negative_scores, self.ranking.positive_scores)
        self._all_positives_below = count_below(whole.positive_scores, self.ranking.negative_scores)

    def aucs(self, whole: Weighted, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Within the subset; its negatives against other positives; its positives against other negatives."""
        own = self.ranking.weigh(weights)
        lost = pairs_above(own.negatives, whole.positive_sums, self._all_positives_below)
        negatives_beaten = own.negative_total * whole.positive_total - lost - own.wins
        positives_win = pairs_above(own.positives, whole.negative_sums, self._all_negatives_below) - own.wins
        return (
            own.auc(),
            negatives_beaten / (own.negative_total * (whole.positive_total - own.positive_total)),
            positives_win / (own.positive_total * (whole.negative_total - own.negative_total)),
        )
