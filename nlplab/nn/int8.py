"""Products in 8-bit arithmetic, for weights that no longer learn, on x86 CPUs.

A token's scale depends on no other token and integer products are exact, so a row's result does not depend on its
batch. BERT's activations have a few values that are many times the rest and would use up the 8 bits. As in QuaRot
(Ashkboos et al. 2024), inputs and weights are first turned by the same orthogonal matrix, which spreads those out and
leaves the product unchanged.
"""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BLOCK = 32  # channels that are turned together
WIDE, WIDE_BLOCK = 768, 64  # in a wide layer, two outliers could lift a block past the clipping below
ZERO_LEVEL = 128
MIDDLE = ZERO_LEVEL + 0.5  # the half makes a cast round
STEP = 6 / 127  # between levels of a normalised input, which has unit variance and is clipped at 6
# oneDNN's names for the activations that it applies inside a product: (operation, scalars, algorithm).
FUSED: dict[str | None, tuple[str, list[float], str]] = {
    None: ("none", [], ""),
    "relu": ("relu", [], ""),
    "gelu": ("gelu", [], "none"),
    "gelu_new": ("gelu", [], "tanh"),
}


def rotation_for(width: int, block: int = BLOCK) -> Tensor:
    """A Hadamard matrix for blocks of channels."""
    matrix = torch.ones(1, 1)
    while len(matrix) < math.gcd(block, width):
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / math.sqrt(len(matrix))


def turn(x: Tensor, rotation: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.reshape(-1, len(rotation)), rotation, None, *FUSED[None]).view(x.shape)


def as_levels(x: Tensor) -> Tensor:
    return x.to(torch.int16).to(torch.uint8)  # in one step, torch converts number by number


@cache
def weight_levels() -> int:
    """Without VNNI, oneDNN sums two products in 16 bits, which overflows unless one factor keeps to 7."""
    probe = Int8Product(torch.ones(64, 64), None, 0, levels=127)
    return 127 if probe(torch.full((64, 64), 255, dtype=torch.uint8)).min() > 63 * 255 else 63


class Int8Product(nn.Module):
    """`linear(levels - zero, weight, bias)` for levels in uint8. As uint8, the result is rounded and clipped."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        zero: int = ZERO_LEVEL,
        dtype: torch.dtype = torch.float32,
        activation: str | None = None,
        levels: int | None = None,
    ) -> None:
        super().__init__()
        scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp(min=1e-12) / (levels or weight_levels())
        packed = torch.ops.onednn.qlinear_prepack((weight / scales[:, None]).round_().to(torch.int8), None)
        zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.arguments: tuple[object, ...] = (1.0, zero, packed, scales, zeros, bias, 1.0, 0, dtype, *FUSED[activation])

    def forward(self, levels: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(levels, *self.arguments)


class Int8Linear(nn.Module):
    """For any input: each token is scaled by its own largest value."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.rotation = rotation_for(weight.shape[1])
        self.product = Int8Product(turn(weight, self.rotation), None)
        self.bias, self.middle = bias, torch.tensor(MIDDLE)

    def forward(self, x: Tensor) -> Tensor:
        x = turn(x, self.rotation)
        step = torch.maximum(x.amax(1, keepdim=True), -x.amin(1, keepdim=True)).clamp_(min=1e-12) / 127
        y = self.product(as_levels(torch.addcmul(self.middle, x, 1 / step, out=x)))
        return torch.addcmul(self.bias, y, step, out=y)


class Levels(nn.Module):
    """A layer norm without its weights, turned and rounded. Its output has a known length, and so a fixed scale."""

    def __init__(self, norm: nn.LayerNorm) -> None:
        super().__init__()
        width, self.epsilon = len(norm.weight), norm.eps
        self.rotation = rotation_for(width, WIDE_BLOCK if width >= WIDE else BLOCK)
        self.neutral = torch.ones_like(norm.weight), torch.zeros_like(norm.bias)  # without them it takes twice as long
        rotation, self.block = self.rotation / STEP, len(self.rotation)
        self.arguments: tuple[object, ...] = (rotation, torch.full((self.block,), MIDDLE), "hardtanh", [0, 255], "")

    def normalised(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[1:], *self.neutral, self.epsilon)

    def rounded(self, normalised: Tensor) -> Tensor:
        blocks = normalised.float().view(-1, self.block)  # bf16 has too few digits for the levels
        return as_levels(torch.ops.mkldnn._linear_pointwise(blocks, *self.arguments)).view(normalised.shape)


def folded(norm: nn.LayerNorm, weight: Tensor, bias: Tensor, rotation: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias that give `linear(norm(x), weight, bias)` from the levels of x, turned by `rotation`."""
    return turn(weight * norm.weight, rotation * STEP), torch.addmv(bias, weight, norm.bias)
