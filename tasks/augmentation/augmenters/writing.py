"""From a generator's draws to new texts: which rows get a child, and drawing again what is no good."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..splits import class_ids


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    labels: np.ndarray  # (rows,) places in `classes`
    classes: list[str]

    @classmethod
    def of(cls, table: pa.Table, classes: list[str], lowercase: bool) -> Examples:
        """The rows of `table` that belong to one of `classes`."""
        table = table.filter(class_ids(table, classes) >= 0)
        texts, labels = table["text"].to_pylist(), class_ids(table, classes)
        if lowercase:
            texts, classes = [text.lower() for text in texts], [name.lower() for name in classes]
        return cls(texts, labels, classes)


@dataclass(frozen=True)
class Writer:
    # A new text for each of these training rows, given a private source of randomness and the attempt, from 0.
    draw: Callable[[np.ndarray, np.random.Generator, int], Sequence[str]]
    markers: Sequence[str] = ()  # what the generator was fed that must not come out, such as its mask token
    sees_labels: bool = False  # so a class's name is a marker too, unless the texts use it as a word
    varies: bool = True  # another attempt may give another text


def choose_parents(train: Examples, copies: int, balance: bool, random: np.random.Generator) -> np.ndarray:
    """The training row behind each new row. To balance, a class's rows take turns."""
    rows = np.flatnonzero([bool(text.strip()) for text in train.texts])
    if not balance:
        return np.repeat(rows, copies)
    sizes = np.bincount(train.labels)
    members = {label: rows[train.labels[rows] == label] for label in np.unique(train.labels[rows])}
    turns = [np.resize(random.permutation(own), sizes.max() - sizes[label]) for label, own in members.items()]
    return np.sort(np.concatenate([rows[:0], *turns]))


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in case and spacing."""
    return "".join(text.casefold().split())


def write_texts(
    writer: Writer, train: Examples, parents: np.ndarray, redraws: int, random: np.random.Generator
) -> tuple[list[str], dict[str, int]]:
    """A text for each of `parents`, and how many are flawed. Where no attempt is usable, it is the parent's own."""
    markers, originals = _marker_pattern(writer, train), set(map(fingerprint, train.texts))
    labelled = set(zip(map(fingerprint, train.texts), train.labels, strict=True))
    texts, usable = [train.texts[parent] for parent in parents], np.zeros(len(parents), bool)
    fresh: set[str] = set()
    pending = list(range(len(parents)))
    for attempt in range(1 + redraws * writer.varies):
        drawn, tried, pending = writer.draw(parents[pending], random, attempt), pending, []
        for index, text in zip(tried, drawn, strict=True):
            own, mark = train.texts[parents[index]], fingerprint(text)
            of_another_class = mark in originals and (mark, train.labels[parents[index]]) not in labelled
            if mark and not of_another_class and Counter(markers.findall(text)) <= Counter(markers.findall(own)):
                texts[index], usable[index] = text, True
                if mark not in originals and mark not in fresh:
                    fresh.add(mark)
                    continue
            pending.append(index)
        if not pending:
            break
    copies = sum(fingerprint(texts[index]) in originals for index in pending)
    return texts, {"copies": copies, "repeats": len(pending) - copies, "unusable": int((~usable).sum())}


def _marker_pattern(writer: Writer, train: Examples) -> re.Pattern[str]:
    patterns = [re.escape(marker) for marker in (*writer.markers, "\N{REPLACEMENT CHARACTER}")]
    if writer.sees_labels:
        corpus = "\n".join(train.texts)
        words = (rf"(?<!\w){re.escape(name)}(?!\w)" for name in train.classes)
        patterns += [word for word in words if not re.search(word, corpus, re.IGNORECASE)]
    return re.compile("|".join(patterns), re.IGNORECASE)
