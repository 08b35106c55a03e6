"""The layers of BERT-shaped models (Devlin et al. 2019), on packed tokens. Shape letters are in packed.py."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.data.tokens import Tokens
from nlplab.nn.dropout import dropout
from nlplab.nn.packed import Packing

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
}
ROBERTA_LIKE = ("roberta", "xlm-roberta", "camembert")  # their positions start after the padding id
# Our name for each part of a layer, and Hugging Face's in BERT, DistilBERT and MPNet.
_LAYER_NAMES = {
    "query": ("attention.self.query", "attention.q_lin", "attention.attn.q"),
    "key": ("attention.self.key", "attention.k_lin", "attention.attn.k"),
    "value": ("attention.self.value", "attention.v_lin", "attention.attn.v"),
    "mix": ("attention.output.dense", "attention.out_lin", "attention.attn.o"),
    "attention_norm": ("attention.output.LayerNorm", "sa_layer_norm", "attention.LayerNorm"),
    "expand": ("intermediate.dense", "ffn.lin1", "intermediate.dense"),
    "contract": ("output.dense", "ffn.lin2", "output.dense"),
    "output_norm": ("output.LayerNorm", "output_layer_norm", "output.LayerNorm"),
}
# MPNet's attention has a bias for each of 32 kinds of distance. In each direction, 8 are exact and 8 reach up to 128.
EXACT_DISTANCES, FAR = 8, 128


@dataclass(frozen=True)
class Shape:
    kind: str
    vocabulary: int
    positions: int
    first_position: int
    segments: int
    padding_id: int | None
    depth: int
    width: int
    heads: int
    inner: int
    activation: str
    epsilon: float
    dropout: float
    attention_dropout: float
    distances: int = 0

    @classmethod
    def of(cls, config: dict[str, Any]) -> Shape | None:
        """From a complete Hugging Face config; None if the model is not BERT-shaped."""
        kind, padding = config["model_type"], config.get("pad_token_id")
        if kind == "distilbert":
            keys = ("n_layers", "dim", "n_heads", "hidden_dim", "activation")
            segments, rest = 0, (1e-12, config["dropout"], config["attention_dropout"])
        elif kind in ("bert", "mpnet", *ROBERTA_LIKE):
            keys = ("num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size", "hidden_act")
            segments = 0 if kind == "mpnet" else config["type_vocab_size"]
            rest = (config["layer_norm_eps"], config["hidden_dropout_prob"], config["attention_probs_dropout_prob"])
        else:
            return None
        absolute = config.get("position_embedding_type", "absolute") == "absolute"
        if config[keys[-1]] not in ACTIVATIONS or config.get("is_decoder") or not absolute:
            return None
        first = config["pad_token_id"] + 1 if kind in ROBERTA_LIKE else 0
        first, distances = (2, config["relative_attention_num_buckets"]) if kind == "mpnet" else (first, 0)
        depth, width, heads, inner, activation = (config[key] for key in keys)
        sizes = (config["vocab_size"], config["max_position_embeddings"], first, segments, padding)
        return cls(kind, *sizes, depth, width, heads, inner, activation, *rest, distances)

    def stock_name(self, name: str) -> str:
        """The Hugging Face name of one of our parameters."""
        owner, *rest = name.split(".")
        if owner == "layers":
            stack, naming = {"distilbert": ("transformer", 1), "mpnet": ("encoder", 2)}.get(self.kind, ("encoder", 0))
            return f"{stack}.layer.{rest[0]}.{_LAYER_NAMES[rest[1]][naming]}.{rest[2]}"
        if rest[0] == "by_distance":
            return "encoder.relative_attention_bias.weight"
        return f"pooler.dense.{rest[0]}" if owner == "pooler" else name


class Embeddings(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.word_embeddings = nn.Embedding(shape.vocabulary, shape.width, shape.padding_id)
        self.position_embeddings = nn.Embedding(shape.positions, shape.width)
        self.token_type_embeddings = nn.Embedding(shape.segments, shape.width) if shape.segments else None
        self.LayerNorm = nn.LayerNorm(shape.width, shape.epsilon)
        self.by_distance = nn.Embedding(shape.distances, shape.heads) if shape.distances else None

    def pack(self, tokens: Tokens) -> Packing:
        packing = Packing(tokens.lengths, self.LayerNorm.weight.device)
        if self.by_distance is not None:
            places = torch.arange(packing.longest, device=packing.device)
            ahead = places - places[:, None]  # (query, key)
            gap = ahead.abs()
            share = (gap.clamp(min=1) / EXACT_DISTANCES).log() / math.log(FAR / EXACT_DISTANCES)
            coarse = EXACT_DISTANCES + (share * EXACT_DISTANCES).long().clamp(max=EXACT_DISTANCES - 1)
            kinds = torch.where(gap < EXACT_DISTANCES, gap, coarse) + 2 * EXACT_DISTANCES * (ahead > 0)
            packing.bias = self.by_distance(kinds).permute(2, 0, 1).contiguous()
        return packing

    def forward(self, tokens: Tokens, packing: Packing) -> Tensor:
        return dropout(self.LayerNorm(self.summed(tokens, packing)), self.shape.dropout, self.training)

    def summed(self, tokens: Tokens, packing: Packing) -> Tensor:
        x = self.word_embeddings(packing.tensor(tokens.ids.astype(np.int64)))
        if self.token_type_embeddings is not None:
            if tokens.segments is None or self.shape.segments == 1:
                x = x + self.token_type_embeddings.weight[0]
            else:
                x = x + self.token_type_embeddings(packing.tensor(tokens.segments))
        return x + self.position_embeddings(packing.tensor(tokens.positions + self.shape.first_position))


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.query, self.key, self.value, self.mix = (nn.Linear(shape.width, shape.width) for _ in range(4))
        self.expand, self.contract = nn.Linear(shape.width, shape.inner), nn.Linear(shape.inner, shape.width)
        self.attention_norm, self.output_norm = (nn.LayerNorm(shape.width, shape.epsilon) for _ in range(2))

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        """(T, H) to (T, H)."""
        rate = self.shape.attention_dropout * self.training
        query, key, value = self.project(x)
        return self._finish(x, packing.attend(query, key, value, self.shape.heads, rate))

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.query(x), self.key(x), self.value(x)

    def projection(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that give the query, key and value side by side."""
        parts = self.query, self.key, self.value
        return torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])

    def inner(self, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.shape.activation](self.expand(x))

    def first_only(self, x: Tensor, packing: Packing) -> Tensor:
        """The output at each row's first token, (B, H), without a projection of any other token.

        With one query a row, q·(Wx) = (Wᵀq)·x and Σp(Wx) = W(Σpx): the key and value weights are applied to B vectors
        a head instead of to T tokens, which makes a classifier's last layer all but free.
        """
        heads, first, states = self.shape.heads, x.index_select(0, packing.starts), packing.pad(x)
        key_weight, value_weight = (part.weight.unflatten(0, (heads, -1)) for part in (self.key, self.value))
        key_bias, value_bias = (part.bias.unflatten(0, (heads, -1)) for part in (self.key, self.value))
        query = self.query(first).unflatten(1, (heads, -1)) * key_weight.shape[1] ** -0.5  # (B, A, D)
        scores = torch.einsum("bad,adh->bah", query, key_weight) @ states.transpose(1, 2)  # (B, A, L)
        scores = scores + (query * key_bias).sum(-1, keepdim=True)
        scores = scores if packing.bias is None else scores + packing.bias[:, 0].to(scores.dtype)
        shares = scores.masked_fill(~packing.mask[:, None], -torch.inf).softmax(-1)
        shares = dropout(shares, self.shape.attention_dropout, self.training)
        attended = torch.einsum("bah,adh->bad", shares @ states, value_weight)
        return self._finish(first, (attended + shares.sum(-1, keepdim=True) * value_bias).flatten(1))

    def _finish(self, x: Tensor, attended: Tensor) -> Tensor:
        rate = self.shape.dropout
        x = self.attention_norm(
            x + dropout(self.mix(attended), rate, self.training and self.shape.kind != "distilbert")
        )
        return self.output_norm(x + dropout(self.contract(self.inner(x)), rate, self.training))
