"""Refuse impossible values of the core's keys before any work starts."""

import codecs
import re

from nlplab.config.settings import Settings
from nlplab.errors import UserError

PRECISIONS = {
    "auto": "auto",
    "32": "32-true",
    "32-true": "32-true",
    "bf16": "bf16-mixed",
    "bf16-mixed": "bf16-mixed",
    "16": "16-mixed",
    "16-mixed": "16-mixed",
}
SCHEDULES = ("linear", "cosine", "constant", "inverse_sqrt")


def check(config: Settings) -> None:
    config.put("trainer.precision", str(config.trainer.precision))
    config.check_choice("trainer.precision", PRECISIONS)
    config.put("trainer.precision", PRECISIONS[config.trainer.precision])
    config.check_choice("trainer.accelerator", ("auto", "cpu", "cuda", "gpu", "mps"))
    config.check_choice("trainer.strategy", ("auto", "ddp"))
    config.check_choice("optim.schedule", SCHEDULES)
    config.check_choice("data.split_as", ("auto", "group", "time"))
    if config.trainer.devices not in ("auto", -1) and not isinstance(config.trainer.devices, list):
        config.check_range("trainer.devices", 1, whole=True)
    for key in ("seed", "data.seed"):
        config.check_range(key, 0, 2**32 - 1, whole=True)
    for key in ("num_nodes", "accumulate_grad_batches", "check_val_every_n_epoch", "log_every_n_steps"):
        config.check_range(f"trainer.{key}", 1, whole=True)
    chosen_by_model = "auto" in config.get("model", {})  # such a model picks them from the data, where they are unset
    config.check_range("trainer.max_epochs", 1, whole=True, optional=chosen_by_model)
    config.check_range("optim.lr", 0, optional=chosen_by_model)
    config.check_range("trainer.max_steps", -1, whole=True)
    config.check_range("optim.micro_batch_tokens", 1, whole=True)
    config.check_range("report.resamples", 20, whole=True)
    for key in (
        "optim.batch_size",
        "optim.batch_tokens",
        "optim.patience",
        "data.max_rows",
        "data.max_held_out",
        "trainer.min_epochs",
    ):
        config.check_range(key, 1, whole=True, optional=True)
    for key in ("optim.weight_decay", "optim.warmup", "cache.checkpoint_seconds"):
        config.check_range(key, 0)
    for key in ("trainer.val_check_interval", "data.dev_size", "data.test_size"):
        config.check_range(key, 1e-6)
    for key in ("cache.max_gb", "trainer.gradient_clip_val", "trainer.limit_val_batches"):
        config.check_range(key, 0, optional=True)
    config.check_range("trainer.limit_train_batches", 1e-6, optional=True)
    config.check_range("data.folds", 2, whole=True, optional=True)
    if config.data.fold and not config.data.folds:
        raise UserError("data.fold needs data.folds, the number of folds.")
    config.check_range("data.fold", 0, (config.data.folds or 1) - 1, whole=True)
    if not (config.optim.batch_size or config.optim.batch_tokens):
        raise UserError("Set optim.batch_size, optim.batch_tokens or both.")
    if config.trainer.max_time and not re.fullmatch(r"\d+(:\d+){3}", str(config.trainer.max_time)):
        raise UserError(f"trainer.max_time={config.trainer.max_time} is not valid. Write DD:HH:MM:SS.")
    try:
        codecs.lookup(str(config.data.encoding))
    except LookupError:
        raise UserError(f"data.encoding={config.data.encoding} is not known. Try gb18030, utf-16 or latin-1.") from None
