"""Moving duplicates' vectors together: alone in the first phase of model=bert, and beside the head in the others."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device
from nlplab.training.learner import Learner

from .bi_encoder import BiEncoder, Tower
from .examples import Examples
from .graph import DuplicateGraph
from .learner import PairLearner, dev_auc, even_lengths
from .lesson import Lesson
from .losses import n_pair_loss, triplet_loss


class MetricLearner(Learner):
    """A row is an anchor, a positive and any negatives, so that three triplets take five encodings and not nine."""

    def __init__(
        self, tower: Tower, tokens: Tokens, tuples: np.ndarray, buckets: np.ndarray, dev: Examples, metric: Settings
    ) -> None:
        super().__init__()
        self.tower, self.tokens, self.tuples, self.buckets = tower, tokens, tuples, buckets
        self.dev, self.metric = dev, metric
        self.lengths, self.dev_lengths = even_lengths(tokens.lengths[tuples].sum(1)), dev.lengths

    def loss(self, rows: np.ndarray) -> Tensor:
        vectors = self.tower.vectors_of(self.tokens, self.tuples[rows])
        with torch.autocast(self.device.type, enabled=False):
            if self.metric.loss == "triplet":
                return triplet_loss(vectors[:, 0], vectors[:, 1], vectors[:, 2:], self.metric.margin).sum()
            buckets = on_device(self.buckets[rows], self.device)
            return n_pair_loss(vectors[:, 0], vectors[:, 1], buckets, self.metric.scale).sum()

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        return self.tower.cosines(self.dev, rows)

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        return {"auc": dev_auc(self.dev.labels, outputs), "cosine_distance": float(1 - outputs.mean())}

    def merit(self, metrics: Mapping[str, float]) -> float:
        return metrics["auc"] if math.isfinite(metrics["auc"]) else -math.inf


class JointLearner(PairLearner):
    """The pair loss plus the N-pair loss of a pass's duplicates, which costs no more encoding.

    Labelled pairs tend to look alike, so the pair loss alone lets unrelated questions drift together.
    """

    network: BiEncoder

    def __init__(self, network: BiEncoder, encoder_share: float, lesson: Lesson, n_pair: Settings, seed: int) -> None:
        super().__init__(network, [(network.head, 1.0), (network.tower, encoder_share)], lesson, seed)
        graph = DuplicateGraph(lesson.train.pairs, lesson.train.labels)
        self.n_pair, self.buckets = n_pair, graph.buckets[np.searchsorted(graph.questions, self.examples.pairs[:, 0])]

    def loss(self, rows: np.ndarray) -> Tensor:
        logits, vectors = self.network.compare(self.examples.tokens, self.examples.pairs[rows])
        loss, duplicates = self.cross_entropy(logits, rows), np.flatnonzero(self.examples.labels[rows])
        if not self.n_pair.weight or len(duplicates) < 2:
            return loss
        chosen, buckets = (on_device(x, self.device) for x in (duplicates, self.buckets[rows[duplicates]]))
        with torch.autocast(self.device.type, enabled=False):
            apart = n_pair_loss(vectors[0, chosen], vectors[1, chosen], buckets, self.n_pair.scale)
        return loss + self.n_pair.weight * apart.sum()
