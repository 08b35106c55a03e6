"""What every classifier ends as: an encoder, a way to pool its tokens, and a linear head."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from nlplab.data.tokenizer import Tokenizer
from nlplab.data.tokens import Tokens
from nlplab.files import read_json, write_json
from nlplab.hardware import Hardware
from nlplab.inference import map_rows
from nlplab.nn.encoder import Encoder, FastEncoder
from nlplab.nn.pooling import masked_mean
from nlplab.nn.weights import save_weights
from nlplab.pretrained import ENCODER


def sentence_vectors(encoder: Encoder, tokens: Tokens) -> Tensor:
    """The mean of each row's token states, at unit length: (rows, width)."""
    states, packing = encoder.states(tokens)
    return F.normalize(masked_mean(packing.pad(states).float(), packing.mask), dim=1)


class Network(nn.Module):
    def __init__(self, encoder: Encoder, classes: list[str], pooling: str, dropout: float = 0.0) -> None:
        """`pooling` is `first`, the encoder's pooled first token, or `mean`."""
        super().__init__()
        self.encoder, self.classes, self.pooling = encoder, classes, pooling
        self.dropout, self.head = nn.Dropout(dropout), nn.Linear(encoder.width, len(classes))

    @classmethod
    def load(cls, folder: Path) -> Network:
        saved = read_json(folder / "model.json")
        network = cls(Encoder.load(folder / ENCODER, saved["pooling"] == "first"), saved["classes"], saved["pooling"])
        network.head.load_state_dict(load_file(folder / "head.safetensors"))
        return network.eval()

    def save(self, folder: Path, tokenizer: Tokenizer, positions: int) -> None:
        self.encoder.save(folder / ENCODER)
        tokenizer.save(folder / ENCODER)
        save_weights(self.head.state_dict(), folder / "head.safetensors")
        write_json(folder / "model.json", {"classes": self.classes, "pooling": self.pooling, "positions": positions})

    def forward(self, tokens: Tokens) -> Tensor:
        first = self.pooling == "first"
        features = self.dropout(self.encoder.pooled(tokens)) if first else sentence_vectors(self.encoder, tokens)
        with torch.autocast(features.device.type, enabled=False):  # half-precision logits would tie
            return self.head(features.float())

    def predict(self, tokens: Tokens, hardware: Hardware) -> pa.Table:
        self.to(hardware.device)
        return self.decide(map_rows(lambda rows: self(tokens.take(rows)), tokens.lengths, hardware, in_pairs=True))

    def decide(self, logits: np.ndarray) -> pa.Table:
        confidence, best = torch.from_numpy(logits).double().softmax(1).max(1)
        return pa.table({"label": pa.array(self.classes).take(best.numpy()), "confidence": confidence.numpy()})


@contextmanager
def only_used_words(encoder: Encoder, corpora: Sequence[Tokens]) -> Iterator[list[Tokens]]:
    """Train on a table of just the words in `corpora`, which are renumbered to match, and put it back afterwards.

    A few hundred rows use 2% of the vocabulary. The rest, a fifth of BERT's parameters, would get a gradient of zeros
    and an optimiser step all the same.
    """
    if not isinstance(encoder, FastEncoder) or encoder.trunk:
        yield list(corpora)
        return
    whole, used = encoder.embeddings.word_embeddings, np.unique(np.concatenate([one.ids for one in corpora]))
    rows = torch.from_numpy(used).long()
    part = encoder.embeddings.word_embeddings = nn.Embedding.from_pretrained(whole.weight.data[rows], freeze=False)
    yield [replace(one, ids=np.searchsorted(used, one.ids).astype(np.int32)) for one in corpora]
    whole.weight.data[rows] = part.weight.data.cpu()
    encoder.embeddings.word_embeddings = whole.to(part.weight.device)
