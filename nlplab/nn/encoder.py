"""Any Hugging Face encoder behind one interface. BERT-shaped ones run on our packed layers, others as they are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.errors import UserError
from nlplab.files import read_json, write_json
from nlplab.nn.bert import Embeddings, Layer, Shape
from nlplab.nn.frozen import frozen_form, in_precision
from nlplab.nn.packed import Packing
from nlplab.nn.trunk import Trunk
from nlplab.nn.weights import save_stock, save_weights, without_weights
from nlplab.pretrained import Pretrained

if TYPE_CHECKING:
    from nlplab.context import Context


class Encoder(nn.Module, ABC):
    width: int
    depth: int
    pooler: nn.Linear | None
    uses_dropout = True

    @staticmethod
    def from_pretrained(pretrained: Pretrained, pooler: bool = True) -> Encoder:
        """Without `pooler`, or for a model that has none, `pooled` is the plain first token."""
        from transformers import AutoModel

        return Encoder.of(pretrained.load(AutoModel, dtype=torch.float32), pooler)

    @staticmethod
    def of(model: Any, pooler: bool = True) -> Encoder:
        """Wrap a loaded Hugging Face base model. The two share their weights."""
        config = model.config.to_dict() | {"architectures": [type(model).__name__], "_name_or_path": ""}
        if config.get("is_encoder_decoder"):
            raise UserError(f"{model.name_or_path} is an encoder-decoder. Name an encoder, such as a BERT or RoBERTa.")
        if shape := Shape.of(config):
            weights = {k: v for k, v in model.state_dict().items() if pooler or not k.startswith("pooler.")}
            return FastEncoder(config, shape, weights)
        return StockEncoder(model, pooler)

    @staticmethod
    def load(folder: Path, pooler: bool = True) -> Encoder:
        """What `save` wrote. A BERT-shaped model is opened without importing transformers."""
        config = read_json(folder / "config.json")
        if shape := Shape.of(config):
            return FastEncoder(config, shape, load_file(folder / "model.safetensors"))
        from transformers import AutoModel

        saved = Pretrained(str(folder), None, "", config)
        return StockEncoder(saved.load(AutoModel, dtype=torch.float32, use_safetensors=True), pooler)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and self.uses_dropout)

    @abstractmethod
    def states(self, tokens: Tokens) -> tuple[Tensor, Packing]:
        """The last layer's output on every real token, (T, H). The packing pads it: `packing.pad(states)`."""

    def first(self, tokens: Tokens) -> Tensor:
        """The last layer's output on each row's first token, (B, H)."""
        states, packing = self.states(tokens)
        return states.index_select(0, packing.starts)

    def pool(self, first: Tensor) -> Tensor:
        return first if self.pooler is None else self.pooler(first).tanh()

    def pooled(self, tokens: Tokens) -> Tensor:
        return self.pool(self.first(tokens))

    @abstractmethod
    def freeze(self, layers: int, context: Context, *, cached: bool) -> None:
        """Stop training the embeddings and the first `layers` layers, and turn their dropout off. 0 freezes nothing.

        `cached` keeps their output on disk, which pays if the same rows will come again.
        """

    def settle(self, context: Context, *, first_only: bool) -> None:
        """The weights are final: take the fastest form for predicting. `first_only`: `states` will not be needed."""
        self.to(context.hardware.device).eval()

    @abstractmethod
    def save(self, folder: Path) -> None:
        """As a folder that `transformers.AutoModel` loads."""


