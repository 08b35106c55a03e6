"""Training each model beside its peers, on a folder with train, dev and test."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import nlplab
from benchmarks.harness import OUTPUT, Bench, Finished, Row, Side, first_facts, run_peer, scores, stage_facts
from benchmarks.inputs import read_csv, read_parallel
from benchmarks.models import MINILM, Models
from nlplab.data.tokenizer import Tokenizer
from nlplab.files import read_json, write_json
from nlplab.runs import Run

BERT_BASE = {"width": 768, "depth": 12}
SBERT = "sentence-transformers"
TOXICITY_METRICS, PAIR_METRICS = ("auc", "final_score"), ("log_loss", "auc")


def layer_flop(width: int) -> int:
    """Of one token's way forward through an encoder layer. Training takes three times as much."""
    return 2 * 12 * width**2


def trained(done: Finished, run: Run, *metrics: str) -> Side:
    return done.side("nlplab", scores(run, *metrics), run.info["timings"]["train_steps"])


def trainer_peers(bench: Bench, task: str, data: Path, *options: object) -> list[Side]:
    return _scored(task, data, bench.peers("Trainer", "encoder_trainer.py", data, OUTPUT, *options))


def toxicity(bench: Bench, data: Path, models: Models, frozen: int = 10, rate: float = 1e-4) -> Row:
    """A frozen layer sees a token once. The last layer reads one token a row, which is not counted."""
    settings = [f"model.frozen_layers={frozen}", *[f"optim.lr={rate}"] * (not frozen)]
    done, run = bench.produce("task=toxicity", f"data.dir={data}", *settings)
    passes = frozen / run.config.trainer.max_epochs + 3 * (BERT_BASE["depth"] - 1 - frozen)
    flop = layer_flop(BERT_BASE["width"]) * passes * stage_facts(run, "fit")["train_tokens"]
    peers = trainer_peers(bench, "toxicity", data, "--frozen", frozen, "--rate", rate)
    return Row("toxicity BERT", trained(done, run, *TOXICITY_METRICS), peers, flop)


def all_layers(bench: Bench, data: Path, models: Models) -> Row:
    return toxicity(bench, data, models, frozen=0, rate=4e-5)


def cross_encoder(bench: Bench, data: Path, models: Models) -> Row:
    done, run = bench.produce("task=pairs", "model=cross_encoder", f"data.dir={data}", "trainer.max_epochs=1")
    flop = 3 * layer_flop(BERT_BASE["width"]) * (BERT_BASE["depth"] - 1) * stage_facts(run, "fit")["train_tokens"]
    peers = trainer_peers(bench, "pairs", data, "--frozen", 0, "--rate", 7.5e-5, "--epochs", 1, "--batch-size", 64)
    return Row("cross-encoder", trained(done, run, *PAIR_METRICS), peers, flop)


def bi_encoder(bench: Bench, data: Path, models: Models) -> Row:
    done, run = bench.produce("task=pairs", MINILM, f"data.dir={data}", "trainer.max_epochs=1")
    peers = bench.peers(SBERT, "pairs_sbert.py", "train", run.config.model.name, data, OUTPUT)
    flop = 3 * encoder_flop(run.path) * first_facts(peers)["tokens"]
    return Row("bi-encoder", trained(done, run, *PAIR_METRICS), _scored("pairs", data, peers), flop)


def setfit(bench: Bench, data: Path, models: Models) -> Row:
    settings = "task=augmentation", "model=setfit", f"data.dir={data}", "model.partners=1"
    done, run = bench.produce(*settings)
    peers = bench.peers(SBERT, "pairs_sbert.py", "setfit", run.config.model.name, data)
    theirs = [one.side(name, f"accuracy {one.facts()['accuracy']:.3f}") for name, (one, _) in peers.items()]
    flop = bench.flop(*settings, f"out={bench.scratch / 'counted'}", part="training")
    return Row("SetFit", trained(done, run, "accuracy"), theirs, flop)


def encoder_flop(run: Path, skipped_layers: int = 0) -> int:
    """Of one token's way forward."""
    config = read_json(run / "model" / "encoder" / "config.json")
    return layer_flop(config["hidden_size"]) * (config["num_hidden_layers"] - skipped_layers)


def lstm(bench: Bench, data: Path, models: Models) -> Row:
    from nlplab.tasks.toxicity.preprocess import Preprocess

    done, run = bench.produce("task=toxicity", "model=lstm", f"data.dir={data}")
    model, folder = run.config.model, run.path / "model"
    preprocess = Preprocess(**model.preprocess, **read_json(folder / "model.json")["slang"])
    tables = [read_csv(data / f"{name}.csv") for name in ("train", "test")]
    splits = [(table.comment_text.map(preprocess).tolist(), table.target.tolist()) for table in tables]
    peers = _lstm_peers(bench, "lstm", Tokenizer(folder, model.max_length), splits, run.config.trainer.max_epochs)
    flop = 3 * bilstm_flop(run) * stage_facts(run, "fit")["train_tokens"]
    return Row("LSTM", trained(done, run, "auc"), peers, flop)


