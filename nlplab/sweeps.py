"""`-m`: Hydra's sweeper and launcher decide what runs and where; each job is an ordinary run under one folder."""

import gc
import math
import re
import shutil
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from nlplab import ranks
from nlplab.config.command import Command, quote
from nlplab.config.compose import compose, config_loader, load, with_overrides
from nlplab.config.mistakes import check_groups
from nlplab.config.settings import is_runtime
from nlplab.errors import UserError, explain_disk_errors
from nlplab.files import read_json, write_json
from nlplab.job import Job
from nlplab.keys import digest
from nlplab.reports import terminal
from nlplab.run_folder import RunFolder, produce
from nlplab.runs import Run

SCRATCH = ".hydra"  # inside the sweep's folder, so that a launcher's other machines can reach it
MAX_NAME_LENGTH = 120


def is_sweep(command: Command) -> bool:
    """`-m`, or an experiment that sets Hydra's mode."""
    if command.multirun or not any(o.key_or_group == "experiment" or o.is_hydra_override() for o in command.parsed()):
        return command.multirun
    return _hydra_settings(command).mode == RunMode.MULTIRUN


def sweep(command: Command) -> Run:
    from nlplab.sweep_summary import summarise

    sweeper = _hydra_settings(command).sweeper
    params = sweeper.get("params") or {}
    listed = [f"{key}={value}" for key, value in params.items()]
    typed = command.parsed()
    merged = {o.key_or_group: o for o in [*OverridesParser.create().parse_overrides(listed), *typed]}
    swept = [key for key, override in merged.items() if override.is_sweep_override()]
    if "out" in swept:
        raise UserError("out= names the sweep's folder and cannot be swept.")
    first = Job(compose(with_overrides(command, (_first_value(o) for o in merged.values()))))
    # More values for the swept keys extend a sweep. Any other change makes it a different one.
    fixed = {key: digest(o.get_value_element_as_str()) for key, o in merged.items() if key not in swept}
    identity = {key: value for key, value in fixed.items() if not is_runtime(key)} | dict.fromkeys(swept, "swept")

    def work(folder: RunFolder) -> None:
        scratch = folder.path.resolve() / SCRATCH
        ranks.once(lambda: _reset(scratch))
        placing = [f"hydra.sweep.dir={quote(str(scratch))}", "hydra.sweep.subdir=.", "hydra.mode=MULTIRUN"]
        runner = SweepJob(command.config_dirs, tuple(swept), folder.path, scratch)
        try:
            hydra = Hydra(task_name="nlplab", config_loader=config_loader(command.config_dirs))
            hydra.multirun("config", runner, [*command.overrides, *placing], with_log_configuration=False)
        except HydraException as error:
            raise UserError(str(error).strip()) from error
        finally:  # Hydra's own end-of-sweep hook is skipped after a failure
            if ranks.rank() == 0:
                records = [read_json(file) for file in sorted(scratch.glob("job-*.json"))]
                folder.record(jobs=folder.info.get("jobs", {}) | {r.pop("name"): r for r in records})
        ranks.once(lambda: summarise(Run(folder.path), command.config_dirs))
        if failed := ranks.once(lambda: [record for record in records if record["error"]]):
            raise UserError(f"{len(failed)} of the sweep's jobs failed. The same command runs them again.")

    with terminal.fresh_notes(show_progress=False):
        if "direction" in sweeper and first.config.mode.kind == "train":
            _check_search(first)
        return produce(first.config, identity, work, kind="sweep")


def _check_search(job: Job) -> None:
    with job.context.cache.session():
        if "dev" not in job.task.splits(job.context).named():
            raise UserError("A search needs dev rows to choose by, and these data leave none. Add data.dev=FILE.")


def job_name(settings: dict[str, Any]) -> str:
    """Such as `model-bert_seed-1`. Where characters had to go, a digest keeps different settings apart."""
    exact = "_".join(f"{key}-{value}" for key, value in settings.items()) or "job"
    safe = re.sub(r"[^\w.+-]+", "-", exact).strip("-.")
    return safe if safe == exact and len(safe) <= MAX_NAME_LENGTH else f"{safe[:60]}-{digest(exact)[:6]}"


@dataclass(frozen=True)
class SweepJob:
    """Hydra's task function. A launcher may pickle it and call it on another machine."""

    config_dirs: tuple[str, ...]
    swept: tuple[str, ...]
    folder: Path
    scratch: Path

    def __call__(self, _: DictConfig) -> float:
        """Returns the dev objective, signed so that higher is better, for a sweeper to maximise; NaN on failure."""
        hydra = HydraConfig.get()
        command = Command(tuple(hydra.overrides.task), self.config_dirs)
        values = {override.key_or_group: override.value() for override in command.parsed()}
        settings = {key: values[key] for key in self.swept}
        name, error, objective = job_name(settings), None, math.nan
        terminal.say(f"\nJob {hydra.job.num + 1}: {name}", style="bold")
        try:
            with terminal.quiet_libraries(), explain_disk_errors():
                objective = self._run(command, name)
        except UserError as mistake:
            error = str(mistake)
        except Exception as bug:
            if ranks.size() > 1:
                raise  # the other ranks are somewhere else in the job, and cannot go on in step
            error = "".join(traceback.format_exception(bug)).strip()
        if error:
            terminal.error(f"Job {name} failed: {error}")
        if ranks.rank() == 0:
            record = {"name": name, "settings": settings, "error": error}
            write_json(self.scratch / f"job-{hydra.job.num:06}.json", record)
        gc.collect()
        return objective

    def _run(self, command: Command, name: str) -> float:
        config = compose(command)
        if config.mode.kind not in ("train", "evaluate", "score"):
            raise UserError(f"-m sweeps mode=train, evaluate and score, not mode={config.mode.kind}.")
        config.update(out=str(self.folder / name), in_sweep=True)
        if "group" in config.logger and config.logger.group is None:
            config.logger["group"] = self.folder.resolve().name
        job = Job(config)
        metrics = job.execute().metrics
        dev = {key.removeprefix("dev/"): metric["value"] for key, metric in metrics.items() if key.startswith("dev/")}
        found = job.task.objective(dev)
        if found:
            terminal.say(f"dev/{found[0]}: {terminal.cell_text(dev[found[0]])}")
        return found[1] if found else math.nan


def _hydra_settings(command: Command) -> DictConfig:
    loader = config_loader(command.config_dirs)
    groups = loader.list_groups("")
    fixed = [o for o in command.parsed() if not o.is_sweep_override()]
    relevant = [o.input_line or "" for o in fixed if o.is_hydra_override() or o.key_or_group in groups]
    check_groups(loader.get_group_options, {o.key_or_group: o.value() for o in fixed if o.key_or_group in groups})
    return load(loader, relevant, RunMode.MULTIRUN).hydra


def _first_value(override: Any) -> str:
    if not override.is_sweep_override():
        return override.input_line
    if override.is_interval_sweep():
        return f"{override.get_key_element()}={override.value().start}"
    return f"{override.get_key_element()}={next(override.sweep_string_iterator())}"


def _reset(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
