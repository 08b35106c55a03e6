"""model=bert: metric learning on the duplicate graph, then the pair head in phases. Each is a stage."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.rows import Rows, text_hashes
from nlplab.data.splits import Splits
from nlplab.data.tokenizer import Tokenizer
from nlplab.errors import UserError
from nlplab.nn.encoder import FastEncoder
from nlplab.nn.weights import save_weights
from nlplab.pretrained import ENCODER, Pretrained
from nlplab.reports.terminal import counted, note
from nlplab.stages import Stage
from nlplab.task import Task

from .auto import auto_training
from .bert_tower import POOLINGS, BertTower
from .bi_encoder import BiEncoder
from .examples import Examples, question_rows
from .export import write_sentence_transformer
from .graph import DuplicateGraph
from .head import PairHead, check_head
from .lesson import Lesson
from .matcher import BiMatcher
from .prior import labels_of, weighted_rate
from .texts import is_blank

HEAD = "head.safetensors"
COLLAPSED = 1e-3  # the mean cosine distance of dev pairs below which the vectors are all but one point


class Bert(BiMatcher):
    def load_network(self) -> BiEncoder:
        network = _network(self.folder, self.saved)
        assert isinstance(network.tower, BertTower)
        network.tower.settled(self.context)
        return network

    def export(self, folder: Path) -> str:
        assert isinstance(self.network.tower, BertTower)
        write_sentence_transformer(self.folder / ENCODER, self.network.tower, self.tokenizer.max_length, folder)
        return "Load it with sentence_transformers.SentenceTransformer(FOLDER). The pair head stays with the run."

    @classmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        config, model = task.config, task.config.model
        _check(config)
        pretrained = Pretrained.find(model.name)
        tokenizer = Tokenizer.from_pretrained(context, pretrained, min(model.max_length, pretrained.max_length))
        train, dev = (Examples.apart(context, name, splits.named()[name], tokenizer) for name in ("train", "dev"))
        start: Pretrained | Stage = pretrained
        training = auto_training(task, pretrained, len(train))
        if model.metric.loss != "none":
            metric = model.metric
            steps = training.replace(max_epochs=metric.epochs, batch_size=metric.batch_size, accumulate_grad_batches=1)
            data = {"rows": splits.train, "train": train, "dev": dev, "metric": metric, "pooling": model.pooling}
            start = context.stage(
                "metric", _learn_metric, on_devices=True, pretrained=pretrained, training=steps, **data
            )

        shape = Settings({"pooling": model.pooling, "head": model.head, "positions": pretrained.max_length})
        lesson, best = Lesson.of(train, dev, config.task), np.inf
        weighted = replace(lesson, rate=weighted_rate(float(train.labels.mean()), model.positive_weight))
        for name, epochs, share, taught in (
            ("frozen", model.frozen_epochs, 1.0, lesson),
            ("pairs", training.max_epochs, 1.0, lesson),
            ("late", model.late_epochs, model.late_share, lesson),
            ("weighted", model.weighted_epochs, model.late_share, weighted),
        ):
            if not epochs:
                continue
            # The frozen phase has no use for the encoder's rate, so a sweep over that shares it.
            rates = {"head": share * model.head_lr, "encoder": 0 if name == "frozen" else share * training.lr}
            steps = training.replace(max_epochs=epochs, lr=rates["head"])
            data = {"lesson": taught, "tokenizer": tokenizer, "shape": shape, "encoder_lr": rates["encoder"]}
            data["n_pair"] = Settings({"weight": model.n_pair_weight, "scale": model.metric.scale})
            data["dropout"] = model.encoder_dropout and name != "frozen"
            stage = context.stage(name, _learn_pairs, on_devices=True, start=start, training=steps, **data)
            loss = stage.info.get("dev", {}).get("log_loss", -np.inf)
            if model.keep_best and loss > best and taught is lesson:
                note(f"The {name} phase raised the dev log loss from {best:.4f} to {loss:.4f}, so it is left out.")
            else:
                start, best = stage, loss
        assert isinstance(start, Stage)
        return start.path


def _check(config: Settings) -> None:
    check_head(config)
    config.check_choice("model.pooling", POOLINGS)
    config.check_choice("model.metric.loss", ("triplet", "n_pair", "none"))
    config.check_range("model.max_length", 5, whole=True)
    for key in ("metric.epochs", "metric.batch_size", "metric.negatives"):
        config.check_range(f"model.{key}", 1, whole=True)
    config.check_range("model.metric.max_pairs", 1, whole=True, optional=True)
    for key in ("frozen_epochs", "late_epochs", "weighted_epochs"):
        config.check_range(f"model.{key}", 0, whole=True)
    for key in ("head_lr", "late_share", "positive_weight", "metric.margin", "metric.scale"):
        config.check_range(f"model.{key}", 1e-9)
    config.check_range("model.n_pair_weight", 0)
    if config.model.metric.loss == "n_pair":
        config.check_range("model.metric.batch_size", 2, whole=True)
    if config.model.weighted_epochs and config.task.correction != "shift":
        raise UserError(
            f"model.weighted_epochs and task.correction={config.task.correction} would both correct the prior. "
            "Set model.weighted_epochs=0 or task.correction=shift."
        )


def _network(source: Pretrained | Path, shape: Settings) -> BiEncoder:
    """From pretrained weights or a phase's folder. The head is new unless the folder has one."""
    tower = BertTower.open(source / ENCODER if isinstance(source, Path) else source, shape.pooling)
    head = PairHead(tower.state_width, tower.vector_width, shape.head)
    if isinstance(source, Path) and (source / HEAD).exists():
        head.load_state_dict(load_file(source / HEAD))
    return BiEncoder(tower, head)


