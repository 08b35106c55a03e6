"""A few-shot BERT against transformers, and the default classifier against baselines."""

import argparse
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from benchmarks.harness import Bench, Row, Side, run_peer
from benchmarks.inputs import read_tsv
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.job import Job
from nlplab.reports.terminal import quiet_libraries

PER_CLASS = 10
BASELINES = ("tfidf", "mpnet", "bert")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, nargs="+", help="folders with train.tsv and test.tsv as label<TAB>text")
    parser.add_argument("--paths", nargs="+", choices=list(PATHS), default=list(PATHS))
    parser.add_argument("--steps", type=int, default=100, help="of a few-shot BERT")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--model", default="default", help="nlplab's classifier beside the baselines")
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=BASELINES)


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    for number, folder in enumerate(options.data):
        for path in options.paths:
            (own := scratch / f"{number}-{path}").mkdir()
            yield from PATHS[path](options, folder, own)


def _training(options: argparse.Namespace, folder: Path, scratch: Path) -> Iterator[Row]:
    (file,), test = _samples(folder, 1, scratch), folder / "test.tsv"
    settings = (
        "model=bert",
        "optim.batch_size=8",
        f"trainer.max_steps={options.steps}",
        "trainer.gradient_clip_val=null",
    )
    files = f"data.train={file}", f"data.test={test}"
    peer = run_peer("augmentation_baselines.py", "bert", test, file, "--steps", options.steps)
    for label, layers in (("by default", "null"), ("all layers", "0")):
        done, run = Bench(scratch / layers).produce(
            "task=augmentation", *settings, *files, f"model.frozen_layers={layers}"
        )
        ours = done.side(
            "nlplab", _accuracy([run.metrics["test/accuracy"]["value"]]), run.info["timings"]["train_steps"]
        )
        theirs = peer.side("transformers", _accuracy(peer.facts()["accuracies"]), peer.facts()["step_seconds"])
        yield Row(f"{folder.name}: one repeat of {options.steps} steps, {label}", ours, [theirs])


def _default(options: argparse.Namespace, folder: Path, scratch: Path) -> Iterator[Row]:
    """In this process, so that a frozen encoder reads the test rows once for all seeds, as the peer's does."""
    files, test = _samples(folder, options.seeds, scratch), read_tsv(folder / "test.tsv")
    start, accuracies = time.perf_counter(), []
    with quiet_libraries():
        job = Job(
            compose(Command.parse(["task=augmentation", f"model={options.model}", f"cache.dir={scratch / 'cache'}"]))
        )
        recipe = job.config.model.locate().recipe.of(job.config, job.context)
        for seed, file in enumerate(files):
            train = pa.table(pd.read_csv(file, na_filter=False, dtype=str).to_dict("list"))
            (own := scratch / "fit" / str(seed)).mkdir(parents=True)
            network, _ = recipe.suited_to(len(train)).learn(job.context, own, train, train.slice(0, 0), seed)
            predicted = recipe.predict(job.context, network, pa.table(test.to_dict("list")))["label"].to_pylist()
            accuracies.append((test.label == predicted).mean())
    seconds = time.perf_counter() - start
    peers = []
    for baseline in options.baselines:
        peer = run_peer("augmentation_baselines.py", baseline, folder / "test.tsv", *files, "--steps", options.steps)
        peers.append(peer.side(baseline, _accuracy(peer.facts()["accuracies"])))
    yield Row(folder.name, Side(options.model, seconds, seconds, _accuracy(accuracies)), peers)


def _samples(folder: Path, seeds: int, scratch: Path) -> list[Path]:
    classes = read_tsv(folder / "train.tsv").groupby("label")
    return [_write(classes.sample(PER_CLASS, random_state=seed), scratch / f"{seed}.csv") for seed in range(seeds)]


def _accuracy(values: list[float]) -> str:
    return f"{100 * statistics.fmean(values):.1f}" + (f" ({100 * statistics.stdev(values):.1f})" if values[1:] else "")


def _write(rows: pd.DataFrame, file: Path) -> Path:
    rows.to_csv(file, index=False)
    return file


PATHS = {"training": _training, "default": _default}
