"""One epoch of the toxicity LSTM, and of ULMFiT's language model, against padded fp32 loops over nn.LSTM."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.harness import Finished, Row, run_nlplab, run_peer
from nlplab.data.tokenizer import Tokenizer
from nlplab.files import read_json, write_json
from nlplab.runs import Run

HELD_OUT = 64  # rows of dev and of test, which are not timed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--comments", type=Path, help="a table with comment_text and target")
    parser.add_argument("--comment-rows", type=int, default=5000)
    parser.add_argument("--pairs", type=Path, help="a table with question1, question2 and is_duplicate")
    parser.add_argument("--pair-rows", type=int, default=500)


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    if options.comments:
        from nlplab.tasks.toxicity.preprocess import Preprocess

        train = _split(options.comments, options.comment_rows, scratch / "lstm")
        done, run = _train(scratch / "lstm", "task=toxicity", "model=lstm")
        model, folder = run.config.model, run.path / "model"
        preprocess = Preprocess(**model.preprocess, **read_json(folder / "model.json")["slang"])
        texts = [preprocess(text) for text in train.comment_text]
        yield from _rows("lstm", done, run, "fit", Tokenizer(folder, model.max_length), texts, train.target.tolist())
    if options.pairs:
        train = _split(options.pairs, options.pair_rows, scratch / "ulmfit")
        only_language = "model.finetune.epochs=1", "trainer.limit_val_batches=0"
        done, run = _train(scratch / "ulmfit", "task=pairs", "model=ulmfit", *only_language)
        texts = pd.unique(train[["question1", "question2"]].to_numpy().ravel()).tolist()
        tokenizer = Tokenizer(run.path / "model" / "encoder", run.config.model.max_length)
        yield from _rows("ulmfit", done, run, "finetune", tokenizer, texts, [0.0] * len(texts))


def _split(file: Path, rows: int, folder: Path) -> pd.DataFrame:
    table = pd.read_csv(file, na_filter=False, nrows=rows + 2 * HELD_OUT)
    parts = {"dev": table[:HELD_OUT], "test": table[HELD_OUT : 2 * HELD_OUT], "train": table[2 * HELD_OUT :]}
    folder.mkdir()
    for name, part in parts.items():
        part.to_csv(folder / f"{name}.csv", index=False)
    return parts["train"]


def _train(folder: Path, *settings: str) -> tuple[Finished, Run]:
    done = run_nlplab(folder, *settings, f"data.dir={folder}", "trainer.max_epochs=1", f"out={folder / 'run'}")
    return done, Run(folder / "run")


def _rows(
    kind: str, done: Finished, run: Run, stage: str, words: Tokenizer, texts: Sequence[str], targets: list[float]
) -> Iterator[Row]:
    """nlplab's whole process also reads the text, tests and reports, and for ULMFiT trains the classifier."""
    ids, file = [row.ids for row in words.backend.encode_batch(texts)], run.path.with_name("rows.json")
    write_json(file, {"ids": ids, "targets": targets, "words": words.backend.get_vocab_size()})
    ours = done.side(next(one["train_seconds"] for one in run.info["stages"] if one["name"] == stage), "not scored")
    for label, flags in (("random batches", []), ("batches of like length", ["--grouped"])):
        peer = run_peer("lstm_loop.py", kind, file, *flags)
        yield Row(f"{kind}, {len(ids):,} texts, against {label}", ours, peer.side(peer.facts()["seconds"], "same rows"))
