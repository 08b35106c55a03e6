"""The peers under torch.compile. The time to compile is left out, as a long run would repay it."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

FLAG = "--compile"
COMPILING, ARGUMENTS = FLAG in sys.argv, [one for one in sys.argv[1:] if one != FLAG]
WARM_UP_TEXTS = 200


def for_training(model: nn.Module) -> None:
    """Compiled one by one, a Transformer's layers share their code."""
    layers = [module for module in model.modules() if type(module).__name__.endswith("Layer")]
    for part in (layers or [model]) if COMPILING else []:
        part.compile(dynamic=True)


def for_prediction(model: nn.Module, warm_up: Callable[[], object]) -> None:
    if COMPILING:
        model.compile(dynamic=True, options={"freezing": True})
        warm_up()
        torch.compiler.set_stance("eager_on_recompile")


class Clock:
    """The time of each training step. A step that compiles counts as a usual one."""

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
        return statistics.fmean(seconds for seconds, compiled in self.steps if not compiled) * len(self.steps)

    def _now(self) -> tuple[float, int]:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter(), torch._dynamo.utils.counters["stats"]["unique_graphs"]
