"""model=cross_encoder: one encoder reads both questions at once. More accurate, but nothing can be encoded ahead."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.splits import Splits
from nlplab.data.tokenizer import Tokenizer
from nlplab.data.tokens import Tokens
from nlplab.inference import map_rows
from nlplab.nn.encoder import Encoder
from nlplab.nn.weights import save_weights
from nlplab.pretrained import ENCODER, Pretrained
from nlplab.task import Task

from .auto import auto_training
from .examples import Examples
from .lesson import Lesson
from .matcher import Matcher


class CrossNetwork(nn.Module):
    def __init__(self, encoder: Encoder, dropout: float = 0.0, encoder_dropout: bool = False) -> None:
        super().__init__()
        encoder.uses_dropout = encoder_dropout
        self.encoder, self.head = encoder, nn.Sequential(nn.Dropout(dropout), nn.Linear(encoder.width, 1))

    def forward(self, tokens: Tokens, orders: np.ndarray) -> Tensor:
        """`orders` is (B, n): a pair's rows of `tokens`. Training draws one of them; otherwise they are averaged."""
        if self.training:
            orders = np.take_along_axis(orders, torch.randint(orders.shape[1], (len(orders), 1)).numpy(), 1)
        pooled = self.encoder.pooled(tokens.take(orders.ravel()))
        with torch.autocast(pooled.device.type, enabled=False):  # half-precision logits would tie
            return self.head(pooled.float()).view(orders.shape).mean(1)


class CrossEncoder(Matcher):
    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        super().__init__(task, folder, context)
        self.network = CrossNetwork(Encoder.load(folder / ENCODER))
        self.network.head.load_state_dict(load_file(folder / "head.safetensors"))
        self.network.to(context.hardware.device).eval().encoder.settle(context, first_only=True)

    def logits(self, rows: pa.Table) -> np.ndarray:
        # In alphabetical order, so that even a single pass does not depend on which question came first.
        questions = rows["question1"], rows["question2"]
        first, second = (pick(*questions).to_pylist() for pick in (pc.min_element_wise, pc.max_element_wise))
        tokens, cut = self.tokenizer.encode(first, second)
        self.tally(self.cut_remark, cut)
        if self.task.config.model.both_orders:
            tokens = Tokens.join([tokens, self.tokenizer.encode(second, first)[0]])
        orders = np.arange(len(tokens)).reshape(-1, len(rows)).T
        lengths = tokens.lengths[orders].sum(1)
        return map_rows(
            lambda batch: self.network(tokens, orders[batch]), lengths, self.context.hardware, in_pairs=True
        )

    @classmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        config, model = task.config, task.config.model
        config.check_range("model.max_length", 5, whole=True)
        config.check_range("model.dropout", 0, 0.99)
        config.check_range("model.head_lr", 1e-9)
        pretrained = Pretrained.find(model.name)
        tokenizer = Tokenizer.from_pretrained(context, pretrained, min(model.max_length, pretrained.max_length))
        train, dev = (Examples.together(context, name, splits.named()[name], tokenizer) for name in ("train", "dev"))
        return context.stage(
            "fit",
            _fit,
            on_devices=True,
            pretrained=pretrained,
            tokenizer=tokenizer,
            lesson=Lesson.of(train, dev, config.task),
            model=model.only("dropout", "encoder_dropout", "head_lr"),
            training=auto_training(task, pretrained, len(train)),
        ).path


def _fit(
    context: Context,
    folder: Path,
    pretrained: Pretrained,
    tokenizer: Tokenizer,
    lesson: Lesson,
    model: Settings,
    training: Settings,
) -> dict[str, Any]:
    from .learner import PairLearner, fit_pairs  # Lightning takes seconds to import, and prediction does without it

    torch.manual_seed(training.seed)
    network = CrossNetwork(Encoder.from_pretrained(pretrained), model.dropout, model.encoder_dropout)
    parts = [(network.head, 1.0), (network.encoder, training.lr / model.head_lr)]
    learner = PairLearner(network, parts, lesson, training.seed)
    facts = fit_pairs(context, folder, learner, training.replace(lr=model.head_lr), positions=pretrained.max_length)
    if ranks.rank() == 0:
        network.encoder.save(folder / ENCODER)
        tokenizer.save(folder / ENCODER)
        save_weights(network.head.state_dict(), folder / "head.safetensors")
    return facts
