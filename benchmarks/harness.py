"""Timing whole processes, one at a time."""

import json
import math
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from nlplab.reports import terminal


@dataclass(frozen=True)
class Side:
    seconds: float  # of training steps, or of prediction, alone
    process_seconds: float
    quality: str


@dataclass(frozen=True)
class Row:
    path: str
    ours: Side
    peer: Side


@dataclass(frozen=True)
class Finished:
    seconds: float
    gb: float  # the peak over all its processes; on Linux, of anonymous memory
    stdout: str
    stderr: str

    def facts(self) -> dict[str, Any]:
        """The JSON that a peer prints last."""
        return json.loads(self.stdout.strip().splitlines()[-1])

    def predict_seconds(self) -> float:
        """What mode=predict says that it took, once its model was open."""
        return float(re.findall(r" in ([\d.]+) s\.", self.stderr)[-1])


def run_python(*arguments: object) -> Finished:
    command = [sys.executable, *map(str, arguments)]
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
    return Finished(time.perf_counter() - start, peak / 1e9, *output)


def run_nlplab(scratch: Path, *overrides: str) -> Finished:
    return run_python("-m", "nlplab", *overrides, f"cache.dir={scratch / 'cache'}")


def run_peer(script: str, *arguments: object) -> Finished:
    return run_python(Path(__file__).with_name("peers") / script, *arguments)


def show(rows: list[Row]) -> None:
    header = ["path", "nlplab s", "peer s", "ratio", "whole process", "nlplab quality", "peer quality"]
    body = []
    for row in rows:
        ratios = row.peer.seconds / row.ours.seconds, row.peer.process_seconds / row.ours.process_seconds
        numbers = zip((row.ours.seconds, row.peer.seconds, *ratios), ["{:.1f}"] * 2 + ["{:.2f}×"] * 2, strict=True)
        cells = [None if math.isnan(number) else form.format(number) for number, form in numbers]
        body.append([row.path, *cells, row.ours.quality, row.peer.quality])
    terminal.table("The peer's time over nlplab's", header, body)