def bilstm_flop(run: Run) -> int:
    """Of one token's way forward: two directions, four gates."""
    model = run.config.model
    return 2 * 2 * 4 * model.hidden * (model.embedding + 4 * model.hidden)


def ulmfit(bench: Bench, data: Path, models: Models) -> Row:
    """An epoch of the language model. Only the whole process counts the epoch of the classifier's head."""
    settings = "model.finetune.epochs=1", "trainer.max_epochs=1"
    done, run = bench.produce("task=pairs", "model=ulmfit", f"data.dir={data}", *settings)
    tables = [read_csv(data / f"{name}.csv")[["question1", "question2"]] for name in ("train", "dev")]
    splits = [(texts := pd.unique(table.to_numpy().ravel()).tolist(), [0.0] * len(texts)) for table in tables]
    facts, words = stage_facts(run, "finetune"), Tokenizer(run.path / "model" / "encoder", run.config.model.max_length)
    width, hidden = run.config.model.sizes.embedding, run.config.model.sizes.hidden
    weights = 4 * (hidden + width) ** 2 + 8 * hidden**2 + width * words.backend.get_vocab_size()
    ours = done.side("nlplab", f"dev loss {facts['dev']['loss']:.2f}", facts["train_seconds"])
    return Row("ULMFiT", ours, _lstm_peers(bench, "ulmfit", words, splits, 1), 6 * weights * facts["train_tokens"])


def _lstm_peers(
    bench: Bench, kind: str, words: Tokenizer, splits: Sequence[tuple[list[str], list[float]]], epochs: int
) -> list[Side]:
    encoded = [{"ids": [row.ids for row in words.backend.encode_batch(x)], "targets": y} for x, y in splits]
    write_json(file := bench.scratch / "rows.json", {"splits": encoded, "words": words.backend.get_vocab_size()})
    command = "lstm_loop.py", kind, file, "--epochs", epochs
    done = {"nn.LSTM loop": (run_peer(*command), file)} | bench.peers("nn.LSTM loop, grouped", *command, "--grouped")
    return [one.side(name, one.facts()["quality"]) for name, (one, _) in done.items()]


def translation(bench: Bench, data: Path, models: Models) -> Row:
    """One epoch. The peers get nlplab's tokens, sizes and batch limits."""
    from nlplab.tasks.translation.bpe import Bpe

    done, run = bench.produce("task=translation", f"data.dir={data}", "trainer.max_epochs=1")
    bpe, shape, splits = Bpe.load(run.path / "model"), read_json(run.path / "model" / "shape.json"), {}
    for name in ("train", "dev"):
        texts = zip(("source", "target"), zip(*read_parallel(data / name), strict=True), strict=True)
        ids = zip(*(bpe.processors[side].encode(list(lines)) for side, lines in texts), strict=True)
        splits[name] = [
            pair for pair in ids if min(map(len, pair)) > 0 and max(map(len, pair)) < run.config.model.max_length
        ]
    limits = {**run.config.optim.only("batch_size", "batch_tokens"), "dropout": run.config.model.dropout}
    write_json(file := bench.scratch / "rows.json", {**splits, **shape, **limits})
    peers = {name: one for name, (one, _) in bench.peers("mBART", "translation_trainer.py", file).items()}
    if eole := shutil.which("eole"):
        peers["Eole"] = run_peer("translation_eole.py", file, python=str(Path(eole).resolve().with_name("python")))
    square, wide = shape["width"] ** 2, shape["width"] * shape["feed_forward"]
    per_source = shape["encoder_layers"] * (4 * square + 2 * wide) + shape["decoder_layers"] * 2 * square
    per_target = shape["decoder_layers"] * (6 * square + 2 * wide) + shape["width"] * shape["target_size"]
    flop = 6 * sum(
        (len(source) + 1) * per_source + (len(target) + 1) * per_target for source, target in splits["train"]
    )
    facts = stage_facts(run, "fit")
    ours = done.side("nlplab", f"dev loss {facts['dev']['loss']:.2f}", facts["train_seconds"])
    return Row(
        "translation",
        ours,
        [one.side(name, f"dev loss {one.facts()['loss']:.2f}") for name, one in peers.items()],
        flop,
    )


def _scored(task: str, data: Path, peers: dict[str, tuple[Finished, Path]]) -> list[Side]:
    sides = []
    for name, (done, file) in peers.items():
        places = f"out={file.with_suffix('')}", f"cache.dir={file.with_name('scoring')}"
        run = nlplab.run("mode=score", f"task={task}", f"data.dir={data}", f"predictions={file}", *places)
        sides.append(done.side(name, scores(run, *(PAIR_METRICS if task == "pairs" else TOXICITY_METRICS))))
    return sides
