"""The data and vocabulary of the models that translate one way: as the task does, or backward."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.rows import Rows
from nlplab.data.splits import Splits
from nlplab.keys import digest
from nlplab.task import Task

from ..bpe import Bpe
from ..languages import Language
from ..metrics import bleu_metric, tokenizer_for
from ..model import TranslationModel
from ..network import Shape
from ..pairs import Pairs
from .monolingual import select_text


@dataclass(frozen=True)
class Direction:
    task: Task
    splits: Splits
    context: Context
    start: Callable[[], tuple[Bpe, Shape, Path | None]]  # `starting_point`, which is not run before it is needed
    backward: bool

    @property
    def writes(self) -> str:
        """The task's name for the side that these models write."""
        return "source" if self.backward else "target"

    @cached_property
    def bpe(self) -> Bpe:
        bpe = self.start()[0]
        return bpe.swapped() if self.backward else bpe

    @property
    def shape(self) -> Shape:
        shape = self.start()[1]
        if self.backward and shape.source_size:
            return replace(shape, source_size=shape.target_size, target_size=shape.source_size)
        return shape

    @cached_property
    def recipe(self) -> Settings:
        recipe = TranslationModel.recipe(self.task)
        if not self.backward:
            return recipe
        source, target = recipe.languages.source, recipe.languages.target
        bleu_metric(tokenizer := tokenizer_for(Language(source)))
        return recipe.replace(languages={"source": target, "target": source}, bleu_tokenizer=tokenizer)

    @property
    def train(self) -> Rows:
        return self._oriented(self.splits.train)

    @cached_property
    def dev(self) -> Pairs:
        return self.pairs(self._oriented(self.splits.dev), "dev")

    @property
    def has_text(self) -> bool:
        return f"mono-{self.writes}" in self.splits.named()

    @cached_property
    def text(self) -> Rows:
        """The filtered monolingual text in the language that these models write."""
        splits, config = self.splits, self.task.config
        data = splits.named()[f"mono-{self.writes}"], splits.train, [splits.dev, splits.test]
        return select_text(self.context, self.writes, *data, self.start()[0], config.model.max_length, config.mono.keep)

    def pairs(self, rows: Rows, split: str = "train") -> Pairs:
        # Other rows get a name of their own, or their stage would be announced as a repeat.
        name = split if rows is self.splits.named()[split] else f"{split}-{digest(rows)[:6]}"
        return Pairs.encode(self.context, name, rows, self.bpe)

    def _oriented(self, rows: Rows) -> Rows:
        if not self.backward:
            return rows
        return Rows(rows.table.select(["target", "source"]).rename_columns(["source", "target"]), f"{rows.key}-swapped")
