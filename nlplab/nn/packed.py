"""Attention over rows that lie end to end, so that the linear layers around it see no padding.

Shapes: T real tokens, B rows, L the longest row, H width, A heads, D = H / A.
"""

from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab.hardware import on_device
from nlplab.nn.dropout import dropout

# With more runs of equal length than this, one padded call beats a call per run in the backward pass.
MAX_RUNS_IN_TRAINING = 6
REGISTER_BYTES = 64


class Packing:
    """Where each row lies in a (T, ...) tensor."""

    bias: Tensor | None = None  # (A, L, L), added to the scores of attention

    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        self.lengths, self.device = lengths, device
        self.rows, self.longest = len(lengths), int(lengths.max())
        firsts = np.flatnonzero(np.diff(lengths, prepend=-1))
        self.runs = list(zip(np.diff(firsts, append=self.rows).tolist(), lengths[firsts].tolist(), strict=True))

    def tensor(self, values: np.ndarray) -> Tensor:
        return on_device(values, self.device)

    @cached_property
    def starts(self) -> Tensor:
        return self.tensor(np.cumsum(self.lengths, dtype=np.int64) - self.lengths)

    @cached_property
    def mask(self) -> Tensor:
        """(B, L), true on real tokens."""
        return self.tensor(np.arange(self.longest) < self.lengths[:, None])

    @cached_property
    def _slots(self) -> Tensor:
        return self.tensor(np.flatnonzero(np.arange(self.longest) < self.lengths[:, None]))

    def pad(self, packed: Tensor) -> Tensor:
        """(T, H) to (B, L, H), with zeros as padding."""
        if len(self.runs) > 1:
            packed = packed.new_zeros(self.rows * self.longest, packed.shape[1]).index_copy_(0, self._slots, packed)
        return packed.unflatten(0, (self.rows, self.longest))

    def unpad(self, padded: Tensor) -> Tensor:
        """(B, L, H) to (T, H)."""
        flat = padded.flatten(0, 1)
        return flat.index_select(0, self._slots) if len(self.runs) > 1 else flat

    def attend(self, query: Tensor, key: Tensor, value: Tensor, heads: int, rate: float) -> Tensor:
        """Self-attention within each row. All tensors are (T, H). On a CPU they may end in filler, which stays."""
        few_runs = len(self.runs) <= MAX_RUNS_IN_TRAINING or not query.requires_grad
        if len(self.runs) > 1 and not (self.device.type == "cpu" and few_runs):
            mask = self.mask[:, None, None, :]
            mask = mask if self.bias is None else self.bias.masked_fill(~mask, -torch.inf)
            return self.unpad(attention(self.pad(query), self.pad(key), self.pad(value), heads, mask, rate))
        # Rows of one length need neither padding nor a mask, so a row's result cannot depend on its neighbours.
        sizes = [rows * length for rows, length in self.runs]
        filler = [len(query) - sum(sizes)] if len(query) > sum(sizes) else []
        queries, keys, values = (x.split(sizes + filler) for x in (query, key, value))
        outputs = []
        for (rows, length), *parts in zip(self.runs, queries, keys, values, strict=False):
            q, k, v = (part.unflatten(0, (rows, length)) for part in parts)
            bias = None if self.bias is None else self.bias[:, :length, :length]
            outputs.append(attention(q, k, v, heads, bias, rate).flatten(0, 1))
        outputs += values[len(sizes) :]
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)


def attention(
    query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None, rate: float, causal: bool = False
) -> Tensor:
    """Multi-head attention on (B, L, H) tensors. `mask` is true where a key may be seen, or is added to the scores."""
    q, k, v = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (query, key, value))  # (B, A, L, D)
    # Only CUDA's fused kernel has dropout, and in bf16 a CPU's takes two to eight times as long as these products.
    cpu_bf16 = query.is_cpu and (query.dtype == torch.bfloat16 or torch.is_autocast_enabled("cpu"))
    if cpu_bf16 or (rate and query.device.type != "cuda"):
        scores = (q.contiguous() @ k.contiguous().mT).mul_(q.shape[-1] ** -0.5)
        mask = torch.ones_like(scores[0, 0], dtype=torch.bool).tril() if causal else mask
        if mask is not None:
            scores += (torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask).to(scores.dtype)
        output = dropout(softmax(scores), rate, training=True) @ v.contiguous()
    else:
        mask = mask if mask is None or mask.dtype == torch.bool else mask.to(q.dtype)
        output = F.scaled_dot_product_attention(q, k, v, mask, rate, is_causal=causal)
    return output.transpose(1, 2).flatten(2)


def softmax(scores: Tensor) -> Tensor:
    """Over the last axis. A CPU takes the numbers that do not fill a vector register one by one, so rows are padded."""
    length, lanes = scores.shape[-1], REGISTER_BYTES // scores.element_size()
    if not scores.is_cpu or not length % lanes or (scores.dtype == torch.float32 and length > lanes):
        return scores.softmax(-1)
    return F.pad(scores, (0, -length % lanes), value=-torch.inf).softmax(-1)[..., :length].contiguous()
