"""Every `python -m nlplab` command and Python block of the docs runs: a page at a time, in order, in an empty folder.

Other programs' commands (pip, make, torchrun, srun, pytest, the benchmarks) are not run.
"""

import gc
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

import nlplab
from nlplab import cli
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.config.settings import as_list, takes_path
from nlplab.pretrained import Pretrained
from tests.docs.stand_ins import StandIns, is_run, remove, save_tiny_models, tiny_model
from tests.kit import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These cannot run offline. Their settings are checked, and no more.
NEED_A_SERVER = {"mode=dashboard", "hydra/launcher=slurm"}
# Added to toy=true, wherever the command has such a key.
SMALLER = {
    "data.max_rows": 12,
    "report.resamples": 20,
    "study.repeats": 1,
    "decode.length_ratio": 0,
    "decode.length_extra": 4,
    "model.joint_training.rounds": 1,
    "model.agreement.rounds": 1,
}
# Of a long series of like jobs or systems, two are run.
FEWER_JOBS = {
    "hydra/sweeper=search": "hydra.sweeper.n_trials=2",
    "experiment=quora_ablation": "ablation=reference,n_pair",
}
PROGRAM = "python -m nlplab"
run = nlplab.run


def steps(page):
    """("python", source) for each Python block, and ("sh", arguments) for each command, in a block or in the text."""
    pattern = rf"^```(\w*)\n(.*?)^```|`({PROGRAM}[^`]*)`"
    for language, block, inline in re.findall(pattern, page.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python":
            yield language, block
        for line in [inline] if inline else block.replace("\\\n", " ").splitlines():
            if line.strip().startswith(PROGRAM):
                yield "sh", shlex.split(line, comments=True)[3:]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """The tiny models, and one cache for all pages."""
    folder = save_tiny_models(tmp_path_factory.mktemp("docs"))
    gc.freeze()  # each job of a sweep or study collects garbage, which need not look at the libraries' objects
    yield folder
    gc.unfreeze()


@pytest.fixture
def windows_rules(monkeypatch):
    """Windows lets few users make a symbolic link, and nobody rename a folder in which a file is open or mapped."""
    rename, held = os.rename, []

    def refuse(*_, **__):
        raise OSError("A required privilege is not held by the client")

    def watched(source, target):
        if Path("/proc/self/maps").exists() and os.path.isdir(source):
            files = Path("/proc/self/maps").read_text("utf-8").splitlines()
            files += map(os.path.realpath, Path("/proc/self/fd").iterdir())
            held.extend(file for file in files if f"{os.path.realpath(source)}/" in file)
        rename(source, target)

    monkeypatch.setattr(os, "symlink", refuse)
    monkeypatch.setattr(os, "rename", watched)
    yield
    assert not held, "\n".join(held)


class Reader:
    """Someone who types a page's commands, and has the files and runs that it speaks of."""

    def __init__(self, page, cache, monkeypatch):
        self.cache, self.monkeypatch, self.stand_ins = cache, monkeypatch, set()
        self.task = next(iter(re.findall(r"\btask=(\w+)", page.read_text(encoding="utf-8"))), "toxicity")

    def type(self, *arguments):
        if {"-h", "--help", "--cfg"} & set(arguments):
            handler = signal.getsignal(signal.SIGTERM)
            assert cli.main(arguments) == 0
            return signal.signal(signal.SIGTERM, handler)
        command = Command.parse(arguments)
        plain = [one for one in command.parsed() if not one.is_sweep_override() and not one.is_hydra_override()]
        # A campaign's systems are NAME=PATH.
        named = [(one.key_or_group, str(value).rpartition("=")[2]) for one in plain for value in as_list(one.value())]
        self._provide_runs(
            [Path(value) for key, value in named if is_run(key, value) or (key == "systems" and value.isupper())]
        )
        config = compose(Command(tuple(one.input_line for one in plain), command.config_dirs))
        if NEED_A_SERVER & set(arguments):
            return None
        files = StandIns(config)
        self.monkeypatch.setattr("datasets.load_dataset", files.hub_data_set)
        for key, value in named:
            if key.endswith(("out", "output")):
                remove(Path(value))  # a page may use one name for several results
                self.stand_ins.discard(value)
            elif (takes_path(key) or key == "systems") and value != "None":
                if (value in self.stand_ins and key != "input") or not os.path.exists(value):
                    remove(Path(value))  # or for several kinds of data
                    self.stand_ins.add(value)
                files.make(key, Path(value))
        added = [f"{key}={SMALLER[key]}" for key, _ in config.leaves() if key in SMALLER]
        added += [fewer for typed, fewer in FEWER_JOBS.items() if typed in arguments]
        added += [f"~model.systems.{name}" for name in list(config.model.get("systems", {}))[2:]]
        added += [f"cache.dir={self.cache}"] * (config.mode.kind != "clean")
        return run(*arguments, "toy=true", *added)

    def _provide_runs(self, paths):
        """Runs that are named together must have one test set, so those that are missing copy the first."""
        for path in paths:
            if not path.exists() and (first := next(filter(Path.exists, paths), None)):
                shutil.copytree(first, path)
            elif not path.exists():
                self.type(f"task={self.task}", f"out={path}")


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))], ids=lambda page: page.name)
def test_the_page_can_be_followed(page, shared, monkeypatch, windows_rules):
    reader, find = Reader(page, shared / "cache", monkeypatch), Pretrained.find
    monkeypatch.setattr(
        Pretrained, "find", lambda name: find(name if os.path.isdir(name) else str(tiny_model(shared, name)))
    )
    monkeypatch.setattr(nlplab, "run", reader.type)
    monkeypatch.setenv("WNSEARCHDIR", str(shared / "wordnet"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(Path.cwd() / name))
    shutil.copytree(ROOT / "docs" / "example", "docs/example")
    variables = {"nlplab": nlplab, "__name__": "page"}
    for language, step in steps(page):
        print("Now:", step)  # a failure's output ends with its command
        if language == "python":
            exec(step, variables)
        else:
            reader.type(*step)
    if "logger=wandb" in page.read_text(encoding="utf-8"):
        pytest.importorskip("wandb").teardown()
