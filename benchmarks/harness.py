"""Timing whole processes, one at a time."""

import json
import math
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from nlplab.reports import terminal
from nlplab.runs import Run

OUTPUT, VECTORS = ".csv", ".npy"


class EnoughStepsError(Exception):
    """Ends a training once its first steps are timed."""


@dataclass(frozen=True)
class Side:
    name: str
    seconds: float  # of training steps, or of prediction, alone
    process_seconds: float
    quality: str
    gb: float = math.nan
    rival: bool = True  # false: its results are too far off for its time to count


@dataclass(frozen=True)
class Row:
    path: str
    ours: Side
    peers: Sequence[Side]
    flop: float = math.nan  # in the products with weights that nlplab cannot do without


@dataclass(frozen=True)
class Finished:
    seconds: float
    gb: float  # the peak over all its processes; on Linux, of anonymous memory
    stdout: str
    stderr: str

    def side(self, name: str, quality: str, seconds: float | None = None) -> Side:
        """Without `seconds`, the process itself says what the work took."""
        return Side(name, seconds or self.own_seconds(), self.seconds, quality, self.gb)

    def facts(self) -> dict[str, Any]:
        """The JSON that a script prints last."""
        return json.loads(self.stdout.strip().splitlines()[-1])

    def own_seconds(self) -> float:
        said = re.findall(r"(?:Wrote|Generated) .* in ([\d.]+) s\.", self.stderr)  # by nlplab, once its model was open
        return float(said[-1]) if said else self.facts()["seconds"]


@dataclass(frozen=True)
class Bench:
    """One measurement's place. Its cache starts cold."""

    scratch: Path
    api: bool = False  # call nlplab from Python, and not from the command line
    compiling: bool = False  # also try the peers under torch.compile

    def nlplab(self, *overrides: str, then: Sequence[str] = ()) -> Finished:
        commands = [[*command, f"cache.dir={self.scratch / 'cache'}"] for command in (overrides, then) if command]
        if self.api:
            return run_python("-m", "benchmarks.api", "run", *map(shlex.join, commands))
        done = [run_python("-m", "nlplab", *command) for command in commands]
        return replace(done[0], seconds=sum(one.seconds for one in done))

    def produce(self, *overrides: str, name: str = "run") -> tuple[Finished, Run]:
        return self.nlplab(*overrides, f"out={self.scratch / name}"), Run(self.scratch / name)

    def predict(self, run: Path, file: Path, *overrides: str) -> tuple[Finished, Path]:
        output = self.scratch / f"nlplab{file.suffix}"
        if self.api:
            return run_python("-m", "benchmarks.api", "predict", run, file, output, *overrides), output
        return self.nlplab("mode=predict", f"run={run}", f"input={file}", f"output={output}", *overrides), output

    def flop(self, *overrides: str, part: str = "prediction") -> float:
        """Runs a command, from its own cold cache, only to count the arithmetic of its `training` or `prediction`."""
        cache = f"cache.dir={self.scratch / 'counting'}"
        return run_python("-m", "benchmarks.arithmetic", *overrides, cache).facts()[part]

    def flop_to_predict(self, run: Path, file: Path, *overrides: str) -> float:
        return self.flop("mode=predict", f"run={run}", f"input={file}", f"output={self.scratch / 'n.csv'}", *overrides)

    def peers(self, name: str, script: str, *arguments: object) -> dict[str, tuple[Finished, Path]]:
        """A peer's process and output, and the same under torch.compile. `OUTPUT` or `VECTORS` stands for the file."""
        found = {}
        for label, flags in [(name, []), *[(f"{name}, compiled", ["--compile"])] * self.compiling]:
            stem = self.scratch / re.sub(r"\W+", "-", label)
            file = stem.with_suffix(VECTORS if VECTORS in arguments else OUTPUT)
            given = (file if one in (OUTPUT, VECTORS) else one for one in arguments)
            found[label] = run_peer(script, *given, *flags), file
        return found


def run_python(*arguments: object, python: str = sys.executable) -> Finished:
    command = [python, *map(str, arguments)]
    terminal.say(terminal.shell_line("python", *command[1:]), style="dim")
    start, peak, output = time.perf_counter(), 0, None
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")
    while output is None:
        with suppress(subprocess.TimeoutExpired):
            output = process.communicate(timeout=0.25)
        with suppress(psutil.NoSuchProcess):
            memories = [one.memory_info() for one in (process, *process.children(recursive=True))]
            peak = max(peak, sum(memory.rss - getattr(memory, "shared", 0) for memory in memories))
    if process.returncode:
        sys.exit(output[1])
    return Finished(time.perf_counter() - start, peak / 1e9 or math.nan, *output)


def run_peer(script: str, *arguments: object, python: str = sys.executable) -> Finished:
    return run_python(Path(__file__).with_name("peers") / script, *arguments, python=python)


def first_facts(peers: dict[str, tuple[Finished, Path]]) -> dict[str, Any]:
    return next(iter(peers.values()))[0].facts()


def scores(run: Run, *names: str) -> str:
    return ", ".join(
        f"{name} {run.metrics[key]['value']:.3f}" for name in names if (key := f"test/{name}") in run.metrics
    )


def stage_facts(run: Run, name: str) -> dict[str, Any]:
    return next(stage for stage in run.info["stages"] if stage["name"] == name)


def matmul_limit() -> float:
    return run_peer("matmul_limit.py").facts()["flop_per_second"]


def show(rows: Sequence[Row], limit: float) -> None:
    """A line for nlplab, and one for each peer with its time over nlplab's."""
    forms = {"s": "{:.4g}", "ratio": "{:.2f}×", "whole process": "{:.2f}×", "GB": "{:.2f}", "of the limit": "{:.0%}"}
    body = []
    for row in rows:
        ours = row.ours
        lines = [(row.path, ours, (math.nan, math.nan, ours.gb, row.flop / ours.seconds / limit))]
        for peer in row.peers:
            ratios = peer.seconds / ours.seconds, peer.process_seconds / ours.process_seconds
            lines.append(("", peer, (*ratios, peer.gb, math.nan)))
        for path, side, numbers in lines:
            shown = zip((side.seconds, *numbers), forms.values(), strict=True)
            cells = [None if math.isnan(number) else form.format(number) for number, form in shown]
            body.append([path, side.name, *cells, side.quality + ": too far off" * (not side.rival)])
    title = f"A peer's time over nlplab's. The matmul limit is {limit / 1e9:,.0f} GFLOP/s"
    terminal.table(title, ["path", "by", *forms, "quality"], body)
