"""k-best batch MIRA (Cherry and Foster 2012): feature weights under which the top hypothesis has a high BLEU.

A list is a sentence's features (K, F) with its hypotheses' BLEU statistics (K, 10), as in metrics.BLEU_COLUMNS.
"""

from collections.abc import Sequence

import numpy as np

from ..metrics import bleu

BACKGROUND = (4.0, 4.0, 4.0, 3.0, 2.0, 1.0, 4.0, 3.0, 2.0, 1.0)  # a perfect sentence of four words


def gains(background: np.ndarray, statistics: np.ndarray) -> np.ndarray:
    """BLEU from 0 to 1 with each hypothesis added to the background, times the reference length, or it would vanish."""
    sums = background + statistics
    return bleu(sums) / 100 * sums[:, 1]


def update(weights: np.ndarray, features: np.ndarray, gain: np.ndarray, cap: float) -> tuple[np.ndarray, int]:
    """The weights after one sentence, and its hope."""
    scores = features @ weights
    hope, fear = int((scores + gain).argmax()), int((scores - gain).argmax())
    difference = features[hope] - features[fear]
    loss = gain[hope] - gain[fear] - weights @ difference
    if loss > 0 and difference.any():
        weights = weights + min(cap, loss / (difference @ difference)) * difference
    return weights, hope


def corpus_bleu(weights: np.ndarray, features: Sequence[np.ndarray], statistics: Sequence[np.ndarray]) -> float:
    chosen = [counts[(values @ weights).argmax()] for values, counts in zip(features, statistics, strict=True)]
    return float(bleu(np.sum(chosen, 0)))


def tune(
    features: Sequence[np.ndarray],
    statistics: Sequence[np.ndarray],
    rivals: Sequence[np.ndarray],
    epochs: int,
    cap: float,
    decay: float,
    seed: int,
) -> np.ndarray:
    """The running average of the weights at the epoch with the best BLEU, or one of `rivals` if that is higher."""
    # Only differences within a list count, so it is their spread that standardises a feature.
    centred = [values - values.mean(0) for values in features]
    spread = np.concatenate(centred).std(0)
    scales = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9)
    standard = [values * scales for values in centred]
    weights, total, background = np.zeros(len(scales)), np.zeros(len(scales)), np.array(BACKGROUND)
    random, averages = np.random.default_rng(seed), []
    for epoch in range(1, epochs + 1):
        for sentence in random.permutation(len(standard)).tolist():
            weights, hope = update(weights, standard[sentence], gains(background, statistics[sentence]), cap)
            background = decay * background + statistics[sentence][hope]
            total += weights
        averages.append(total / (epoch * len(standard)) * scales)
    return max([*averages, *rivals], key=lambda option: corpus_bleu(option, features, statistics))
