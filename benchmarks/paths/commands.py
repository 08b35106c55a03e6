"""Filtering, augmenting, duplicate search, scoring and comparison. All but augmenting count whole processes only."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import OUTPUT, Bench, Row, Side, run_peer, run_python, scores
from benchmarks.inputs import read_csv
from benchmarks.models import Models
from benchmarks.paths.training import SBERT
from nlplab.data.streams import read_lines


def filtering(bench: Bench, data: Path, models: Models) -> Row:
    done, run = bench.produce("mode=filter", f"data.train={data / 'test'}")
    peer = run_peer("translation_opusfilter.py", data / "test", bench.scratch / "opusfilter")
    ours = done.side("nlplab", f"kept {run.info['pairs']['kept']:,}", done.seconds)
    return Row("rules", ours, [peer.side("OpusFilter", f"kept {peer.facts()['kept']:,}")])


def augmenting(bench: Bench, data: Path, models: Models) -> Row:
    """Both use the pretrained BERT as it is, and replace one word in seven."""
    file, output = data / "test.csv", bench.scratch / "ours.csv"
    untuned = "augmenter=bert_prepend", "augmenter.conditioned=false", "augmenter.fit.max_epochs=0"
    settings = "task=augmentation", "mode=augment", *untuned, f"data.train={file}"
    sides = {"nlplab": (bench.nlplab(*settings, f"output={output}"), output)}
    sides |= bench.peers("nlpaug", "augmentation_nlpaug.py", file, OUTPUT)

    def texts(file: Path) -> pd.Series:
        return read_csv(file).text.str.lower().str.replace(" ", "")

    ours, *peers = (
        done.side(name, f"{texts(written).isin(texts(file)).mean():.1%} copies")
        for name, (done, written) in sides.items()
    )
    return Row("masked LM", ours, peers, bench.flop(*settings, f"output={bench.scratch / 'counted.csv'}"))


def dedupe(bench: Bench, data: Path, models: Models) -> Row:
    """By cosine, as the peer has no pair head. Precision and recall are over the file's labelled pairs."""
    pairs, file, model = read_csv(data / "test.csv"), bench.scratch / "texts.csv", models.export("bi-encoder")
    texts = pd.Index(pd.unique(pairs[["question1", "question2"]].to_numpy().ravel()))
    texts.to_frame(name="text").to_csv(file, index=False)
    grouped, mined = bench.scratch / "groups.csv", bench.scratch / "mined.csv"
    settings = "mode=dedupe", f"model.name={model}", f"input={file}"
    done, flop = (
        bench.nlplab(*settings, f"output={grouped}"),
        bench.flop(*settings, f"output={bench.scratch / 'n.csv'}"),
    )
    peer = run_peer("pairs_sbert.py", "dedupe", model, file, mined)

    first, second = np.sort([texts.get_indexer(pairs[f"question{n}"]) for n in (1, 2)], axis=0)
    groups, labels = read_csv(grouped).group.to_numpy(), pairs.is_duplicate.to_numpy()
    together = groups[first] == groups[second]
    # The peer has no threshold, so it gets the one at which it flags as many of these pairs.
    found = {(min(a, b), max(a, b)): score for score, a, b in read_csv(mined).to_numpy()}
    cosines = np.array([found.get(pair, -1) for pair in zip(first, second, strict=True)])
    flagged = (np.argsort(np.argsort(-cosines)) < together.sum()) & (cosines > -1)
    ours, theirs = (
        f"precision {labels[x].mean():.3f}, recall {labels[x].sum() / labels.sum():.3f}" for x in (together, flagged)
    )
    return Row("dedupe", done.side("nlplab", ours, done.seconds), [peer.side(SBERT, theirs, peer.seconds)], flop)


