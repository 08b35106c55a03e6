"""The two kinds of gradient training among the classifiers."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device
from nlplab.nn.encoder import Encoder
from nlplab.training.learner import Learner

from .network import Network, sentence_vectors


def kumar_rate(step: int, warmup: int, rows: int, epochs: int) -> float:
    """The schedule of Kumar et al.'s code, whose length is rows // epochs: on few rows, zero after the warm-up."""
    length = rows // epochs
    return step / warmup if step < warmup else max(0.0, (length - step) / max(1, length - warmup))


class ClassLearner(Learner):
    """`tokens` and `labels` hold train and, if there is one, dev. The first best dev accuracy is kept."""

    def __init__(
        self, network: Network, tokens: Sequence[Tokens], labels: Sequence[np.ndarray], kumar_schedule: bool
    ) -> None:
        super().__init__()
        self.network, self.tokens, self.labels, self.kumar_schedule = network, tokens, labels, kumar_schedule
        self.lengths, self.dev_lengths = tokens[0].lengths, tokens[1].lengths if len(tokens) > 1 else None

    def loss(self, rows: np.ndarray) -> Tensor:
        labels = on_device(self.labels[0][rows], self.device)
        return F.cross_entropy(self.network(self.tokens[0].take(rows)), labels, reduction="sum")

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        return self.network(self.tokens[1].take(rows))

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        loss = F.cross_entropy(torch.from_numpy(outputs), torch.from_numpy(self.labels[1]), ignore_index=-1)
        return {"accuracy": float(np.mean(outputs.argmax(1) == self.labels[1])), "loss": float(loss)}

    def merit(self, metrics: Mapping[str, float]) -> float:
        return metrics["accuracy"]

    def rate_factor(self, step: int) -> float:
        if not self.kumar_schedule:
            return super().rate_factor(step)
        return kumar_rate(step, max(1, int(self.settings.warmup)), len(self.lengths), self.settings.max_epochs)


class PairLearner(Learner):
    """A row is a pair of texts, whose cosine should be 1 if they share a class and 0 if not."""

    def __init__(self, encoder: Encoder, tokens: Tokens, pairs: np.ndarray, labels: np.ndarray) -> None:
        super().__init__()
        self.encoder, self.tokens, self.pairs, self.labels = encoder, tokens, pairs, labels
        self.lengths = tokens.lengths[pairs].sum(1)

    def loss(self, rows: np.ndarray) -> Tensor:
        pairs = self.pairs[rows]  # (rows, 2)
        texts, places = np.unique(pairs, return_inverse=True)  # a text in several pairs is encoded once
        vectors = sentence_vectors(self.encoder, self.tokens.take(texts))
        first, second = vectors[on_device(places.reshape(pairs.shape), self.device)].unbind(1)
        same = vectors.new_tensor(self.labels[pairs[:, 0]] == self.labels[pairs[:, 1]])
        return ((first * second).sum(1) - same).square().sum()
