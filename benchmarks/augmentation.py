"""Masked-LM augmentation against nlpaug, a few-shot BERT against transformers, and the default against baselines."""

import argparse
import csv
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from benchmarks.harness import Row, Side, run_nlplab, run_peer
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.job import Job
from nlplab.reports.terminal import quiet_libraries
from nlplab.runs import Run

PER_CLASS = 10
BASELINES = ("tfidf", "mpnet", "bert")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, nargs="+", help="folders with train.tsv and test.tsv as label<TAB>text")
    parser.add_argument("--paths", nargs="+", choices=list(PATHS), default=list(PATHS))
    parser.add_argument("--rows", type=int, default=1000, help="to augment")
    parser.add_argument("--steps", type=int, default=100, help="of a few-shot BERT")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--model", default="default", help="nlplab's classifier beside the baselines")
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=BASELINES)


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    for number, folder in enumerate(options.data):
        for path in options.paths:
            (own := scratch / f"{number}-{path}").mkdir()
            yield from PATHS[path](options, folder, own)


def _augmenting(options: argparse.Namespace, folder: Path, scratch: Path) -> Iterator[Row]:
    """Both use the pretrained BERT as it is, and replace one word in seven."""
    rows = _read(folder / "train.tsv").head(options.rows)
    file, outputs = _write(rows, scratch / "rows.csv"), (scratch / "ours.csv", scratch / "peer.csv")
    untuned = "augmenter=bert_prepend", "augmenter.conditioned=false", "augmenter.fit.max_epochs=0"
    ours = run_nlplab(
        scratch, "task=augmentation", "mode=augment", *untuned, f"data.train={file}", f"output={outputs[0]}"
    )
    peer = run_peer("augmentation_nlpaug.py", file, outputs[1])

    def copies(output: Path) -> str:
        before, after = (
            one.text.str.lower().str.replace(" ", "") for one in (rows, pd.read_csv(output, na_filter=False))
        )
        return f"{(before == after).mean():.1%} copies"

    yield Row(
        f"{folder.name}: augmenting {len(rows):,} rows",
        ours.side(ours.predict_seconds(), copies(outputs[0])),
        peer.side(peer.facts()["seconds"], copies(outputs[1])),
    )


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
        run, own = Run(scratch / layers / "run"), f"model.frozen_layers={layers}"
        ours = run_nlplab(scratch / layers, "task=augmentation", *settings, *files, own, f"out={run.path}")
        yield Row(
            f"{folder.name}: one repeat of {options.steps} steps, {label}",
            ours.side(run.info["timings"]["train_steps"], _accuracy([run.metrics["test/accuracy"]["value"]])),
            peer.side(peer.facts()["step_seconds"], _accuracy(peer.facts()["accuracies"])),
        )


def _default(options: argparse.Namespace, folder: Path, scratch: Path) -> Iterator[Row]:
    """In this process, so that a frozen encoder reads the test rows once for all seeds, as the peer's does."""
    files, test = _samples(folder, options.seeds, scratch), _read(folder / "test.tsv")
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
    for baseline in options.baselines:
        peer = run_peer("augmentation_baselines.py", baseline, folder / "test.tsv", *files, "--steps", options.steps)
        theirs = peer.side(peer.facts()["seconds"], _accuracy(peer.facts()["accuracies"]))
        yield Row(
            f"{folder.name}: {options.model} beside {baseline}", Side(seconds, seconds, _accuracy(accuracies)), theirs
        )


def _samples(folder: Path, seeds: int, scratch: Path) -> list[Path]:
    classes = _read(folder / "train.tsv").groupby("label")
    return [_write(classes.sample(PER_CLASS, random_state=seed), scratch / f"{seed}.csv") for seed in range(seeds)]


def _accuracy(values: list[float]) -> str:
    return f"{100 * statistics.fmean(values):.1f}" + (f" ({100 * statistics.stdev(values):.1f})" if values[1:] else "")


def _read(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, sep="\t", names=["label", "text"], quoting=csv.QUOTE_NONE, na_filter=False, dtype=str)


def _write(rows: pd.DataFrame, file: Path) -> Path:
    rows.to_csv(file, index=False)
    return file


PATHS = {"augmenting": _augmenting, "training": _training, "default": _default}
