"""Turning a source into target tokens: beam search, greedy search and sampling, with one model or an ensemble.

Shapes: B sentences still being translated, K places in each one's beam, R open hypotheses in all, V vocabulary. A
sentence's result does not depend on the others in its batch, and the model sees only the hypotheses that are open.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab.data.tokens import Tokens

from .seq2seq import Decoder, Generator

BLOCK = 32


@dataclass(frozen=True)
class Search:
    """The keys under `decode.`."""

    method: str
    beam: int
    length_penalty: float
    n_best: int
    temperature: float
    top_k: int | None
    length_ratio: float
    length_extra: int
    allow_empty: bool = False  # true makes samples follow the model's distribution exactly
    margin: float | None = None

    @property
    def uses_beam(self) -> bool:
        return self.method == "beam" and self.beam > 1

    @property
    def width(self) -> int:
        return self.beam if self.uses_beam else self.n_best

    def limits(self, source_lengths: np.ndarray) -> np.ndarray:
        """The most tokens that each output may have, EOS included."""
        return np.maximum(2, (source_lengths * self.length_ratio).astype(np.int64) + self.length_extra)

    def penalty(self, length: float | Tensor) -> float | Tensor:
        """Wu et al. (2016)."""
        return ((5 + length) / 6) ** self.length_penalty


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # in reading order, with EOS last
    log_probability: float
    score: float  # under the length penalty
    at_limit: bool  # it was ended by force


class Ensemble(Decoder):
    """The mean of its members' probabilities."""

    def __init__(self, members: Sequence[Decoder]) -> None:
        self.members = members

    def first(self) -> Tensor:
        return self._mean([member.first() for member in self.members])

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        return self._mean([member.advance(parents, tokens) for member in self.members])

    def _mean(self, logs: list[Tensor]) -> Tensor:
        return torch.stack(logs).logsumexp(0) - math.log(len(logs))


@torch.no_grad()
def generate(
    networks: Sequence[Generator], source: Tokens, search: Search, random: torch.Generator | None = None
) -> list[list[Hypothesis]]:
    """Up to `n_best` hypotheses a sentence: the best first, or samples in the order drawn. Dropout is left as it is."""
    lead, decoders = networks[0], [network.start(source) for network in networks]
    decoder = decoders[0] if len(decoders) == 1 else Ensemble(decoders)
    limits = torch.from_numpy(search.limits(source.lengths)).clamp(max=lead.max_output or 2**31).to(lead.device)
    if search.uses_beam:
        tokens, logs = beam_search(decoder, limits, lead.eos, search)
    else:
        tokens, logs = sample(decoder, limits, lead.eos, search, random)

    def hypothesis(row: list[int], log: float, limit: int) -> Hypothesis:
        words = row[: row.index(lead.eos)]
        ordered = [*(words[::-1] if lead.right_to_left else words), lead.eos]
        return Hypothesis(ordered, log, log / float(search.penalty(len(ordered))), len(ordered) == limit)

    return [
        [hypothesis(row, log, limit) for row, log in zip(rows, values, strict=True) if log > -math.inf]
        for rows, values, limit in zip(tokens.tolist(), logs.tolist(), limits.tolist(), strict=True)
    ]


def beam_search(decoder: Decoder, limits: Tensor, eos: int, search: Search) -> tuple[Tensor, Tensor]:
    """Tokens (sentences, n_best, longest limit), filled up with EOS, and their log-probabilities."""
    count, longest, n_best = len(limits), int(limits.max()), search.n_best
    best_tokens = limits.new_full((count, n_best, longest), eos)
    best_logs = torch.full((count, n_best), -math.inf, device=limits.device)
    best_scores = best_logs.clone()
    margin = search.margin if search.margin and n_best == 1 else math.inf
    live = torch.arange(count, device=limits.device)
    prefixes, totals = limits.new_full((count, 1, longest), eos), best_logs.new_zeros(count, 1)
    rows = live[:, None]  # (B, K): each place's row of `logs`. An empty place has any row, and a total of -inf
    logs = decoder.first()
    for length in itertools.count(1):
        ended = totals + logs[:, eos][rows]
        logs[:, eos] = -math.inf
        totals, parents, tokens = top_continuations(logs, rows, totals, search.beam)
        last = (limits == length)[:, None]
        if length > 1 or search.allow_empty:
            # A hypothesis may end only if ending would have earned it a place in the beam.
            ended = ended.masked_fill((ended < totals[:, -1:]) & ~last, -math.inf)
            scores, chosen = torch.cat([best_scores[live], ended / search.penalty(length)], 1).topk(n_best)
            best_scores[live] = scores
            best_logs[live] = torch.cat([best_logs[live], ended], 1).gather(1, chosen)
            best_tokens[live] = _rows(torch.cat([best_tokens[live], prefixes], 1), chosen)
        to_beat = best_scores[live, -1:]
        # Log-probabilities only fall, and the penalty is at its most generous at the limit.
        can_win = totals / search.penalty(limits[:, None]) > to_beat
        leader = torch.maximum(totals[:, :1], to_beat * search.penalty(length + 1))
        is_open = can_win & ~last & (totals > leader - margin)
        prefixes = _rows(prefixes, parents)
        prefixes[..., length - 1] = tokens
        if not len(kept := is_open[:, 0].nonzero()[:, 0]):
            break
        logs = decoder.advance(rows.gather(1, parents)[is_open], tokens[is_open])
        rows, totals = is_open.flatten().cumsum(0).view(is_open.shape) - 1, totals.masked_fill(~is_open, -math.inf)
        live, limits, prefixes, totals, rows = (x.index_select(0, kept) for x in (live, limits, prefixes, totals, rows))
    return best_tokens, best_logs


