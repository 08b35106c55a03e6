"""model=ensemble: a blend of members, which are trained here or taken from finished runs."""

from __future__ import annotations

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context, copy_model
from nlplab.data.rows import Rows, texts
from nlplab.data.splits import Splits
from nlplab.errors import UserError
from nlplab.files import read_json, write_json
from nlplab.keys import digest
from nlplab.reports.sections import Intervals, Section, Table
from nlplab.reports.terminal import note
from nlplab.stats.bootstrap import resample
from nlplab.task import Task

from .bert import add_top
from .blend import METHODS, Blend
from .members import MANIFEST, Part, finished_parts, saved_parts, trained_parts
from .metrics import JigsawScorer, objective
from .model import Model, Scores, ToxicityPredictor, score_all
from .tops import Tops


class Ensemble(ToxicityPredictor):
    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        super().__init__(task, folder, context)
        parts, saved = saved_parts(folder), read_json(folder / MANIFEST)
        self.models = [part.load(task.config.task.max_windows, context) for part in parts]
        self.names = [name for part in parts for name in part.names]
        self.blend, self.dev_merits = Blend(**saved["blend"]), saved["dev"]
        self._tested: tuple[pa.Table, np.ndarray] | None = None  # in training: the last split, and the members' scores
        self._collected: list[np.ndarray] | None = None

    @classmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        config, model = task.config, task.config.model
        config.check_choice("model.blend", METHODS)
        config.check_choice("model.weights", ("fitted", "equal"))
        config.check_range("model.power", 0.1, 10)
        config.check_range("model.copies", 1, whole=True)
        parts = [*finished_parts(config, splits), *trained_parts(task, splits, context)]
        if not parts:
            raise UserError("The ensemble has no members. Raise a count in model.members, or add model.runs=[A,B].")
        if model.weights == "fitted":
            note("The blend's weights were fitted on dev, which flatters the dev scores. Judge it by test.")
        labels = task.items(splits.dev.table, pa.table({"prediction": np.zeros(len(splits.dev))}))
        return context.stage(
            "blend",
            _blend,
            on_devices=True,
            parts=parts,
            dev=splits.dev,
            labels={name: labels[name].to_numpy() for name in labels.column_names if name not in ("score", "flagged")},
            settings=model.only("blend", "power", "weights").replace(
                **config.task.only("max_windows", "min_identity_rows")
            ),
        ).path

    def combine(self, members: list[Scores]) -> Scores:
        targets = np.array([member["target"] for member in members])
        if self._collected is not None:
            self._collected.append(targets)
        others = dict.fromkeys(name for member in members for name in member if name != "target")
        means = {name: np.mean([member[name] for member in members if name in member], 0) for name in others}
        return {"target": self.blend(targets), **means}

    def predict_rows(self, rows: pa.Table) -> pa.Table:
        self._collected = [] if self.context.training else None
        predictions = super().predict_rows(rows)
        if self._collected:
            self._tested, self._collected = (rows, np.hstack(self._collected)), None
        return predictions

    def sections(self) -> list[Section]:
        """What each member scores alone on test, and what the blend loses without it."""
        assert self._tested
        (rows, scores), task = self._tested, self.task
        items = task.items(rows, pa.table({"prediction": self.blend(scores)}))

        def scorer(predictions: np.ndarray) -> JigsawScorer:
            return task.scorer(items.set_column(items.column_names.index("score"), "score", [predictions]))

        whole = task.scorer(items)
        if not (metric := objective(whole.values())) or len(self.names) == 1:
            return []
        without = [scorer(self.blend.without(member)(scores)) for member in range(len(scores))]
        samples = [one[metric] for one in resample([whole, *without], task.config.report.resamples)]
        body, bars = [], []
        for index, name in enumerate(self.names):
            adds = whole.values()[metric] - without[index].values()[metric]
            low, high = np.nanpercentile(samples[0] - samples[index + 1], [2.5, 97.5]).tolist()
            alone = scorer(scores[index]).values()[metric]
            body.append([name, self.blend.weights[index], self.dev_merits[index], alone, adds])
            bars.append((name, adds, min(low, adds), max(high, adds)))
        caption = (
            "Alone: the member's final_score, or its auc on a split without a bias score. "
            f"Adds: the blend's test {metric} minus that of the blend without the member."
        )
        return [
            Table("Members", ["member", "weight", "alone on dev", "alone on test", "adds"], body, caption=caption),
            Intervals("What each member adds", f"test {metric}, with its paired 95% interval", bars, reference=0),
        ]

    def export(self, folder: Path) -> str:
        raise UserError("An ensemble has no export. Export a run of model=bert or model=lstm, or use nlplab.load(RUN).")


def _blend(
    context: Context, folder: Path, parts: list[Part], dev: Rows, labels: dict[str, np.ndarray], settings: Settings
) -> dict[str, Any]:
    def merit(predictions: np.ndarray) -> float:
        values = JigsawScorer(pa.table({**labels, "score": predictions}), settings.min_identity_rows).values()
        return values[name] if (name := objective(values)) else math.nan

    packed = ranks.once(lambda: _pack(parts, folder, context))
    models = [part.load(settings.max_windows, context) for part in packed]
    batches = (score_all(models, batch)[0] for batch in texts(dev.table, "text"))
    scores = np.hstack([[member["target"] for member in members] for members in batches])
    blend = Blend.equal(settings.blend, settings.power, scores)
    if settings.weights == "fitted":
        blend = blend.fitted(scores, merit)
    if ranks.rank() == 0:
        listed = [{"names": part.names, "model": part.model} for part in packed]
        merits = [None if math.isnan(value) else value for value in map(merit, scores)]
        write_json(folder / MANIFEST, {"parts": listed, "blend": asdict(blend), "dev": merits})
    return {"weights": blend.weights}


def _pack(parts: list[Part], folder: Path, context: Context) -> list[Part]:
    """Copy the parts into one folder. Of a part whose trunk is there already, only the tops are kept."""
    packed: dict[str | int, Part] = {}
    for index, part in enumerate(parts):
        model = part.load(1, context)
        key = _trunk_key(part, model) or index
        if key in packed:
            assert isinstance(model.network, Tops)
            for member, outputs in zip(model.network.classifiers(), model.outputs, strict=True):
                add_top(packed[key].folder, member, outputs)
            packed[key].names.extend(part.names)
        else:
            packed[key] = Part(folder / f"part-{len(packed)}", list(part.names), part.model)
            copy_model(part.folder, packed[key].folder)
    return list(packed.values())


def _trunk_key(part: Part, model: Model) -> str | None:
    """Equal for models that turn any text into the same trunk states, and have the same layers above."""
    encoder: Any = model.network.classifiers()[0].encoder if isinstance(model.network, Tops) else None
    if not getattr(encoder, "trunk", None):
        return None
    frozen = (weight.numpy(force=True) for weight in encoder.parameters() if not weight.requires_grad)
    weights = [xxhash.xxh3_128_hexdigest(weight.data) for weight in frozen]
    return digest([weights, encoder.shape, encoder.pooler is None, model.windows.tokenizer, part.model])
