"""augmenter=none and augmenter=duplicate. A method has earned only its gain over the second."""

from pathlib import Path

from nlplab.context import Context
from nlplab.data.rows import Rows

from .augmenter import SCHEMA, Augmenter, Synthetic
from .writing import Examples, Writer


class Duplicate(Augmenter):
    def learn(self, context: Context, folder: Path, train: Examples, dev: Examples, seed: int) -> Writer:
        return Writer(lambda parents, *_: [train.texts[parent] for parent in parents], varies=False)


class Nothing(Duplicate):
    def augment(self, context: Context, name: str, train: Rows, dev: Rows, seed: int) -> Synthetic:
        return Synthetic(train, Rows(SCHEMA.empty_table(), "no rows"), {}, self.settings)
