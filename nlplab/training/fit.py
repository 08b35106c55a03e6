"""Train a `Learner` inside a stage."""

import inspect
import os
import signal
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import HISTORY, Context
from nlplab.errors import UserError
from nlplab.files import write_json
from nlplab.hardware import device_list, reusing_large_blocks
from nlplab.reports import terminal
from nlplab.reports.progress import progress
from nlplab.training.checkpoints import Checkpoints
from nlplab.training.distributed import StepwiseDDP, largest, node_count
from nlplab.training.history import History
from nlplab.training.learner import Learner
from nlplab.training.selection import DevSelection
from nlplab.training.steps import Steps, limited

# Lightning sets this for the sake of forks. Without a GPU, each optimiser step would then look for NVIDIA's library.
os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)
# Lightning sees one long epoch, so the core carries these out itself.
_OWN_KEYS = (
    *("max_epochs", "min_epochs", "max_steps", "max_time", "fast_dev_run", "accumulate_grad_batches"),
    *("gradient_clip_val", "val_check_interval", "check_val_every_n_epoch", "limit_train_batches", "limit_val_batches"),
)


def fit(
    context: Context, folder: Path, learner: Learner, settings: Settings, callbacks: Sequence[pl.Callback] = ()
) -> dict[str, Any]:
    """Train from the stage folder's checkpoint, if any, and leave the best weights in `learner`, in eval mode.

    `settings` come from `Task.training`. Seed torch before building the learner. The `state_dict` of each of
    `callbacks` is checkpointed. Returns facts for the stage's `info`.
    """
    name = folder.parent.name
    label = "Training" if name == "fit" else f"Training {name}"
    if not len(learner.lengths):
        raise UserError(f"There are no rows to train {name} on.")
    steps = Steps(learner.lengths, settings)
    learner.settings, learner.total_steps = settings, steps.total
    learner.micro_batch_tokens = settings.micro_batch_tokens
    history = History(learner, steps, name, context)
    selection = DevSelection(learner, steps, context.hardware, history)
    selects = learner.dev_lengths is not None and limited(len(learner.dev_lengths), settings.limit_val_batches) > 0
    stateful = [history, _TimeLimit(settings.max_time, history), *callbacks, *[selection] * selects]
    checkpoints = Checkpoints(learner, stateful, folder / "checkpoints" / "last.pt", context.checkpoint_seconds)
    steps.start = checkpoints.restore()
    if steps.start:
        terminal.say(f"{label} continues at step {steps.start + 1:,} of {steps.total:,}.")
    elif terminal.shows_progress():
        rows, count = terminal.counted(len(learner.lengths), "row"), terminal.counted(steps.total, "step")
        terminal.say(f"{label} on {rows} for {count} ({context.hardware}).")

    learner.train()  # `from_pretrained` leaves dropout off, and Lightning would keep it so
    handler = signal.getsignal(signal.SIGINT)
    with progress(label, steps.total, "steps", steps.start) as history.bar, reusing_large_blocks():
        try:
            _trainer(context, folder, settings, [*stateful, checkpoints]).fit(learner, steps)
        except SystemExit as stop:  # Lightning's answer to an interrupt, which also leaves Ctrl-C ignored
            raise stop.__context__ or stop from None
        finally:
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, handler)
    learner.to(context.hardware.device).eval()
    if ranks.rank() == 0:
        write_json(folder / HISTORY, history.state["rows"])
    facts = {"steps": history.state["steps"], "train_seconds": history.state["seconds"]}
    best = {"best_step": selection.state["step"], "dev": selection.state["metrics"]} if selects else {}
    return {**facts, "train_tokens": history.state["tokens"], **best}


def _trainer(context: Context, folder: Path, settings: Settings, callbacks: list[pl.Callback]) -> pl.Trainer:
    device = context.hardware.device
    placement: dict[str, Any]
    if ranks.size() > 1:
        devices = device_list(context.trainer)
        placement = {"strategy": StepwiseDDP(devices), "devices": len(devices), "num_nodes": node_count()}
    else:  # the plain environment, or Lightning would take SLURM's or torchrun's ranks for its own
        placement = {"devices": [device.index] if device.type == "cuda" else 1, "plugins": [LightningEnvironment()]}
    added = inspect.signature(pl.Trainer).parameters.keys() & settings.keys() - {*_OWN_KEYS}  # as +trainer.KEY
    options = dict(settings.only(*added)) | context.trainer.only("deterministic")
    options |= {"accelerator": device.type, "precision": context.hardware.precision, "callbacks": callbacks}
    options |= {"max_epochs": 1, "use_distributed_sampler": False, "default_root_dir": folder, "logger": False}
    options |= {"enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
    if not options["deterministic"]:
        options["deterministic"] = False if torch.are_deterministic_algorithms_enabled() else None
    return pl.Trainer(**options, **placement)


class _TimeLimit(pl.Callback):
    """`trainer.max_time`, counted in training steps over all attempts."""

    def __init__(self, limit: str | None, history: History) -> None:
        parts = map(int, limit.split(":")) if limit else ()
        self.seconds = sum(part * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=False))
        self.history = history

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if self.seconds and largest(int(self.history.state["seconds"] >= self.seconds)):
            trainer.should_stop = True
            terminal.note(f"Training stopped at trainer.max_time, after {self.history.state['steps']:,} steps.")
