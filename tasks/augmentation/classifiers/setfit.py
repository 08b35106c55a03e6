"""model=setfit (Tunstall et al. 2022): fine-tune a sentence encoder on pairs of rows, then fit logistic regression."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.pretrained import Pretrained
from nlplab.reports.terminal import note

from ..splits import class_ids, classes_of
from .classifier import Classifier
from .embedding import check_head, embed, load_encoder, with_regression
from .network import Network, only_used_words
from .recipe import Recipe


def draw_pairs(labels: np.ndarray, anchors: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each anchor, a pair with another row of its class and one with a row of another: (2 × anchors, 2)."""
    order = np.argsort(labels, kind="stable")  # here each class is one stretch
    sizes = np.bincount(labels)
    start, size, place = (np.cumsum(sizes) - sizes)[labels[anchors]], sizes[labels[anchors]], np.argsort(order)[anchors]
    same = start + (place - start + random.integers(1, np.maximum(size, 2))) % size  # itself, if it is alone
    other = (start + size + random.integers(len(labels) - size)) % len(labels)
    return np.column_stack([np.tile(anchors, 2), order[np.concatenate([same, other])]])


@dataclass(frozen=True)
class ContrastiveTuning(Recipe):
    @classmethod
    def check(cls, config: Settings, pretrained: Pretrained) -> None:
        check_head(config, pretrained)
        config.check_range("model.partners", 1, whole=True)
        config.check_range("model.max_pairs", 2, whole=True)

    def learn(
        self, context: Context, folder: Path, train: pa.Table, dev: pa.Table, seed: int
    ) -> tuple[Network, dict[str, Any]]:
        from nlplab.training.fit import fit  # Lightning takes seconds to import, and prediction does without it

        from .learners import PairLearner

        torch.manual_seed(seed)
        random, labels, tokens = np.random.default_rng(seed), class_ids(train, classes_of(train)), self.encode(train)
        if (wanted := 2 * self.model.partners * len(train)) > self.model.max_pairs:
            note(
                f"SetFit learns from {self.model.max_pairs:,} pairs (model.max_pairs), fewer than model.partners asks."
            )
        anchors = np.resize(random.permutation(len(train)), min(wanted, self.model.max_pairs) // 2)
        encoder = load_encoder(self.pretrained, self.model.dropped_layers)
        with only_used_words(encoder, [tokens]) as (renumbered,):
            learner = PairLearner(encoder, renumbered, draw_pairs(labels, anchors, random), labels)
            facts = fit(context, folder, learner, self.training.replace(seed=seed))
        return with_regression(encoder, embed(encoder, tokens, context), train, self.model.c), facts


class SetFit(Classifier):
    recipe = ContrastiveTuning
