"""Dropout with a cheaper mask: on a CPU the random draw costs more than everything else about it."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

OFFSETS = 2**20


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """On a CPU, the mask is a stretch of one long random table, which is kept. Only its offset is drawn."""
    if not training or not rate or not x.is_cpu:
        return F.dropout(x, rate, training)
    table = _table(rate, x.dtype, max(OFFSETS, 2 ** x.numel().bit_length()) + OFFSETS)
    return x * table.narrow(0, int(torch.randint(OFFSETS, ())), x.numel()).view(x.shape)


@lru_cache(maxsize=16)
def _table(rate: float, dtype: torch.dtype, size: int) -> Tensor:
    """It has a generator of its own, so that a step's masks do not depend on which step first needed it."""
    return torch.empty(size, dtype=dtype).bernoulli_(1 - rate, generator=torch.Generator().manual_seed(0)) / (1 - rate)
