"""A dual-learning step against its passes timed alone: python -m benchmarks.dual_learning [KEY=VALUE ...]

It trains both directions, for two epochs on the sample unless the keys say otherwise, and starts model.techniques=dl.
After each of its first steps, the same kinds of pass are run bare on the same pairs and on as much monolingual text.
"""

import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import nlplab
from benchmarks.harness import EnoughStepsError

WARM_UP_STEPS, TIMED_STEPS = 1, 6
DEFAULTS = (
    *("task=translation", "model.techniques=dl", "model.dual.length=4", "data.max_rows=1000"),
    *("trainer.max_epochs=2", "optim.batch_size=64", "trainer.limit_val_batches=0"),
)
REWARDS = "forward passes for the rewards"

seconds: Counter[str] = Counter()


@contextmanager
def timed(name: str) -> Iterator[None]:
    import torch  # python -m benchmarks imports this file, and must not load torch

    start = time.perf_counter()
    yield
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    seconds[name] += time.perf_counter() - start


def bare_passes(learner: Any, rows: Any) -> None:
    import torch

    from nlplab.tasks.translation.search import generate
    from nlplab.tasks.translation.techniques.drawing import draw, judging

    there, back = learner.network, learner.mirror.network
    source, target = learner.pairs.take(learner.usable[rows])
    trained = [(there, source, target), (back, target, source)]
    for side, first, second in (("source", there, back), ("target", back, there)):
        mono = learner.mono[side]
        text = mono.take(torch.randint(len(mono), (math.ceil(learner.dual.mono_share * len(rows)),)).numpy())
        draws = draw(first, text, learner.search)
        originals = text.take(draws.owners)
        trained += [(first, originals, draws.tokens), (second, draws.tokens, originals)]
        with judging(first), timed("sampling"):
            generate([first], text, learner.search)
        with judging(second), timed(REWARDS):
            second.log_probabilities(draws.tokens, originals)
    with timed("forward and backward passes"):
        for network, *pair in trained:
            network.loss(*pair).backward()
    learner.zero_grad()


def main(overrides: list[str], cache: str) -> None:
    from nlplab.tasks.translation.techniques.dual_learning import DualLearner

    whole_step = DualLearner.training_step

    def training_step(learner: DualLearner, step: Any) -> Any:
        if step.number == WARM_UP_STEPS:
            seconds.clear()
        if step.number == WARM_UP_STEPS + TIMED_STEPS:
            raise EnoughStepsError
        with timed("step"):
            loss = whole_step(learner, step)
        bare_passes(learner, step.rows)
        return loss

    with mock.patch.object(DualLearner, "training_step", training_step), suppress(EnoughStepsError):
        nlplab.run(*DEFAULTS, f"cache.dir={cache}/cache", f"out={cache}/run", *overrides)
        sys.exit(f"Dual learning ended or was reused before {WARM_UP_STEPS + TIMED_STEPS} steps. Give more data.")
    step = seconds.pop("step")
    for name, total in {"whole step, with clipping and the optimiser": step, **seconds}.items():
        print(f"{total / TIMED_STEPS:7.3f} s  {name}")
    passes = sum(seconds.values())
    print(f"A step takes {step / passes:.2f} × its passes.")
    print(f"Without counting the rewards' among them: {step / (passes - seconds[REWARDS]):.2f} ×.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:], folder)
