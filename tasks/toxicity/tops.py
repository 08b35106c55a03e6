"""Classifiers on an encoder. Several can stand on one frozen trunk, which then runs once for all of them."""

from __future__ import annotations

import copy
import threading

import torch
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.nn.encoder import Encoder, FastEncoder
from nlplab.nn.trunk import Trunk


class Classifier(nn.Module):
    def __init__(self, encoder: Encoder, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.encoder, self.dropout, self.head = encoder, nn.Dropout(dropout), nn.Linear(encoder.width, outputs)

    def forward(self, tokens: Tokens) -> Tensor:
        pooled = self.dropout(self.encoder.pooled(tokens))
        with torch.autocast(pooled.device.type, enabled=False):  # half-precision logits would tie
            return self.head(pooled.float())

    def top(self) -> dict[str, Tensor]:
        """The weights above the frozen trunk."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}


class SharedTrunk(Trunk):
    """It remembers each thread's last batch, which the next member asks for."""

    def __init__(self, own: Trunk) -> None:
        super().__init__(own.embeddings, own.layers, own.context, own.cached)
        self._last = threading.local()

    def __call__(self, tokens: Tokens) -> Tensor:
        if getattr(self._last, "tokens", None) is not tokens:
            self._last.states, self._last.tokens = super().__call__(tokens), tokens
        return self._last.states


class Tops(nn.Module):
    def __init__(self, first: Classifier, more_outputs: list[int]) -> None:
        """`first` is frozen already. Each further member copies its upper layers, and gets a new head."""
        super().__init__()
        self.members = nn.ModuleList([first])
        if not more_outputs:
            return
        encoder = first.encoder
        assert isinstance(encoder, FastEncoder) and encoder.trunk
        trunk = encoder.trunk = SharedTrunk(encoder.trunk)
        for outputs in more_outputs:
            shared = {id(part): part for part in (trunk, trunk.embeddings, *trunk.layers)}
            self.members.append(Classifier(copy.deepcopy(encoder, shared), outputs, first.dropout.p))

    def forward(self, tokens: Tokens) -> Tensor:
        return torch.cat([member(tokens) for member in self.members], 1)

    def classifiers(self) -> list[Classifier]:
        return [member for member in self.members if isinstance(member, Classifier)]
