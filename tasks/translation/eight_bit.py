"""The Transformer's products in 8 bits, for search on x86 CPUs. Every block starts with a norm, and so reads levels.

The whole residual stream is kept turned, so the rotation that int8.py applies to each input is here in the weights.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.hardware import Hardware
from nlplab.nn.frozen import PrepackedLinear, can_prepack
from nlplab.nn.int8 import MIDDLE, STEP, WIDE_BLOCK, Int8Product, as_levels, folded, turn


class Turn(nn.Module):
    """A Hadamard matrix that is its own inverse. Its rows sum to 1, so it keeps the mean and passes through a norm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rotation = torch.ones(1, 1)
        while len(self.rotation) < WIDE_BLOCK and not width % (4 * len(self.rotation)):
            self.rotation = torch.kron(self.rotation, 0.5 - torch.eye(4))

    def forward(self, x: Tensor) -> Tensor:
        return turn(x.contiguous(), self.rotation)

    def after(self, linear: nn.Linear) -> tuple[Tensor, Tensor]:
        """The weight and bias that give the output turned."""
        return self(linear.weight.T).T.contiguous(), self(linear.bias)


class NormLevels(nn.Module):
    """A layer norm whose weights lead to levels."""

    def __init__(self, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.arguments = torch.full_like(norm.weight, 1 / STEP), torch.full_like(norm.bias, MIDDLE), norm.eps

    def forward(self, x: Tensor) -> Tensor:
        return as_levels(F.layer_norm(x, x.shape[1:], *self.arguments).clamp_(0, 255))


def after_norm(norm: nn.LayerNorm, linear: nn.Linear, turned: Turn) -> tuple[NormLevels, Int8Product]:
    return NormLevels(norm), Int8Product(*folded(norm, linear.weight, linear.bias, turned.rotation))


def into_stream(linear: nn.Linear, turned: Turn, hardware: Hardware) -> nn.Module:
    """For an input without a known scale, which stays in floating point. It replaces the weights of `linear`."""
    if can_prepack(hardware):
        return PrepackedLinear(*turned.after(linear))
    linear.weight, linear.bias = map(nn.Parameter, turned.after(linear))
    return linear


def feed_forward(norm: nn.LayerNorm, expand: nn.Linear, contract: nn.Linear, turned: Turn) -> nn.Sequential:
    """The inner values stay in 8 bits. Their top level is the most that a normalised input could make of them."""
    weight, bias = folded(norm, expand.weight, expand.bias, turned.rotation)
    steps = (weight.norm(dim=1) * weight.shape[1] ** 0.5 / STEP + bias).clamp(min=1e-6) / 255
    # Levels cannot be negative, so the conversion is also the ReLU.
    inner = Int8Product(weight / steps[:, None], bias / steps, dtype=torch.uint8)
    weight, bias = turned.after(contract)
    return nn.Sequential(NormLevels(norm), inner, Int8Product(weight * steps, bias, zero=0))
