"""The share of a training's time that goes to Lightning, logging and data loading, for each command given."""

import argparse
import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import nlplab
from benchmarks.harness import EnoughStepsError, Row
from nlplab.reports import terminal

WARM_UP_STEPS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commands", nargs="+", help="such as 'task=toxicity model=lstm data.dir=DIR'")
    parser.add_argument("--steps", type=int, default=20, help="to time in the first training; fewer than an epoch")


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    body = []
    for number, command in enumerate(options.commands):
        places = f"cache.dir={scratch / 'cache'}", f"out={scratch / str(number)}"
        whole, useful = _time_steps([*shlex.split(command), *places], options.steps)
        body.append([command, f"{1000 * whole / options.steps:.1f}", f"{1 - useful / whole:.1%}"])
    terminal.table("Time outside the passes, clipping and the optimiser", ["command", "ms a step", "share"], body)
    yield from ()


def _time_steps(overrides: list[str], count: int) -> tuple[float, float]:
    """The seconds from the start of one step to that of the one `count` later, and those of them that were useful."""
    import torch

    from nlplab.data.tokens import Tokens
    from nlplab.training import learner, optimizer

    starts, useful = list[float](), [0.0]

    def counted(function: Any, sign: int = 1) -> Any:
        def timed(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **options)
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            useful[0] += sign * (time.perf_counter() - start)
            return result

        return timed

    def training_step(self: Any, step: Any) -> Any:
        if step.number == 0:
            self.loss = counted(self.loss)
        if step.number == WARM_UP_STEPS:
            useful[0] = 0.0
        starts.append(time.perf_counter())
        if step.number == WARM_UP_STEPS + count:
            raise EnoughStepsError
        return whole_step(self, step)

    def build_optimizer(*arguments: Any) -> Any:
        built = optimizer.build_optimizer(*arguments)
        step = counted(built.step)
        built.step = lambda closure: (closure(), step())[0]  # the closure is Lightning's, and calls the clipping
        return built

    whole_step = learner.Learner.training_step
    with (
        mock.patch.object(learner.Learner, "training_step", training_step),
        mock.patch.object(learner, "build_optimizer", build_optimizer),
        mock.patch.object(torch.Tensor, "backward", counted(torch.Tensor.backward)),
        mock.patch.object(torch.nn.utils, "clip_grad_norm_", counted(torch.nn.utils.clip_grad_norm_)),
        mock.patch.object(Tokens, "take", counted(Tokens.take, -1)),  # data loading, inside the loss
    ):
        try:
            nlplab.run(*overrides)
        except EnoughStepsError:
            return starts[-1] - starts[-1 - count], useful[0]
    sys.exit(f"No training took {WARM_UP_STEPS + count + 1} steps. Give more data, or fewer --steps.")
