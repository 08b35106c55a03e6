"""Training any toxicity network on soft, weighted targets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device
from nlplab.training.learner import Learner

from .examples import Examples
from .metrics import JigsawScorer, objective
from .targets import Targets, is_set, memberships


def row_losses(logits: Tensor, targets: Tensor, column_weights: Tensor) -> Tensor:
    """Weighted binary cross-entropy, (rows, columns) to (rows,). A NaN target was not annotated and teaches nothing."""
    losses = F.binary_cross_entropy_with_logits(logits.float(), targets.nan_to_num(), reduction="none")
    return (losses * ~targets.isnan() * column_weights).sum(1)


def pairing_losses(logits: Tensor, swapped_logits: Tensor) -> Tensor:
    """Counterfactual logit pairing (Garg et al. 2019), (rows, members) to (rows,)."""
    return (logits - swapped_logits).abs().sum(1)


class ToxicityLearner(Learner):
    """`network` maps `Tokens` to logits: the columns of each member's `Targets`, side by side."""

    def __init__(self, network: nn.Module, examples: Examples, targets: Sequence[Targets], task: Settings) -> None:
        super().__init__()
        self.network, self.task, self.epoch = network, task, 0
        self.tokens, self.dev_tokens = examples.tokens["train"], examples.tokens["dev"]
        self.dev_rows, self.swapped = examples.rows["dev"].table, examples.tokens.get("swapped")
        if self.swapped is not None:
            sources = examples.rows["swapped"].table["source"].to_numpy()
            if task.swapped_copies:
                self.tokens = Tokens.join([self.tokens, self.swapped])
                targets = [one.with_copies(sources) for one in targets]
            self.twins = np.full(len(self.tokens), -1)  # each row's swapped copy, if it has one
            self.twins[sources] = np.arange(len(sources))
        self.targets, self.row_weights = targets, targets[0].row_weights
        self.column_weights = np.concatenate([one.column_weights for one in targets])
        self.scored = np.cumsum([0, *(len(one.names) for one in targets[:-1])]).tolist()  # each member's own target
        self.lengths, self.dev_lengths = self.tokens.lengths, self.dev_tokens.lengths

    def loss(self, rows: np.ndarray) -> Tensor:
        arrays = np.hstack([one.values[rows] for one in self.targets]), self.column_weights, self.row_weights[rows]
        targets, column_weights, row_weights = (on_device(array, self.device) for array in arrays)
        tokens = self.tokens.take(rows)
        if self.swapped is None or not self.task.pair_loss:
            return (row_losses(self.network(tokens), targets, column_weights) * row_weights).sum()
        paired = np.flatnonzero(self.twins[rows] >= 0)
        both = self.network(Tokens.join([tokens, self.swapped.take(self.twins[rows[paired]])]))
        logits, swapped = both[: len(rows)], both[len(rows) :]
        places = on_device(paired, self.device)
        gaps = pairing_losses(logits[places][:, self.scored], swapped[:, self.scored]) * row_weights[places]
        return (row_losses(logits, targets, column_weights) * row_weights).sum() + self.task.pair_loss * gaps.sum()

    def weight(self, rows: np.ndarray) -> float:
        return float(self.row_weights[rows].sum())

    def begin_epoch(self, epoch: int) -> None:
        super().begin_epoch(epoch)
        self.epoch = epoch

    def rate_factor(self, step: int) -> float:
        return super().rate_factor(step) * self.settings.get("epoch_decay", 1) ** self.epoch

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        return self.network(self.dev_tokens.take(rows))[:, self.scored]

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        """The mean over the members."""
        each = [self._metrics(logits) for logits in outputs.T]
        return {name: sum(metrics[name] for metrics in each) / len(each) for name in each[0]}

    def merit(self, metrics: Mapping[str, float]) -> float:
        name = objective(metrics)
        return metrics[name] if name else -metrics["target_loss"]

    def _metrics(self, logits: np.ndarray) -> dict[str, float]:
        target = self.dev_rows["target"].to_numpy()
        items = pa.table(
            {"toxic": is_set(target), "score": logits, **memberships(self.dev_rows)}
        )  # a sigmoid would tie
        target_loss = float(np.mean(np.logaddexp(0, logits) - target * logits))
        return {**JigsawScorer(items, self.task.min_identity_rows).values(), "target_loss": target_loss}


class MembersLearner(ToxicityLearner):
    """For `Tops`. Each member's gradient is clipped on its own, as it would be in a run of its own."""

    network: Any

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.settings.gradient_clip_val:
            for member in self.network.members:
                nn.utils.clip_grad_norm_(member.parameters(), self.settings.gradient_clip_val, foreach=self._foreach())
