"""The Transformer's decoder, run one position at a time.

Each step appends its hypotheses' keys and values to one table, and a hypothesis lists the entries of its ancestors.
The cache is therefore never reordered, and the source's keys are kept once a sentence.
Shapes: R hypotheses, A heads of width D, H = A × D, N entries that a hypothesis reads.
"""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab.hardware import large_table
from nlplab.nn.packed import Packing, softmax
from nlplab.nn.vocabulary_loss import tokens_at_once

from .bpe import BOS
from .seq2seq import Decoder

if TYPE_CHECKING:
    from .network import TransformerNetwork

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")  # once: threads cannot share catch_warnings


class Lookup:
    """Attention of each hypothesis to its own entries (R, N) of a table (room, 2 H) of keys and values."""

    def __init__(self, entries: Tensor, heads: int, room: int, visible: Tensor | None = None) -> None:
        self.heads, self.in_place = heads, reads_in_place(entries.device)
        self.places = (entries[:, None] * 2 * heads + torch.arange(heads, device=entries.device)[:, None]).flatten(0, 1)
        self.mask = torch.zeros(self.places.shape, device=entries.device)  # (R A, N)
        if visible is not None:
            self.mask.unflatten(0, (-1, heads)).masked_fill_(~visible[:, None], -torch.inf)
        if self.in_place:
            parts = torch.arange(len(self.places) + 1) * entries.shape[1], self.places.flatten(), self.mask.flatten()
            size = len(self.places), room * 2 * heads
            self.pattern = torch.sparse_csr_tensor(*parts, size, check_invariants=False)

    def attend(self, query: Tensor, table: Tensor) -> Tensor:
        """(R, H) to (R, H)."""
        width = query.shape[1] // self.heads
        queries, keys = query.reshape(-1, width).to(table.dtype), table.view(-1, width)
        values = keys[self.heads :]  # a value lies A rows after its key
        if self.in_place:
            scores = torch.sparse.sampled_addmm(self.pattern, queries, keys.T, alpha=width**-0.5).values()
            shares = softmax(scores.view(self.places.shape))
            return F.embedding_bag(self.places, values, mode="sum", per_sample_weights=shares).view(query.shape)
        seen = keys[self.places], values[self.places], self.mask[:, None].to(table.dtype)
        return F.scaled_dot_product_attention(queries[:, None], *seen).view(query.shape)


def reads_in_place(device: torch.device) -> bool:
    """A CPU's sparse kernels, which take float32 only, read the table without copying it."""
    return device.type == "cpu"


class CachedDecoder(Decoder):
    def __init__(
        self, network: TransformerNetwork, memory: Tensor, source: Packing, draft: tuple[Tensor, Packing] | None = None
    ) -> None:
        self.network, self.heads = network, network.shape.heads
        self.layers: list[Any] = list(network.decoder)
        read = {"cross_attention": (memory, source), **({"draft_attention": draft} if draft else {})}
        self.masks = {name: rows.mask for name, (_, rows) in read.items()}
        self.tables = {
            name: [_table(rows.pad(getattr(layer, name).key_value(states))) for layer in self.layers]
            for name, (states, rows) in read.items()
        }
        self.own = [one.new_empty(source.rows, one.shape[1]) for one in self.tables["cross_attention"]]
        self.sentences = torch.arange(source.rows, device=memory.device)  # (R,)
        self.ancestors, self.used = self.sentences.new_empty(source.rows, 0), 0  # (R, position) entries of `own`
        self.logs = torch.empty(0, network.shape.target_size, device=memory.device)

    def first(self) -> Tensor:
        return self.advance(self.sentences, torch.full_like(self.sentences, BOS))

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        x = self.network.embed(tokens, self.network.position(self.ancestors.shape[1]), "target")  # (R, H)
        new, width = self._append(parents), x.shape[1]
        earlier = Lookup(self.ancestors, self.heads, len(self.own[0]))
        lookups = {name: self._lookup(mask) for name, mask in self.masks.items()}
        for depth, (layer, own) in enumerate(zip(self.layers, self.own, strict=True)):
            block = layer.attention
            projected = block.query_key_value(block.norm(x))
            own[new] = projected[:, width:]
            x += block.mix(earlier.attend(projected[:, :width], own))
            for name, lookup in lookups.items():
                block = getattr(layer, name)
                x += block.mix(lookup.attend(block.query(block.norm(x)), self.tables[name][depth]))
            x += layer.feed_forward(x)
        return self._log_probabilities(x)

    def _log_probabilities(self, x: Tensor) -> Tensor:
        """They are a step's largest tensor. All steps share its memory, which would otherwise be mapped anew."""
        if len(x) > len(self.logs):
            self.logs = large_table(len(x), self.logs)
        logs, size = self.logs[: len(x)], tokens_at_once(x.device.type, self.logs.shape[1])
        for states, out in zip(x.split(size), logs.split(size), strict=True):
            torch.log_softmax(self.network.logits(states).float(), 1, out=out)
        return logs

    def _append(self, parents: Tensor) -> slice:
        """Give each new hypothesis an entry."""
        start, self.used = self.used, self.used + len(parents)
        if self.used > len(self.own[0]):
            room = self.used + len(parents) * max(self.masks["cross_attention"].shape[1], self.ancestors.shape[1])
            for depth, own in enumerate(self.own):
                self.own[depth] = large_table(room, own)
                self.own[depth][:start] = own[:start]
        entries = torch.arange(start, self.used, device=parents.device)
        self.sentences = self.sentences[parents]
        self.ancestors = torch.cat([self.ancestors.index_select(0, parents), entries[:, None]], 1)
        return slice(start, self.used)

    def _lookup(self, mask: Tensor) -> Lookup:
        """Into padded rows, of which `mask` (sentences, L) marks the real tokens."""
        entries = self.sentences[:, None] * mask.shape[1] + torch.arange(mask.shape[1], device=mask.device)
        return Lookup(entries, self.heads, mask.numel(), mask.index_select(0, self.sentences))


def _table(padded: Tensor) -> Tensor:
    return (padded.float() if reads_in_place(padded.device) else padded).flatten(0, 1)
