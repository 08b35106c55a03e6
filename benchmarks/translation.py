"""How much of each kind of noise a filter removes."""

import argparse
import csv
import itertools
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import nlplab
from benchmarks.harness import Row
from benchmarks.inputs import read_parallel, write_parallel
from nlplab.reports import terminal

Pair = tuple[str, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--noise", required=True, help="a prefix of clean pairs")
    parser.add_argument("--noise-pairs", type=int, default=2000)
    parser.add_argument("--filter", nargs="+", default=["filter=full"], help="the filter's settings")


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Half of the pairs stay clean, and an eighth get each kind of noise."""
    draw, clean = random.Random(0), list(dict.fromkeys(read_parallel(options.noise)))
    pairs = draw.sample(clean, min(len(clean), options.noise_pairs))
    kinds = itertools.cycle(["clean"] * 4 + ["misaligned", "copied", "truncated", "wrong language"])
    labelled = [(kind, _spoil(kind, pair, draw.choice(clean), draw)) for pair, kind in zip(pairs, kinds, strict=False)]
    corpus = write_parallel(scratch / "noisy", (pair for _, pair in labelled))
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
    yield from ()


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
