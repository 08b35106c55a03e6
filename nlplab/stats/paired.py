"""Is B better than A? The noise of the test items and that of training, taken together."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nlplab.stats.bootstrap import resample
from nlplab.stats.scorer import Scorer

Pair = tuple[str, str]


@dataclass(frozen=True)
class Difference:
    metric: str
    a: str
    b: str
    difference: float  # b − a
    low: float  # a 95% interval, not corrected for the number of pairs
    high: float
    p: float  # two-sided, and Holm-corrected over the pairs of this metric


def holm(p_values: Sequence[float]) -> np.ndarray:
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def welch(difference: float, parts: Sequence[tuple[float, int]]) -> tuple[float, float, float]:
    """(low, high, p) of a difference whose variance is a sum of (variance, degrees of freedom) parts."""
    from scipy.special import stdtr, stdtrit  # a sweep that tests nothing need not wait for it

    variance = sum(part for part, _ in parts)
    if variance < 1e-24:
        return difference, difference, float(abs(difference) < 1e-12)
    freedom = variance**2 / sum(part**2 / max(1, degrees) for part, degrees in parts)  # Welch–Satterthwaite
    margin = float(stdtrit(freedom, 0.975) * variance**0.5)
    return difference - margin, difference + margin, float(2 * stdtr(freedom, -abs(difference) / variance**0.5))


def compare_systems(
    systems: Mapping[str, Sequence[Scorer]],
    metrics: Sequence[str],
    resamples: int,
    seed: int = 0,
    pairs: Sequence[Pair] | None = None,
) -> list[Difference]:
    """Each system has one scorer per training seed, all over the same items in the same order."""
    drawn = iter(resample([scorer for scorers in systems.values() for scorer in scorers], resamples, seed))
    samples = {name: [next(drawn) for _ in scorers] for name, scorers in systems.items()}
    values = {name: [scorer.values() for scorer in scorers] for name, scorers in systems.items()}
    items = next(iter(systems.values()))[0].size
    results = []
    for metric in metrics:
        by_seed = {name: np.array([one[metric] for one in values[name]]) for name in systems}
        by_resample = {name: np.mean([one[metric] for one in samples[name]], axis=0) for name in systems}
        family = []
        for a, b in pairs or itertools.combinations(systems, 2):
            parts = [(float(np.nanvar(by_resample[b] - by_resample[a], ddof=1)), items - 1)]
            parts += [(s.var(ddof=1) / len(s), len(s) - 1) for s in (by_seed[a], by_seed[b]) if len(s) > 1]
            difference = float(by_seed[b].mean() - by_seed[a].mean())
            family.append(Difference(metric, a, b, difference, *welch(difference, parts)))
        results += [replace(one, p=float(p)) for one, p in zip(family, holm([one.p for one in family]), strict=True)]
    return results
