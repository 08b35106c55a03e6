"""Toxicity's ensemble against eight of the peer, its models and switches, and its reader of word vectors."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Row, Side, run_peer, run_python
from benchmarks.paths.prediction import ONE_WINDOW
from benchmarks.paths.training import TOXICITY_METRICS, trained, trainer_peers
from nlplab.reports import terminal
from nlplab.reports.summaries import with_interval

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
    parser.add_argument("--data", type=Path, help="a folder with train.csv, dev.csv and test.csv")
    parser.add_argument(
        "--ensemble", action="store_true", help="time eight members on --data against eight of the peer"
    )
    parser.add_argument("--variants", action="store_true", help="train and audit each model and switch on --data")
    parser.add_argument("--vectors", help="word vectors for the LSTMs of --variants")
    parser.add_argument("--vector-words", type=int, help="time reading a generated file of this many 300-wide vectors")


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    if options.vector_words:
        _vector_file(options.vector_words, scratch)
    if options.ensemble:
        yield from _ensemble(options.data, scratch)
    if options.variants:
        _variants(options, Bench(scratch))


def _ensemble(data: Path, scratch: Path) -> Iterator[Row]:
    peers = list(map(_times_eight, trainer_peers(Bench(scratch), "toxicity", data)))
    for cached in ("false", "true"):
        bench = Bench(scratch / cached)
        done, run = bench.produce(*EIGHT_BERTS, f"data.dir={data}", f"cache.trunk={cached}")
        yield Row(f"training eight members, cache.trunk={cached}", trained(done, run, *TOXICITY_METRICS), peers)
    single = bench.produce(f"data.dir={data}", "trainer.fast_dev_run=true", name="single")[1]
    peer = run_peer("encoder_predict.py", single.path / "model", data / "test.csv", scratch / "stock.csv")
    ours = bench.predict(run.path, data / "test.csv", ONE_WINDOW)[0].side("nlplab", "see training")
    yield Row("predicting test with eight", ours, [_times_eight(peer.side("transformers", ""))])


def _times_eight(side: Side) -> Side:
    return Side(f"{side.name}, times 8", 8 * side.seconds, 8 * side.process_seconds, side.quality)


def _variants(options: argparse.Namespace, bench: Bench) -> None:
    """Choose among them by the dev column."""
    body, vectors = [], [f"model.vectors.files={options.vectors}"] if options.vectors else []
    for number, (name, changes) in enumerate(VARIANTS.items()):
        own = {"LSTM": vectors, "ensemble": [f"lstm.{key}" for key in vectors]}.get(name, [])
        _, run = bench.produce(f"data.dir={options.data}", *changes, *own, name=f"variant-{number}")
        _, audit = bench.produce("mode=audit", f"run={run.path}", name=f"audit-{number}")
        body.append([name, *(with_interval((run.metrics | audit.metrics).get(key)) for key in VARIANT_METRICS)])
    terminal.table("Models and switches, with 95% intervals", ["variant", *VARIANT_METRICS], body)


def _vector_file(words: int, scratch: Path) -> None:
    """In fastText's layout. The 30,000 words wanted are spread over the file, and one is missing, so all is read."""
    numbers = np.random.default_rng(0).normal(0, 0.1, (1000, 300))
    rows = [" ".join(f"{value:.4f}" for value in row) for row in numbers]
    with (scratch / "generated.vec").open("w", encoding="utf-8") as file:
        file.write(f"{words} 300\n")
        file.writelines(f"w{index} {rows[index % len(rows)]} \n" for index in range(words))
    facts = run_python("-c", READ_VECTORS, scratch / "generated.vec", words).facts()
    terminal.table(f"Reading {words:,} word vectors", list(facts), [list(facts.values())])
