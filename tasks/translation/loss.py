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
        cast_weight, cast_bias, total = weight.to(dtype), bias.to(dtype), scales.new_zeros(())
        by_states, by_weight, by_bias = map(torch.zeros_like, (states, weight, bias))
        size = max(MIN_TOKENS_AT_ONCE, LOGITS_AT_ONCE.get(device, LOGITS_AT_ONCE_ELSEWHERE) // len(weight))
        for start in range(0, len(states), size):
            x, label, scale = (tensor[start : start + size] for tensor in (states, labels[:, None], scales[:, None]))
            logits = F.linear(x.to(dtype), cast_weight, cast_bias)
            errors = logits.softmax(1, dtype=dtype)
            # The likeliest token gives the normaliser, as its probability cannot underflow.
            normaliser = logits.amax(1, keepdim=True).float() - errors.amax(1, keepdim=True).float().log()
            aimed_at = (1 - smoothing) * logits.gather(1, label).float() + smoothing * logits.mean(1, keepdim=True)
            total += (scale * (normaliser - aimed_at)).sum()
            # The gradient of a token's loss by its logits is its prediction less its smoothed label.
            errors.scatter_(1, label, errors.gather(1, label) - (1 - smoothing)).sub_(smoothing / len(weight))
            by_states[start : start + size] = (errors @ cast_weight) * scale
            by_weight += errors.T @ (x * scale).to(dtype)
            by_bias += (scale.T.to(dtype) @ errors)[0]
        context.save_for_backward(by_states, by_weight, by_bias)
        return total

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * outer for gradient in context.saved_tensors), None, None, None
