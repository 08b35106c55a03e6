"""Where a job runs: its cache, hardware and tracker. It offers no setting that could change a stage's result."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nlplab.cache import MARKER, Cache
from nlplab.config.settings import RUNTIME_TRAINER_KEYS, Settings
from nlplab.files import read_json
from nlplab.reports import terminal
from nlplab.reports.tracker import Tracker
from nlplab.stages import NOTABLE_SECONDS, Stage, run_stage

if TYPE_CHECKING:
    from nlplab.hardware import Hardware

HISTORY = "history.json"  # the training curves that a stage leaves in its folder


def copy_model(source: Path, target: Path) -> None:
    """Copy the model in a stage's folder, or in a run's model/, without what is on record about its making."""
    shutil.rmtree(target, ignore_errors=True)  # left by an interrupted attempt
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(MARKER, HISTORY, "checkpoints", "decision.json"))


class Context:
    def __init__(self, cache: Cache, config: Settings) -> None:
        self.cache = cache
        self.trainer = config.trainer.only(*RUNTIME_TRAINER_KEYS, "precision")
        self.checkpoint_seconds: float = config.cache.checkpoint_seconds
        self.training = config.mode.kind == "train"
        self.tracker = Tracker()
        self.stages: list[Stage] = []
        self.history: list[dict[str, Any]] = []
        self.counts: dict[str, int] = {}  # tallies that end up in run.json

    @cached_property
    def hardware(self) -> Hardware:
        from nlplab.hardware import Hardware

        return Hardware.choose(self.trainer)

    def device_description(self) -> str:
        return str(self.hardware) if "hardware" in vars(self) else "cpu"  # asking would import torch

    def stage(
        self, name: str, function: Callable[..., Mapping[str, Any] | None], /, on_devices: bool = False, **inputs: Any
    ) -> Stage:
        """Call `function(context, folder, **inputs)`, unless an equal call has finished before.

        With `on_devices` every rank calls it and the precision is part of its key; only the first rank should write.
        Otherwise the first rank calls it alone. What it returns must be JSON, and becomes the stage's `info`.
        """
        keyed = {**inputs, "code": function}
        if on_devices:
            keyed["precision"] = self.hardware.precision + " int8" * self.hardware.int8

        def build(folder: Path) -> Mapping[str, Any] | None:
            return function(self, folder, **inputs)

        stage = run_stage(self.cache, name, keyed, build, on_devices)
        if stage.reused and stage.seconds >= NOTABLE_SECONDS:
            terminal.say(f"Reusing {name}, which took {terminal.duration(stage.seconds)}.", style="dim")
        if all(stage.key != earlier.key for earlier in self.stages):
            self.stages.append(stage)
            for row in read_json(stage.path / HISTORY) if (stage.path / HISTORY).exists() else []:
                self.history.append(row)
                if stage.reused:
                    self.tracker.log(row)
        return stage
