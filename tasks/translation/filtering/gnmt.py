"""The recurrent encoder-decoder behind SentVec, after GNMT (Wu et al. 2016).

One encoder reads both languages and is not told which, so that their sentences share a space. The decoder's first input
says which language to write. Shapes: B sentences, L positions, H width.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device
from nlplab.nn.packed import attention
from nlplab.nn.pooling import masked_mean
from nlplab.nn.recurrent import lstm_states

from ..bpe import BOS, EOS
from ..seq2seq import Seq2Seq, shifted

STARTS = {"source": BOS, "target": EOS}  # the decoder's first input for writing each side's language


class Gnmt(Seq2Seq):
    """Targets carry their start token as `segment`."""

    def __init__(self, vocabulary_size: int, width: int, layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.output, self.dropout = nn.Linear(width, vocabulary_size), nn.Dropout(dropout)
        nn.init.normal_(self.output.weight, std=width**-0.5)  # it is also the embedding
        self.both_ways = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.encoder = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(layers - 1))
        self.asking = nn.LSTM(width, width, batch_first=True)
        self.decoder = nn.ModuleList(nn.LSTM(2 * width, width, batch_first=True) for _ in range(layers - 1))

    def output_layer(self) -> tuple[Tensor, Tensor]:
        return self.output.weight, self.output.bias

    def encode(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """States (B, L, H), and a mask that is true on real tokens."""
        x, mask = self._embed(tokens)
        lengths = torch.from_numpy(tokens.lengths.astype(np.int64))
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)  # the way back skips padding
        x = pad_packed_sequence(self.both_ways(packed)[0], batch_first=True)[0]
        for layer in self.encoder:
            x = x + lstm_states(layer, self.dropout(x))
        return x, mask

    def vectors(self, tokens: Tokens) -> Tensor:
        return masked_mean(*self.encode(tokens))

    def states(self, source: Tokens, target: Tokens) -> Tensor:
        assert target.segment is not None
        memory, visible = self.encode(source)
        x, real = self._embed(shifted(target, target.segment))
        # Only the first layer's output attends, so no layer waits for the attention of the position before.
        x = lstm_states(self.asking, x)
        found = attention(x, memory, memory, 1, visible[:, None, None], 0.0)
        found = found + masked_mean(memory, visible)[:, None]  # not in GNMT: it trains the very vector that is used
        x = x + found
        for layer in self.decoder:
            x = x + lstm_states(layer, self.dropout(torch.cat([x, found], 2)))
        return self.dropout(x[real])

    def _embed(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        ids, mask = (on_device(array, self.device) for array in tokens.padded(0))
        return self.dropout(nn.functional.embedding(ids, self.output.weight) * self.output.in_features**0.5), mask
