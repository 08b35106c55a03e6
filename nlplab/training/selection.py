"""Scoring dev during training, keeping the best weights, and stopping early."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from nlplab import ranks
from nlplab.hardware import Hardware
from nlplab.inference import run_batches
from nlplab.training.distributed import copy_from_first_rank
from nlplab.training.history import History
from nlplab.training.learner import Learner
from nlplab.training.steps import Step, Steps, seed_step


class WholeSplit(Metric):
    """Gathers each row's outputs across batches and ranks, and scores them once, in order and in float32."""

    full_state_update = False
    rows: list[Tensor]
    outputs: list[Tensor]

    def __init__(self, score: Callable[[np.ndarray], Mapping[str, float]]) -> None:
        super().__init__(sync_on_compute=ranks.size() > 1)
        self.score = score
        self.add_state("rows", [], dist_reduce_fx="cat")
        self.add_state("outputs", [], dist_reduce_fx="cat")

    def update(self, rows: np.ndarray, outputs: Tensor) -> None:
        self.rows.append(torch.from_numpy(rows))
        self.outputs.append(outputs.float().cpu())

    def compute(self) -> dict[str, float]:
        # A rank without a batch of its own repeats a row; each row is scored once.
        _, first = np.unique(dim_zero_cat(self.rows).numpy(), return_index=True)
        return dict(self.score(dim_zero_cat(self.outputs).numpy()[first]))


class DevSelection(pl.Callback):
    def __init__(self, learner: Learner, steps: Steps, hardware: Hardware, history: History) -> None:
        self.learner, self.steps, self.hardware, self.history = learner, steps, hardware, history
        self.state: dict[str, Any] = {"weights": {}, "merit": -math.inf, "step": 0, "metrics": {}, "stale": 0}

    def state_dict(self) -> dict[str, Any]:
        return self.state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.state = state_dict

    def on_train_batch_end(self, trainer: pl.Trainer, _: Any, outputs: Any, step: Step, index: int) -> None:
        done, patience = step.number + 1, self.steps.settings.patience
        if not (self.steps.scores_dev(done) or trainer.should_stop):
            return
        metrics = self._score(done)
        self.history.add_dev(done, metrics)
        merit = self.learner.merit(metrics)
        if merit > self.state["merit"] or not math.isfinite(self.state["merit"]):
            weights = self.state["weights"]
            for name, tensor in self.learner.learnt_state().items():  # in place, or both copies would be held at once
                weights[name] = weights[name].copy_(tensor) if name in weights else tensor.to("cpu", copy=True)
            self.state = {"weights": weights, "merit": float(merit), "step": done, "metrics": metrics, "stale": 0}
        else:
            self.state["stale"] += 1
        may_stop = patience is not None and done >= (self.steps.settings.min_epochs or 0) * self.steps.per_epoch
        trainer.should_stop |= may_stop and self.state["stale"] >= patience

    def on_train_end(self, trainer: pl.Trainer, _: Any) -> None:
        self.learner.load_state_dict(self.state["weights"], strict=False)

    def _score(self, done: int) -> dict[str, float]:
        learner, lengths = self.learner, self.learner.dev_lengths
        assert lengths is not None
        learnt = learner.learnt_state()
        copy_from_first_rank([tensor for name, tensor in learner.named_buffers() if name in learnt])
        seed_step(learner.settings.seed, 2**32, learner.device)  # the same dev masks or samples every time
        metric = WholeSplit(learner.dev_metrics)
        modes = {module: module.training for module in learner.modules()}
        learner.eval()
        for rows, outputs in run_batches(learner.dev_outputs, lengths, self.hardware, "Scoring dev", None):
            metric.update(rows, outputs)
        if not metric.rows:
            with torch.no_grad(), self.hardware.autocast():
                metric.update(np.zeros(1, np.int64), learner.dev_outputs(np.zeros(1, np.int64)))
        for module, training in modes.items():
            module.training = training
        return {name: float(value) for name, value in metric.compute().items()}
