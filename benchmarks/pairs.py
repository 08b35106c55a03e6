"""An epoch of triplets against sentence-transformers."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import Bench, Row, run_peer, stage_facts
from benchmarks.inputs import read_csv
from benchmarks.models import MINILM
from nlplab.data.rows import Rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder with train.csv, dev.csv and test.csv")


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Both take 96 triplets a step. nlplab's whole process also holds a pair epoch, which the peer's does not."""
    from nlplab.tasks.pairs.bert import draw_tuples, training_graph
    from nlplab.tasks.pairs.examples import question_rows

    metric = [f"model.metric.{setting}" for setting in ("loss=triplet", "epochs=1", "batch_size=32", "negatives=3")]
    rest = MINILM, f"data.dir={options.data}", "trainer.max_epochs=1", "trainer.limit_val_batches=0"
    done, run = Bench(scratch).produce("task=pairs", *metric, *rest)
    rows = Rows(pa.Table.from_pandas(read_csv(options.data / "train.csv")), "")
    tuples, _ = draw_tuples(training_graph(rows), run.config.model.metric, run.config.seed)
    texts = np.array(question_rows(rows)[0].table["text"].to_pylist(), object)
    triplets = np.concatenate([tuples[:, [0, 1, negative]] for negative in (2, 3, 4)])
    pd.DataFrame(texts[triplets], columns=["anchor", "positive", "negative"]).to_csv(scratch / "3.csv", index=False)
    peer = run_peer("pairs_sbert.py", "triplets", run.config.model.name, scratch / "3.csv")
    ours = done.side("nlplab", "not scored", stage_facts(run, "metric")["train_seconds"])
    yield Row(f"one epoch of {len(triplets):,} triplets", ours, [peer.side("sentence-transformers", "same triplets")])
