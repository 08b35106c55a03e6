"""The Transformer's products in 8 bits, for search on x86 CPUs. Every block starts with a norm, and so reads levels."""

import torch
from torch import nn

from nlplab.nn.int8 import STEP, Int8Product, Levels, folded


def after_norm(norm: nn.LayerNorm, linear: nn.Linear) -> tuple[Levels, Int8Product]:
    return Levels(norm), Int8Product(*folded(norm, linear.weight, linear.bias))


def feed_forward(norm: nn.LayerNorm, expand: nn.Linear, contract: nn.Linear) -> nn.Sequential:
    """The inner values stay in 8 bits. Their top level is the most that a normalised input could make of them."""
    weight, bias = folded(norm, expand.weight, expand.bias)
    steps = (weight.norm(dim=1) * weight.shape[1] ** 0.5 / STEP + bias).clamp(min=1e-6) / 255
    # Levels cannot be negative, so the conversion is also the ReLU.
    inner = Int8Product(weight / steps[:, None], bias / steps, dtype=torch.uint8)
    return nn.Sequential(Levels(norm), inner, Int8Product(contract.weight * steps, contract.bias, zero=0))
