"""One-way LSTM layers that no longer learn, in 8 bits on x86 CPUs.

A state depends only on the tokens up to it, so rows that begin alike share their first states, and there is no padding.
Shapes: T tokens, P distinct prefixes, H units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.nn.int8 import Int8Linear
from nlplab.nn.recurrent import lstm_cell


@dataclass(frozen=True)
class Prefixes:
    """The distinct prefixes of some rows, shortest first."""

    ids: Tensor  # (P,) each one's last token
    parents: list[Tensor]  # for each length: where each prefix is, without its last token, among those one shorter
    places: Tensor  # (T,) the prefix that each token ends

    @classmethod
    def of(cls, tokens: Tokens) -> Prefixes:
        size, places = int(tokens.ids.max()) + 1, np.empty(len(tokens.ids), np.int64)
        rows, current, count = np.arange(len(tokens)), np.zeros(len(tokens), np.int64), 0
        found = []
        for position in range(tokens.lengths.max()):
            rows, current = (values[tokens.lengths[rows] > position] for values in (rows, current))
            here = tokens.starts[rows] + position
            distinct, current = np.unique(current * size + tokens.ids[here], return_inverse=True)
            places[here], count = count + current, count + len(distinct)
            found.append(torch.from_numpy(distinct))
        return cls(torch.cat(found) % size, [one // size for one in found], torch.from_numpy(places))


class FrozenLstm(nn.Module):
    """A single-layer `nn.LSTM` from a zero state."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        bias = (layer.bias_ih_l0 + layer.bias_hh_l0).detach()
        self.inputs = Int8Linear(layer.weight_ih_l0.detach(), bias)
        self.recurrent = Int8Linear(layer.weight_hh_l0.detach(), torch.zeros_like(bias))

    def forward(self, x: Tensor, parents: Sequence[Tensor]) -> Tensor:
        """(P, any) to (P, H)."""
        states: list[Tensor] = []
        cell = None
        for gates, earlier in zip(self.inputs(x).split([len(one) for one in parents]), parents, strict=True):
            if cell is not None:
                gates += self.recurrent(states[-1]).index_select(0, earlier)
                cell = cell.index_select(0, earlier)
            state, cell = lstm_cell(gates, cell)
            states.append(state)
        return torch.cat(states)
