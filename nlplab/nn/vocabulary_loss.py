"""Label-smoothed cross-entropy (Szegedy et al. 2016), fused with the output layer.

The logits are the largest tensor of a training step. Here they exist for a few hundred tokens at a time, and are turned
into their gradient while still in the cache. Shapes: T tokens, H width, V vocabulary.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

LOGITS_AT_ONCE = {"cpu": 2**21}
LOGITS_AT_ONCE_ELSEWHERE = 2**27
MIN_TOKENS_AT_ONCE = 256  # with fewer, reading the weight would cost more than multiplying by it


def tokens_at_once(device: str, vocabulary: int) -> int:
    return max(MIN_TOKENS_AT_ONCE, LOGITS_AT_ONCE.get(device, LOGITS_AT_ONCE_ELSEWHERE) // vocabulary)


def smoothed_cross_entropy(
    states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, scales: Tensor, smoothing: float
) -> Tensor:
    """The sum over tokens of `scales` (T,) times the loss of `linear(states, weight, bias)` against `labels` (T,)."""
    return _Fused.apply(states, weight, bias, labels, scales.detach(), smoothing)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, states: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, scales: Tensor, smoothing: float
    ) -> Tensor:
        device = states.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        cast_weight, cast_bias = weight.to(dtype), bias.to(dtype)
        # A smoothed label's even share meets the mean of the logits, which the mean of the weights gives.
        summed, count = (scales[:, None] * states).sum(0), scales.sum()
        even_weight, even = smoothing * weight.mean(0), smoothing / len(weight)
        total = -(summed * even_weight).sum() - smoothing * count * bias.mean()
        by_states = torch.empty_like(states)
        by_weight, by_bias = (-even * summed).repeat(len(weight), 1), (-even * count).repeat(len(weight))
        size = tokens_at_once(device, len(weight))
        for start in range(0, len(states), size):
            x, label, scale = (tensor[start : start + size] for tensor in (states, labels, scales[:, None]))
            logits = F.linear(x.to(dtype), cast_weight, cast_bias)
            errors, right = logits.softmax(1, dtype=dtype), (torch.arange(len(x), device=x.device), label)
            # The likeliest token gives the normaliser, as its probability cannot underflow.
            normaliser = logits.amax(1).float() - errors.amax(1).float().log()
            total += (scale[:, 0] * (normaliser - (1 - smoothing) * logits[right].float())).sum()
            # The gradient of a token's loss by its logits is its prediction less its label.
            errors[right] -= 1 - smoothing
            by_states[start : start + size] = (errors @ cast_weight - even_weight) * scale
            by_weight += errors.T @ (x * scale).to(dtype)
            by_bias += (scale.T.to(dtype) @ errors)[0]
        context.save_for_backward(by_states, by_weight, by_bias)
        return total

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * outer for gradient in context.saved_tensors), None, None, None
