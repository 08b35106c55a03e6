"""model=embedding: frozen sentence vectors and logistic regression."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.tokens import Tokens
from nlplab.inference import map_rows
from nlplab.nn.encoder import Encoder
from nlplab.pretrained import Pretrained

from ..splits import class_ids, classes_of
from .classifier import Classifier
from .network import Network, sentence_vectors
from .recipe import Recipe

DROPPED_SHARE = 2 / 12
MAX_ITERATIONS = 1000


def check_head(config: Settings, pretrained: Pretrained) -> None:
    config.check_range("model.dropped_layers", 0, pretrained.depth - 1, whole=True, optional=True)
    config.check_range("model.c", 1e-6)


def load_encoder(pretrained: Pretrained, dropped: int | None) -> Encoder:
    """Without its top layers, which specialise in the similarity that it was trained for and lose other features."""
    from transformers import AutoModel

    model = pretrained.load(AutoModel, dtype=torch.float32)
    depth = model.config.num_hidden_layers
    kept = depth - (round(DROPPED_SHARE * depth) if dropped is None else dropped)
    for stack in [part for part in model.modules() if isinstance(part, nn.ModuleList) and len(part) == depth][:1]:
        del stack[kept:]
    model.config.num_hidden_layers = kept
    if getattr(model.config, "layer_types", None):
        model.config.layer_types = model.config.layer_types[:kept]
    return Encoder.of(model, pooler=False).eval()


def embed(encoder: Encoder, tokens: Tokens, context: Context) -> np.ndarray:
    """In the arithmetic that the saved model will predict in."""
    encoder.settle(context, first_only=False)
    return map_rows(
        lambda rows: sentence_vectors(encoder, tokens.take(rows)),
        tokens.lengths,
        context.hardware,
        "Encoding",
        in_pairs=True,
    )


def with_regression(encoder: Encoder, vectors: np.ndarray, train: pa.Table, c: float) -> Network:
    """Logistic regression on standardised vectors, with the standardising folded into the head's weights."""
    from sklearn.linear_model import LogisticRegression

    network = Network(encoder, classes_of(train), "mean")
    mean, spread = vectors.mean(0), vectors.std(0)
    # To about unit length, whatever the width. The floor matters with a handful of rows, where a spread may be near 0.
    scale = np.maximum(spread, spread.mean() / 4 + 1e-6) * len(mean) ** 0.5
    fitted = LogisticRegression(alpha=1 / c, max_iter=MAX_ITERATIONS)
    fitted.fit((vectors - mean) / scale, class_ids(train, network.classes))
    weight = fitted.coef_ / scale
    bias = fitted.intercept_ - weight @ mean
    if len(weight) == 1:  # two classes have one logit, their difference
        weight, bias = (np.concatenate([-part / 2, part / 2]) for part in (weight, bias))
    network.head.load_state_dict({"weight": torch.from_numpy(weight), "bias": torch.from_numpy(bias)})
    return network.eval()


@dataclass(frozen=True)
class FrozenEmbedding(Recipe):
    @classmethod
    def check(cls, config: Settings, pretrained: Pretrained) -> None:
        check_head(config, pretrained)

    def learn(
        self, context: Context, folder: Path, train: pa.Table, dev: pa.Table, seed: int
    ) -> tuple[Network, dict[str, Any]]:
        return with_regression(self._encoder, self._vectors(context, train), train, self.model.c), {}

    def predict(self, context: Context, network: Network, rows: pa.Table) -> pa.Table:
        weight, bias = (part.detach().cpu().numpy() for part in (network.head.weight, network.head.bias))
        return network.decide(self._vectors(context, rows) @ weight.T + bias)

    @cached_property
    def _encoder(self) -> Encoder:
        return load_encoder(self.pretrained, self.model.dropped_layers)

    @cached_property
    def _known(self) -> dict[str, np.ndarray]:
        return {}

    def _vectors(self, context: Context, rows: pa.Table) -> np.ndarray:
        """A text is encoded once, for all the folds, repeats and arms of a job."""
        texts = rows["text"].to_pylist()
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            vectors = embed(self._encoder, self.encode(pa.table({"text": new})), context)
            self._known.update(zip(new, vectors, strict=True))
        return np.stack([self._known[text] for text in texts])


class Embedding(Classifier):
    recipe = FrozenEmbedding
