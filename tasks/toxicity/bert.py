"""model=bert: a pretrained encoder, mostly frozen, with a linear head on its pooled first token.

A saved model holds `encoder/` and `head.safetensors`. In an ensemble, each further member on the same frozen trunk
adds a `top-N.safetensors`.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.splits import Splits
from nlplab.data.tokenizer import Tokenizer
from nlplab.files import read_json, write_json
from nlplab.nn.bert import Shape
from nlplab.nn.encoder import Encoder
from nlplab.nn.weights import save_weights
from nlplab.pretrained import ENCODER, Pretrained
from nlplab.stages import Stage
from nlplab.task import Task

from .examples import Examples, training_rows
from .model import Model, SingleModel
from .preprocess import PUNCTUATION_MODES, Preprocess
from .pretrain import adapt, check_pretraining
from .targets import OUTPUT_KEYS, ROW_KEYS, Targets
from .tops import Classifier, Tops
from .windows import Windows

FROZEN_SHARE = 10 / 12


class Bert(SingleModel):
    @staticmethod
    def load(folder: Path, model: Settings, max_windows: int, context: Context) -> Model:
        saved = read_json(folder / "model.json")
        outputs = [saved["targets"], *saved.get("tops", [])]
        first = Classifier(Encoder.load(folder / ENCODER), len(outputs[0]))
        first.head.load_state_dict(load_file(folder / "head.safetensors"))
        first.encoder.freeze(saved["frozen_layers"], context, cached=context.training)
        network = Tops(first, [len(names) for names in outputs[1:]])
        for number, member in enumerate(network.classifiers()[1:], 1):
            member.load_state_dict(load_file(folder / f"top-{number}.safetensors"), strict=False)
        for member in network.classifiers():
            member.encoder.settle(context, first_only=True)
        windows = Windows(Tokenizer(folder / ENCODER, min(model.max_length, saved["positions"])), max_windows)
        encoder = Pretrained(str(folder / ENCODER), None, "", {})
        return Model(network, outputs, Preprocess(**model.preprocess), windows, context.hardware, encoder)

    @classmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        return train_together([task], splits, context).path

    def export(self, folder: Path) -> str:
        from .export import export_encoder

        return export_encoder(self.models[0], self.exported_outputs(), self.task.threshold, folder)


def check(config: Settings) -> tuple[Pretrained, int]:
    """Refuse bad settings. Returns the encoder, and the number of its layers to freeze."""
    config.check_choice("model.preprocess.punctuation", PUNCTUATION_MODES)
    config.check_range("model.max_length", 3, whole=True)
    config.check_range("model.dropout", 0, 0.99)
    check_pretraining(config)
    pretrained = Pretrained.find(config.model.name)
    config.check_range("model.frozen_layers", 0, pretrained.depth, whole=True, optional=True)
    scaled = min(round(FROZEN_SHARE * pretrained.depth), pretrained.depth - 1)
    return pretrained, scaled if config.model.frozen_layers is None else config.model.frozen_layers


def has_trunk(pretrained: Pretrained, frozen: int) -> bool:
    """Whether the frozen layers run apart from the rest, so that members can share them."""
    from transformers import AutoConfig

    return bool(frozen and Shape.of(pretrained.load(AutoConfig).to_dict()))


def train_together(members: Sequence[Task], splits: Splits, context: Context) -> Stage:
    """One training for members that differ in no more than `OUTPUT_KEYS`. The first one's seed drives it."""
    task, model = members[0], members[0].config.model
    pretrained, frozen = check(task.config)
    rows = training_rows(task, splits, context)
    tokenizer = Tokenizer.from_pretrained(context, pretrained, min(model.max_length, pretrained.max_length))
    preprocess = Preprocess(**model.preprocess)
    if model.pretrain.epochs:
        pretrained = adapt(task, splits, context, pretrained, tokenizer, preprocess)
    return context.stage(
        "fit",
        _fit,
        on_devices=True,
        pretrained=pretrained,
        tokenizer=tokenizer,
        examples=Examples.encode(context, rows, tokenizer, preprocess),
        model=Settings({"frozen_layers": frozen, "dropout": model.dropout}),
        task=task.config.task.only(*ROW_KEYS),
        members=[member.config.task.only(*OUTPUT_KEYS) for member in members],
        training=task.training(),
    )


def add_top(folder: Path, member: Classifier, outputs: list[str]) -> None:
    """Add a member to the saved model that holds its trunk."""
    saved = read_json(folder / "model.json")
    tops = [*saved.get("tops", []), outputs]
    save_weights(member.top(), folder / f"top-{len(tops)}.safetensors")
    write_json(folder / "model.json", {**saved, "tops": tops})


def _fit(
    context: Context,
    folder: Path,
    pretrained: Pretrained,
    tokenizer: Tokenizer,
    examples: Examples,
    model: Settings,
    task: Settings,
    members: list[Settings],
    training: Settings,
) -> dict[str, Any]:
    from nlplab.training.fit import fit  # Lightning takes seconds to import, and prediction does without it

    from .learner import MembersLearner, ToxicityLearner

    targets = [Targets.of(examples.rows["train"].table, task.replace(**member)) for member in members]
    torch.manual_seed(training.seed)
    first = Classifier(Encoder.from_pretrained(pretrained), len(targets[0].names), model.dropout)
    first.encoder.freeze(model.frozen_layers, context, cached=True)
    network = Tops(first, [len(one.names) for one in targets[1:]])
    for member, own in zip(network.classifiers(), targets, strict=True):
        _start_head(member.head, own, pretrained.run_model)
    learner = (MembersLearner if members[1:] else ToxicityLearner)(network, examples, targets, task)
    facts = fit(context, folder, learner, training)
    if ranks.rank() == 0:
        first.encoder.save(folder / ENCODER)
        tokenizer.save(folder / ENCODER)
        save_weights(first.head.state_dict(), folder / "head.safetensors")
        saved = {"targets": targets[0].names, "frozen_layers": model.frozen_layers, "positions": pretrained.max_length}
        write_json(folder / "model.json", saved)
        for member, own in zip(network.classifiers()[1:], targets[1:], strict=True):
            add_top(folder, member, own.names)
    return facts


@torch.no_grad()
def _start_head(head: nn.Linear, targets: Targets, earlier_model: Path | None) -> None:
    """Each output starts at its base rate, or where an earlier run left the output of that name."""
    head.bias.copy_(torch.from_numpy(targets.base_rates()).logit())
    if earlier_model and (earlier_model / "head.safetensors").exists():
        names, weights = (
            read_json(earlier_model / "model.json").get("targets", []),
            load_file(earlier_model / "head.safetensors"),
        )
        for index, name in enumerate(targets.names):
            if name in names:
                head.weight[index], head.bias[index] = (weights[part][names.index(name)] for part in ("weight", "bias"))
