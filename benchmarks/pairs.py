"""The pair models, a triplet epoch and duplicate search against sentence-transformers."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import nlplab
from benchmarks.harness import Row, Side, run_nlplab, run_peer, run_python
from nlplab.data.rows import Rows
from nlplab.runs import Run

PEER = "pairs_sbert.py"
PARTS = ("bert", "cross_encoder", "triplets", "dedupe")
SPLITS = ("train", "dev", "test")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, help="a folder with train, dev and test .csv or .csv.gz")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rows", type=int, help="use the first rows of each file only")
    parser.add_argument("--name", default="cross-encoder/ms-marco-MiniLM-L6-v2", help="it must not be tuned on Quora")
    parser.add_argument("--peer-epochs", type=int, default=2)
    parser.add_argument("--peer-steps", type=int, help="project the peer's time from this many of its steps")
    parser.add_argument("--set", nargs="*", default=[], help="nlplab's overrides, such as trainer.max_epochs=1")
    parser.add_argument("--run", type=Path, help="dedupe with this run, not the model=bert just trained")


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    if "dedupe" in options.parts and not (options.run or "bert" in options.parts):
        raise SystemExit("The dedupe part needs a model: add the bert part, or --run.")
    files = {name: next(options.data.glob(f"{name}.csv*")) for name in SPLITS}
    tables = {name: pd.read_csv(file, na_filter=False, nrows=options.rows) for name, file in files.items()}
    for name, table in tables.items():
        table.to_csv(scratch / f"{name}.csv", index=False)
    common = ["task=pairs", f"data.dir={scratch}", f"model.name={options.name}", *options.set]
    for model in ("bert", "cross_encoder"):
        if model in options.parts:
            yield _training(model, common, options, scratch)
    if "triplets" in options.parts:
        yield _triplets(tables["train"], common, options.name, scratch)
    if "dedupe" in options.parts:
        yield from _dedupe(tables, options.run or scratch / "bert", scratch)


def _training(model: str, common: list[str], options: argparse.Namespace, scratch: Path) -> Row:
    ours, predictions = run_nlplab(scratch, *common, f"model={model}", f"out={scratch / model}"), scratch / "peer.csv"
    sampled = ["--steps", options.peer_steps] * bool(options.peer_steps)
    peer = run_peer(
        PEER, model, options.name, scratch, "--output", predictions, "--epochs", options.peer_epochs, *sampled
    )
    run, theirs = Run(scratch / model), Side(peer.facts()["seconds"], math.nan, "projected")
    if not sampled:
        places = [f"out={scratch / f'peer-{model}'}", f"cache.dir={scratch / 'cache'}"]
        scored = nlplab.run("mode=score", "task=pairs", f"data.dir={scratch}", f"predictions={predictions}", *places)
        theirs = peer.side(theirs.seconds, _quality(scored))
    return Row(f"training, model={model}", ours.side(run.info["timings"]["train_steps"], _quality(run)), theirs)


def _quality(run: Run) -> str:
    return ", ".join(f"{name} {run.metrics[f'test/{name}']['value']:.3f}" for name in ("log_loss", "auc"))


def _triplets(train: pd.DataFrame, common: list[str], name: str, scratch: Path) -> Row:
    """Both take 96 triplets a step. nlplab's whole process also holds a pair epoch, which the peer's does not."""
    from nlplab.tasks.pairs.bert import draw_tuples, training_graph
    from nlplab.tasks.pairs.examples import question_rows

    metric = [f"model.metric.{setting}" for setting in ("loss=triplet", "epochs=1", "batch_size=32", "negatives=3")]
    rest = ["trainer.max_epochs=1", "trainer.limit_val_batches=0", f"out={scratch / 'triplets'}"]
    ours, run = run_nlplab(scratch, *common, *metric, *rest), Run(scratch / "triplets")
    rows = Rows(pa.Table.from_pandas(train), "")
    tuples, _ = draw_tuples(training_graph(rows), run.config.model.metric, run.config.seed)
    texts = np.array(question_rows(rows)[0].table["text"].to_pylist(), object)
    triplets = np.concatenate([tuples[:, [0, 1, negative]] for negative in (2, 3, 4)])
    pd.DataFrame(texts[triplets], columns=["anchor", "positive", "negative"]).to_csv(scratch / "3.csv", index=False)
    peer = run_peer(PEER, "triplets", name, scratch / "3.csv")
    seconds = next(stage["train_seconds"] for stage in run.info["stages"] if stage["name"] == "metric")
    return Row(
        f"one epoch of {len(triplets):,} triplets",
        ours.side(seconds, "not scored"),
        peer.side(peer.facts()["seconds"], "same triplets"),
    )


def _dedupe(tables: dict[str, pd.DataFrame], run: Path, scratch: Path) -> Iterator[Row]:
    """A tenth of the questions, then all. Precision and recall are over the test pairs whose questions are in."""
    pairs = pd.concat(tables[name] for name in reversed(SPLITS))
    questions = pd.unique(pairs[["question1", "question2"]].to_numpy().ravel())
    nlplab.run("mode=export", f"run={run}", f"out={scratch / 'exported'}")
    for count in (len(questions) // 10, len(questions)):
        texts, file = pd.Index(questions[:count]), scratch / "texts.csv"
        texts.to_frame(name="text").to_csv(file, index=False)
        places = [f"output={scratch / f'{count}.csv'}", f"cache.dir={scratch / f'cache-{count}'}"]
        ours = run_python("-m", "nlplab", "mode=dedupe", f"run={run}", f"input={file}", *places)
        peer = run_peer(PEER, "dedupe", scratch / "exported", file, "--output", scratch / "mined.csv")

        numbers = np.sort([texts.get_indexer(tables["test"][f"question{n}"]) for n in (1, 2)], axis=0)
        (first, second), labels = numbers[:, numbers[0] >= 0], tables["test"].is_duplicate.to_numpy()[numbers[0] >= 0]
        groups = pd.read_csv(scratch / f"{count}.csv").group.to_numpy()
        together = groups[first] == groups[second]
        # The peer has no threshold, so it gets the one at which it flags as many of these pairs.
        mined = {(min(a, b), max(a, b)): score for score, a, b in pd.read_csv(scratch / "mined.csv").to_numpy()}
        scores = np.array([mined.get(pair, -1) for pair in zip(first, second, strict=True)])
        flagged = (np.argsort(np.argsort(-scores)) < together.sum()) & (scores > -1)
        yield Row(
            f"dedupe, {count:,} texts",
            ours.side(ours.seconds, _found(together, labels)),
            peer.side(peer.seconds, _found(flagged, labels)),
        )


def _found(flagged: np.ndarray, labels: np.ndarray) -> str:
    hits = labels[flagged].sum()
    return f"precision {hits / max(1, flagged.sum()):.3f}, recall {hits / max(1, labels.sum()):.3f}"
