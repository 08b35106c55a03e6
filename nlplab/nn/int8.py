"""Frozen layers in 8-bit arithmetic, for x86 CPUs without bf16.

Each token is scaled by its own largest value and integer products are exact, so a row's result does not depend on its
batch. BERT's activations have a few values that are many times the rest and would use up the 8 bits. As in QuaRot
(Ashkboos et al. 2024), inputs and weights are first turned by the same orthogonal matrix, which spreads those out and
leaves the product unchanged.
"""

import math

import torch
from torch import Tensor, nn

BLOCK = 32  # channels that are turned together
# Without VNNI two products are summed in 16 bits, which overflows unless one factor keeps to 7.
WEIGHT_LEVELS = 63
ZERO_LEVEL = 128
MIDDLE = ZERO_LEVEL + 0.5  # the half makes a cast round


def rotation_for(width: int) -> Tensor:
    """A Hadamard matrix for blocks of channels."""
    matrix = torch.ones(1, 1)
    while len(matrix) < math.gcd(BLOCK, width):
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / math.sqrt(len(matrix))


def turn(x: Tensor, rotation: Tensor) -> Tensor:
    return (x.reshape(-1, len(rotation)) @ rotation).view(x.shape)


class Int8Product(nn.Module):
    """`linear(levels - zero, weight, bias)` for levels in uint8. As uint8, the result is rounded and clipped."""

    def __init__(self, weight: Tensor, bias: Tensor | None, zero: int, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        scales = weight.abs().amax(1).clamp(min=1e-12) / WEIGHT_LEVELS
        packed = torch.ops.onednn.qlinear_prepack((weight / scales[:, None]).round_().to(torch.int8), None)
        zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.arguments: tuple[object, ...] = (1.0, zero, packed, scales, zeros, bias, 1.0, 0, dtype, "none", [], "")

    def forward(self, levels: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(levels, *self.arguments)


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.rotation = rotation_for(weight.shape[1])
        self.product = Int8Product(turn(weight, self.rotation), None, ZERO_LEVEL)
        self.bias, self.middle = bias, torch.tensor(MIDDLE)

    def forward(self, x: Tensor) -> Tensor:
        x = turn(x, self.rotation)
        step = torch.maximum(x.amax(1, keepdim=True), -x.amin(1, keepdim=True)).clamp_(min=1e-12) / 127
        y = self.product(torch.addcmul(self.middle, x, 1 / step, out=x).to(torch.uint8))
        return torch.addcmul(self.bias, y, step, out=y)
