"""What training and search need of a translation model, whatever its architecture.

Shapes: B sentences, R hypotheses of all of them, V target vocabulary, T target tokens of the whole batch.
Outside a network every target is in reading order and ends in EOS, even if the network writes right to left.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware, on_device
from nlplab.nn.vocabulary_loss import smoothed_cross_entropy


class Vocabulary(Protocol):
    @property
    def key(self) -> str:
        """Equal for vocabularies that give equal ids."""

    def encode(self, texts: Sequence[str], side: str) -> Tokens:
        """`side` is source or target."""

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        """Target ids to text."""


class Decoder(ABC):
    """A batch that is being translated, one position at a time. It starts with one hypothesis a sentence."""

    @abstractmethod
    def first(self) -> Tensor:
        """Log-probabilities of the first token, (B, V) in float32. The caller or the next step may overwrite them."""

    @abstractmethod
    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        """New hypothesis r is the last step's `parents[r]` followed by `tokens[r]`. Returns their next (R, V)."""


@dataclass(frozen=True)
class Forced:
    """One pass over given targets, from which both a loss and their log-probabilities can be had."""

    states: Tensor  # (T, width)
    labels: Tensor  # (T,) in writing order
    rows: Tensor  # (T,) each token's sentence
    lengths: np.ndarray  # (B,)
    weight: Tensor  # of the output layer
    bias: Tensor

    def loss(self, smoothing: float = 0.0, weights: Tensor | None = None) -> Tensor:
        scales = torch.ones_like(self.labels, dtype=torch.float32) if weights is None else weights.float()[self.rows]
        return smoothed_cross_entropy(self.states, self.weight, self.bias, self.labels, scales, smoothing)

    def log_probabilities(self) -> Tensor:
        losses = F.cross_entropy(F.linear(self.states, self.weight, self.bias).float(), self.labels, reduction="none")
        return -losses.new_zeros(len(self.lengths)).index_add(0, self.rows, losses)


class Seq2Seq(nn.Module, ABC):
    """Anything that predicts target tokens through one output layer. This much can be trained and can score pairs."""

    right_to_left = False

    @abstractmethod
    def states(self, source: Tokens, target: Tokens) -> Tensor:
        """What the output layer reads to predict each token of `target`, which is in writing order: (T, width)."""

    @abstractmethod
    def output_layer(self) -> tuple[Tensor, Tensor]:
        """Its weight (V, width) and bias (V,)."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def loss(self, source: Tokens, target: Tokens, smoothing: float = 0.0, weights: Tensor | None = None) -> Tensor:
        """Cross-entropy summed over tokens. `weights` (B,) scale sentences, may be negative, and get no gradient."""
        return self.forced(source, target).loss(smoothing, weights)

    def log_probabilities(self, source: Tokens, target: Tokens) -> Tensor:
        """log P(target | source), (B,): summed over tokens and EOS, without smoothing, and differentiable."""
        return self.forced(source, target).log_probabilities()

    def forced(self, source: Tokens, target: Tokens) -> Forced:
        return self.force(target, lambda written: self.states(source, written))

    def force(self, target: Tokens, states: Callable[[Tokens], Tensor]) -> Forced:
        """`states` gets the target in writing order."""
        target = reverse(target) if self.right_to_left else target
        rows = np.repeat(np.arange(len(target)), target.lengths)
        labels, sentence = (on_device(array.astype(np.int64), self.device) for array in (target.ids, rows))
        return Forced(states(target), labels, sentence, target.lengths, *self.output_layer())


class Generator(Seq2Seq):
    """A network that can also be searched."""

    eos: int
    max_output: int | None = None  # the most tokens that it has positions for

    @abstractmethod
    def start(self, source: Tokens) -> Decoder:
        """Encode a batch. Call this without gradients."""

    def for_search(self, hardware: Hardware) -> Generator:
        """A form of these weights that only needs to `start`, and so may be faster."""
        return self


def reverse(target: Tokens) -> Tokens:
    """Each row backwards, but for its EOS, which stays last."""
    last = np.repeat(target.lengths - 1, target.lengths)
    mirrored = np.where(target.positions == last, last, last - 1 - target.positions)
    return Tokens(target.ids[np.arange(len(last)) - target.positions + mirrored], target.lengths)


def shifted(target: Tokens, start: int | np.ndarray) -> Tokens:
    """A decoder's input: each row begins with `start` and loses its last token."""
    ids = np.roll(target.ids, 1)
    ids[target.starts] = start
    return Tokens(ids, target.lengths)
