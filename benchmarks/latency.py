"""The wait for one text, from a loaded model and from a new process, against transformers.pipeline."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.harness import Row, Side, run_nlplab, run_peer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", type=Path, required=True, help="of task=toxicity model=bert")
    parser.add_argument("--texts", type=Path, required=True, help="a table with comment_text")
    parser.add_argument("--text-rows", type=int, default=100)


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    texts = pd.read_csv(options.texts, na_filter=False, nrows=options.text_rows).comment_text.str.split().str.join(" ")
    many, one, export = scratch / "many.txt", scratch / "one.txt", scratch / "export"
    many.write_text("\n".join(texts), encoding="utf-8")
    one.write_text(texts[0], encoding="utf-8")
    run_nlplab(scratch, "mode=export", f"run={options.run}", f"out={export}")

    def warm(library: str, folder: Path) -> Side:
        done = run_peer("one_text.py", library, folder, many)
        return done.side(done.facts()["seconds"], f"mean score {done.facts()['score']:.4f}")

    ours = warm("nlplab", options.run)
    for library in ("stock", "tuned"):
        yield Row(f"one text, warm, against the {library} pipeline", ours, warm(library, export))
    command = run_nlplab(scratch, "mode=predict", f"run={options.run}", f"input={one}")
    script = run_peer("one_text.py", "stock", export, one)
    yield Row("one line, whole process", command.side(command.seconds, ""), script.side(script.seconds, ""))
