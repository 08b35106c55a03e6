"""What all augmenters share: the stages that write and filter new rows, and their counts. No torch."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.rows import Rows, write_rows
from nlplab.keys import describe
from nlplab.reports.terminal import counted, note

from ..defaults import judges_encoder
from ..splits import classes_of
from .writing import Examples, Writer, choose_parents, write_texts

if TYPE_CHECKING:
    from ..classifiers.recipe import Recipe

ROWS = "rows.arrow"
SHARED_KEYS = ("copies", "balance", "redraws", "lowercase", "filter", "filter_encoder")
SCHEMA = pa.schema({"text": pa.string(), "label": pa.string(), "parent": pa.int64()})


@dataclass(frozen=True)
class Synthetic:
    originals: Rows
    rows: Rows  # text, label, and parent: a row of `originals`
    counts: dict[str, int]
    settings: Settings
    seconds: float = 0.0  # of generating, without loading or fine-tuning

    def with_originals(self) -> Rows:
        parts = [self.originals, self.rows] if len(self.rows) else [self.originals]
        return Rows.join([Rows(part.table.select(["text", "label"]), part.key) for part in parts])

    def report(self) -> None:
        settings, drawn = self.settings, self.counts.get("drawn", 0)
        if self.counts.get("blank"):
            note(f"{counted(self.counts['blank'], 'row')} had no text to augment.")
        if settings.balance and not drawn and settings.kind != "none":
            note("The classes are balanced already, so augmenter.balance adds no rows.")
        remarks = {
            "copies": "only copy a training row, even after augmenter.redraws" * (settings.kind != "duplicate"),
            "unusable": "were always empty, marked or a row of another class, and are among those copies",
            "repeats": "repeat another new row",
            "flipped": "were dropped: by augmenter.filter they belong to another class",
        }
        for name, remark in remarks.items():
            if remark and self.counts.get(name):
                note(f"{self.counts[name]:,} of the {counted(drawn, 'new row')} {remark}.")


class Augmenter(ABC):
    uses_devices = False

    def __init__(self, config: Settings) -> None:
        """Subclasses check their own keys, and pin what they will load in `sources`."""
        self.settings: Settings = config.augmenter
        self.sources: list[Any] = []
        self.judge: Recipe | None = None

    @staticmethod
    def of(config: Settings, context: Context) -> Augmenter:
        config.check_range("augmenter.copies", 1, 1000, whole=True)
        config.check_range("augmenter.redraws", 0, 100, whole=True)
        augmenter: Augmenter = config.augmenter.locate()(config)
        if config.augmenter.filter and config.augmenter.kind not in ("none", "duplicate"):
            from ..classifiers.embedding import FrozenEmbedding

            model = config.augmenter.filter_encoder
            model = model.replace(name=model.name or judges_encoder(config, "embedding"))
            augmenter.judge = FrozenEmbedding.of(config.replace(model=model), context)
        return augmenter

    @property
    def key(self) -> Any:
        unkeyed = ("name", "dir", "filter", "filter_encoder")  # `sources` stand for paths, and the filter comes later
        settings = {name: value for name, value in self.settings.items() if name not in unkeyed}
        return describe({**settings, "sources": self.sources, "code": type(self)})

    @abstractmethod
    def learn(self, context: Context, folder: Path, train: Examples, dev: Examples, seed: int) -> Writer:
        """Load the generator and fine-tune it. `dev`, which may be empty, only picks the checkpoint."""

    def augment(self, context: Context, name: str, train: Rows, dev: Rows, seed: int) -> Synthetic:
        inputs = {"augmenter": self, "train": train, "dev": dev, "seed": seed}
        stage = context.stage(name, _augment, on_devices=self.uses_devices, **inputs)
        synthetic = Synthetic(
            train,
            Rows.open(stage.path / ROWS, stage.key),
            stage.info["counts"],
            self.settings,
            stage.info["drawing_seconds"],
        )
        if self.judge is None or not len(synthetic.rows) or len(classes_of(train.table)) < 2:
            return synthetic
        inputs = {"judge": self.judge, "train": train, "new": synthetic.rows}
        stage = context.stage(f"filter-{name}", _drop_flips, on_devices=True, **inputs)
        return replace(synthetic, rows=Rows.open(stage.path / ROWS, stage.key), counts=synthetic.counts | stage.info)


def _augment(context: Context, folder: Path, augmenter: Augmenter, train: Rows, dev: Rows, seed: int) -> dict[str, Any]:
    settings, classes, random = augmenter.settings, classes_of(train.table), np.random.default_rng([seed, 1])
    examples, held_out = (Examples.of(rows.table, classes, settings.lowercase) for rows in (train, dev))
    parents = choose_parents(examples, settings.copies, settings.balance, random)
    texts: list[str] = []
    seconds = 0.0
    counts = {"drawn": len(parents), "blank": sum(not text.strip() for text in examples.texts)}
    if len(parents):
        writer = augmenter.learn(context, folder, examples, held_out, seed)
        start = time.perf_counter()
        texts, flaws = write_texts(writer, examples, parents, settings.redraws, random)
        counts, seconds = counts | flaws, time.perf_counter() - start
    if ranks.rank() == 0:
        texts = [text.lower() for text in texts] if settings.lowercase else texts
        write_rows(folder / ROWS, [pa.table([texts, train.table["label"].take(parents), parents], schema=SCHEMA)])
    return {"counts": counts, "drawing_seconds": seconds}


def _drop_flips(context: Context, folder: Path, judge: Recipe, train: Rows, new: Rows) -> dict[str, int]:
    network, _ = judge.learn(context, folder, train.table, train.table.slice(0, 0), 0)
    kept = new.table.filter(pc.equal(judge.predict(context, network, new.table)["label"], new.table["label"]))
    if ranks.rank() == 0:
        write_rows(folder / ROWS, [kept])
    return {"flipped": len(new) - len(kept)}
