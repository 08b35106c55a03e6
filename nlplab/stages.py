"""A stage is a function that writes a folder. With the same inputs and source, the folder is reused."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nlplab import ranks
from nlplab.cache import MARKER, Cache
from nlplab.config.settings import Settings
from nlplab.files import read_json, write_json
from nlplab.keys import describe, digest
from nlplab.reports import terminal

NOTABLE_SECONDS = 5  # that a quicker stage is reused or run again is not worth a line
Build = Callable[[Path], Mapping[str, Any] | None]


@dataclass(frozen=True)
class Stage:
    name: str
    key: str
    path: Path
    info: dict[str, Any]  # what the function returned
    seconds: float
    reused: bool


def run_stage(cache: Cache, name: str, inputs: Mapping[str, Any], build: Build, on_all_ranks: bool) -> Stage:
    """Work happens in `KEY.partial/` under a lock, so checkpoints survive a kill and rivals wait for the result."""
    described = ranks.once(lambda: describe(inputs))
    key = digest(described)
    path = cache.place(name, key)
    partial = path.with_suffix(".partial")
    with ExitStack() as held:
        reused = ranks.once(lambda: _claim(held, path, described))
        if not reused:
            start, first_note = time.perf_counter(), len(terminal.notes())
            info = build(partial) if on_all_ranks else ranks.once(lambda: build(partial))
            ranks.gather(None)  # no rank is still writing
            outcome = {"info": info or {}, "seconds": time.perf_counter() - start}
            record = {"inputs": described, **outcome, "notes": terminal.notes()[first_note:]}
            ranks.once(lambda: _finish(partial, path, record))
    record = read_json(path / MARKER)
    for text in record["notes"]:
        terminal.note(text)
    return Stage(name, key, path, record["info"], record["seconds"], reused)


def _claim(held: ExitStack, path: Path, described: dict[str, Any]) -> bool:
    """Take the stage's lock, unless it is finished. Returns whether it is."""
    if not path.exists():
        lock = FileLock(path.with_suffix(".lock"))
        try:
            held.enter_context(lock.acquire(timeout=0))
        except Timeout:
            terminal.say(f"Waiting for another job that is running {path.parent.name}.")
            held.enter_context(lock.acquire())
    if path.exists():
        return True
    partial = path.with_suffix(".partial")
    if not partial.exists() and (reason := _why_again(path.parent, described)):
        terminal.say(f"Running {path.parent.name} again: {reason}.", style="dim")
    partial.mkdir(exist_ok=True)
    for draft in partial.glob(".*.draft"):
        draft.unlink()
    write_json(partial / MARKER, {"inputs": described})
    return False


def _finish(partial: Path, path: Path, record: dict[str, Any]) -> None:
    write_json(partial / MARKER, record)
    os.rename(partial, path)
    shutil.rmtree(path / "checkpoints", ignore_errors=True)


def _why_again(siblings: Path, described: dict[str, Any]) -> str | None:
    """How the inputs differ from those of the most similar recent run of this stage that took long or was stopped."""
    now = dict(Settings(described).leaves())
    differences = []
    with suppress(FileNotFoundError):  # another job renamed or dropped one
        for marker in sorted(siblings.glob(f"*/{MARKER}"), key=os.path.getmtime, reverse=True)[:20]:
            record = read_json(marker)
            before = dict(Settings(record["inputs"]).leaves())
            function, earlier = (str(inputs.get("code")).partition(":")[0] for inputs in (now, before))
            if function != earlier or record.get("seconds", NOTABLE_SECONDS) < NOTABLE_SECONDS:
                continue
            changed = [key for key in {**now, **before} if now.get(key) != before.get(key)]
            differences.append([_change(key, before.get(key), now.get(key)) for key in changed])
    return ", ".join(min(differences, key=len, default=[])[:4])


def _change(key: str, before: Any, now: Any) -> str:
    readable = max(len(str(before)), len(str(now))) < 20  # digests are longer
    return f"{key} is {now}, was {before}" if readable else f"{key} changed"
