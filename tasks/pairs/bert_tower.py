"""Any pretrained encoder as the tower of a bi-encoder."""

from __future__ import annotations

from pathlib import Path

from torch import Tensor

from nlplab.context import Context
from nlplab.data.tokens import Tokens
from nlplab.nn.encoder import Encoder
from nlplab.nn.pooling import masked_mean
from nlplab.pretrained import Pretrained

from .bi_encoder import Tower

POOLINGS = ("mean", "cls", "pooler")


class BertTower(Tower):
    def __init__(self, encoder: Encoder, pooling: str) -> None:
        super().__init__()
        self.encoder, self.pooling = encoder, pooling
        self.state_width = self.vector_width = encoder.width

    @classmethod
    def open(cls, source: Pretrained | Path, pooling: str) -> BertTower:
        if isinstance(source, Pretrained):
            return cls(Encoder.from_pretrained(source, pooler=pooling == "pooler"), pooling)
        return cls(Encoder.load(source, pooler=pooling == "pooler"), pooling)

    def settled(self, context: Context) -> BertTower:
        self.encoder.settle(context, first_only=False)
        return self

    def states(self, tokens: Tokens) -> Tensor:
        return self.encoder.states(tokens)[0]

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        return masked_mean(states, mask) if self.pooling == "mean" else self.encoder.pool(states[:, 0])

    def vectors(self, tokens: Tokens) -> Tensor:
        """Without the mean, the last layer runs on the first token alone."""
        return super().vectors(tokens) if self.pooling == "mean" else self.encoder.pooled(tokens)
