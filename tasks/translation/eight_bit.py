"""The Transformer's products in 8 bits, for search on x86 CPUs.

Every block starts with a norm, whose output has a known length. The scales of its inputs can therefore be fixed in
advance, which makes converting them nearly free and keeps a sentence's result independent of its batch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.nn.int8 import MIDDLE, ZERO_LEVEL, Int8Product, rotation_for, turn

STEP = 6 / 127  # turned values have unit variance, and are clipped at 6


class Levels(nn.Module):
    """A layer norm without its weights, turned and rounded to 8 bits."""

    def __init__(self, norm: nn.LayerNorm) -> None:
        super().__init__()
        self.epsilon, self.rotation = norm.eps, rotation_for(len(norm.weight)) / STEP

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):  # bf16 has too few digits for the levels
            turned = turn(F.layer_norm(x, x.shape[1:], eps=self.epsilon), self.rotation)
        return turned.add_(MIDDLE).clamp_(0, 255).to(torch.uint8)


def folded(norm: nn.LayerNorm, linear: nn.Linear) -> tuple[Tensor, Tensor]:
    """The weight and bias that give `linear(norm(x))` from the levels of x."""
    weight = turn(linear.weight * norm.weight, rotation_for(len(norm.weight))) * STEP
    return weight, linear(norm.bias)


def after_norm(norm: nn.LayerNorm, linear: nn.Linear) -> tuple[Levels, Int8Product]:
    return Levels(norm), Int8Product(*folded(norm, linear), ZERO_LEVEL)


def feed_forward(norm: nn.LayerNorm, expand: nn.Linear, contract: nn.Linear) -> nn.Sequential:
    """The inner values stay in 8 bits. Their top level is the most that a normalised input could make of them."""
    weight, bias = folded(norm, expand)
    steps = (weight.norm(dim=1) * weight.shape[1] ** 0.5 / STEP + bias).clamp(min=1e-6) / 255
    # Levels cannot be negative, so the conversion is also the ReLU.
    inner = Int8Product(weight / steps[:, None], bias / steps, ZERO_LEVEL, torch.uint8)
    return nn.Sequential(Levels(norm), inner, Int8Product(contract.weight * steps, contract.bias, 0))
