"""The Transformer (Vaswani et al. 2017).

As in Tensor2Tensor, each block normalises its input rather than its output, and the output layer is the target
embedding. Rows lie end to end, so only attention sees padding. Shapes: S source and T target tokens, H width.
"""

from __future__ import annotations

import copy
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.files import read_json, write_json
from nlplab.hardware import Hardware
from nlplab.nn.dropout import dropout
from nlplab.nn.packed import Packing, attention
from nlplab.nn.weights import save_weights, without_weights

from . import eight_bit
from .bpe import BOS, EOS
from .incremental import CachedDecoder
from .seq2seq import Generator, shifted

LAYER_KEYS = ("width", "heads", "feed_forward", "encoder_layers", "decoder_layers")
MIN_INT8_WIDTH = 128  # a narrower network has little to gain


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    source_size: int | None  # None: the source shares the target's embedding
    target_size: int
    right_to_left: bool = False


def sinusoids(positions: Tensor, width: int) -> Tensor:
    rates = torch.exp(torch.arange(width // 2, device=positions.device) * (-2 * math.log(10_000) / width))
    angles = positions[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.query_key_value, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor, packing: Packing, causal: bool) -> Tensor:
        query, key, value = packing.pad(self.query_key_value(self.norm(x))).chunk(3, dim=2)
        mask = None if causal else packing.mask[:, None, None]  # padding comes last, so causality hides it
        return self.mix(packing.unpad(attention(query, key, value, self.heads, mask, 0.0, causal)))


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.mix = nn.Linear(width, width)

    def forward(self, x: Tensor, packing: Packing, memory: Tensor, source: Packing) -> Tensor:
        query = packing.pad(self.query(self.norm(x)))
        key, value = source.pad(self.key_value(memory)).chunk(2, dim=2)
        return self.mix(packing.unpad(attention(query, key, value, self.heads, source.mask[:, None, None], 0.0)))


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm, self.expand, self.contract = nn.LayerNorm(width), nn.Linear(width, inner), nn.Linear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(self.expand(self.norm(x)).relu_())


class Layer(nn.Module):
    def __init__(self, shape: Shape, reads_source: bool) -> None:
        super().__init__()
        self.attention = SelfAttention(shape.width, shape.heads)
        if reads_source:
            self.cross_attention = CrossAttention(shape.width, shape.heads)
        self.feed_forward = FeedForward(shape.width, shape.feed_forward)


class TransformerNetwork(Generator):
    eos = EOS

    def __init__(self, shape: Shape, dropout_rate: float = 0.0) -> None:
        super().__init__()
        self.shape, self.dropout_rate, self.right_to_left = shape, dropout_rate, shape.right_to_left
        self.source_embedding = nn.Embedding(shape.source_size, shape.width) if shape.source_size else None
        self.output = nn.Linear(shape.width, shape.target_size)
        self.encoder: Any = nn.ModuleList(Layer(shape, reads_source=False) for _ in range(shape.encoder_layers))
        self.decoder: Any = nn.ModuleList(Layer(shape, reads_source=True) for _ in range(shape.decoder_layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.search_input: nn.Module = nn.Identity()  # these two are set by `for_search`
        self.search_output: nn.Module | None = None
        if not self.output.weight.is_meta:
            self._initialise()

    def embedding(self, side: str) -> Tensor:
        own = self.source_embedding if side == "source" else None
        return self.output.weight if own is None else own.weight

    def output_layer(self) -> tuple[Tensor, Tensor]:
        return self.output.weight, self.output.bias

    def embed(self, ids: Tensor, positions: Tensor, side: str) -> Tensor:
        x = nn.functional.embedding(ids, self.embedding(side)) * self.shape.width**0.5 + positions
        return self._drop(self.search_input(x))

    def encode(self, source: Tokens) -> tuple[Tensor, Packing]:
        """The encoder's output (S, H), and where each sentence lies in it."""
        x, packing = self._inputs(source, "source")
        for layer in self.encoder:
            x = x + self._drop(layer.attention(x, packing, causal=False))
            x = x + self._drop(layer.feed_forward(x))
        return self.encoder_norm(x), packing

    def decode(
        self, target: Tokens, memory: Tensor, source: Packing, draft: tuple[Tensor, Packing] | None = None
    ) -> Tensor:
        """(T, H): the state that predicts each token of `target` from those before it. `draft` is for deliberation."""
        x, packing = self._inputs(shifted(target, BOS), "target")
        for layer in self.decoder:
            x = x + self._drop(layer.attention(x, packing, causal=True))
            x = x + self._drop(layer.cross_attention(x, packing, memory, source))
            if draft:
                x = x + self._drop(layer.draft_attention(x, packing, *draft))
            x = x + self._drop(layer.feed_forward(x))
        return self.decoder_norm(x)

    def states(self, source: Tokens, target: Tokens) -> Tensor:
        return self.decode(target, *self.encode(source))

    def start(self, source: Tokens) -> CachedDecoder:
        return CachedDecoder(self, *self.encode(source))

    def position(self, index: int) -> Tensor:
        return sinusoids(torch.full((1,), index, device=self.device), self.shape.width)

    def logits(self, x: Tensor) -> Tensor:
        """From the last layer's output, in search."""
        return self.search_output(x) if self.search_output else self.output(self.decoder_norm(x))

    @torch.no_grad()
    @torch.autocast("cpu", enabled=False)
    def for_search(self, hardware: Hardware) -> TransformerNetwork:
        if not hardware.int8 or self.shape.width < MIN_INT8_WIDTH:
            return self
        twin = copy.deepcopy(self, {id(parameter): parameter for parameter in self.parameters()})  # shares the weights
        turned = eight_bit.Turn(self.shape.width)
        for block in list(twin.modules()):
            if isinstance(block, SelfAttention | CrossAttention):
                name = "query" if isinstance(block, CrossAttention) else "query_key_value"
                levels, product = eight_bit.after_norm(block.norm, getattr(block, name), turned)
                block.add_module("norm", levels)
                block.add_module(name, product)
                block.add_module("mix", eight_bit.into_stream(block.mix, turned, hardware))
            elif isinstance(block, Layer):
                own = block.feed_forward
                block.add_module("feed_forward", eight_bit.feed_forward(own.norm, own.expand, own.contract, turned))
        twin.search_input = turned
        twin.search_output = nn.Sequential(*eight_bit.after_norm(twin.decoder_norm, twin.output, turned))
        for name, norm in self.named_children():
            if isinstance(norm, nn.LayerNorm):  # a stack's last: its output is read as it always is
                twin.add_module(name, nn.Sequential(turned, norm))
        return twin

    def save(self, folder: Path) -> None:
        save_weights(self.state_dict(), folder / "model.safetensors")
        write_json(folder / "shape.json", asdict(self.shape))

    @classmethod
    def load(cls, folder: Path, dropout_rate: float = 0.0) -> TransformerNetwork:
        with without_weights():
            network = cls(Shape(**read_json(folder / "shape.json")), dropout_rate)
        network.load_state_dict(load_file(folder / "model.safetensors"), assign=True)
        return network

    @torch.no_grad()
    def _initialise(self) -> None:
        """Early training waits for the decoder to find the source's words, so they start out easy to reach.

        Linear layers keep the variance, attention starts nearly even, and the encoder changes its input little.
        """
        width = self.shape.width
        for module in self.modules():
            if isinstance(module, nn.Linear):
                module.weight.normal_(std=module.in_features**-0.5)
                module.bias.zero_()
        for module in self.modules():
            if isinstance(module, SelfAttention | CrossAttention):
                query = module.query_key_value if isinstance(module, SelfAttention) else module.query
                query.weight[:width] *= 0.3
        for name, parameter in self.encoder.named_parameters():
            if name.endswith(("mix.weight", "contract.weight")):
                parameter *= (2 * len(self.encoder)) ** -0.5
        self.output.weight.mul_(0.5)  # or the first prediction is, with confidence, the input token itself
        if self.source_embedding is not None:
            self.source_embedding.weight.normal_(std=width**-0.5)

    def _inputs(self, tokens: Tokens, side: str) -> tuple[Tensor, Packing]:
        packing = Packing(tokens.lengths, self.device)
        table = sinusoids(torch.arange(packing.longest, device=self.device), self.shape.width)
        positions = table.index_select(0, packing.tensor(tokens.positions))
        return self.embed(packing.tensor(tokens.ids), positions, side), packing

    def _drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.dropout_rate, self.training)