class FastEncoder(Encoder):
    def __init__(self, config: dict[str, Any], shape: Shape, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.config, self.shape, self.width, self.depth = config, shape, shape.width, shape.depth
        self.trunk: Trunk | None = None
        self._settled: dict[int, Layer] = {}  # what runs in place of the layers above the trunk
        with without_weights():
            self.embeddings = Embeddings(shape)
            self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.depth))
            self.pooler = nn.Linear(shape.width, shape.width) if "pooler.dense.weight" in weights else None
        self.load_state_dict({name: weights[shape.stock_name(name)] for name in self.state_dict()}, assign=True)

    def states(self, tokens: Tokens) -> tuple[Tensor, Packing]:
        x, packing = self._up_to(self.depth, tokens)
        return x.float(), packing

    def first(self, tokens: Tokens) -> Tensor:
        if self.trunk and self.trunk.depth == self.depth:
            return super().first(tokens)
        return self._layer(self.depth - 1).first_only(*self._up_to(self.depth - 1, tokens)).float()

    def freeze(self, layers: int, context: Context, *, cached: bool) -> None:
        if layers:
            self.embeddings.requires_grad_(False)
            self.layers[:layers].requires_grad_(False)
            self.trunk = Trunk(self.embeddings, list(self.layers[:layers]), context, cached)  # type: ignore[arg-type]

    def settle(self, context: Context, *, first_only: bool) -> None:
        super().settle(context, first_only=first_only)
        if not self.trunk:
            self.freeze(self.depth - first_only, context, cached=False)
        if self.trunk:
            self.trunk.prepare()
            for index in range(self.trunk.depth, self.depth):
                form = frozen_form if index < self.depth - 1 else in_precision  # `first_only` reads the weights
                self._settled[index] = form(self._layer(index), context.hardware)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {self.shape.stock_name(name): tensor for name, tensor in self.state_dict().items()}
        save_weights(weights, folder / "model.safetensors")
        write_json(folder / "config.json", self.config)

    def _up_to(self, depth: int, tokens: Tokens) -> tuple[Tensor, Packing]:
        packing = self.embeddings.pack(tokens)
        x = self.trunk(tokens) if self.trunk else self.embeddings(tokens, packing)
        x = x if self._settled else x.float()
        for index in range(self.trunk.depth if self.trunk else 0, depth):
            x = self._layer(index)(x, packing)
        return x, packing

    def _layer(self, index: int) -> Any:
        return self._settled.get(index, self.layers[index])


class StockEncoder(Encoder):
    def __init__(self, model: Any, pooler: bool) -> None:
        super().__init__()
        self.model, self.width, self.depth = model, model.config.hidden_size, model.config.num_hidden_layers
        self._frozen: list[nn.Module] = []
        own = getattr(model, "pooler", None)
        dense = getattr(own, "dense", own)
        self.pooler = dense if pooler and isinstance(dense, nn.Linear) else None
        if isinstance(own, nn.Module) and self.pooler is None:
            own.requires_grad_(False)

    def states(self, tokens: Tokens) -> tuple[Tensor, Packing]:
        packing = Packing(tokens.lengths, self.model.device)
        inputs = {"input_ids": packing.tensor(tokens.padded(self.model.config.pad_token_id or 0)[0])}
        if tokens.segments is not None and getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = packing.pad(packing.tensor(tokens.segments)[:, None])[..., 0]
        return packing.unpad(self.model(**inputs, attention_mask=packing.mask.long()).last_hidden_state), packing

    def freeze(self, layers: int, context: Context, *, cached: bool) -> None:
        if not layers:
            return
        lists = (module for module in self.model.modules() if isinstance(module, nn.ModuleList))
        stack = next((modules for modules in lists if len(modules) == self.depth), None)
        if stack is None:
            raise UserError(f"{self.model.config.model_type} has no layers to freeze apart. Set model.frozen_layers=0.")
        self._frozen = [getattr(self.model, "embeddings", self.model.get_input_embeddings()), *stack[:layers]]
        for name, parameter in self.model.named_parameters():
            if "relative_attention_bias" in name or "rel_embeddings" in name:  # shared with the frozen layers
                parameter.requires_grad_(False)
        for module in self._frozen:
            module.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    def save(self, folder: Path) -> None:
        save_stock(self.model, folder)
