"""Hydra composes the settings; this file adds a saved run's and the toy sizes."""

import copy
import functools
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.types import Override
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nlplab.config.command import Command
from nlplab.config.mistakes import check_groups, check_key, check_model, check_values
from nlplab.config.settings import DATA_SOURCES, Settings, is_runtime
from nlplab.errors import UserError
from nlplab.runs import Run

_OF_THE_OLD_DATA = ("kind", "name", "subset", "revision", "source", "stems", "folds", "fold", "max_rows")
_DERIVED_GROUPS = {"method", "hydra", "hydra/sweeper", "hydra/launcher"}


def config_loader(folders: Iterable[str]) -> ConfigLoaderImpl:
    version.setbase("1.3")
    setup_globals()
    search_path = create_config_search_path("pkg://nlplab.conf")
    for folder in folders:
        search_path.prepend("user", f"file://{folder}", anchor=SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


def make_importable(folders: Iterable[str]) -> None:
    """A user's task keeps its Python files in the config folder that they named."""
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def load(loader: ConfigLoaderImpl, overrides: Iterable[str], mode: RunMode = RunMode.RUN) -> DictConfig:
    try:
        return loader.load_configuration("config", list(overrides), mode, from_shell=True)
    except HydraException as error:
        raise UserError(str(error).partition("\nConfig search path")[0].strip()) from error


def compose(command: Command) -> Settings:
    """The settings of one job. Later wins: defaults, the run named by `run=`, toy sizes, what was typed."""
    loader = config_loader(command.config_dirs)
    # The user's config folders may change between two calls in one process; ours do not.
    select, options_of = (_select.__wrapped__, loader.get_group_options) if command.config_dirs else (_select, _options)
    typed = command.parsed()
    for override in typed:
        if override.is_sweep_override():
            key = override.key_or_group
            raise UserError(f"{key} has several values. Add -m to sweep over them, or write a list: '{key}=[a,b]'.")
    groups = {*loader.list_groups(""), "hydra/sweeper", "hydra/launcher"}
    chosen = {o.key_or_group: o.value() for o in typed if o.key_or_group in groups}
    run = next((Run(Path(str(o.value()))) for o in reversed(typed) if o.key_or_group == "run" and o.value()), None)
    values = [o for o in typed if o.key_or_group not in groups and not o.is_hydra_override()]
    typed_keys = [override.key_or_group for override in values]
    saved = {g: name for g, name in (run.choices if run else {}).items() if g in groups - _DERIVED_GROUPS}
    # Other data replaces the run's, along with its preset. For a Hub data set, what is not a file names a split.
    sources = [str(override.value()) for override in values if override.key_or_group in DATA_SOURCES]
    new_data = "data" in chosen or any(saved.get("data") != "hub" or os.path.exists(source) for source in sources)
    inherited = {g: name for g, name in saved.items() if g not in chosen and not (g == "data" and new_data)}
    check_groups(options_of, {**inherited, **chosen})
    typed_groups = tuple(o.input_line or "" for o in typed if o.key_or_group in groups)
    replaced = [group for group in chosen if group in saved and chosen[group] != saved[group]]
    if "model" in replaced:  # a group that came with the old model goes with it
        offered = select(command.config_dirs, (*_lines({"task": saved["task"]}), *typed_groups))[1]
        inherited = {group: name for group, name in inherited.items() if group in offered}

    defaults, choices = copy.deepcopy(select(command.config_dirs, (*_lines(inherited), *typed_groups)))
    models = [name for name in options_of(f"method/{choices['task']}") if name != "default"]
    check_model(choices["task"], choices["model"], models)
    reference = Settings(defaults)
    for override in values:
        check_key(override, reference, groups)
    config = _resolve(defaults, values)

    if run:
        dropped = [*typed_keys, *(g for g in chosen if chosen[g] != saved.get(g)), "mode", "run"]
        dropped += [*DATA_SOURCES, *(f"data.{key}" for key in _OF_THE_OLD_DATA)] if new_data else []
        dropped += ["data.encoding", "data.format"] if new_data or "input" in typed_keys else []  # of the old files
        if replaced:  # what a typed group sets counts as typed, such as another model's rate
            old, new = dict(Settings(select(command.config_dirs, _lines(saved))[0]).leaves()), dict(reference.leaves())
            dropped += [key for key in old if key not in new or old[key] != new[key]]
        _overlay(config, run.config, skip=dropped)
    toy_sizes = config.pop("when_toy")
    if config.toy and (not run or "toy" in typed_keys):
        _overlay(config, toy_sizes, skip=typed_keys)
    check_values(config, reference)
    for group in ("task", "model"):
        config[group].setdefault("kind", choices[group])
    if config.model.kind in models:  # by name, so that a run outlives a change of the default
        choices["model"] = config.model.kind
    config.put("choices", Settings(choices))
    config.put("config_dirs", list(command.config_dirs))
    make_importable(command.config_dirs)
    return config


def with_overrides(command: Command, overrides: Iterable[str]) -> Command:
    return replace(command, overrides=tuple(overrides), multirun=False)


def _lines(choices: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"{group}={name}" for group, name in choices.items() if re.fullmatch(r"[\w-]+", str(name)))


@functools.cache
def _options(group: str) -> list[str]:
    return config_loader([]).get_group_options(group)


@functools.cache
def _select(config_dirs: tuple[str, ...], selection: tuple[str, ...]) -> tuple[Any, dict[str, str]]:
    """The unresolved defaults of these group choices, and all choices made. This is the slow part of composing."""
    loader = config_loader(config_dirs)
    config, groups = load(loader, selection), set(loader.list_groups("")) - _DERIVED_GROUPS
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return OmegaConf.to_container(own), {g: name for g, name in config.hydra.runtime.choices.items() if g in groups}


def _resolve(defaults: dict[str, Any], overrides: list[Override]) -> Settings:
    config = OmegaConf.create(defaults)
    OmegaConf.set_struct(config, True)
    try:
        ConfigLoaderImpl._apply_overrides_to_config(overrides, config)
        return Settings(OmegaConf.to_container(config, resolve=True))  # type: ignore[arg-type]
    except HydraException as error:
        raise UserError(str(error)) from error
    except OmegaConfBaseException as error:
        raise UserError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from error


def _overlay(config: Settings, layer: Settings, skip: list[str]) -> None:
    for key, value in layer.leaves():
        typed = any(key == other or key.startswith(f"{other}.") for other in skip)
        # A saved run is data: it never names code, a logger, a cache folder or this machine's hardware.
        if not (typed or "_target_" in key or is_runtime(key) or key == "trainer.precision"):
            config.put(key, value)
