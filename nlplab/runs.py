"""Reading a result folder: a run, a score, a comparison or a sweep."""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash
import yaml

from nlplab.config.settings import Settings
from nlplab.errors import UserError
from nlplab.files import read_json

FORMAT_VERSION = 1
# What one command reads and writes. Taken from a saved run, these would let its author choose the user's files.
_OF_THE_COMMAND = re.compile(r"(input|output|overwrite|when_toy)(\.|$)|.*\.out$")
# The keys by which a config.json makes transformers fetch kernels from the Hub, or open other weights.
_LOADS_MORE = re.compile(
    r'_implementation(_internal)?": (?!null|"eager"|"sdpa")|"(transformers_weights|quantization_config)": (?!null)'
)


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def info(self) -> dict[str, Any]:
        """run.json."""
        if not (self.path / "run.json").is_file():
            problem = "has no run.json" if self.path.is_dir() else "is not a folder"
            raise UserError(f"{self.path} {problem}. Give a folder that nlplab wrote, as named by out=.")
        info = self._read("run.json")
        version = info.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise UserError(f"{self.path} was written by a newer nlplab (format {version}). Upgrade nlplab to open it.")
        if not isinstance(version, int) or not {"kind", "status", "identity"} <= info.keys():
            raise self._damaged("run.json")
        return info

    @property
    def finished(self) -> bool:
        return self.info["status"] == "finished"

    @property
    def config(self) -> Settings:
        config = Settings()
        for key, value in Settings(self._read("config.yaml")).leaves():
            if not _OF_THE_COMMAND.match(key):
                config.put(key, value)
        return config

    @property
    def choices(self) -> dict[str, str]:
        """The task, model and other groups that the run was composed from."""
        if self.info["kind"] == "sweep":
            raise UserError(f"{self.path} is a sweep. Name one of its jobs, such as {self.jobs[0].path}.")
        config = self.config
        chosen = config.get("choices")  # it is written last, so a file that was cut short lacks it
        whole = all(isinstance(config.get(section), Settings) for section in ("choices", "task", "model", "data"))
        if not (whole and chosen and {"task", "model"} <= chosen.keys()):
            raise self._damaged("config.yaml")
        return {group: name for group, name in chosen.items() if name and group not in ("mode", "logger", "experiment")}

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """Such as `{"test/auc": {"value": .., "low": .., "high": ..}}`."""
        return self._read("metrics.json")

    @property
    def jobs(self) -> list[Run]:
        """The runs of a sweep."""
        return [Run(self.path / Path(name).name) for name in self.info.get("jobs", {})]

    def describe_model(self) -> dict[str, Any]:
        """What run.json must record for `check_model`."""
        model = self.path / "model"
        files = {file.relative_to(model).as_posix(): file for file in sorted(model.rglob("*")) if file.is_file()}
        return {
            "model_files": {name: file.stat().st_size for name, file in files.items()},
            "model_checksums": {name: _checksum(file) for name, file in files.items()},
        }

    def check_model(self) -> None:
        """Refuse a model/ that is damaged, or that would make a loader reach beyond its plain data."""
        info, model = self.info, self.path / "model"
        sizes, checksums = info.get("model_files"), info.get("model_checksums", {})  # early runs have no checksums
        if not (sizes and isinstance(sizes, dict) and isinstance(checksums, dict)):
            raise self._damaged("run.json")
        for file in [*model.rglob("*"), *(model / name for name in sizes)]:
            if not Path(os.path.realpath(file)).is_relative_to(model.resolve()):
                raise UserError(f"{file} leads out of the run folder. Get a copy that holds the file, not a link.")
        for name, size in sizes.items():
            file = model / name
            if (
                not file.is_file()
                or file.stat().st_size != size
                or (checksums and checksums.get(name) != _checksum(file))
            ):
                raise self._damaged(f"model/{name}")
        for file in model.rglob("config.json"):
            config = self._read(file.relative_to(self.path).as_posix())
            plain = file.with_name("model.safetensors").is_file() and not file.with_name("adapter_config.json").exists()
            if "model_type" in config and (not plain or _LOADS_MORE.search(json.dumps(config))):
                raise UserError(
                    f"{file.parent} asks for code or for weights other than its model.safetensors, which nlplab never "
                    "saves and will not load. Get the run folder as it was written."
                )

    def _read(self, name: str) -> dict[str, Any]:
        file = self.path / name
        try:
            value = read_json(file) if file.suffix == ".json" else yaml.safe_load(file.read_text(encoding="utf-8"))
        except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
            raise self._damaged(name) from error
        if not isinstance(value, dict):
            raise self._damaged(name)
        return value

    def _damaged(self, name: str) -> UserError:
        return UserError(f"{self.path / name} is missing or damaged. Copy the whole run folder again, or train anew.")


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, xxhash.xxh3_64).hexdigest()
