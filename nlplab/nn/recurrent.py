"""LSTMs under mixed precision. Shapes: B rows, L steps, H units."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

MIN_STEPWISE_UNITS = 768  # from here on, oneDNN's backward pass loses more on the weights than its fused cell saves


def lstm_states(layer: Any, x: Tensor, recurrent: Tensor | None = None) -> Tensor:
    """One batch-first `nn.LSTM` layer from a zero state, (B, L, H). `recurrent` stands in for its `weight_hh`."""
    if torch.is_autocast_enabled(x.device.type):
        x = x.to(torch.get_autocast_dtype(x.device.type))  # a CPU chooses its kernel before autocast changes the type
        if x.is_cpu and layer.hidden_size >= MIN_STEPWISE_UNITS and torch.is_grad_enabled():
            return stepwise(layer, x, recurrent)
    return layer(x)[0] if recurrent is None else functional_call(layer, {"weight_hh_l0": recurrent}, x)[0]


def stepwise(layer: Any, x: Tensor, recurrent: Tensor | None = None) -> Tensor:
    """The same from plain products, of which only the state's is left inside the loop."""
    recurrent = layer.weight_hh_l0 if recurrent is None else recurrent
    inputs = F.linear(x.transpose(0, 1).contiguous(), layer.weight_ih_l0, layer.bias_ih_l0 + layer.bias_hh_l0)
    weight, cell, read = recurrent.detach().to(x.dtype).T, None, list[Tensor]()
    states: list[Tensor] = []
    for gates in _RecurrentGradient.apply(inputs, recurrent, read).unbind():  # (B, 4H)
        if states:
            read.append(states[-1].detach())
            gates = torch.addmm(gates, states[-1], weight)
        state, cell = lstm_cell(gates.float(), cell)
        states.append(state.to(x.dtype))
    return torch.stack(states, 1)


def lstm_cell(gates: Tensor, cell: Tensor | None) -> tuple[Tensor, Tensor]:
    """The next state and cell (B, H), from the gates' sums (B, 4H). None is a cell of zeros."""
    keep, forget, new, show = gates.chunk(4, 1)
    added = keep.sigmoid() * new.tanh()
    cell = added if cell is None else torch.addcmul(added, forget.sigmoid(), cell)
    return show.sigmoid() * cell.tanh(), cell


class _RecurrentGradient(torch.autograd.Function):
    """Passes the gates' inputs (L, B, 4H) on. Their gradient and the states `read` give the weight's in one product."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, read: list[Tensor]) -> Tensor:
        context.read = read
        return inputs.view_as(inputs)

    @staticmethod
    def backward(context: Any, by_inputs: Tensor) -> tuple[Tensor | None, ...]:
        wanted = context.needs_input_grad[1] and context.read
        return by_inputs, by_inputs[1:].flatten(0, 1).T @ torch.cat(context.read) if wanted else None, None
