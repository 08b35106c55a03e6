"""Speed options and timing that several peers share."""

import statistics
import time
from collections.abc import Sequence
from typing import Any

import torch
from transformers import TrainerCallback

from nlplab.hardware import DTYPES, best_precision

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
DTYPE = DTYPES[best_precision(DEVICE)]
# In bf16, a CPU's fused attention is slower than transformers' plain one.
ATTENTION = "eager" if DEVICE.type == "cpu" and torch.bfloat16 == DTYPE else "sdpa"
TRAINER_OPTIONS: dict[str, Any] = {
    "bf16": torch.bfloat16 == DTYPE,
    "fp16": torch.float16 == DTYPE,
    "use_cpu": DEVICE.type == "cpu",
    "optim": "adamw_torch_fused",
    "warmup_steps": 0.05,
    "save_strategy": "no",
    "report_to": [],
}


class Clock(TrainerCallback):
    """The time of each training step. A step that compiles counts as a usual one, as it would in a long run."""

    def __init__(self) -> None:
        self.steps: list[tuple[float, bool]] = []
        self._mark: tuple[float, int] | None = None

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._mark = self._mark or self._now()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        assert self._mark
        (start, graphs), self._mark = self._mark, self._now()
        self.steps.append((self._mark[0] - start, self._mark[1] > graphs))

    def seconds(self) -> float:
        plain: Sequence[float] = [seconds for seconds, compiled in self.steps if not compiled]
        return statistics.fmean(plain) * len(self.steps)

    def _now(self) -> tuple[float, int]:
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter(), torch._dynamo.utils.counters["stats"]["unique_graphs"]
