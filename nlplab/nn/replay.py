"""Encoder layers as CUDA graphs. On a small batch a GPU finishes each kernel before Python can launch the next.

A graph has fixed shapes, so a batch is filled up to one of a few sizes. Shape letters are in packed.py.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from nlplab import ranks
from nlplab.nn.packed import Packing, Ragged, has_flash

MIN_TOKENS, MAX_TOKENS = 1024, 4096  # fewer take no less time, and more keep the GPU busy without a graph
LONGEST_ROW, MIN_ROWS = 512, 64
USES_TO_REPAY = 8  # of a size, before it is recorded
SPARE_MEMORY = 8 * 2**30  # each graph keeps its own activations and gradients


class _Chain(nn.ModuleList):
    def forward(self, x: Tensor, rows: Packing | Ragged) -> Tensor:
        for layer in self:
            x = layer(x, rows)
        return x


class Replay:
    """Runs these layers in turn, as a graph where that is safe."""

    def __init__(self, layers: Sequence[Any]) -> None:
        self.chain, self.uses = _Chain(layers), Counter[object]()
        self.named = dict(self.chain.named_parameters())
        self.graphs: dict[object, Callable[..., Tensor]] = {}
        self.awaits_backward = False

    def __call__(self, x: Tensor, packing: Packing) -> Tensor:
        if not self._suits(x, packing):
            return self.chain(x, packing)
        learning = torch.is_grad_enabled() and (x.requires_grad or any(p.requires_grad for p in self.named.values()))
        # A replay overwrites the last one's activations and gradients.
        if learning and (self.awaits_backward or any(p.grad is not None for p in self.named.values())):
            return self.chain(x, packing)
        bounds = _filled_bounds(packing.lengths)
        key = (bounds[-1], len(bounds), x.dtype, learning, x.requires_grad, self.chain[0].training)
        self.uses[key] += 1
        inputs = F.pad(x, (0, 0, 0, int(bounds[-1]) - len(x))), packing.tensor(bounds), *self.named.values()
        if self.uses[key] == USES_TO_REPAY and torch.cuda.mem_get_info()[0] > SPARE_MEMORY:
            self.graphs[key] = self._record(inputs, learning)
        if key not in self.graphs:
            return self.chain(x, packing)
        output = self.graphs[key](*inputs)
        if learning:
            self.awaits_backward = True
            output.register_hook(lambda _: setattr(self, "awaits_backward", False))
        return output[: len(x)].clone()

    def _suits(self, x: Tensor, packing: Packing) -> bool:
        if not (x.is_cuda and self.chain and packing.bias is None and ranks.size() == 1):
            return False
        shape: Any = self.chain[0].shape
        dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else x.dtype
        return len(x) <= MAX_TOKENS and packing.longest <= LONGEST_ROW and has_flash(dtype, shape.width // shape.heads)

    def _record(self, inputs: tuple[Tensor, ...], learning: bool) -> Any:
        mixed = torch.is_autocast_enabled("cuda")

        def run(x: Tensor, bounds: Tensor, *weights: Tensor) -> Tensor:
            with torch.autocast("cuda", torch.bfloat16, enabled=mixed, cache_enabled=False):
                return functional_call(
                    self.chain, dict(zip(self.named, weights, strict=True)), (x, Ragged(bounds, LONGEST_ROW))
                )

        # Stand-ins on the weights' own memory: the graph sees every update, and ties no real gradient to its stream.
        stand_ins = tuple(one.detach().requires_grad_(learning and one.requires_grad) for one in inputs)
        with torch.autocast("cuda", enabled=False), torch.random.fork_rng([inputs[0].device]):
            return torch.cuda.make_graphed_callables(run, stand_ins, num_warmup_iters=1)


def _filled_bounds(lengths: np.ndarray) -> np.ndarray:
    """Where each row starts and the last ends, with rows of filler and then empty ones up to two powers of two."""
    tokens = int(lengths.sum())
    size = max(MIN_TOKENS, 1 << (tokens - 1).bit_length())
    rows = max(MIN_ROWS, 1 << (len(lengths) - 1).bit_length()) + MAX_TOKENS // LONGEST_ROW
    filler = np.full(rows - len(lengths), LONGEST_ROW)
    return np.cumsum([0, *lengths, *filler]).clip(max=size).astype(np.int32)
