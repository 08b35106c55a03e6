"""The optimiser's parameter groups, and the learning-rate schedules."""

import math
from collections.abc import Iterable, Set

import torch
from torch import nn

from nlplab.config.settings import Settings
from nlplab.training.muon import Muon


def build_optimizer(
    groups: Iterable[tuple[Iterable[nn.Parameter], float]],
    settings: Settings,
    fused: bool,
    for_muon: Set[nn.Parameter] = frozenset(),
) -> torch.optim.Optimizer:
    options = []
    for parameters, multiple in groups:
        members = list(parameters)
        for decays, muon in ((True, False), (False, False), (True, True)):  # vectors (biases, norms) are not decayed
            if chosen := [one for one in members if (one.ndim > 1, one in for_muon) == (decays, muon)]:
                rates = {"peak_lr": settings.lr * multiple, "weight_decay": settings.weight_decay * decays}
                options.append({"params": chosen, "muon": muon, **rates})
    kind = Muon if for_muon else torch.optim.AdamW
    return kind(options, settings.lr, tuple(settings.betas), settings.eps, fused=fused)


def inner_matrices(network: nn.Module) -> set[nn.Parameter]:
    """The linear weights in stacks of layers: neither embeddings nor output layers, which do better with AdamW."""
    stacks = (module for module in network.modules() if isinstance(module, nn.ModuleList))
    return {module.weight for stack in stacks for module in stack.modules() if isinstance(module, nn.Linear)}  # type: ignore[misc]


def rate_factor(schedule: str, step: int, total: int, warmup: float) -> float:
    """The share of the peak rate at `step` (from 0). No step has a rate of zero. `warmup` is a share or a count."""
    rising = max(1, round(warmup * total if warmup < 1 else warmup))
    if step < rising:
        return (step + 1) / rising
    done = (step + 1 - rising) / (total + 1 - rising)
    return {
        "constant": 1.0,
        "linear": 1 - done,
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "inverse_sqrt": math.sqrt(rising / (step + 1)),
    }[schedule]
