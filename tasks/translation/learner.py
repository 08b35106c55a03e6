"""Training any translation network by cross-entropy, with dev BLEU to choose the checkpoint."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.errors import UserError
from nlplab.hardware import on_device
from nlplab.inference import map_rows
from nlplab.reports.terminal import counted, note
from nlplab.training.fit import fit
from nlplab.training.learner import Learner

from .averaging import CheckpointAveraging
from .metrics import bleu, bleu_metric, statistics
from .pairs import Pairs
from .search import Search, generate
from .seq2seq import Generator, Vocabulary


class TranslationLearner(Learner):
    """`recipe` comes from `TranslationModel.recipe`. Rows are numbered among the pairs that fit its `max_length`."""

    def __init__(self, network: Generator, vocabulary: Vocabulary, train: Pairs, dev: Pairs, recipe: Settings) -> None:
        super().__init__()
        self.network, self.vocabulary, self.pairs, self.dev_pairs, self.recipe = network, vocabulary, train, dev, recipe
        self.usable, self.dev_usable = (np.flatnonzero(pairs.lengths <= recipe.max_length) for pairs in (train, dev))
        limit = f"{recipe.max_length} tokens (model.max_length)"
        if not len(self.usable):
            raise UserError(f"Every training pair is longer than {limit}. Raise it, or give one sentence a line.")
        if skipped := len(train.lengths) - len(self.usable):
            note(f"Skipped {counted(skipped, 'training pair')} longer than {limit}.")
        self.lengths = train.lengths[self.usable]
        self.dev_lengths = dev.lengths[self.dev_usable] if len(self.dev_usable) else None
        self.references = dev.rows.table["target"].to_pylist()
        self.metric = bleu_metric(recipe.bleu_tokenizer)
        self.greedy = replace(Search(**recipe.decode), method="greedy")

    def loss(self, rows: np.ndarray) -> Tensor:
        return self.network.loss(*self.pairs.take(self.usable[rows]), self.recipe.label_smoothing, self.scales(rows))

    def scales(self, rows: np.ndarray) -> Tensor:
        """How much each pair counts."""
        weights = self.pairs.weights
        own = np.ones(len(rows), np.float32) if weights is None else weights[self.usable[rows]]
        return on_device(own, self.device)

    def weight(self, rows: np.ndarray) -> float:
        chosen, weights = self.usable[rows], self.pairs.weights
        return float((self.pairs.target.lengths[chosen] * (1 if weights is None else weights[chosen])).sum())

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        """For each pair: its negative log-likelihood, its target tokens, and its greedy output's BLEU statistics."""
        chosen = self.dev_usable[rows]
        source, target = self.dev_pairs.take(chosen)
        outputs = self.vocabulary.decode([best.tokens for best, *_ in generate([self.network], source, self.greedy)])
        counts = statistics(self.metric, outputs, [self.references[row] for row in chosen])
        losses = -self.network.log_probabilities(source, target).cpu().numpy()
        return torch.from_numpy(np.column_stack([losses, target.lengths, counts]))

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        sums = outputs.sum(0, dtype=np.float64)
        return {"bleu": float(bleu(sums[2:])), "loss": float(sums[0] / sums[1])}

    def merit(self, metrics: Mapping[str, float]) -> float:
        return metrics["bleu"] - 1e-3 * metrics["loss"]  # the loss decides while BLEU is still 0


def fit_and_average(context: Context, folder: Path, learner: TranslationLearner, training: Settings) -> dict[str, Any]:
    """`fit`, then keep the average of the last checkpoints if dev prefers it to the best one."""
    averaging = CheckpointAveraging(learner, training, folder / "checkpoints", learner.recipe.average_checkpoints)
    facts = fit(context, folder, learner, training, [averaging])
    if "dev" in facts and (average := averaging.average(facts["steps"])):
        assert learner.dev_lengths is not None
        best = {name: tensor.to("cpu", copy=True) for name, tensor in learner.state_dict().items()}
        learner.load_state_dict(average, strict=False)
        metrics = learner.dev_metrics(map_rows(learner.dev_outputs, learner.dev_lengths, context.hardware, "Averaging"))
        facts |= {"average_dev": metrics, "averaged": learner.merit(metrics) > learner.merit(facts["dev"])}
        if not facts["averaged"]:
            learner.load_state_dict(best)
    return facts
