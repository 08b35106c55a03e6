"""model=ulmfit: pre-train a language model, fine-tune it on the questions, then train the pair classifier."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.columns import Column
from nlplab.data.rows import Rows, read_rows
from nlplab.data.sources import locate
from nlplab.data.splits import Splits, sample_rows
from nlplab.data.tables import TableReader
from nlplab.data.tokenizer import Tokenizer
from nlplab.data.tokens import Tokens
from nlplab.errors import UserError
from nlplab.nn.weights import save_weights, without_weights
from nlplab.pretrained import ENCODER
from nlplab.reports.terminal import counted, note
from nlplab.stages import Stage
from nlplab.task import Task

from ..bi_encoder import BiEncoder
from ..examples import Examples, question_rows
from ..head import PairHead, check_head
from ..lesson import Lesson
from ..matcher import BiMatcher
from .awd_lstm import AwdLstm
from .vocabulary import build_vocabulary, remap

WEIGHTS = "weights.safetensors"
CORPUS_COLUMN = Column("text", ("text",), if_missing="A corpus is a .txt file, or a table with that column.")
MAX_TEXT_TOKENS = 100_000  # an LSTM has no positions to run out of


class Ulmfit(BiMatcher):
    def load_network(self) -> BiEncoder:
        with without_weights():
            network = _network(self.tokenizer, self.saved)
        network.load_state_dict(load_file(self.folder / WEIGHTS), assign=True)
        assert isinstance(network.tower, AwdLstm)
        network.tower.settle(self.context.hardware)
        return network

    @classmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        config, model = task.config, task.config.model
        _check(config)
        lm, start = model.language_model, None
        shared = {"sizes": model.sizes, "lm": lm.only("window", "activation_penalty", "change_penalty", "dropout")}

        def training(phase: Settings) -> Settings:
            # This budget cuts no batch, but has all windows sorted together: an LSTM pays for its padding.
            batches = lm.only("batch_size", "micro_batch_tokens").replace(batch_tokens=lm.batch_size * lm.window)
            return task.training(max_epochs=phase.epochs, lr=phase.lr, accumulate_grad_batches=1, **batches)

        if corpus := _corpus(task, context):
            words = _tokenizer(context, corpus, model.vocabulary, MAX_TEXT_TOKENS)
            tokens, cut = words.encode_rows(context, "corpus", corpus, ["text"])
            if cut:
                note(f"Cut {counted(cut, 'corpus text')} to {MAX_TEXT_TOKENS:,} words. Give a paragraph a line.")
            inputs = {"start": None, "tokenizer": words, "train": tokens, "dev": None, "rates": None, **shared}
            steps = training(model.pretrain)
            start = context.stage("pretrain", _learn_language, on_devices=True, training=steps, **inputs)
        else:
            note("This ULMFiT is not pre-trained. Name a corpus with model.pretrain.files= or model.pretrain.name=.")
        tokenizer = _tokenizer(context, question_rows(splits.train)[0], model.vocabulary, model.max_length)
        train, dev = (Examples.apart(context, name, splits.named()[name], tokenizer) for name in ("train", "dev"))
        if model.finetune.epochs:
            inputs = {"start": start, "tokenizer": tokenizer, "train": train.tokens, "dev": dev.tokens, **shared}
            # Lower rates for lower layers protect what pre-training taught; without it they only slow learning.
            steps, rates = training(model.finetune), model.rates if start else None
            start = context.stage("finetune", _learn_language, on_devices=True, training=steps, rates=rates, **inputs)
        dropout = {name: rate * model.dropout_scale for name, rate in model.dropout.items()}
        return context.stage(
            "classifier",
            _learn_pairs,
            on_devices=True,
            start=start,
            tokenizer=tokenizer,
            lesson=Lesson.of(train, dev, config.task),
            shape=Settings({"sizes": model.sizes, "dropout": dropout, "head": model.head}),
            schedule=model.only("rates", "gradual_unfreezing"),
            training=task.training(),
        ).path


def _check(config: Settings) -> None:
    check_head(config)
    counts = ("sizes.embedding", "sizes.hidden", "sizes.layers", "vocabulary.min_count", "pretrain.epochs")
    for key in (*counts, *(f"language_model.{key}" for key in ("window", "batch_size", "micro_batch_tokens"))):
        config.check_range(f"model.{key}", 1, whole=True)
    for key, low in (("vocabulary.size", 3), ("max_length", 5), ("finetune.epochs", 0)):
        config.check_range(f"model.{key}", low, whole=True)
    config.check_range("model.pretrain.max_rows", 1, whole=True, optional=True)
    for key in ("pretrain.lr", "finetune.lr", "language_model.activation_penalty", "language_model.change_penalty"):
        config.check_range(f"model.{key}", 0)
    for key in ("layer_ratio", "peak_ratio"):
        config.check_range(f"model.rates.{key}", 1)
    config.check_range("model.rates.cut_share", 0.001, 0.999)
    config.check_range("model.dropout_scale", 0, 1)
    for name in config.model.dropout:
        config.check_range(f"model.dropout.{name}", 0, 0.99)
        config.check_range(f"model.language_model.dropout.{name}", 0, 0.99)


def _corpus(task: Task, context: Context) -> Rows | None:
    pretrain, data = task.config.model.pretrain, task.config.data
    reader, sources = TableReader((CORPUS_COLUMN,), data.encoding), list(map(str, pretrain.files))
    if pretrain.name and not sources:
        hub = data.replace(kind="hub", train=None, dev=None, test=None, **pretrain.only("name", "subset", "revision"))
        sources = locate(type(task)(task.config.replace(data=hub)), context, reader)["train"]
        if not sources:
            raise UserError(f"model.pretrain.name={pretrain.name} has no train split. Name another data set.")
    return sample_rows(read_rows(context, "corpus", reader, sources), pretrain.max_rows, data.seed) if sources else None


def _tokenizer(context: Context, rows: Rows, limits: Settings, max_length: int) -> Tokenizer:
    return Tokenizer(context.stage("vocabulary", build_vocabulary, rows=rows, limits=limits).path / "files", max_length)


def _network(tokenizer: Tokenizer, shape: Settings) -> BiEncoder:
    tower = AwdLstm(tokenizer.backend.get_vocab_size(), shape.sizes, shape.dropout)
    return BiEncoder(tower, PairHead(tower.state_width, tower.vector_width, shape.head, shape.dropout.output))


def _inherited(start: Stage, tokenizer: Tokenizer) -> dict[str, torch.Tensor]:
    """An earlier language model's weights, for the words of `tokenizer`."""
    weights = load_file(start.path / WEIGHTS)
    old, new = (words.backend.get_vocab() for words in (Tokenizer(start.path / ENCODER, MAX_TEXT_TOKENS), tokenizer))
    return weights | {name: remap(weights[name], old, new) for name in ("tower.embedding.weight", "bias")}


