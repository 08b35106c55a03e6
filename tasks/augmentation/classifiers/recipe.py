"""How a classifier is trained, as a value that stages take and that can be run on any rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from nlplab.config.settings import Settings, learning_settings
from nlplab.context import Context
from nlplab.data.rows import texts
from nlplab.data.tokenizer import Tokenizer
from nlplab.data.tokens import Tokens
from nlplab.errors import UserError
from nlplab.pretrained import Pretrained
from nlplab.reports.terminal import note

from .network import Network


@dataclass(frozen=True)
class Recipe(ABC):
    pretrained: Pretrained
    tokenizer: Tokenizer
    model: Settings
    training: Settings

    @classmethod
    def of(cls, config: Settings, context: Context) -> Self:
        config.check_range("model.max_length", 3, whole=True)
        pretrained = Pretrained.find(str(config.model.name))
        if pretrained.config.get("is_encoder_decoder"):
            raise UserError(f"{pretrained.name} is an encoder-decoder. Name an encoder, such as a BERT or RoBERTa.")
        cls.check(config, pretrained)
        tokenizer = Tokenizer.from_pretrained(context, pretrained, min(config.model.max_length, pretrained.max_length))
        model = Settings({key: value for key, value in config.model.items() if key != "name"})
        return cls(pretrained, tokenizer, model, learning_settings(config))

    @classmethod
    @abstractmethod
    def check(cls, config: Settings, pretrained: Pretrained) -> None:
        """Refuse impossible values of the model's own keys."""

    def suited_to(self, originals: int) -> Self:
        """With the settings that depend on the data's size. New rows do not count, so that arms train alike."""
        return self

    @abstractmethod
    def learn(
        self, context: Context, folder: Path, train: pa.Table, dev: pa.Table, seed: int
    ) -> tuple[Network, dict[str, Any]]:
        """The trained network, and facts for its stage. `dev` may be empty."""

    def predict(self, context: Context, network: Network, rows: pa.Table) -> pa.Table:
        return network.predict(self.encode(rows), context.hardware)

    def encode(self, rows: pa.Table) -> Tokens:
        parts = [self.tokenizer.encode(chunk) for chunk in texts(rows, "text")]
        if any(cut for _, cut in parts):
            note(f"Some texts were cut to {self.tokenizer.max_length} tokens (model.max_length).")
        return Tokens.join([tokens for tokens, _ in parts]) if parts else Tokens.of([])
