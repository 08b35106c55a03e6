"""Muon (Jordan et al. 2024): a matrix moves along its momentum with all singular values set to about 1.

`torch.optim.Muon` always multiplies in bf16, which takes longer than the whole step on a CPU without it.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
COEFFICIENTS, ITERATIONS = (3.4445, -4.7750, 2.0315), 4
ADAM_RMS = 0.2  # updates are scaled to AdamW's usual size, so that one rate serves both (Liu et al. 2025)


def orthogonalise(x: Tensor) -> Tensor:
    """Newton-Schulz iteration on (matrices, short side, long side)."""
    a, b, c = COEFFICIENTS
    for iteration in range(ITERATIONS):
        gram = x @ x.mT
        if iteration == 0:  # a closer bound on the largest singular value than x's own norm, which saves an iteration
            bound = gram.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20)
            x, gram = x / bound.sqrt(), gram / bound
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    """AdamW, but for the parameter groups marked `muon`."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group["muon"]:
                self._move(group)
        super().step()
        return loss

    @torch.no_grad()
    def _move(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for (rows, columns), weights in by_shape.items():
            directions = torch.stack([self._nesterov(weight) for weight in weights])
            updates = orthogonalise(directions) if rows <= columns else orthogonalise(directions.mT).mT
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * ADAM_RMS * max(rows, columns) ** 0.5)
                weight.grad = None  # so that AdamW passes it by

    def _nesterov(self, weight: Any) -> Tensor:
        state = self.state[weight]
        if not state:  # AdamW expects a step count in every state that it loads
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        return weight.grad.lerp_(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
