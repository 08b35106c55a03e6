"""Translation: training against stock transformers, decoding against generate and CTranslate2, and the filter."""

import argparse
import csv
import itertools
import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import sacrebleu

import nlplab
from benchmarks.harness import Row, Side, run_nlplab, run_peer
from nlplab.data.streams import read_lines
from nlplab.reports import terminal
from nlplab.runs import Run

Pair = tuple[str, str]
# The first two are nlplab's.
ENGINES = ["no-margin", "no-margin-fp32", "generate", "ctranslate2-int8", "ctranslate2-int8-parallel"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="a folder with train, dev and test as .zh and .en: time training")
    parser.add_argument("--peer-steps", type=int, help="project the peer's time from this many of its steps")
    parser.add_argument("--peer-epochs", type=int, default=10)
    parser.add_argument("--test", help="a prefix: time decoding at beam 8")
    parser.add_argument("--run", type=Path, help="decode with this run, not the one just trained")
    parser.add_argument("--base", type=int, help="time a random Transformer Base on this many sentences of 30 tokens")
    parser.add_argument("--against", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--corpus", help="a prefix: time the rules against OpusFilter, which must be on the PATH")
    parser.add_argument(
        "--pairs", type=int, default=1_000_000, help="the corpus is repeated, with numbers, to this size"
    )
    parser.add_argument("--alone", action="store_true", help="filter --corpus without the peer, for the memory")
    parser.add_argument("--noise", help="a prefix of clean pairs: how much of each kind of noise does a filter remove?")
    parser.add_argument("--noise-pairs", type=int, default=2000)
    parser.add_argument("--filter", nargs="+", default=["filter=full"], help="the filter's settings for --noise")


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    if options.corpus:
        yield _rules(options, scratch)
    if options.data:
        yield _training(options, scratch)
    if options.test:
        run, pairs = options.run or scratch / "run", _read(options.test)
        _write(scratch / "test", pairs)
        yield from _decoding(
            "trained", options.against, run / "model", [en for _, en in pairs], "--input", scratch / "test.zh"
        )
    if options.base:
        yield from _decoding(
            "Base, 30 tokens", options.against, _random_base(scratch / "base"), [], "--random", options.base
        )
    if options.noise:
        _noise(options, scratch)


def _training(options: argparse.Namespace, scratch: Path) -> Row:
    sampled = ["--steps", options.peer_steps] * bool(options.peer_steps)
    peer = run_peer("translation_trainer.py", options.data, "--epochs", options.peer_epochs, *sampled)
    ours = run_nlplab(scratch, "task=translation", f"data.dir={options.data}", f"out={scratch / 'run'}")
    run, facts = Run(scratch / "run"), peer.facts()
    return Row(
        f"training, against {options.peer_epochs} epochs",
        ours.side(run.info["timings"]["train_steps"], f"BLEU {run.metrics['test/bleu']['value']:.1f}"),
        Side(
            facts["seconds"],
            math.nan if sampled else peer.seconds,
            "projected" if sampled else f"BLEU {facts['bleu']:.1f}",
        ),
    )


def _decoding(label: str, engines: list[str], model: Path, references: list[str], *input_: object) -> Iterator[Row]:
    def side(engine: str) -> Side:
        done = run_peer("translation_decode.py", engine, model, *input_)
        outputs = done.facts()["outputs"]
        quality = f"BLEU {sacrebleu.corpus_bleu(outputs, [references]).score:.2f}" if references else "random weights"
        return done.side(done.facts()["seconds"], quality)

    ours = side("nlplab")
    for engine in engines:
        yield Row(f"beam 8, {label}, against {engine}", ours, side(engine))


def _random_base(folder: Path) -> Path:
    import torch

    from nlplab.tasks.translation.network import Shape, TransformerNetwork

    torch.manual_seed(0)
    network = TransformerNetwork(Shape(512, 8, 2048, 6, 6, 44_000, 33_000))
    network.output.bias.data[network.eos] = -100  # so that every output runs to the limit
    folder.mkdir()
    network.save(folder)
    return folder


def _rules(options: argparse.Namespace, scratch: Path) -> Row:
    numbered = enumerate(itertools.islice(itertools.cycle(_read(options.corpus)), options.pairs))
    corpus = _write(scratch / "corpus", ((f"{n} {zh}", f"{n} {en}") for n, (zh, en) in numbered))
    ours = run_nlplab(scratch, "mode=filter", f"data.train={corpus}", f"out={scratch / 'filtered'}")
    kept = Run(scratch / "filtered").info["pairs"]["kept"] / options.pairs
    theirs = Side(math.nan, math.nan, "not run")
    if not options.alone:
        peer = run_peer("translation_opusfilter.py", corpus, scratch / "opusfilter")
        theirs = peer.side(peer.facts()["seconds"], f"kept {peer.facts()['kept'] / options.pairs:.1%}")
    side = ours.side(ours.seconds, f"kept {kept:.1%}")
    return Row(f"rules, {options.pairs:,} pairs", side, theirs)


def _noise(options: argparse.Namespace, scratch: Path) -> None:
    """Half of the pairs stay clean, and an eighth get each kind of noise."""
    draw, clean = random.Random(0), list(dict.fromkeys(_read(options.noise)))
    pairs = draw.sample(clean, min(len(clean), options.noise_pairs))
    kinds = itertools.cycle(["clean"] * 4 + ["misaligned", "copied", "truncated", "wrong language"])
    labelled = [(kind, _spoil(kind, pair, draw.choice(clean), draw)) for pair, kind in zip(pairs, kinds, strict=False)]
    corpus = _write(scratch / "noisy", (pair for _, pair in labelled))
    places = [f"out={scratch / 'denoised'}", f"cache.dir={scratch / 'cache'}"]
    run = nlplab.run("mode=filter", f"data.train={corpus}", *options.filter, *places)
    with (run.path / "rejected.tsv").open(encoding="utf-8", newline="") as file:
        rejected = [(labelled[int(row["line"]) - 1][0], row["reason"]) for row in csv.DictReader(file, delimiter="\t")]
    body = []
    for kind, count in Counter(kind for kind, _ in labelled).items():
        reasons = Counter(reason for own, reason in rejected if own == kind)
        by_reason = ", ".join(f"{reason} {times}" for reason, times in reasons.most_common())
        body.append([kind, count, f"{reasons.total() / count:.1%}", by_reason])
    terminal.table(" ".join(options.filter), ["kind", "pairs", "removed", "by"], body)


def _spoil(kind: str, pair: Pair, other: Pair, draw: random.Random) -> Pair:
    side, sides = draw.randrange(2), list(pair)
    units, joint = (list(pair[0]), "") if side == 0 else (pair[1].split(), " ")
    sides[side] = {
        "clean": pair[side],
        "misaligned": other[side],
        "copied": pair[1 - side],
        "truncated": joint.join(units[: max(1, int(len(units) * draw.uniform(0.2, 0.6)))]),
        "wrong language": other[1 - side],
    }[kind]
    return sides[0], sides[1]


def _read(prefix: str) -> list[Pair]:
    files = (Path(f"{prefix}.{language}") for language in ("zh", "en"))
    zh, en = (read_lines(file if file.exists() else Path(f"{file}.gz")) for file in files)
    return list(zip(zh, en, strict=True))


def _write(prefix: Path, pairs: Iterable[Pair]) -> Path:
    with open(f"{prefix}.zh", "w", encoding="utf-8") as zh, open(f"{prefix}.en", "w", encoding="utf-8") as en:
        for source, target in pairs:
            zh.write(source + "\n")
            en.write(target + "\n")
    return prefix