def score_translations(bench: Bench, data: Path, models: Models) -> Row:
    """BLEU and chrF, with intervals from 1,000 resamples."""
    reference, (system, _) = data / "test.en", _translation_systems(bench, data)
    done, run = bench.produce("mode=score", "task=translation", f"data.test={reference}", f"predictions={system}")
    peer = run_python("-m", "sacrebleu", reference, "-i", system, "-m", "bleu", "chrf", "--confidence", "-w", 3)
    theirs = peer.side("sacreBLEU", f"bleu {json.loads(peer.stdout)[0]['score']:.3f}", peer.seconds)
    return Row("score", done.side("nlplab", scores(run, "bleu"), done.seconds), [theirs])


def compare_translations(bench: Bench, data: Path, models: Models) -> Row:
    """nlplab's time includes scoring both files, which a training would have done already."""
    reference, systems = data / "test.en", _translation_systems(bench, data)
    ours = _compared(bench, ["task=translation", f"data.test={reference}"], systems, "bleu")
    peer = run_python(
        "-m", "sacrebleu", reference, "-i", *systems, "-m", "bleu", "chrf", "--paired-bs", "-f", "text", "-w", 3
    )
    first, _, second, _ = map(float, re.findall(r"([\d.]+) \([\d.]+ ±", peer.stdout))  # its JSON fails on float32
    return Row("compare", ours, [peer.side("sacreBLEU", f"difference {second - first:.3f}", peer.seconds)])


def score_toxicity(bench: Bench, data: Path, models: Models) -> Row:
    labels, (system, _) = data / "test.csv", _toxicity_systems(bench, data)
    done, run = bench.produce("mode=score", f"data.test={labels}", f"predictions={system}")
    peer = run_peer("jigsaw_bootstrap.py", labels, system)
    theirs = peer.side("scikit-learn", f"auc {peer.facts()['aucs'][0]:.3f}")
    return Row(
        "score",
        done.side("nlplab", scores(run, "auc"), done.seconds),
        [replace(theirs, process_seconds=theirs.seconds)],
    )


def compare_toxicity(bench: Bench, data: Path, models: Models) -> Row:
    labels, systems = data / "test.csv", _toxicity_systems(bench, data)
    peer = run_peer("jigsaw_bootstrap.py", labels, *systems)
    theirs = peer.side("scikit-learn", f"difference {np.diff(peer.facts()['aucs'])[0]:.3f}")
    return Row(
        "compare",
        _compared(bench, [f"data.test={labels}"], systems, "auc"),
        [replace(theirs, process_seconds=theirs.seconds)],
    )


def _compared(bench: Bench, settings: list[str], systems: list[Path], metric: str) -> Side:
    """A sweep scores the files, and a second command compares them. Python does both in one process."""
    scoring = [
        "-m",
        "mode=score",
        *settings,
        f"predictions={','.join(map(str, systems))}",
        f"out={bench.scratch / 'both'}",
    ]
    comparing = ["mode=compare", f"runs=[{bench.scratch / 'both'}]", f"out={bench.scratch / 'compared'}"]
    done = bench.nlplab(*scoring, then=comparing)
    difference = read_csv(bench.scratch / "compared" / "comparison.csv").set_index("metric").difference[metric]
    return done.side("nlplab", f"difference {difference:.3f}", done.seconds)


def _translation_systems(bench: Bench, data: Path) -> list[Path]:
    """The references, with some of their words spelt backwards."""
    draw, files = random.Random(0), [bench.scratch / f"{name}.en" for name in "ab"]
    for file, share in zip(files, (0.3, 0.29), strict=True):
        lines = (
            [word[::-1] if draw.random() < share else word for word in line.split()]
            for line in read_lines(data / "test.en")
        )
        file.write_text("".join(" ".join(words) + "\n" for words in lines), encoding="utf-8")
    return files


def _toxicity_systems(bench: Bench, data: Path) -> list[Path]:
    """The labels, with noise."""
    rows, draw, files = (
        read_csv(data / "test.csv"),
        np.random.default_rng(0),
        [bench.scratch / f"{name}.csv" for name in "ab"],
    )
    for file, share in zip(files, (0.7, 0.68), strict=True):
        noisy = (1 - share) * rows.target + share * draw.random(len(rows))
        pd.DataFrame({"id": rows.id, "prediction": noisy}).to_csv(file, index=False)
    return files
