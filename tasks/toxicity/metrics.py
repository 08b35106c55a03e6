"""The Jigsaw metric (Borkan et al. 2019), and the metrics at a threshold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nlplab.stats.ranking import Ranking
from nlplab.stats.scorer import Scorer, weighted_mean

from .subgroup import Subgroup

POWER = -5
OBJECTIVES = ("final_score", "auc")
BIAS_METRICS = ("subgroup_auc", "bpsn_auc", "bnsp_auc")
IDENTITY = "identity:"  # the prefix of identity columns among rows and items


def power_mean(values: np.ndarray) -> np.ndarray:
    """Over the first axis, leaving out what is undefined. It leans towards the worst value, and is 0 if that is."""
    defined = ~np.isnan(values)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return (np.where(defined, values**POWER, 0).sum(0) / defined.sum(0)) ** (1 / POWER)


def objective(metrics: Mapping[str, float]) -> str | None:
    """The metric that decides: the first that is defined."""
    return next((name for name in OBJECTIVES if math.isfinite(metrics.get(name, math.nan))), None)


@dataclass(frozen=True)
class Identity:
    name: str
    members: np.ndarray
    toxic: int
    harmless: int
    subgroup: Subgroup


class JigsawScorer(Scorer):
    """Items have `toxic`, `score`, optionally `flagged`, and a membership column for each identity."""

    def __init__(self, items: pa.Table, min_identity_rows: int) -> None:
        super().__init__(items)
        self.toxic, self.scores = items["toxic"].to_numpy(), items["score"].to_numpy()
        self.flagged = items["flagged"].to_numpy() if "flagged" in items.column_names else None
        self.ranking = Ranking(self.toxic, self.scores)
        columns = [name for name in items.column_names if name.startswith(IDENTITY)]
        self.identities = [self._identity(name, items[name].to_numpy()) for name in columns]
        self.scored = [one for one in self.identities if min(one.toxic, one.harmless) >= min_identity_rows]
        signature = ",".join(sorted(f"{one.name}:{one.toxic}+{one.harmless}" for one in self.scored))
        self.signatures = dict.fromkeys(("final_score", *BIAS_METRICS), signature)
        if self.flagged is not None:
            self._outcomes = [x.astype(float) for x in (self.flagged & self.toxic, self.flagged, self.toxic)]

    def __call__(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        whole = self.ranking.weigh(weights)
        metrics = {"auc": whole.auc()}
        if self.scored:
            # (identities, 3, resamples). The subtraction behind them may round a true 0 to just below it.
            aucs = np.array([one.subgroup.aucs(whole, weights) for one in self.scored]).clip(0, 1)
            means = dict(zip(BIAS_METRICS, power_mean(aucs), strict=True))
            metrics = {"final_score": (metrics["auc"] + sum(means.values())) / 4, **metrics, **means}
        metrics["average_precision"] = whole.average_precision()
        if self.flagged is not None:
            hits, flagged, toxic = (weighted_mean(outcome, weights) for outcome in self._outcomes)
            metrics |= {"precision": hits / flagged, "recall": hits / toxic, "f1": 2 * hits / (flagged + toxic)}
            metrics["flagged"] = flagged
        return metrics

    def identity_aucs(self, identity: Identity) -> list[float]:
        ones = np.ones((1, self.size))
        with np.errstate(divide="ignore", invalid="ignore"):
            return [float(auc[0]) for auc in identity.subgroup.aucs(self.ranking.weigh(ones), ones)]

    def _identity(self, column: str, members: np.ndarray) -> Identity:
        toxic = int((members & self.toxic).sum())
        subgroup = Subgroup(self.ranking, self.toxic, self.scores, members)
        return Identity(column.removeprefix(IDENTITY), members, toxic, int(members.sum()) - toxic, subgroup)
