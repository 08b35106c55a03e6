"""A bi-encoder: one tower reads each question alone, and a head compares the two. Shape letters are in head.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from nlplab.data.sampler import BATCH_TOKENS, sorted_batches
from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device
from nlplab.nn.packed import Packing

from .examples import Examples
from .head import PairHead

Read = Callable[[Tokens], Tensor]  # rows of tokens, longest first, to their states (T, H)


class Tower(nn.Module, ABC):
    state_width: int
    vector_width: int

    @abstractmethod
    def states(self, tokens: Tokens) -> Tensor:
        """Every real token's state, (T, H)."""

    @abstractmethod
    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        """(rows, L, H) to (rows, V)."""

    def vectors(self, tokens: Tokens) -> Tensor:
        return self.pooled(self.states(tokens), tokens)[2]

    def pooled(self, states: Tensor, tokens: Tokens) -> tuple[Tensor, Tensor, Tensor]:
        """The padded states, their mask and the vectors, in float32: half-precision scores would tie."""
        packing = Packing(tokens.lengths, states.device)
        with torch.autocast(states.device.type, enabled=False):
            padded = packing.pad(states.float())
            return padded, packing.mask, self.pool(padded, packing.mask)

    def vectors_of(self, tokens: Tokens, questions: np.ndarray) -> Tensor:
        """(B, n) rows of `tokens` to (B, n, V), with each distinct one encoded once."""
        distinct, places = each_once(tokens, questions.ravel())
        vectors = self.by_length(self.vectors, distinct).float()
        return vectors.index_select(0, on_device(places, vectors.device)).unflatten(0, questions.shape)

    def cosines(self, examples: Examples, rows: np.ndarray) -> Tensor:
        vectors = self.vectors_of(examples.tokens, examples.pairs[rows])
        return torch.cosine_similarity(vectors[:, 0], vectors[:, 1])

    def by_length(self, read: Read, tokens: Tokens) -> Tensor:
        """`read` on a few rows of similar length at a time, so that a batch need not be of one length."""
        budget = BATCH_TOKENS[next(self.parameters()).device.type]
        return torch.cat([read(tokens.take(rows)) for rows in sorted_batches(tokens.lengths, budget)])


def each_once(tokens: Tokens, questions: np.ndarray) -> tuple[Tokens, np.ndarray]:
    """The distinct ones of these rows, longest first, and where each of `questions` is among them."""
    distinct, places = np.unique(questions, return_inverse=True)
    order = np.argsort(-tokens.lengths[distinct], kind="stable")
    return tokens.take(distinct[order]), np.argsort(order)[places]


class BiEncoder(nn.Module):
    def __init__(self, tower: Tower, head: PairHead) -> None:
        super().__init__()
        self.tower, self.head = tower, head

    def forward(self, tokens: Tokens, pairs: np.ndarray, read: Read | None = None) -> Tensor:
        """The logits of `pairs`, (B, 2) rows of `tokens`. `read` stands in for the tower, to remember its states."""
        return self.compare(tokens, pairs, read)[0]

    def compare(self, tokens: Tokens, pairs: np.ndarray, read: Read | None = None) -> tuple[Tensor, Tensor]:
        """The logits (B,), and the questions' vectors (2, B, V)."""
        questions, places = each_once(tokens, pairs.T.ravel())
        states = read(questions) if read else self.tower.by_length(self.tower.states, questions)
        index = on_device(places, states.device)
        sides = [part.index_select(0, index) for part in self.tower.pooled(states, questions)]
        with torch.autocast(states.device.type, enabled=False):
            return self.head(*sides), sides[2].unflatten(0, (2, -1))