def training_graph(rows: Rows) -> DuplicateGraph:
    """Over the numbers of `question_rows`. Spellings that differ in case or spacing are one question."""
    questions, pairs = question_rows(rows)
    _, first, same = np.unique(text_hashes(questions.table, "text"), return_index=True, return_inverse=True)
    usable = ~is_blank(questions.table["text"]).to_numpy()[pairs].any(1)  # "" would join unrelated buckets
    if not usable.all():
        note(f"The duplicate graph leaves out {counted(int((~usable).sum()), 'pair')} with an empty question.")
    labels = labels_of(rows.table)[usable]
    graph = DuplicateGraph(first[same][pairs[usable]], labels) if labels.any() else None
    if graph is None or len(graph.sizes) < 2 or graph.sizes.max() < 2:
        raise UserError(
            "Metric learning needs two different questions that are duplicates, and a third that is not linked to "
            "them by duplicate pairs. Check the labels, or set model.metric.loss=none."
        )
    if graph.contradictions:
        found = counted(graph.contradictions, "non-duplicate pair")
        note(f"Found {found} whose questions other pairs join as duplicates. Metric learning ignores them.")
    return graph


def draw_tuples(graph: DuplicateGraph, metric: Settings, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of an anchor, a positive and, for triplets, the negatives; and each row's bucket."""
    random = np.random.default_rng(seed)
    tuples, buckets = graph.positive_pairs(metric.max_pairs, random)
    if metric.loss == "triplet":
        tuples = np.hstack([tuples, graph.negatives(buckets, metric.negatives, metric.linked_negatives, random)])
    return tuples, buckets


def _learn_metric(
    context: Context,
    folder: Path,
    pretrained: Pretrained,
    pooling: str,
    rows: Rows,
    train: Examples,
    dev: Examples,
    metric: Settings,
    training: Settings,
) -> dict[str, Any]:
    from nlplab.training.fit import fit  # Lightning takes seconds to import, and prediction does without it

    from .learner import defined
    from .metric_learning import MetricLearner

    graph = training_graph(rows)
    tuples, buckets = draw_tuples(graph, metric, training.seed)
    torch.manual_seed(training.seed)
    tower = BertTower.open(pretrained, pooling)
    facts = defined(fit(context, folder, MetricLearner(tower, train.tokens, tuples, buckets, dev, metric), training))
    if "dev" in facts and facts["dev"]["cosine_distance"] < COLLAPSED:
        note("The vectors have collapsed: all dev pairs point the same way. Lower optim.lr, or use model.pooling=mean.")
    if ranks.rank() == 0:
        tower.encoder.save(folder / ENCODER)
    drawn = {"pairs_drawn": len(tuples), "triplets_drawn": len(tuples) * (tuples.shape[1] - 2)}
    return {**facts, "graph": graph.counts() | drawn}


def _learn_pairs(
    context: Context,
    folder: Path,
    start: Pretrained | Stage,
    tokenizer: Tokenizer,
    lesson: Lesson,
    shape: Settings,
    encoder_lr: float,
    dropout: bool,
    n_pair: Settings,
    training: Settings,
) -> dict[str, Any]:
    """Each phase has an optimiser and a schedule of its own, so none misses the thawed encoder or ends early."""
    from .learner import fit_pairs
    from .metric_learning import JointLearner

    torch.manual_seed(training.seed)
    network = _network(start.path if isinstance(start, Stage) else start, shape)
    assert isinstance(network.tower, BertTower)
    encoder = network.tower.encoder
    encoder.uses_dropout = dropout
    if not encoder_lr:
        encoder.requires_grad_(False)
        if isinstance(encoder, FastEncoder):  # its states are then cached, for any other head on this encoder
            encoder.freeze(encoder.depth, context, cached=True)
    learner = JointLearner(network, encoder_lr / training.lr, lesson, n_pair, training.seed)
    facts = fit_pairs(context, folder, learner, training, **shape)
    if ranks.rank() == 0:
        encoder.save(folder / ENCODER)
        tokenizer.save(folder / ENCODER)
        save_weights(network.head.state_dict(), folder / HEAD)
    return facts
