"""Every path that a user can call beside its peers: small and large, short and long, command line and Python."""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd

from benchmarks import inputs
from benchmarks.harness import Bench, Row, matmul_limit, show
from benchmarks.models import Models
from benchmarks.paths import commands, prediction, training
from nlplab.reports import terminal

GROWTH = 10  # a large input's rows over a small one's
HELD_OUT = {"test": 256, "dev": 64}


@dataclass(frozen=True)
class Case:
    large: bool
    long: bool
    api: bool


# Any two of a size, a length and a way of calling meet in one of these.
CASES = {
    "small-short": Case(large=False, long=False, api=False),
    "large-short": Case(large=True, long=False, api=True),
    "small-long": Case(large=False, long=True, api=True),
    "large-long": Case(large=True, long=True, api=False),
}


@dataclass(frozen=True)
class Timed:
    measure: Callable[[Bench, Path, Models], Row]
    rows: Callable[[Path, bool], pd.DataFrame]
    short: int  # the rows of a large input
    long: int | None  # None: the path reads no text
    grows: bool = True  # false: its figure is for one text, whatever the size


PATHS = {
    "train-toxicity": Timed(training.toxicity, inputs.labelled_comments, 3200, 640),
    "train-all-layers": Timed(training.all_layers, inputs.labelled_comments, 640, 160),
    "train-lstm": Timed(training.lstm, inputs.labelled_comments, 3200, 1200),
    "train-cross-encoder": Timed(training.cross_encoder, inputs.pairs, 960, 480),
    "train-bi-encoder": Timed(training.bi_encoder, inputs.pairs, 3200, 1920),
    "train-ulmfit": Timed(training.ulmfit, inputs.pairs, 1600, 960),
    "train-translation": Timed(training.translation, inputs.translations, 15_000, 3000),
    "train-setfit": Timed(training.setfit, inputs.sentiments, 200, 60),
    "predict-toxicity": Timed(prediction.toxicity, inputs.comments, 3700, 800),
    "predict-lstm": Timed(prediction.lstm, inputs.comments, 3700, 3000),
    "predict-one-text": Timed(prediction.one_text, inputs.comments, 200, 200, grows=False),
    "predict-cross-encoder": Timed(prediction.cross_encoder, inputs.pairs, 6000, 3000),
    "predict-bi-encoder": Timed(prediction.bi_encoder, inputs.pairs, 6000, 3000),
    "predict-ulmfit": Timed(prediction.ulmfit, inputs.pairs, 2000, 1000),
    "predict-embedding": Timed(prediction.embedding, inputs.pairs, 6000, 3000),
    "predict-classifier": Timed(prediction.classifier, inputs.sentiments, 2000, 500),
    "translate": Timed(prediction.translation, inputs.translations, 6000, 500),
    "translate-base": Timed(prediction.translation_base, inputs.translations, 200, 200),
    "back-translate": Timed(prediction.back_translation, inputs.translations, 8000, 600),
    "filter": Timed(commands.filtering, inputs.translations, 1_000_000, 500_000),
    "augment": Timed(commands.augmenting, inputs.sentiments, 600, 60),
    "dedupe": Timed(commands.dedupe, inputs.pairs, 10_000, 5000),
    "score-translation": Timed(commands.score_translations, inputs.translations, 20_000, 20_000),
    "compare-translation": Timed(commands.compare_translations, inputs.translations, 20_000, 20_000),
    "score-toxicity": Timed(commands.score_toxicity, inputs.scored_comments, 100_000, None),
    "compare-toxicity": Timed(commands.compare_toxicity, inputs.scored_comments, 100_000, None),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", type=Path, help="the public data, laid out as docs/performance.md says")
    parser.add_argument("--paths", nargs="+", choices=PATHS, default=list(PATHS), metavar="PATH", help=", ".join(PATHS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--folder", type=Path, help="time these files instead: train, dev and test, as .csv or .zh and .en"
    )
    parser.add_argument("--models", type=Path, default=Path("outputs/benchmark-models"), help="trained once, and kept")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every input's rows")
    parser.add_argument("--compile", action="store_true", help="on large inputs, also try peers under torch.compile")
    parser.add_argument("--record", type=Path, help="add each result to this file, as a line of JSON")


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Each path's table is printed as soon as it is measured."""
    for name in options.paths:
        cases = [case for case in options.cases if PATHS[name].long or not CASES[case].long]
        limit, rows = matmul_limit(), {}
        for case in ["own"] if options.folder else cases:
            with tempfile.TemporaryDirectory(dir=scratch) as own:
                rows[case] = _measure(PATHS[name], case, options, Path(own))
        limit = max(limit, matmul_limit())
        show([replace(row, path=f"{name}, {case}") for case, row in rows.items()], limit)
        for length in ("short", "long") if PATHS[name].grows else ():
            if (small := rows.get(f"small-{length}")) and (large := rows.get(f"large-{length}")):
                terminal.say(f"{GROWTH}× the {length} texts: {large.ours.seconds / small.ours.seconds:.1f}× the time.")
        if options.record:
            record = {"path": name, "limit": limit, "cases": {case: asdict(row) for case, row in rows.items()}}
            with options.record.open("a", encoding="utf-8") as file:
                print(json.dumps(record), file=file)
    yield from ()


def _measure(path: Timed, name: str, options: argparse.Namespace, scratch: Path) -> Row:
    models = Models(options.models.resolve(), options.root.resolve())
    if options.folder:
        return path.measure(Bench(scratch, compiling=options.compile), options.folder, models)
    case = CASES[name]
    rows = round(options.scale * (path.long or 0 if case.long else path.short)) // (1 if case.large else GROWTH)
    sizes = {**HELD_OUT, "train": rows} if path.measure.__module__ == training.__name__ else {"test": rows}
    inputs.write_folder(scratch / "data", path.rows(options.root, case.long), sizes)
    return path.measure(Bench(scratch, case.api, options.compile and case.large), scratch / "data", models)
