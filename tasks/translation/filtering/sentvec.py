"""SentVec: sentence vectors in one space for both languages. Pairs whose sides lie far apart are not translations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.rows import Rows
from nlplab.data.tokenizer import Tokenizer
from nlplab.data.tokens import Tokens
from nlplab.files import read_json, write_json
from nlplab.inference import map_rows
from nlplab.nn.encoder import Encoder
from nlplab.nn.pooling import masked_mean
from nlplab.nn.weights import save_weights
from nlplab.pretrained import Pretrained
from nlplab.reports.progress import progress
from nlplab.reports.terminal import counted, note
from nlplab.stages import Stage

from ..bpe import Bpe
from ..languages import Language
from ..pairs import Pairs
from ..reader import SIDES
from .corpus import Corpus
from .gnmt import Gnmt

Embed = Callable[[Sequence[str]], np.ndarray]  # sentences of either language to unit vectors


class SentVec(ABC):
    @abstractmethod
    def open(self, context: Context) -> tuple[Callable[[Sequence[str]], Tokens], Callable[[Tokens], Tensor]]:
        """The tokeniser and the network."""

    def embedder(self, context: Context) -> Embed:
        tokenise, network = self.open(context)

        def embed(texts: Sequence[str]) -> np.ndarray:
            tokens = tokenise(texts)
            vectors = map_rows(lambda rows: network(tokens.take(rows)), tokens.lengths, context.hardware, "Embedding")
            return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)

        return embed


@dataclass(frozen=True)
class EncoderSentVec(SentVec):
    pretrained: Pretrained
    tokenizer: Tokenizer
    pooling: str

    @classmethod
    def find(cls, context: Context, settings: Settings) -> EncoderSentVec:
        pretrained = Pretrained.find(str(settings.name))
        tokenizer = Tokenizer.from_pretrained(context, pretrained, min(settings.max_length, pretrained.max_length))
        return cls(pretrained, tokenizer, settings.pooling)

    def open(self, context: Context) -> tuple[Callable[[Sequence[str]], Tokens], Callable[[Tokens], Tensor]]:
        encoder = Encoder.from_pretrained(self.pretrained, pooler=self.pooling == "pooled")
        encoder.settle(context, first_only=self.pooling != "mean")

        def mean(tokens: Tokens) -> Tensor:
            states, packing = encoder.states(tokens)
            return masked_mean(packing.pad(states), packing.mask)

        return lambda texts: self.tokenizer.encode(texts)[0], mean if self.pooling == "mean" else encoder.pooled


@dataclass(frozen=True)
class TrainedSentVec(SentVec):
    folder: Path
    max_length: int

    @staticmethod
    def train(
        context: Context, rows: Rows, languages: Sequence[Language], settings: Settings, training: Settings
    ) -> Stage:
        """A stage whose folder this class reads. `settings` are the keys under `filter.sentvec`."""
        training = training.replace(max_epochs=settings.epochs, lr=settings.lr)
        bpe = Bpe.learn(context, rows, languages, Settings({"joint": True, "source_size": None, "target_size": None}))
        sizes = settings.only("width", "layers", "dropout").replace(vocabulary_size=bpe.size("source"))
        inputs = {"pairs": Pairs.encode(context, "sentvec", rows, bpe), "bpe": bpe, "max_length": settings.max_length}
        return context.stage("sentvec", _fit, on_devices=True, **inputs, sizes=sizes, training=training)

    def open(self, context: Context) -> tuple[Callable[[Sequence[str]], Tokens], Callable[[Tokens], Tensor]]:
        network, bpe = Gnmt(**read_json(self.folder / "sizes.json")), Bpe.load(self.folder)
        network.load_state_dict(load_file(self.folder / "model.safetensors"))

        def tokenise(texts: Sequence[str]) -> Tokens:
            whole = bpe.encode(texts, "source")
            return Tokens(whole.ids[whole.positions < self.max_length], whole.lengths.clip(max=self.max_length))

        return tokenise, network.to(context.hardware.device).eval().vectors


def _fit(
    context: Context, folder: Path, pairs: Pairs, bpe: Bpe, max_length: int, sizes: Settings, training: Settings
) -> dict[str, Any]:
    from nlplab.training.fit import fit  # Lightning takes seconds to import

    from .gnmt_learner import BothWaysLearner

    torch.manual_seed(training.seed)
    learner = BothWaysLearner(Gnmt(**sizes), pairs, max_length)
    if skipped := len(pairs.lengths) - len(learner.usable):
        note(f"SentVec does not learn from {counted(skipped, 'pair')} longer than filter.sentvec.max_length.")
    facts = fit(context, folder, learner, training)
    if ranks.rank() == 0:
        save_weights(learner.network.state_dict(), folder / "model.safetensors")
        write_json(folder / "sizes.json", sizes)
        bpe.save(folder)
    return facts


def score_similarity(context: Context, folder: Path, corpus: Corpus, alive: np.ndarray, sentvec: SentVec) -> None:
    """A stage that writes each pair's cosine to scores.npy, with NaN for the pairs that are not `alive`."""
    embed, scores = sentvec.embedder(context), np.full(len(alive), np.nan, np.float32)
    with progress("Comparing the sides", int(alive.sum()), "pairs") as bar:
        for rows, table in corpus.chosen(alive):
            with bar.part(len(rows)):
                source, target = np.split(embed([text for side in SIDES for text in table[side].to_pylist()]), 2)
            scores[rows] = (source * target).sum(1)
    if ranks.rank() == 0:
        np.save(folder / "scores.npy", scores)
