"""What the re-ranker knows about each hypothesis. Every method named in settings.FEATURES gives (N,)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..bpe import Bpe
from ..filtering.ngram import NgramModel
from ..filtering.sentvec import Embed
from ..search import Search
from ..translator import Translator
from .pooling import Pool

# The helper models that a feature reads.
NEEDS = {
    "lm": ["lm"],
    "r2l": ["r2l"],
    "backward": ["backward"],
    "sentvec": ["sentvec"],
    "r2l_similarity": ["r2l", "sentvec"],
    "round_trip": ["backward", "sentvec"],
}


@dataclass(frozen=True)
class Judges:
    """The systems, and those helpers that the chosen features need."""

    systems: Mapping[str, Translator]
    translators: Mapping[str, Translator]  # r2l and backward
    lm: tuple[NgramModel, Bpe] | None
    embed: Embed | None


class Features:
    def __init__(self, judges: Judges, pool: Pool, search: Search) -> None:
        self.judges, self.pool, self.search = judges, pool, replace(search, n_best=1)

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """(N, F): the named features, then for each system whether the hypothesis is its first choice."""
        numbers = np.arange(len(self.pool.texts))
        firsts = [numbers == first[self.pool.owners] for first in self.pool.firsts.values()]
        return np.column_stack([*(getattr(self, name)() for name in names), *firsts]).astype(float)

    def system(self) -> np.ndarray:
        return self.pool.scores

    def all_systems(self) -> np.ndarray:
        return np.mean([self._score(system) for system in self.judges.systems.values()], 0)

    def lm(self) -> np.ndarray:
        assert self.judges.lm
        model, bpe = self.judges.lm
        return model.log_probabilities(bpe.encode(self.pool.texts, "target"))

    def r2l(self) -> np.ndarray:
        return self._score(self.judges.translators["r2l"])

    def backward(self) -> np.ndarray:
        return self.judges.translators["backward"].score(self.pool.texts, self.pool.repeated_sources)

    def sentvec(self) -> np.ndarray:
        return (self._source_vectors * self._vectors).sum(1)

    def r2l_similarity(self) -> np.ndarray:
        best = self.judges.translators["r2l"].translate(self.pool.sources, self.search)
        return (self._embed(best)[self.pool.owners] * self._vectors).sum(1)

    def round_trip(self) -> np.ndarray:
        returned = self.judges.translators["backward"].translate(self.pool.texts, replace(self.search, method="greedy"))
        return (self._source_vectors * self._embed(returned)).sum(1)

    def consensus(self) -> np.ndarray:
        return self.pool.consensus

    def length(self) -> np.ndarray:
        return next(iter(self.judges.systems.values())).vocabulary.encode(self.pool.texts, "target").lengths

    def _score(self, translator: Translator) -> np.ndarray:
        """Under the length penalty, as in search."""
        lengths = translator.vocabulary.encode(self.pool.texts, "target").lengths
        return translator.score(self.pool.repeated_sources, self.pool.texts) / self.search.penalty(lengths)  # type: ignore[arg-type]

    def _embed(self, texts: Sequence[str]) -> np.ndarray:
        assert self.judges.embed
        return self.judges.embed(texts)

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self._embed(self.pool.texts)

    @cached_property
    def _source_vectors(self) -> np.ndarray:
        return self._embed(self.pool.sources)[self.pool.owners]
