"""Translations that a network draws in the middle of its training, and the policy gradient that they give."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device

from ..search import Search, generate
from ..seq2seq import Generator


@dataclass(frozen=True)
class Draws:
    """N translations of B sentences. A beam can find fewer than it was asked for."""

    tokens: Tokens
    owners: np.ndarray  # (N,) the sentence that each translates
    logs: Tensor  # (N,) log P without dropout, and with no gradient
    samples: int  # for each sentence; 0 if they were found by search

    @property
    def shares(self) -> Tensor:
        """(N,): each one's weight in an expectation. Samples are equal; a beam's are as likely as the model says."""
        if self.samples:
            return torch.full_like(self.logs, 1 / self.samples)
        index = self._index
        highest = self.logs.scatter_reduce(0, index, self.logs, "amax", include_self=False)[index]
        odds = (self.logs - highest).exp()
        return odds / self._totals(odds)

    def policy_weights(self, rewards: Tensor) -> Tensor:
        """(N,): as weights of their cross-entropy, they give the gradient of -E[reward].

        A search finds the model's favourites, so a reward that they all share would push those up or down. It is
        taken off. For samples that only lowers the variance, but a mean that holds their own reward needs correcting.
        """
        if self.samples == 1:
            return rewards
        shares = self.shares
        centred = shares * (rewards - self._totals(shares * rewards))
        return centred * self.samples / (self.samples - 1) if self.samples else centred

    @property
    def _index(self) -> Tensor:
        return on_device(self.owners, self.logs.device)

    def _totals(self, values: Tensor) -> Tensor:
        """(N,): the sum over each one's sentence."""
        index = self._index
        return torch.zeros_like(values).index_add(0, index, values)[index]


def search_for(limits: Search, method: str, count: int, beam: int = 2) -> Search:
    """`count` translations a sentence within the length `limits`. Samples follow the model exactly."""
    count = 1 if method == "greedy" else count
    plain = replace(limits, length_penalty=1.0, temperature=1.0, top_k=None, allow_empty=method == "sample")
    return replace(plain, method=method, beam=max(beam, count), n_best=count)


@contextmanager
def judging(network: nn.Module) -> Iterator[None]:
    """No gradient and no dropout, whose noise in a sentence's log-probability would drown a reward."""
    training = network.training
    network.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        network.train(training)


def draw(network: Generator, source: Tokens, search: Search) -> Draws:
    with judging(network):
        found = generate([network], source, search)
    every = [one for options in found for one in options]
    return Draws(
        Tokens.of([one.tokens for one in every]),
        np.repeat(np.arange(len(found)), [len(options) for options in found]),
        torch.tensor([one.log_probability for one in every], device=network.device),
        search.n_best * (search.method == "sample"),
    )
