"""Two bidirectional LSTMs, max and mean pooling, and a residual pair of dense layers.

Shapes: B rows, L the longest row, E the embeddings' width, H units a direction.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device
from nlplab.nn.pooling import masked_max, masked_mean
from nlplab.nn.recurrent import lstm_states

PADDING, UNKNOWN = 0, 1


class Bidirectional(nn.Module):
    """The backward direction reads each row mirrored within its own length, so padding comes last for both.

    That equals a packed `nn.LSTM`, and keeps the CPU's fused kernel, which packing loses.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.LSTM(width, hidden, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor, mirror: Tensor) -> Tensor:
        """(B, L, E) to (B, L, 2H). `mirror` (B * L,) is its own inverse."""

        def mirrored(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(values.shape)

        return torch.cat([lstm_states(self.forwards, x), mirrored(lstm_states(self.backwards, mirrored(x)))], 2)


class BiLstm(nn.Module):
    def __init__(self, table: Tensor, hidden: int, outputs: int, frozen: bool = True, dropout: float = 0.0) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding.from_pretrained(table, frozen, PADDING), dropout
        self.layers = nn.ModuleList([Bidirectional(table.shape[1], hidden), Bidirectional(2 * hidden, hidden)])
        self.dense = nn.ModuleList(nn.Linear(4 * hidden, 4 * hidden) for _ in range(2))
        self.head = nn.Linear(4 * hidden, outputs)

    def forward(self, tokens: Tokens) -> Tensor:
        ids, mask = (on_device(array, self.head.weight.device) for array in tokens.padded(PADDING))
        return self.padded(ids, mask) if ids.shape[1] else self.padded(F.pad(ids, (0, 1)), F.pad(mask, (0, 1)))

    def padded(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Logits (B, outputs) of (B, L) ids, with `mask` true on real ones. An empty row is one unknown word."""
        steps, lengths = torch.arange(ids.shape[1], device=ids.device), mask.sum(1, keepdim=True).clamp(min=1)
        ids, mask = ids.masked_fill(~mask, UNKNOWN), steps < lengths
        starts = torch.arange(ids.shape[0], device=ids.device)[:, None] * ids.shape[1]
        mirror = (starts + torch.where(mask, lengths - 1 - steps, steps)).flatten()
        x = self.embedding(ids)
        if self.training and self.dropout:  # spatial: a channel is dropped at all of a row's steps
            x = x * F.dropout(torch.ones_like(x[:, :1]), self.dropout)
        for layer in self.layers:
            x = layer(x, mirror)
        pooled = torch.cat([masked_max(x, mask), masked_mean(x.float(), mask)], 1)  # (B, 4H)
        features = pooled + sum(dense(pooled).relu() for dense in self.dense)
        with torch.autocast(x.device.type, enabled=False):  # half-precision logits would tie
            return self.head(features.float())
