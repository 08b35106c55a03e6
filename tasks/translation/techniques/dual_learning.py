"""Training both directions together on real pairs, with either or both of the dual objectives added."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.rows import Rows, texts
from nlplab.data.tokens import Tokens

from ..bpe import Bpe
from ..filtering.ngram import NgramModel
from ..learner import TranslationLearner, fit_and_average
from ..network import TransformerNetwork
from ..pairs import Pairs
from ..reader import SIDES
from ..transformer import save_translator
from .drawing import search_for
from .dual_supervised import duality_gap
from .dual_unsupervised import round_trip_loss
from .monolingual import language_model

DIRECTIONS = ("forward", "backward")


class DualLearner(TranslationLearner):
    """It is the forward direction's learner, and holds the backward one's. Without `mono` there are no round trips."""

    def __init__(
        self,
        forward: TranslationLearner,
        backward: TranslationLearner,
        mono: Mapping[str, Tokens],
        models: Mapping[str, NgramModel],
        dual: Settings,
    ) -> None:
        super().__init__(forward.network, forward.vocabulary, forward.pairs, forward.dev_pairs, forward.recipe)
        self.mirror, self.mono, self.models, self.dual = backward, mono, models, dual
        self.search = search_for(self.greedy, dual.method, dual.samples)

    def loss(self, rows: np.ndarray) -> Tensor:
        source, target = self.pairs.take(self.usable[rows])
        there, back = self.network, self.mirror.network
        forward, backward = there.forced(source, target), back.forced(target, source)
        smoothing = self.recipe.label_smoothing
        total = forward.loss(smoothing) + backward.loss(smoothing)
        if self.dual.duality_weight:
            of_source = total.new_tensor(self.models["source"].log_probabilities(source))
            of_target = total.new_tensor(self.models["target"].log_probabilities(target))
            gap = duality_gap(of_source, forward.log_probabilities(), of_target, backward.log_probabilities())
            total = total + self.dual.duality_weight * gap
        for side, other, networks in (("source", "target", (there, back)), ("target", "source", (back, there))):
            if side in self.mono:
                chosen = torch.randint(len(self.mono[side]), (math.ceil(self.dual.mono_share * len(rows)),)).numpy()
                model = self.models[other] if self.dual.lm_weight else None
                text = self.mono[side].take(chosen)
                total = total + round_trip_loss(*networks, text, self.search, model, self.dual.lm_weight, smoothing)
        return total

    def weight(self, rows: np.ndarray) -> float:
        return super().weight(rows) + self.mirror.weight(rows)

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        return torch.stack([super().dev_outputs(rows), self.mirror.dev_outputs(rows)], 1)

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        backward = {f"backward_{name}": value for name, value in self.mirror.dev_metrics(outputs[:, 1]).items()}
        return {**super().dev_metrics(outputs[:, 0]), **backward}

    def merit(self, metrics: Mapping[str, float]) -> float:
        return super().merit({name: metrics[name] + metrics[f"backward_{name}"] for name in ("bleu", "loss")})


def fit_dual(
    context: Context,
    folder: Path,
    starts: list[Path],
    train: Pairs,
    dev: list[Pairs],
    text: dict[str, Rows],
    recipes: list[Settings],
    dual: Settings,
    dropout: float,
    training: Settings,
) -> dict[str, Any]:
    """A stage that writes a model's folder for each of DIRECTIONS. The lists are in that order."""
    bpes = [Bpe.load(start) for start in starts]
    both = train, Pairs(train.target, train.source, train.rows)
    forward, backward = (
        TranslationLearner(TransformerNetwork.load(starts[way], dropout), bpes[way], both[way], dev[way], recipes[way])
        for way in (0, 1)
    )
    mono, models = {}, {}
    for side in text:
        stage = context.stage(f"tokenise-mono-{side}", _tokenise, rows=text[side], side=side, bpe=bpes[0])
        mono[side] = Tokens.open(stage.path / side)
    for side in SIDES if dual.duality_weight or dual.lm_weight else ():
        models[side] = language_model([train.rows, *([text[side]] if text else [])], side, bpes[0], dual.lm_order)
    facts = fit_and_average(context, folder, DualLearner(forward, backward, mono, models, dual), training)
    for direction, learner in zip(DIRECTIONS, (forward, backward), strict=True):
        save_translator(folder / direction, learner)
    return facts


def _tokenise(context: Context, folder: Path, rows: Rows, side: str, bpe: Bpe) -> None:
    Tokens.write(folder / side, (bpe.encode(batch, side) for batch in texts(rows.table, side)))
