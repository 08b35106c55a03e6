"""nlplab's side of a measurement through the Python API: python -m benchmarks.api JOB ARGUMENTS"""

import csv
import json
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import nlplab

INPUTS = ("comment_text", "question1", "question2", "text")


def _read(file: str) -> list[Any]:
    """A text a line, or a table's texts or pairs of texts."""
    with open(file, encoding="utf-8", newline="") as opened:
        if not file.endswith(".csv"):
            return opened.read().removesuffix("\n").split("\n")
        rows = [tuple(row[name] for name in INPUTS if name in row) for row in csv.DictReader(opened)]
    return [row if row[1:] else row[0] for row in rows]


def _timed(work: Callable[[], Any]) -> Any:
    start, result = time.perf_counter(), work()
    print(json.dumps({"seconds": time.perf_counter() - start}))
    return result


def run(*commands: str) -> None:
    for command in commands:
        nlplab.run(*shlex.split(command))


def predict(run: str, file: str, output: str, *overrides: str) -> None:
    model, inputs = nlplab.load(run, *overrides), _read(file)
    found = _timed(lambda: model.predict(inputs))
    with open(output, "w", encoding="utf-8", newline="") as opened:
        if file.endswith(".csv"):
            cells = (list(one.values()) if isinstance(one, dict) else [one] for one in found)
            csv.writer(opened).writerows([["id", "prediction"], *([n, row[0]] for n, row in enumerate(cells))])
        else:
            opened.writelines(f"{line}\n" for line in found)


def encode(run: str, file: str, output: str) -> None:
    model: Any = nlplab.load(run)
    texts = list(dict.fromkeys(text for pair in _read(file) for text in pair))
    np.save(output, _timed(lambda: model.encode(texts)))


def back_translate(run: str, file: str, output: str, beam: str) -> None:
    """The stage that model.techniques=[bt] runs."""
    import pyarrow as pa

    from nlplab.data.rows import Rows, write_rows
    from nlplab.tasks.translation.search import Search
    from nlplab.tasks.translation.techniques.back_translation import back_translate

    model = nlplab.load(run, f"decode.beam={beam}")
    search = Search(**model.task.config.decode)
    with tempfile.TemporaryDirectory() as name:
        write_rows((folder := Path(name)) / "text.arrow", [pa.table({"text": _read(file)})])
        text = Rows.open(folder / "text.arrow", "")
        _timed(lambda: back_translate(model.context, folder, text, model.folder, search, False, 256, 1))
        lines = Rows.open(folder / "rows.arrow", "").table["source"].to_pylist()
    Path(output).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    jobs: dict[str, Callable[..., Any]] = {job.__name__: job for job in (run, predict, encode, back_translate)}
    jobs[sys.argv[1]](*sys.argv[2:])
