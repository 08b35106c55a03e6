"""Claiming and writing a result folder. One that holds anything else is never touched."""

from __future__ import annotations

import os
import platform
import subprocess
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml
from filelock import BaseFileLock, FileLock, Timeout

from nlplab import ranks
from nlplab.config.settings import DATA_SOURCES, Settings, as_list, is_runtime, takes_path
from nlplab.errors import UserError
from nlplab.files import write_json, write_text
from nlplab.keys import content_digest, digest
from nlplab.reports import terminal
from nlplab.runs import FORMAT_VERSION, Run

OUTPUTS = Path("outputs")
LOCK = ".lock"
LIBRARIES = ("nlplab", "torch", "pytorch-lightning", "transformers", "datasets", "hydra-core", "numpy", "sacrebleu")


def identity_of(config: Settings, data: Mapping[str, str]) -> dict[str, str]:
    """A digest for each thing that shapes a result. Files count by content; `data` stands for the data's paths."""
    identity = {f"the {name} data": key for name, key in data.items()}
    for key, value in config.leaves():
        if is_runtime(key) or "_target_" in key or key in DATA_SOURCES:
            continue
        if takes_path(key):
            value = [_content(Path(str(item))) if os.path.exists(str(item)) else item for item in as_list(value)]
        identity[key] = digest(value)
    return identity


def _content(path: Path) -> str:
    is_run = (path / "run.json").is_file()
    return content_digest(path / "run.json" if is_run else path)


def produce(
    config: Settings, identity: dict[str, str], work: Callable[[RunFolder], None], kind: str | None = None
) -> Run:
    """Have `work` fill the job's folder, unless that already holds this very result. Every rank calls this."""
    folder = RunFolder(config, identity, kind or config.mode.kind)
    try:
        folder.path, already_done = ranks.once(folder.claim)
        if not already_done:
            work(folder)
            ranks.once(folder.finish)
    except BaseException as error:
        if folder.info:
            with suppress(OSError):
                folder.record(status="interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
        raise
    finally:
        folder.release()
    if already_done:
        terminal.say(f"{folder.path} already holds this result.")
    return Run(folder.path)


class RunFolder:
    def __init__(self, config: Settings, identity: dict[str, str], kind: str) -> None:
        self.config, self.identity, self.kind = config, identity, kind
        self.path = Path()
        self.info: dict[str, Any] = {}  # empty until this process owns the folder
        self.start = time.perf_counter()
        self._lock: BaseFileLock | None = None

    def claim(self) -> tuple[Path, bool]:
        """Choose and lock the folder. Returns it, and whether it is finished already."""
        if self.config.out is None:
            self.path = next((path for path in self._unfinished() if self._try_lock(path)), None) or self._new()
        else:
            self.path = Path(self.config.out)
            if self._check_contents() == "finished" and self.kind != "sweep":
                return self.path, True
            self.path.mkdir(parents=True, exist_ok=True)
            if not self._try_lock(self.path):
                raise UserError(f"Another process is writing {self.path}. Wait for it, or choose another out=.")
        earlier = Run(self.path).info if (self.path / "run.json").exists() else {}
        if earlier.get("status") == "failed" and earlier["identity"] != self.identity:
            earlier = {}
        started = {"id": uuid.uuid4().hex[:12], "started": datetime.now().astimezone().isoformat(timespec="seconds")}
        self.info = {"format_version": FORMAT_VERSION, "kind": self.kind, "status": "running", **started, **earlier}
        self.record(status="running", versions=_versions(), git_commit=_git_commit(), identity=self.identity)
        config = self.config.replace(out=str(self.path)).plain()
        config = {key: value for key, value in config.items() if key not in ("config_dirs", "in_sweep")}
        write_text(self.path / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        return self.path, False

    def record(self, **facts: Any) -> None:
        self.info.update(facts)
        self.info["identity"] = self.info.pop("identity")  # long, so it goes last
        write_json(self.path / "run.json", self.info)

    def finish(self) -> None:
        model = Run(self.path).describe_model() if self.kind == "train" else {}
        self.record(**model, status="finished", seconds=time.perf_counter() - self.start)

    def release(self) -> None:
        if self._lock:
            self._lock.release()
            with suppress(OSError):
                (self.path / LOCK).unlink()

    def _check_contents(self) -> str | None:
        """The status of the equal run that is there, if any."""
        if self.path.is_file():
            raise UserError(f"out={self.path} is a file. Choose a new folder.")
        contents = {item.name for item in self.path.glob("*") if item.name != LOCK and item.suffix != ".draft"}
        if not contents:
            return None
        if "run.json" not in contents:
            raise UserError(f"{self.path} holds other files. Choose a new or empty folder for out=.")
        there = Run(self.path).info
        # A setting that the earlier release did not have is no difference, but another kind of result is.
        changed = [key for key, value in there["identity"].items() if self.identity.get(key) != value]
        changed += [key for key in self.identity if key not in there["identity"] and there["versions"] == _versions()]
        # A run that failed before it had any result may be corrected in place.
        if changed and not (there["status"] == "failed" and contents <= {"run.json", "config.yaml", "wandb"}):
            raise UserError(
                f"{self.path} holds a different run: it differs in {', '.join(changed[:5])}. "
                "Choose another out=, or delete that folder."
            )
        return there["status"]

    def _unfinished(self) -> list[Path]:
        found = []
        for file in sorted(OUTPUTS.glob("*/run.json"), reverse=True):
            with suppress(UserError):
                info = Run(file.parent).info
                if info["status"] != "finished" and info["identity"] == self.identity:
                    found.append(file.parent)
        return found

    def _new(self) -> Path:
        OUTPUTS.mkdir(exist_ok=True)
        what = self.config.model.kind if self.kind == "train" else self.kind
        label = what if self.kind == "compare" else f"{self.config.task.kind}-{what}"
        stem, number = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{label}", 1
        while True:
            path = OUTPUTS / (stem if number == 1 else f"{stem}-{number}")
            with suppress(FileExistsError):
                path.mkdir()
                self._try_lock(path)
                return path
            number += 1

    def _try_lock(self, path: Path) -> bool:
        lock = FileLock(path / LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            return False
        self._lock = lock
        return True


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def _git_commit() -> str | None:
    """The commit of the folder that the command ran in, if it is a git checkout."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    with suppress(OSError):
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    return None
