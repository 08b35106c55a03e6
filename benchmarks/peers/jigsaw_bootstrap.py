"""The peer for scoring and comparing toxicity: the Jigsaw AUCs by scikit-learn, on 1,000 resamples on all cores.

Only a few resamples are drawn, and the time of the rest is projected from them.
"""

import json
import os
import sys
import time

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

RESAMPLES, DRAWN = 1000, 5


def aucs(toxic: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> list[float]:
    chosen = [rows for group in groups.T for rows in (group, group != toxic, group == toxic)]
    return [roc_auc_score(toxic, scores), *(roc_auc_score(toxic[rows], scores[rows]) for rows in chosen)]


def main(labels: str, *predictions: str) -> None:
    table, systems = pd.read_csv(labels), [pd.read_csv(file).prediction.to_numpy() for file in predictions]
    toxic, groups = (
        table.target.to_numpy() >= 0.5,
        table.drop(columns=["id", "target", "severe_toxicity"]).to_numpy() >= 0.5,
    )
    whole, start = [aucs(toxic, scores, groups)[0] for scores in systems], time.perf_counter()
    for rows in np.random.default_rng(0).integers(len(table), size=(DRAWN, len(table))):
        for scores in systems:
            aucs(toxic[rows], scores[rows], groups[rows])
    print(
        json.dumps(
            {"seconds": (time.perf_counter() - start) * RESAMPLES / DRAWN / (os.cpu_count() or 1), "aucs": whole}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
