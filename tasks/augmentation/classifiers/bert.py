"""model=bert: a pretrained encoder, fine-tuned with a linear head on its pooled first token."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import torch

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.nn.encoder import Encoder
from nlplab.pretrained import Pretrained
from nlplab.reports.terminal import note
from nlplab.training.steps import Steps

from ..splits import class_ids, classes_of
from .classifier import Classifier
from .network import Network, only_used_words
from .recipe import Recipe

FROZEN_SHARE = 8 / 12


@dataclass(frozen=True)
class FineTuning(Recipe):
    @classmethod
    def check(cls, config: Settings, pretrained: Pretrained) -> None:
        config.check_range("model.frozen_layers", 0, pretrained.depth, whole=True, optional=True)
        config.check_range("model.min_steps", 0, whole=True)
        config.check_range("model.dropout", 0, 0.99)
        config.check_range("trainer.max_epochs", 1, whole=True)
        for key in config.model.auto:
            config.check_range(f"model.auto.{key}", 0)

    def suited_to(self, originals: int) -> Self:
        frozen, rate, auto = self.model.frozen_layers, self.training.lr, self.model.auto
        if frozen is None:
            frozen = int(FROZEN_SHARE * self.pretrained.depth) if originals <= auto.few_rows else 0
        if rate is None:
            rate = auto.top_lr if frozen else auto.lr
        return replace(self, model=self.model.replace(frozen_layers=frozen), training=self.training.replace(lr=rate))

    def learn(
        self, context: Context, folder: Path, train: pa.Table, dev: pa.Table, seed: int
    ) -> tuple[Network, dict[str, Any]]:
        from nlplab.training.fit import fit  # Lightning takes seconds to import, and prediction does without it

        from .learners import ClassLearner

        torch.manual_seed(seed)
        network = Network(Encoder.from_pretrained(self.pretrained), classes_of(train), "first", self.model.dropout)
        network.encoder.freeze(self.model.frozen_layers, context, cached=True)
        tables = [table for table in (train, dev) if len(table)]
        with only_used_words(network.encoder, [self.encode(table) for table in tables]) as tokens:
            labels = [class_ids(table, network.classes) for table in tables]
            learner = ClassLearner(network, tokens, labels, self.model.kumar_schedule)
            facts = fit(context, folder, learner, self._long_enough(learner.lengths, seed))
        return network, facts

    def _long_enough(self, lengths: np.ndarray, seed: int) -> Settings:
        """A few epochs over a few rows are too few steps for the new head to learn anything."""
        training, least = self.training.replace(seed=seed), self.model.min_steps
        if training.max_steps > 0 or training.fast_dev_run or Steps(lengths, training).total >= least:
            return training
        note(f"trainer.max_epochs gives too few steps on so few rows, so training takes {least} (model.min_steps).")
        return training.replace(max_steps=least, val_check_interval=math.ceil(least / training.max_epochs))


class Bert(Classifier):
    recipe = FineTuning
