"""Trains any model of the graph in plan.py, after those that it needs. Each is a stage, so none is repeated."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.rows import Rows
from nlplab.data.splits import Splits
from nlplab.files import read_json
from nlplab.reports.terminal import note
from nlplab.stages import Stage
from nlplab.task import Task

from ..metrics import dev_bleu
from ..network import Shape
from ..search import Search
from ..transformer import starting_point, train_transformer, with_noam
from .agreement import fit_agreement
from .back_translation import back_translate, real_copies
from .deliberation_learner import fit_deliberation
from .direction import Direction
from .drawing import search_for
from .dual_learning import DIRECTIONS, fit_dual
from .plan import ANSWER, Node, Step, in_order
from .schedule import SCHEDULE_KEYS, continued, for_member
from .settings import DUAL


@dataclass(frozen=True)
class System:
    folder: Path
    rows: Rows  # what it last learnt from, in its own direction
    seconds: dict[str, float]  # of every stage behind it, by key
    steps: int | None = None  # that its weights have had in all; unknown if they come from model.name
    bleu: float | None = None  # on dev
    stalled: bool = False  # more joint training would not help

    @classmethod
    def of(cls, stage: Stage, rows: Rows, before: System | None, metric: str = "bleu") -> System:
        """The result of a training that went on from the weights of `before`, if any."""
        earlier = before.steps if before else 0
        steps = None if earlier is None else earlier + stage.info["steps"]
        return cls(stage.path, rows, {stage.key: stage.seconds}, steps, dev_bleu(stage.info, metric))


class Pipeline:
    def __init__(self, task: Task, splits: Splits, context: Context) -> None:
        self.task, self.context = task, context
        self.model: Settings = task.config.model
        self.start = cache(partial(starting_point, task, splits, context))
        self.forward, self.backward = (Direction(task, splits, context, self.start, way) for way in (False, True))
        self.systems: dict[Node, System] = {}

    def steps(self, wanted: Iterable[Node]) -> list[Step]:
        nodes = in_order(wanted)
        for node in nodes:
            _ = self._direction(node).recipe  # a tokenizer that the backward direction lacks must show now
        return [
            Step(node.name, node.purpose, partial(self.system, node), [one.name for one in node.needs[:1]])
            for node in nodes
        ]

    def system(self, node: Node) -> System:
        if node not in self.systems:
            if node.step == node.before.step == "jt" and self.system(node.before).stalled:
                return self.system(node.before)
            needed = [self.system(one) for one in node.needs]
            builders: dict[str | None, Callable[..., System]] = {
                **{None: self._base, "r2l": self._right_to_left, "bt": self._back_translation, "jt": self._joint},
                **{"ar": self._agreement, ANSWER: self._agreement, "dn": self._deliberation, "more": self._more},
                **dict.fromkeys(DUAL, self._dual),
            }
            built = builders[node.step](node, *needed)
            seconds = {key: value for one in (*needed, built) for key, value in one.seconds.items()}
            self.systems[node] = replace(built, seconds=seconds)
        return self.systems[node]

    # One method for each technique

    def _base(self, node: Node) -> System:
        way = self._direction(node)
        if node == Node() and (given := self.start()[2]):
            return System(given, way.train, {})
        return self._train(node, way.train, way.shape, self._training(node))

    def _more(self, node: Node, before: System) -> System:
        """It sees as many pairs as back-translation would in its place."""
        way, settings, stretch = self._direction(node), self.model.back_translation, 1.0
        if way.has_text:
            real, sentences = len(way.train), len(way.text)
            stretch = (real * real_copies(real, sentences, settings.ratio) + sentences) / len(before.rows)
        return self._train(node, before.rows, before, continued(self._training(node), settings, stretch))

    def _right_to_left(self, node: Node, before: System) -> System:
        """It takes as many steps as `before` has had, or agreement would be credited with a better trained teacher."""
        shape, training = Shape(**read_json(before.folder / "shape.json")), self._training(node)
        opposite = replace(shape, right_to_left=not shape.right_to_left)
        return self._train(node, before.rows, opposite, training.replace(max_steps=before.steps or training.max_steps))

    def _back_translation(self, node: Node, before: System, generator: System) -> System:
        settings = self.model.back_translation
        return self._on_synthetic(node, before, generator, settings.method, 1, settings)

    def _joint(self, node: Node, before: System, generator: System) -> System:
        settings = self.model.joint_training
        after = self._on_synthetic(node, before, generator, "beam", settings.n_best, settings)
        if after.bleu is None or before.bleu is None or after.bleu > before.bleu:
            return after
        if node.before.step != "jt":  # the first round is the technique's result, whatever it gave
            return replace(after, stalled=True)
        note(f"Dev BLEU did not rise in {node.name}, so joint training ends with the round before it.")
        return replace(before, seconds=after.seconds, stalled=True)

    def _dual(self, node: Node, before: System, mirror: System) -> System:
        ways, starts = (self.forward, self.backward), [mirror, before] if node.backward else [before, mirror]
        dual = _objective(self.model.dual)
        dual |= {"dul": {"duality_weight": 0.0}, "dsl": {"lm_weight": 0.0}}.get(str(node.step), {})
        stage = self.context.stage(
            replace(node, backward=False).name,
            fit_dual,
            on_devices=True,
            starts=[start.folder for start in starts],
            train=self.forward.pairs(self.forward.train),
            dev=[way.dev for way in ways],
            text={} if node.step == "dsl" else {way.writes: way.text for way in ways},
            recipes=[way.recipe for way in ways],
            dual=dual,
            dropout=self.model.dropout,
            training=continued(self._training(node), self.model.dual),
        )
        both = System.of(stage, self._direction(node).train, before, "backward_" * node.backward + "bleu")
        return replace(both, folder=stage.path / DIRECTIONS[node.backward])

    def _agreement(self, node: Node, before: System, helper: System) -> System:
        return self._continue(node, before, fit_agreement, "agreement", helper=helper.folder)

    def _deliberation(self, node: Node, before: System) -> System:
        return self._continue(node, before, fit_deliberation, "deliberation")

    # What they share

    def _on_synthetic(
        self, node: Node, before: System, generator: System, method: str, n_best: int, own: Settings
    ) -> System:
        way, settings, training = self._direction(node), self.model.back_translation, self._training(node)
        search = search_for(Search(**way.recipe.decode), method, n_best, settings.beam)
        search = replace(search, allow_empty=False, margin=self.task.config.decode.margin)
        inputs = {"text": way.text, "model": generator.folder, "search": search, "tagged": settings.tagged}
        inputs |= {"max_length": self.model.max_length, "seed": training.seed}
        stage = self.context.stage(f"synthesise-{node.name}", back_translate, True, **inputs)
        real = [way.train] * real_copies(len(way.train), len(way.text), settings.ratio)
        rows = Rows.join([*real, Rows.open(stage.path / "rows.arrow", stage.key)])
        after = self._train(node, rows, before, continued(training, own))
        return replace(after, seconds={**after.seconds, stage.key: stage.seconds})

    def _train(self, node: Node, rows: Rows, start: Shape | System, training: Settings) -> System:
        name = "fit" if node == Node() else node.name  # as in a run without techniques, whose model it can reuse
        way = self._direction(node)
        before, weights = (start, start.folder) if isinstance(start, System) else (None, start)
        data, settings = {"train": way.pairs(rows), "dev": way.dev}, (self.model.dropout, way.recipe, training)
        return System.of(train_transformer(self.context, name, data, way.bpe, weights, *settings), rows, before)

    def _continue(self, node: Node, before: System, function: Callable[..., Any], section: str, **more: Path) -> System:
        way, own = self._direction(node), self.model[section]
        inputs = {"start": before.folder, "train": way.pairs(before.rows), "dev": way.dev, "recipe": way.recipe, **more}
        inputs |= {section: _objective(own), "dropout": self.model.dropout}
        stage = self.context.stage(node.name, function, True, **inputs, training=continued(self._training(node), own))
        return System.of(stage, before.rows, before)

    def _direction(self, node: Node) -> Direction:
        return self.backward if node.backward else self.forward

    def _training(self, node: Node) -> Settings:
        return for_member(self._base_training, node.member)

    @cached_property
    def _base_training(self) -> Settings:
        return with_noam(self.task.training(), self.forward.shape.width)


def _objective(section: Settings) -> Settings:
    return section.only(*(key for key in section if key not in SCHEDULE_KEYS))
