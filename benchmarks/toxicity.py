"""Toxicity BERT against the transformers Trainer, and its prediction against a tuned transformers loop."""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

import nlplab
from benchmarks.harness import Finished, Row, Side, run_nlplab, run_peer, run_python
from nlplab.data.columns import Column
from nlplab.data.tables import TableReader
from nlplab.reports import terminal
from nlplab.reports.summaries import with_interval
from nlplab.runs import Run

EIGHT_BERTS = ["experiment=jigsaw_ensemble", "model.members.lstm_200.count=0", "model.members.lstm_400.count=0"]
VARIANTS = {
    "LSTM": ["model=lstm"],
    "BERT": [],
    "no frozen layers": ["model.frozen_layers=0", "optim.lr=4e-5"],
    "pre-training": ["model.pretrain.epochs=1"],
    "binary targets": ["task.soft_targets=false"],
    "equal target weights": ["task.target_weights=equal"],
    "no identity targets": ["task.identity_targets=false"],
    "metric weights": ["task.sample_weights=metric"],
    "swapped copies": ["task.swapped_copies=true"],
    "pair loss": ["task.pair_loss=0.2"],
    "ensemble": ["experiment=jigsaw_ensemble"],
}
LAYER_FLOP, FULL_LAYERS = 2 * 12 * 768**2, 11  # BERT-base, for a token. The last layer reads one token a row
VARIANT_METRICS = ["dev/final_score", "test/final_score", "test/auc", "swaps/harmless_gap"]
# In a process of its own, for its peak memory (Linux). The time includes hashing the file, as a run's cache key does.
READ_VECTORS = """
import json, resource, sys, time
from nlplab.keys import digest
from nlplab.tasks.toxicity.vectors import VectorFile, read_vectors

file, count = VectorFile.named(sys.argv[1]), int(sys.argv[2])
start, cpu = time.perf_counter(), time.process_time()
digest(file)
_, known = read_vectors(file, ["missing", *(f"w{index * count // 30_000}" for index in range(30_000))])
times = {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
print(json.dumps({"words found": int(known.sum()), **times, "peak MB": peak}))
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="a folder with train.csv, dev.csv and test.csv: time training")
    parser.add_argument("--rows", type=int, help="train on the first rows only")
    parser.add_argument("--frozen", type=int, default=10)
    parser.add_argument("--texts", type=Path, help="a table with comment_text: time prediction")
    parser.add_argument("--text-rows", type=int, default=2000)
    parser.add_argument("--run", type=Path, help="predict with this run, not the one just trained")
    parser.add_argument("--onnx", action="store_true", help="also predict with ONNX Runtime, in fp32 and in int8")
    parser.add_argument("--precision", default="auto", help="nlplab's trainer.precision")
    parser.add_argument("--ensemble", action="store_true", help="also time eight members against eight of the peer")
    parser.add_argument("--variants", action="store_true", help="also train and audit each model and switch on --data")
    parser.add_argument("--vectors", help="word vectors for the LSTMs of --variants")
    parser.add_argument("--vector-words", type=int, help="time reading a generated file of this many 300-wide vectors")


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    if options.vector_words:
        _vector_file(options.vector_words, scratch)
    if options.data:
        settings = _training_settings(options, scratch)
        peer = _peer_training(options, scratch)
        ours = _training(scratch, settings)
        yield Row(f"training, {options.frozen} layers frozen", ours, peer, _training_flop(Run(scratch / "run")))
        for cached in ("true", "false") if options.ensemble else ():
            ours = _training(scratch / f"eight-{cached}", [*EIGHT_BERTS, *settings, f"cache.trunk={cached}"])
            yield Row(f"training eight members, cache.trunk={cached}", ours, _times_eight(peer))
        if options.variants:
            _variants(options, settings, scratch)
    if options.texts:
        single, file = options.run or scratch / "run", _texts(options, scratch)
        row, *against_onnx = _prediction(options, single, file, scratch)
        yield from (row, *against_onnx)
        if options.ensemble and options.data:
            done = _predict(options, scratch / "eight-true" / "run", file, scratch / "eight.csv")
            ours = done.side(done.predict_seconds(), "see training")
            yield Row(f"{row.path}, eight members", ours, _times_eight(row.peer))


def _training_settings(options: argparse.Namespace, scratch: Path) -> list[str]:
    with (options.data / "train.csv").open(encoding="utf-8", newline="") as file:
        train = _write(scratch / "train.csv", list(csv.reader(file))[: options.rows and options.rows + 1])
    data = [f"data.dir={options.data}", f"data.train={train}"]
    return [*data, f"trainer.precision={options.precision}", f"model.frozen_layers={options.frozen}"]


def _training(scratch: Path, settings: list[str]) -> Side:
    done, run = run_nlplab(scratch, *settings, f"out={scratch / 'run'}"), Run(scratch / "run")
    return done.side(run.info["timings"]["train_steps"], _quality(run))


def _training_flop(run: Run) -> float:
    """A frozen layer sees a token once. A trained one sees it each epoch, for three times the arithmetic."""
    tokens, frozen = sum(stage.get("train_tokens", 0) for stage in run.info["stages"]), run.config.model.frozen_layers
    return LAYER_FLOP * tokens * (frozen / run.config.trainer.max_epochs + 3 * (FULL_LAYERS - frozen))


def _peer_training(options: argparse.Namespace, scratch: Path) -> Side:
    train, test = scratch / "train.csv", options.data / "test.csv"
    peer = run_peer("toxicity_trainer.py", train, test, scratch / "peer.csv", "--frozen", options.frozen)
    places = [f"out={scratch / 'peer'}", f"cache.dir={scratch / 'cache'}"]
    scored = nlplab.run("mode=score", f"data.test={test}", f"predictions={scratch / 'peer.csv'}", *places)
    return peer.side(peer.facts()["seconds"], _quality(scored))


def _times_eight(side: Side) -> Side:
    return Side(8 * side.seconds, 8 * side.process_seconds, f"one run, times 8: {side.quality}")


def _variants(options: argparse.Namespace, settings: list[str], scratch: Path) -> None:
    """Choose among them by the dev column."""
    body, vectors = [], [f"model.vectors.files={options.vectors}"] if options.vectors else []
    for number, (name, changes) in enumerate(VARIANTS.items()):
        own = [*settings, *changes]
        if name == "LSTM":
            own = [*settings[:-1], *changes, *vectors]
        elif name == "ensemble":
            own += [f"lstm.{key}" for key in vectors]
        run, audit = Run(scratch / f"variant-{number}"), Run(scratch / f"audit-{number}")
        run_nlplab(scratch, *own, f"out={run.path}")
        run_nlplab(scratch, "mode=audit", f"run={run.path}", f"out={audit.path}")
        body.append([name, *(with_interval((run.metrics | audit.metrics).get(key)) for key in VARIANT_METRICS)])
    terminal.table("Models and switches, with 95% intervals", ["variant", *VARIANT_METRICS], body)


def _texts(options: argparse.Namespace, scratch: Path) -> Path:
    texts = _column(options.texts, Column("text", ("comment_text",))).to_pylist()[: options.text_rows]
    return _write(scratch / "texts.csv", [["comment_text"], *([text] for text in texts)])


def _predict(options: argparse.Namespace, run: Path, file: Path, output: Path) -> Finished:
    same_text = ["model.preprocess.remove_urls=false", "task.max_windows=1", f"trainer.precision={options.precision}"]
    return run_nlplab(output.parent, "mode=predict", f"run={run}", f"input={file}", f"output={output}", *same_text)


def _prediction(options: argparse.Namespace, run: Path, file: Path, scratch: Path) -> Iterator[Row]:
    def gap(name: str) -> str:
        score = Column("prediction", ("prediction",), "number")
        own, stock = (_column(scratch / f"{one}.csv", score).to_numpy() for one in (name, "stock"))
        return f"off by {np.abs(own - stock).mean():.4f}, at most {np.abs(own - stock).max():.4f}"

    done = _predict(options, run, file, scratch / "ours.csv")
    peer = run_peer("toxicity_predict.py", run / "model", file, scratch / "stock.csv")
    ours, facts = done.side(done.predict_seconds(), gap("ours")), peer.facts()
    label, flop = f"prediction, {facts['texts']:,} texts", LAYER_FLOP * FULL_LAYERS * facts["tokens"]
    yield Row(label, ours, peer.side(facts["seconds"], "same weights"), flop)
    if options.onnx:
        same_text = "model.preprocess.remove_urls=false"
        run_nlplab(scratch, "mode=export", f"run={run}", same_text, f"out={scratch / 'export'}")
        run_peer("toxicity_onnx.py", "prepare", scratch / "export")
        for kind in ("fp32", "int8"):
            peer = run_peer("toxicity_onnx.py", kind, scratch / "export", file, scratch / f"{kind}.csv")
            yield Row(
                f"{label}, against ONNX Runtime {kind}", ours, peer.side(peer.facts()["seconds"], gap(kind)), flop
            )


def _vector_file(words: int, scratch: Path) -> None:
    """In fastText's layout. The 30,000 words wanted are spread over the file, and one is missing, so all is read."""
    numbers = np.random.default_rng(0).normal(0, 0.1, (1000, 300))
    rows = [" ".join(f"{value:.4f}" for value in row) for row in numbers]
    with (scratch / "generated.vec").open("w", encoding="utf-8") as file:
        file.write(f"{words} 300\n")
        file.writelines(f"w{index} {rows[index % len(rows)]} \n" for index in range(words))
    facts = run_python("-c", READ_VECTORS, scratch / "generated.vec", words).facts()
    terminal.table(f"Reading {words:,} word vectors", list(facts), [list(facts.values())])


def _quality(run: Run) -> str:
    names = [name for name in ("auc", "final_score") if f"test/{name}" in run.metrics]
    return ", ".join(f"{name} {run.metrics[f'test/{name}']['value']:.3f}" for name in names)


def _column(file: Path, column: Column) -> pa.ChunkedArray:
    return pa.concat_tables(TableReader((column,)).batches([file]))[column.name]


def _write(path: Path, rows: list[list[str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path
