"""Text in, text out, for any translation network: translations, n-best lists, samples and scores of given pairs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from nlplab.data.sampler import BATCH_TOKENS
from nlplab.data.tokens import Tokens
from nlplab.errors import UserError
from nlplab.hardware import Hardware
from nlplab.inference import logit_batch, map_rows

from .languages import Language, halves, sentences
from .search import Search, generate
from .seq2seq import Generator, Vocabulary

# Hypotheses times their most tokens in a batch of search, as a multiple of an encoder's batch. A step handles one token
# of each, and the last steps of a batch have few.
SEARCH_BATCH = 64
LOGITS_PER_TOKEN = 120  # a large vocabulary counts as a long output, which keeps a CPU's logits under 64 MB
_LINE_BREAK = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")  # a model can spell any of them in bytes


@dataclass(frozen=True)
class Candidate:
    text: str
    log_probability: float
    score: float  # under the length penalty
    pieces: int = 1  # the sentences that an over-long line was split into; the two numbers are their sums
    at_limit: bool = False


@dataclass(frozen=True)
class Translator:
    networks: Sequence[Generator]  # several are an ensemble
    vocabulary: Vocabulary
    target_language: Language
    max_length: int
    hardware: Hardware

    def joined(self, others: Sequence[Translator]) -> Translator:
        """An ensemble of all of them."""
        members = [self, *others]
        if len({(one.vocabulary.key, one.networks[0].right_to_left) for one in members}) > 1:
            raise UserError(
                "The runs of an ensemble need one vocabulary and one direction of writing. Train them on the same "
                "data with the same model.bpe and model.right_to_left, or from the same model.name."
            )
        return replace(self, networks=[network for one in members for network in one.networks])

    def translate(self, lines: Sequence[str], search: Search, random: torch.Generator | None = None) -> list[str]:
        return [best.text for best, *_ in self.n_best(lines, search, random)]

    def n_best(
        self, lines: Sequence[str], search: Search, random: torch.Generator | None = None
    ) -> list[list[Candidate]]:
        """Up to `search.n_best` translations of each line. A blank line has one, which is blank."""
        pieces = self.pieces(lines)
        source = self.vocabulary.encode([piece for line in pieces for piece in line], "source")
        networks, repeatable = self._searched, search.method != "sample"  # samples depend on the order of the batches

        def translate_batch(rows: np.ndarray) -> list[list[Candidate]]:
            found = generate(networks, source.take(rows), search, random)
            texts = iter(self.vocabulary.decode([one.tokens for options in found for one in options]))
            return [
                [Candidate(_tidy(next(texts)), one.log_probability, one.score, 1, one.at_limit) for one in options]
                for options in found
            ]

        tokens, limits = BATCH_TOKENS[self.hardware.device.type] * SEARCH_BATCH, search.limits(source.lengths)
        costs = np.maximum(limits, len(self.networks[0].output_layer()[1]) // LOGITS_PER_TOKEN) * search.width
        costs += source.lengths  # which also keeps short sources in order of length
        results = iter(map_rows(translate_batch, costs, self.hardware, "Translating", tokens, in_pairs=repeatable))
        return [self._join(list(itertools.islice(results, len(line)))) for line in pieces]

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """log P(target | source) of each pair, EOS included. An ensemble gives its members' mean."""
        source, target = self.vocabulary.encode(sources, "source"), self.vocabulary.encode(targets, "target")
        lengths = np.maximum(source.lengths, target.lengths)
        if (lengths > (limit := self.networks[0].max_output or 16 * self.max_length)).any():
            raise UserError(f"Pair {lengths.argmax() + 1} has {lengths.max():,} tokens; {limit:,} can be scored.")

        def score_batch(rows: np.ndarray) -> torch.Tensor:
            pair = source.take(rows), target.take(rows)
            return torch.stack([network.log_probabilities(*pair) for network in self.networks]).mean(0)

        return np.asarray(map_rows(score_batch, lengths, self.hardware, "Scoring", logit_batch(self.hardware)))

    def ready(self) -> Translator:
        """With the weights converted for search now, and not in the first call."""
        _ = self._searched
        return self

    @cached_property
    def _searched(self) -> list[Generator]:
        return [network.for_search(self.hardware) for network in self.networks]

    def pieces(self, lines: Sequence[str]) -> list[list[str]]:
        """Each line whole if it fits, else as sentences, of which any that is still too long is cut in halves."""
        fitting = zip(lines, self._fit(lines), strict=True)
        return [
            [] if not line.strip() else [line] if fits else self._shorten(sentences(line)) for line, fits in fitting
        ]

    def _shorten(self, pieces: list[str]) -> list[str]:
        parts = (
            [piece] if fits or len(piece) < 2 else self._shorten(halves(piece))
            for piece, fits in zip(pieces, self._fit(pieces), strict=True)
        )
        return list(itertools.chain.from_iterable(parts))

    def _fit(self, texts: Sequence[str]) -> np.ndarray:
        tokens: Tokens = self.vocabulary.encode(texts, "source")
        return tokens.lengths <= self.max_length

    def _join(self, pieces: list[list[Candidate]]) -> list[Candidate]:
        """The k-th translation of a line is made of the k-th of each piece."""
        if len(pieces) < 2:
            return pieces[0] if pieces else [Candidate("", 0.0, 0.0)]
        return [
            Candidate(
                self.target_language.join(one.text for one in parts),
                sum(one.log_probability for one in parts),
                sum(one.score for one in parts),
                len(parts),
                any(one.at_limit for one in parts),
            )
            for parts in zip(*pieces, strict=False)
        ]


def _tidy(text: str) -> str:
    return _LINE_BREAK.sub(" ", text).strip()
