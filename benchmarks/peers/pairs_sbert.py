"""The peers for pairs: sentence-transformers with fused AdamW, and bf16 where the chip has it."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sentence_transformers as st
import torch
from datasets import Dataset
from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss
from sentence_transformers.sentence_transformer.losses import OnlineContrastiveLoss, TripletLoss
from sklearn.linear_model import LogisticRegression
from transformers import TrainerCallback

from nlplab.hardware import DTYPES, best_precision

PRECISION = best_precision(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
WARM_STEPS = 5


class Clock(TrainerCallback):
    """Training steps alone, without the trainer's set-up."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.times = self.times or [time.perf_counter()]

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.times.append(time.perf_counter())


def train(model: Any, loss: Any, table: pd.DataFrame, epochs: int, batch_size: int, steps: int | None = None) -> float:
    """Returns the seconds that it took or, after `steps` random batches, that all would take."""
    cross = isinstance(model, st.CrossEncoder)
    with tempfile.TemporaryDirectory() as folder:
        arguments = (st.CrossEncoderTrainingArguments if cross else st.SentenceTransformerTrainingArguments)(
            folder,
            num_train_epochs=epochs,
            max_steps=steps or -1,
            per_device_train_batch_size=batch_size,
            learning_rate=1e-4,
            warmup_steps=0.05,
            bf16=PRECISION == "bf16-mixed",
            fp16=PRECISION == "16-mixed",
            use_cpu=not torch.cuda.is_available(),
            optim="adamw_torch_fused",
            save_strategy="no",
            report_to=[],
        )
        kind = st.CrossEncoderTrainer if cross else st.SentenceTransformerTrainer
        trainer = kind(model, arguments, Dataset.from_pandas(table), loss=loss)
        trainer.add_callback(clock := Clock())
        trainer.train()
    if steps:  # the first ones are slow
        return np.diff(clock.times)[WARM_STEPS:].mean() * epochs * len(table) / batch_size
    return clock.times[-1] - clock.times[0]


def classify(options: argparse.Namespace) -> float:
    """Train on labelled pairs, calibrate on dev, and predict test."""
    rows, dev, test = (pd.read_csv(options.input / f"{s}.csv", na_filter=False) for s in ("train", "dev", "test"))
    labelled = rows[["question1", "question2"]].assign(label=rows.is_duplicate.astype(float))
    score: Callable[[pd.DataFrame], np.ndarray]
    if options.kind == "bert":
        model = st.SentenceTransformer(options.name)
        seconds = train(model, OnlineContrastiveLoss(model), labelled, options.epochs, 64, options.steps)

        def score(pairs: pd.DataFrame) -> np.ndarray:
            first, second = (model.encode(list(pairs[f"question{n}"]), normalize_embeddings=True) for n in (1, 2))
            return (first * second).sum(1)
    else:
        model = st.CrossEncoder(options.name)
        seconds = train(model, BinaryCrossEntropyLoss(model), labelled, options.epochs, 64, options.steps)

        def score(pairs: pd.DataFrame) -> np.ndarray:
            return model.predict(pairs[["question1", "question2"]].values.tolist(), activation_fn=torch.nn.Identity())

    if options.steps:
        return seconds
    platt = LogisticRegression(C=1e4).fit(score(dev)[:, None], dev.is_duplicate)
    predictions = {"id": test.id, "is_duplicate": platt.predict_proba(score(test)[:, None])[:, 1]}
    pd.DataFrame(predictions).to_csv(options.output, index=False)
    return seconds


def learn_triplets(options: argparse.Namespace) -> float:
    model = st.SentenceTransformer(options.name)
    loss = TripletLoss(model, lambda a, b: (a - b).square().sum(1), triplet_margin=1)
    return train(model, loss, pd.read_csv(options.input, na_filter=False), epochs=1, batch_size=96)


def mine(options: argparse.Namespace) -> float:
    """Each text's ten nearest, by exact search."""
    model = st.SentenceTransformer(options.name).to(DTYPES[PRECISION])
    texts = pd.read_csv(options.input, na_filter=False, dtype=str).text.tolist()
    start = time.perf_counter()
    found = st.util.paraphrase_mining(model, texts, batch_size=128, top_k=10, max_pairs=10 * len(texts))
    pd.DataFrame(found, columns=["score", "first", "second"]).to_csv(options.output, index=False)
    return time.perf_counter() - start


def main() -> None:
    jobs = {"bert": classify, "cross_encoder": classify, "triplets": learn_triplets, "dedupe": mine}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=jobs)
    parser.add_argument("name")
    parser.add_argument("input", type=Path)
    parser.add_argument("--output", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--steps", type=int, help="stop after these, and project the whole training's time")
    options = parser.parse_args()
    print(json.dumps({"seconds": jobs[options.kind](options)}))


if __name__ == "__main__":
    main()
