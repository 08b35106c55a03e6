"""The frozen bottom of an encoder: no autograd, no dropout, the cheapest arithmetic, and each row computed once."""

from __future__ import annotations

import threading
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
import xxhash
from torch import Tensor

from nlplab.data.tokens import Tokens
from nlplab.keys import digest
from nlplab.nn.bert import ROBERTA_LIKE, Embeddings, Layer
from nlplab.nn.frozen import Stack
from nlplab.nn.state_cache import StateCache
from nlplab.reports.terminal import note

if TYPE_CHECKING:
    from nlplab.context import Context

_COUNTING = threading.Lock()


class Trunk:
    """Not a module: the encoder keeps and saves the fp32 weights, and this derives what it runs from them."""

    def __init__(self, embeddings: Embeddings, layers: list[Layer], context: Context, cached: bool) -> None:
        self.embeddings, self.layers, self.depth, self.context = embeddings, layers, len(layers), context
        self.hardware, self.cached = context.hardware, cached
        # A narrow layer has little to gain. RoBERTa loses twice as much accuracy as BERT.
        self.int8 = self.hardware.int8 and embeddings.shape.width >= 256 and embeddings.shape.kind not in ROBERTA_LIKE
        self._stack: Stack | None = None
        if self.int8 and cached:
            note("The frozen layers run in int8, the fastest on this CPU. trainer.precision=32 turns that off.")

    def __call__(self, tokens: Tokens) -> Tensor:
        """The output of the last frozen layer, (T, H)."""
        if self._cache is None:
            return self._compute(tokens)
        names = [StateCache.name_of(tokens, row) for row in range(len(tokens))]
        states = self._cache.read(names)
        if missing := [row for row, state in enumerate(states) if state is None]:
            subset = tokens.take(np.array(missing))
            computed = self._compute(subset).split(subset.lengths.tolist())
            self._cache.write([names[row] for row in missing], computed)
            for row, state in zip(missing, computed, strict=True):
                states[row] = state
        return torch.cat(states)  # type: ignore[arg-type]

    def prepare(self) -> Stack:
        """Convert the weights, once they are on their device."""
        if self._stack is None:
            with torch.no_grad(), torch.autocast(self.hardware.device.type, enabled=False):
                self._stack = Stack(self.embeddings, self.layers, self.hardware, self.int8)
        return self._stack

    def _compute(self, tokens: Tokens) -> Tensor:
        counts = self.context.counts
        with _COUNTING:
            counts["trunk_rows"] = counts.get("trunk_rows", 0) + len(tokens)
        with torch.no_grad(), torch.autocast(self.hardware.device.type, enabled=False):
            return self.prepare()(tokens)

    @cached_property
    def _cache(self) -> StateCache | None:
        context = self.context
        # A GPU recomputes the states faster than a disk delivers them.
        if not self.cached or not (self.hardware.device.type == "cpu" and context.cache.keeps_trunks):
            return None
        weights = xxhash.xxh3_128()
        for module in (self.embeddings, *self.layers):
            for parameter in module.parameters():
                weights.update(parameter.detach().contiguous().numpy().data)
        key = digest([weights.hexdigest(), self.embeddings.shape, self.hardware.precision, self.int8, Trunk])
        return StateCache(context.cache, key, self.hardware.dtype, self.embeddings.shape.width)
