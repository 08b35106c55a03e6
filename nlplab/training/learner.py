"""The LightningModule behind all gradient training. A subclass holds its data and says what a row's loss is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.data.sampler import shard, sorted_batches
from nlplab.errors import UserError
from nlplab.hardware import is_out_of_memory
from nlplab.reports import terminal
from nlplab.training.distributed import sum_gradients
from nlplab.training.optimizer import build_optimizer, inner_matrices, rate_factor
from nlplab.training.steps import Step, seed_step

LARGE_TABLE = 2**22  # weights


class Learner(pl.LightningModule, ABC):
    """Lightning sees one batch per optimiser step: the row numbers, over all ranks and accumulated batches.

    Each rank backpropagates its share in micro-batches of summed losses, all divided by the whole step's weight.
    The gradient is therefore the same however the step is cut up, which lets us halve the micro-batch when memory
    runs out, and needs no rank to have as many micro-batches as another.
    """

    lengths: np.ndarray  # (training rows,) tokens, by which rows are batched
    dev_lengths: np.ndarray | None = None  # without dev rows the last weights are kept

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.settings = Settings()  # these three are set by `fit`
        self.total_steps = 0
        self.micro_batch_tokens = 0
        self._large_tables: list[nn.Embedding] = []
        self._all_parameters: list[nn.Parameter] = []  # finding them takes long for a small model's step

    @abstractmethod
    def loss(self, rows: np.ndarray) -> Tensor:
        """The loss of these training rows, summed and not averaged. Randomness must come from torch's generator."""

    def weight(self, rows: np.ndarray) -> float:
        """What a step's summed loss is divided by: its rows, unless overridden to count tokens or sample weights."""
        return len(rows)

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        """Outputs (rows, ...) for these dev rows, such as logits."""
        raise NotImplementedError

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        """Metrics of the outputs for the whole dev split, in its order."""
        raise NotImplementedError

    def merit(self, metrics: Mapping[str, float]) -> float:
        """The checkpoint with the highest merit is kept."""
        return -metrics["loss"]

    def parameter_groups(self) -> Iterable[tuple[Iterable[nn.Parameter], float]]:
        """The parameters to optimise, each group with its multiple of `optim.lr`. Include any that thaw later."""
        return [((parameter for parameter in self.parameters() if parameter.requires_grad), 1.0)]

    def rate_factor(self, step: int) -> float:
        """The schedule: the share of the peak rate that step `step` (from 0) uses."""
        return rate_factor(self.settings.schedule, step, self.total_steps, self.settings.warmup)

    def begin_epoch(self, epoch: int) -> None:
        """Called before an epoch's first step, and again on resuming within it."""

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # A fused step unscales fp16 gradients itself, too late for clipping.
        fused = self.trainer.precision != "16-mixed" and self.device.type in ("cpu", "cuda")
        for_muon = inner_matrices(self) if self.settings.muon else set()
        return build_optimizer(self.parameter_groups(), self.settings, fused, for_muon)

    def on_train_start(self) -> None:
        self._all_parameters = list(self.parameters())
        tables = (module for module in self.modules() if isinstance(module, nn.Embedding) and self.device.type == "cpu")
        self._large_tables = [table for table in tables if table.weight.numel() >= LARGE_TABLE]
        for table in self._large_tables:
            table.sparse = True

    def on_train_end(self) -> None:
        self.zero_grad()
        for table in self._large_tables:
            table.sparse = False

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # row numbers stay on the host

    def training_step(self, step: Step) -> Tensor:
        if step.opens_epoch:
            self.begin_epoch(step.epoch)
        optimizer: Any = self.optimizers()
        factor = self.rate_factor(step.number)
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * factor
        loss = self._backpropagate(step)
        while loss is None:
            loss = self._backpropagate(step)
        if ranks.size() > 1:
            loss = sum_gradients(self.optimised(), loss)
        optimizer.step()
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.settings.gradient_clip_val:  # by now fp16 gradients are unscaled
            nn.utils.clip_grad_norm_(self.optimised(), self.settings.gradient_clip_val, foreach=self._foreach())

    def optimised(self) -> list[nn.Parameter]:
        return [parameter for group in self.trainer.optimizers[0].param_groups for parameter in group["params"]]

    def learnt_state(self) -> dict[str, Tensor]:
        """The optimised parameters and the buffers: all that training changes."""
        optimised = set(self.optimised())
        saved = self.state_dict(keep_vars=True)
        tensors = {name: tensor for name, tensor in self.named_parameters() if tensor in optimised}
        tensors |= {name: tensor for name, tensor in self.named_buffers() if name in saved}  # type: ignore[misc]
        return {name: tensor.detach() for name, tensor in tensors.items()}

    def _foreach(self) -> bool:
        return self.device.type != "mps"

    def _backpropagate(self, step: Step) -> Tensor | None:
        """This rank's share of the step's mean loss, or None if it must be tried again with less memory."""
        seed_step(self.settings.seed, step.number, self.device)
        self._clear_gradients()
        mine = shard(step.rows, ranks.rank(), ranks.size())
        weight, total = max(self.weight(step.rows), 1e-12), torch.zeros((), device=self.device)
        for part in sorted_batches(self.lengths[mine], self.micro_batch_tokens):
            try:
                loss = self.loss(mine[part]) / weight
                with torch.autocast(self.device.type, enabled=False):
                    self.manual_backward(loss)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                self._shrink(mine[part])
                return None
            total += loss.detach()
        return total

    def _clear_gradients(self) -> None:
        """On a CPU, a large embedding table keeps one gradient, to which each pass adds only the rows that it read."""
        kept = [(table.weight, table.weight.grad) for table in self._large_tables if table.weight.requires_grad]
        for parameter in self._all_parameters:
            parameter.grad = None
        for weight, gradient in kept:
            weight.grad = torch.zeros_like(weight) if gradient is None else gradient.zero_()

    def _shrink(self, rows: np.ndarray) -> None:
        if len(rows) == 1:
            raise UserError("A single row does not fit in memory. Use a smaller model or a lower length limit.")
        self.micro_batch_tokens = max(1, int(self.lengths[rows].max()) * len(rows) // 2)
        terminal.note(f"Memory ran out: passes now take {self.micro_batch_tokens:,} tokens. The batch is unchanged.")
