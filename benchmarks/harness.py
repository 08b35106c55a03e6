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


class EnoughStepsError(Exception):
    """Ends a training once its first steps are timed."""


@dataclass(frozen=True)
class Side:
    seconds: float  # of training steps, or of prediction, alone
    process_seconds: float
    quality: str
    gb: float = math.nan


@dataclass(frozen=True)
class Row:
    path: str
    ours: Side
    peer: Side
    flop: float = math.nan  # in the products with weights that nlplab cannot do without


@dataclass(frozen=True)
class Finished:
    seconds: float
    gb: float  # the peak over all its processes; on Linux, of anonymous memory
    stdout: str
    stderr: str

    def side(self, seconds: float, quality: str) -> Side:
        return Side(seconds, self.seconds, quality, self.gb)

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
    limit = run_peer("matmul_limit.py").facts()["flop_per_second"]
    forms = {"nlplab s": "{:.4g}", "peer s": "{:.4g}", "ratio": "{:.2f}×", "whole process": "{:.2f}×"}
    forms |= {"nlplab GB": "{:.2f}", "peer GB": "{:.2f}", "of the limit": "{:.0%}"}
    body = []
    for row in rows:
        ours, peer = row.ours, row.peer
        ratios = peer.seconds / ours.seconds, peer.process_seconds / ours.process_seconds
        numbers = ours.seconds, peer.seconds, *ratios, ours.gb, peer.gb, row.flop / ours.seconds / limit
        cells = [None if math.isnan(x) else form.format(x) for x, form in zip(numbers, forms.values(), strict=True)]
        body.append([row.path, *cells, ours.quality, peer.quality])
    title = f"The peer's time over nlplab's. The matmul limit is {limit / 1e9:,.0f} GFLOP/s"
    terminal.table(title, ["path", *forms, "nlplab quality", "peer quality"], body)