def top_continuations(logs: Tensor, rows: Tensor, totals: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The `count` highest of totals (B, K) + logs[rows] (B, K, V), highest first, with their places and tokens.

    They must lie in the `count` blocks with the highest maxima, and a maximum is far cheaper than a selection.
    A token whose total is -inf may lie outside the vocabulary.
    """
    if logs.shape[1] < max(count, BLOCK):
        logs = F.pad(logs, (0, max(count, BLOCK)), value=-math.inf)
    size = logs.shape[1]
    tops = logs.unfold(1, BLOCK, BLOCK).amax(2)
    if spare := size % BLOCK:
        tops = torch.cat([tops, logs[:, -spare:].amax(1, keepdim=True)], 1)
    maxima = F.embedding(rows, tops).add_(totals[..., None]).flatten(1)
    chosen = maxima.topk(min(count, maxima.shape[1]), sorted=False).indices
    parents, starts = chosen // tops.shape[1], chosen % tops.shape[1] * BLOCK
    tokens = starts[..., None] + torch.arange(BLOCK, device=rows.device)  # (B, count, BLOCK)
    candidates = logs.take(rows.gather(1, parents)[..., None] * size + tokens.clamp(max=size - 1))
    candidates = candidates.masked_fill_(tokens >= size, -math.inf) + totals.gather(1, parents)[..., None]
    values, places = candidates.flatten(1).topk(count)
    return values, parents.gather(1, places // BLOCK), tokens.flatten(1).gather(1, places)


def sample(
    decoder: Decoder, limits: Tensor, eos: int, search: Search, random: torch.Generator | None
) -> tuple[Tensor, Tensor]:
    """As `beam_search` returns. Unless the method is `sample`, each token is the likeliest: greedy search."""
    shape = len(limits), search.n_best
    live = torch.arange(math.prod(shape), device=limits.device)
    outputs, totals = live.new_full((len(live), int(limits.max())), eos), torch.zeros(len(live), device=live.device)
    parents = live // search.n_best
    logs, limits = decoder.first()[parents], limits[parents]
    if not search.allow_empty:
        logs[:, eos] = -math.inf
    for length in itertools.count(1):
        tokens = _draw(logs, search, random) if search.method == "sample" else logs.max(1).indices
        tokens = tokens.masked_fill(limits[live] == length, eos)
        totals[live] += logs.gather(1, tokens[:, None])[:, 0]
        outputs[live, length - 1] = tokens
        if not len(kept := (tokens != eos).nonzero()[:, 0]):
            break
        live, logs = live[kept], decoder.advance(parents[kept] if length == 1 else kept, tokens[kept])
    return outputs.unflatten(0, shape), totals.view(shape)


def _draw(logs: Tensor, search: Search, random: torch.Generator | None) -> Tensor:
    """By the inverse of the distribution function: one random number a token, where `multinomial` draws V."""
    options = None
    if search.top_k:
        logs, options = logs.topk(min(search.top_k, logs.shape[1]))
    cumulative = (logs / search.temperature).softmax(1).cumsum(1)
    uniform = 1 - torch.rand(len(logs), 1, generator=random).to(logs.device)  # never 0, which a ban could tie
    drawn = torch.searchsorted(cumulative, uniform * cumulative[:, -1:])
    return (drawn if options is None else options.gather(1, drawn))[:, 0]


def _rows(values: Tensor, chosen: Tensor) -> Tensor:
    """values[b, chosen[b, k]] for values (B, any, X)."""
    offsets = torch.arange(len(values), device=values.device)[:, None] * values.shape[1]
    return values.flatten(0, 1).index_select(0, (chosen + offsets).flatten()).unflatten(0, chosen.shape)