def _save(folder: Path, module: torch.nn.Module, tokenizer: Tokenizer) -> None:
    if ranks.rank() == 0:
        tokenizer.save(folder / ENCODER)
        # On a GPU an LSTM's weights are views of one buffer, which safetensors refuses.
        save_weights({name: tensor.clone() for name, tensor in module.state_dict().items()}, folder / WEIGHTS)


def _learn_language(
    context: Context,
    folder: Path,
    start: Stage | None,
    tokenizer: Tokenizer,
    train: Tokens,
    dev: Tokens | None,
    sizes: Settings,
    lm: Settings,
    rates: Settings | None,
    training: Settings,
) -> dict[str, Any]:
    from nlplab.training.fit import fit  # Lightning takes seconds to import, and prediction does without it

    from .learners import LanguageModelLearner

    torch.manual_seed(training.seed)
    tower = AwdLstm(tokenizer.backend.get_vocab_size(), sizes, lm.dropout)
    learner = LanguageModelLearner(tower, train, dev, lm, rates)
    if start:
        learner.load_state_dict(_inherited(start, tokenizer))
    facts = fit(context, folder, learner, training)
    _save(folder, learner, tokenizer)
    return facts


def _learn_pairs(
    context: Context,
    folder: Path,
    start: Stage | None,
    tokenizer: Tokenizer,
    lesson: Lesson,
    shape: Settings,
    schedule: Settings,
    training: Settings,
) -> dict[str, Any]:
    from ..learner import fit_pairs
    from .learners import ClassifierLearner

    torch.manual_seed(training.seed)
    network = _network(tokenizer, shape)
    if start:
        weights = _inherited(start, tokenizer)
        network.tower.load_state_dict({name: weights[f"tower.{name}"] for name in network.tower.state_dict()})
    learner = ClassifierLearner(network, lesson, schedule.rates, schedule.gradual_unfreezing, training.seed)
    facts = fit_pairs(context, folder, learner, training, positions=MAX_TEXT_TOKENS, **shape)
    _save(folder, network, tokenizer)
    return facts
