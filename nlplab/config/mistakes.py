"""Refuse a mistyped group, key or kind of value, and say what was probably meant."""

import inspect
from collections.abc import Callable

from hydra.core.override_parser.types import Override

from nlplab.config.settings import Settings
from nlplab.errors import UserError, suggest


def check_groups(options_of: Callable[[str], list[str]], chosen: dict[str, object]) -> None:
    for group, name in chosen.items():
        options = options_of(group)
        if group != "model" and name is not None and name not in options:
            hint = {
                "task": " A task of your own needs --config-dir.",
                "data": " To read your own files, use data.dir=FOLDER or data.train=FILE.",
            }.get(group, "")
            raise UserError(f"{group}={name} is not known. {suggest(name, options)}{hint}")


def check_model(task: str, model: str, options: list[str]) -> None:
    if model != "default" and model not in options:
        hint = " Pretrained weights go in model.name." if "/" in model or "-" in model else ""
        raise UserError(f"model={model} is not known for task={task}. {suggest(model, options)}{hint}")


def check_key(override: Override, reference: Settings, groups: set[str]) -> None:
    key = override.key_or_group
    known = [name for name, _ in reference.leaves() if not name.startswith("when_toy") and "_target_" not in name]
    if any(f"{name}.".startswith(f"{key}.") for name in known):
        return
    if override.is_add() or override.is_force_add():
        if key.startswith("trainer."):
            _check_lightning_key(key)
        return
    same_ending = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    hint = f"Did you mean {same_ending[0]}?" if same_ending else suggest(key, [*known, *groups])
    raise UserError(f"{key} is not a setting of this task and mode. {hint} --cfg job lists them all.")


def _check_lightning_key(key: str) -> None:
    from pytorch_lightning import Trainer  # slow to import, so only for a key that was added with a plus

    valid = [f"trainer.{name}" for name in inspect.signature(Trainer).parameters]
    if key not in valid:
        raise UserError(f"{key} is not an argument of Lightning's Trainer. {suggest(key, valid)}")


def check_values(config: Settings, reference: Settings) -> None:
    """Hold each value to the type of its default."""
    defaults = dict(reference.leaves())
    for key, value in list(config.leaves()):
        default = defaults.get(key)
        if value in ("REQUIRED", "???"):  # Hydra's own ??? does not override an earlier null
            raise UserError(f"{key} is needed here. Add {key}=... to the command.")
        if isinstance(default, list) and not isinstance(value, list):
            config.put(key, [] if value is None else [value])
        elif isinstance(default, bool) and not isinstance(value, bool):
            raise UserError(f"{key}={value} is not valid. Give true or false.")
        elif type(default) in (int, float) and isinstance(value, str | list | bool) and key != "trainer.devices":
            raise UserError(f"{key}={value} is not valid. Give a number, such as {default}.")
