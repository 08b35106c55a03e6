"""The saved classifier. Each model is a subclass that names its recipe."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa

from nlplab.context import Context
from nlplab.data.splits import Splits
from nlplab.data.tokenizer import Tokenizer
from nlplab.files import read_json
from nlplab.predictor import Predictor
from nlplab.pretrained import ENCODER
from nlplab.task import Task

from .. import report
from ..augmenters.augmenter import Augmenter
from ..pipeline import Pipeline
from ..task import Augmentation
from .export import export
from .network import Network
from .recipe import Recipe


class Classifier(Predictor):
    recipe: type[Recipe]
    task: Augmentation

    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        super().__init__(task, folder, context)
        task.config.check_range("model.max_length", 3, whole=True)
        self.network, positions = Network.load(folder), read_json(folder / "model.json")["positions"]
        self.network.encoder.settle(context, first_only=self.network.pooling == "first")
        self.tokenizer = Tokenizer(folder / ENCODER, min(task.config.model.max_length, positions))

    def predict_table(self, rows: pa.Table) -> pa.Table:
        tokens, cut = self.tokenizer.encode(rows["text"].to_pylist())
        self.tally(f"cut to {self.tokenizer.max_length} tokens (model.max_length)", cut)
        return self.task.with_fallback(self.network.predict(tokens, self.context.hardware), self)

    def export(self, folder: Path) -> str:
        return export(self.network.cpu(), self.tokenizer, folder)

    @classmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        assert isinstance(task, Augmentation)
        task.pipeline = Pipeline(Augmenter.of(task.config, context), cls.recipe.of(task.config, context))
        stage, synthetic = task.pipeline.fit(context, splits, task.config.seed)
        task.generated = report.examples(splits.train.table, synthetic.rows.table)
        context.counts |= {"new_rows": len(synthetic.rows), **{f"new_rows_{k}": n for k, n in synthetic.counts.items()}}
        return stage.path
