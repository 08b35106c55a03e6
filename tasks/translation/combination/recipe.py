"""Training a combination: which systems and helper models it needs, in which order."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from nlplab.context import Context
from nlplab.data.rows import Rows
from nlplab.data.splits import Splits, sample_rows
from nlplab.errors import UserError
from nlplab.runs import Run
from nlplab.stages import Stage

from ..bpe import Bpe
from ..filtering.sentvec import TrainedSentVec
from ..model import model_of
from ..search import Search
from ..task import Translation
from ..techniques.monolingual import language_model
from ..techniques.pipeline import Pipeline
from ..techniques.plan import Node, Step, show_plan
from ..techniques.settings import chains
from .features import NEEDS
from .leakage import check_runs
from .tuning import tune_weights

KINDS = ("transformer", "deliberation", "pretrained")
Model = tuple[Path, dict[str, float]]  # its folder, and the seconds of each stage behind it


class CombinationRecipe:
    def __init__(self, task: Translation, splits: Splits, context: Context) -> None:
        self.task, self.splits, self.context, self.model = task, splits, context, task.config.model
        self.pipeline = Pipeline(task, splits, context)
        self.nodes = {
            name + f" {member + 1}" * (member > 0): Node.of(chain, self.model, member)
            for name, chain in chains(task.config).items()
            for member in range(task.config.task.members)
        }
        self.runs = {str(name): model_of(task.config, str(name), KINDS) for name in self.model.runs}
        if shared := self.runs.keys() & self.nodes.keys():
            raise UserError(f"model.runs: {min(shared)} is also the name of a system. Write ./{min(shared)}.")
        check_runs(task.config, splits)
        self.needed = sorted({helper for name in self.model.features for helper in NEEDS.get(name, [])})
        # The helpers learn from back-translated text too if a system does, and are then trained for it already.
        stems = (node.chain[: node.chain.index("bt") + 1] for node in self.nodes.values() if "bt" in node.chain)
        stem = Node(next(stems, ()))
        helpers = {"r2l": stem.partner, "backward": stem.mirror if "jt" in self._steps() else Node(backward=True)}
        self.helper_nodes = {name: node for name, node in helpers.items() if name in self.needed}

    def run(self) -> Path:
        steps = self.pipeline.steps([*self.nodes.values(), *self.helper_nodes.values()])
        for name, purpose in (("lm", "n-gram language model"), ("sentvec", "sentence vectors")):
            steps += [Step(name, purpose, partial(self._helper, name))] * (name in self.needed)
        steps.append(Step("combination", "n-best lists of dev, and MIRA", self._combine))
        show_plan(self.context, steps)
        return self._combine().path

    def _steps(self) -> set[str]:
        return {step for node in self.nodes.values() for step in node.chain}

    def _helper(self, name: str) -> Model:
        if name in self.helper_nodes:
            system = self.pipeline.system(self.helper_nodes[name])
            return system.folder, system.seconds
        build: Callable[[], Stage] = self._language_model if name == "lm" else self._sentvec
        stage = build()
        return stage.path, {stage.key: stage.seconds}

    def _language_model(self) -> Stage:
        way = self.pipeline.forward
        corpora = [way.train, way.text] if way.has_text else [way.train]
        return self.context.stage("lm", _count, corpora=corpora, bpe=way.bpe, order=self.model.lm_order)

    def _sentvec(self) -> Stage:
        own = self.task.filter
        rows = sample_rows(self.splits.train, self.model.sentvec_pairs, self.task.config.data.seed)
        return TrainedSentVec.train(self.context, rows, own.languages, own.settings.sentvec, own.training)

    def _combine(self) -> Stage:
        config, models, systems = self.task.config, dict[str, Model](), list[dict[str, Any]]()
        for name, node in self.nodes.items():
            system = self.pipeline.system(node)
            models[f"system-{len(systems) + 1}"] = system.folder, system.seconds
            kind = "deliberation" if node.step == "dn" else "transformer"
            systems.append({"name": name, "kind": kind, "seconds": sum(system.seconds.values())})
        for name, folder in self.runs.items():
            run = Run(folder.parent)
            seconds = {stage["key"]: stage["seconds"] for stage in run.info["stages"] if "train_seconds" in stage}
            models[f"system-{len(systems) + 1}"] = folder, seconds
            systems.append({"name": name, "kind": run.choices["model"], "seconds": sum(seconds.values())})
        models |= {name: self._helper(name) for name in self.needed}
        total = sum({key: value for _, seconds in models.values() for key, value in seconds.items()}.values())
        return self.context.stage(
            "combination",
            tune_weights,
            on_devices=True,
            folders={name: folder for name, (folder, _) in models.items()},
            contents={"systems": systems, "features": list(self.model.features), "seconds": total},
            dev=self.splits.dev,
            search=Search(**config.decode),
            settings=self.model.only("n_best", "max_length", "mira"),
            tokenizer=self.task.bleu_tokenizer,
            seed=config.seed,
        )


def _count(context: Context, folder: Path, corpora: list[Rows], bpe: Bpe, order: int) -> None:
    language_model(corpora, "target", bpe, order).save(folder)
    bpe.save(folder)
