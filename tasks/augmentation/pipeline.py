"""Augment, then train. Every generator starts afresh, and sees only the rows that its classifier learns from."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nlplab import ranks
from nlplab.context import Context
from nlplab.data.rows import Rows, write_rows
from nlplab.data.splits import Splits
from nlplab.stages import Stage

from .augmenters.augmenter import Augmenter, Synthetic
from .classifiers.recipe import Recipe
from .splits import LabelledSplits

PREDICTIONS = "predictions.arrow"


@dataclass(frozen=True)
class Trial:
    predictions: pa.Table  # for all test rows
    synthetic: list[Synthetic]  # of each training
    steps: int  # the classifier's optimiser steps in a training


@dataclass(frozen=True)
class Pipeline:
    augmenter: Augmenter
    recipe: Recipe

    def fit(self, context: Context, splits: Splits, seed: int) -> tuple[Stage, Synthetic]:
        """The stage that holds the saved classifier, and the rows that were added."""
        synthetic = self.augmenter.augment(context, self.augmenter.settings.kind, splits.train, splits.dev, seed)
        synthetic.report()
        recipe = self.recipe.suited_to(len(splits.train))
        inputs = {"recipe": recipe, "train": synthetic.with_originals(), "dev": splits.dev, "seed": seed}
        return context.stage("fit", fit_and_save, on_devices=True, **inputs), synthetic

    def trial(self, context: Context, name: str, splits: LabelledSplits, per_class: int | None, seed: int) -> Trial:
        """Predict the test rows with classifiers that are not kept: a study's would fill a disk."""
        stages, synthetic, places = [], [], []
        for number, (one, rows) in enumerate(splits.rounds(per_class, seed), 1):
            label = name if splits.folds is None else f"{name}-{number}"
            synthetic.append(self.augmenter.augment(context, f"generator-{label}", one.train, one.dev, seed))
            data = {"train": synthetic[-1].with_originals(), "dev": one.dev, "test": one.test}
            recipe = self.recipe.suited_to(len(one.train))
            stages.append(context.stage(label, _fit_and_predict, on_devices=True, recipe=recipe, seed=seed, **data))
            places.append(rows)
        predictions = pa.concat_tables(Rows.open(stage.path / PREDICTIONS, stage.key).table for stage in stages)
        return Trial(predictions.take(np.argsort(np.concatenate(places))), synthetic, stages[0].info.get("steps", 0))


def fit_and_save(context: Context, folder: Path, recipe: Recipe, train: Rows, dev: Rows, seed: int) -> dict[str, Any]:
    network, facts = recipe.learn(context, folder, train.table, dev.table, seed)
    if ranks.rank() == 0:
        network.save(folder, recipe.tokenizer, recipe.pretrained.max_length)
    return facts


def _fit_and_predict(
    context: Context, folder: Path, recipe: Recipe, train: Rows, dev: Rows, test: Rows, seed: int
) -> dict[str, Any]:
    network, facts = recipe.learn(context, folder, train.table, dev.table, seed)
    predictions = recipe.predict(context, network, test.table)
    if ranks.rank() == 0:
        write_rows(folder / PREDICTIONS, [predictions])
    return facts
