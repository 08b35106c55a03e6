"""The n-best lists of several systems as one list a sentence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..translator import Candidate
from .mbr import expected_chrf


@dataclass(frozen=True)
class Pool:
    """N distinct hypotheses for B sentences, those of a sentence together."""

    sources: list[str]  # (B,)
    texts: list[str]  # (N,)
    sizes: np.ndarray  # (B,)
    scores: np.ndarray  # (N,) the highest score that a system gave it
    votes: np.ndarray  # (N,) the lists that hold it
    firsts: dict[str, np.ndarray]  # for each system (B,): the hypothesis that it would give alone

    @classmethod
    def of(cls, sources: Sequence[str], found: Mapping[str, Sequence[Sequence[Candidate]]]) -> Pool:
        texts: list[str] = []
        sizes, scores, votes = list[int](), list[float](), list[int]()
        firsts = {name: np.zeros(len(sources), np.int64) for name in found}
        for sentence in range(len(sources)):
            given: dict[str, list[float]] = {}
            for name, lists in found.items():
                for one in lists[sentence]:
                    given.setdefault(one.text, []).append(one.score)
                firsts[name][sentence] = len(texts) + list(given).index(lists[sentence][0].text)
            texts += given
            sizes.append(len(given))
            scores += map(max, given.values())
            votes += map(len, given.values())
        return cls(list(sources), texts, np.array(sizes), np.array(scores), np.array(votes, float), firsts)

    @cached_property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def repeated_sources(self) -> list[str]:
        return [self.sources[owner] for owner in self.owners]

    @cached_property
    def consensus(self) -> np.ndarray:
        """(N,): each hypothesis's expected chrF against those of its sentence."""
        lists = zip(self.lists(np.array(self.texts, object)), self.lists(self.votes), strict=True)
        return np.concatenate([expected_chrf(list(texts), votes) for texts, votes in lists])

    def lists(self, values: np.ndarray) -> list[np.ndarray]:
        """(N, ...) cut into one array a sentence."""
        return np.split(values, np.cumsum(self.sizes)[:-1])

    def best(self, values: np.ndarray) -> np.ndarray:
        """(B,): the hypothesis with each sentence's highest value."""
        return np.cumsum(self.sizes) - self.sizes + [own.argmax() for own in self.lists(values)]
