"""The model under audit: a run's, or a Hugging Face classifier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from nlplab.data.tokenizer import Tokenizer
from nlplab.data.tokens import Tokens
from nlplab.errors import UserError, suggest
from nlplab.hardware import on_device
from nlplab.job import Job
from nlplab.predictor import Predictor
from nlplab.pretrained import Pretrained
from nlplab.reports.terminal import note

from ..model import Model, ToxicityPredictor
from ..preprocess import Preprocess
from ..windows import Windows

# In a multi-label classifier the first of these that it has is the score; otherwise all that it has are summed.
TOXIC_LABELS = ("toxic", "toxicity", "hate", "hateful", "hate speech", "hatespeech", "offensive", "abusive")


def score(predictor: Predictor, texts: Sequence[str]) -> np.ndarray:
    rows = pa.table({"text": pa.array(texts, pa.large_string())})
    return predictor.predict_rows(rows)["prediction"].to_numpy()


class _ToxicLogit(nn.Module):
    def __init__(self, stock: Any, columns: list[int], exclusive: bool) -> None:
        super().__init__()
        self.stock, self.columns, self.exclusive = stock, columns, exclusive

    def forward(self, tokens: Tokens) -> Tensor:
        padded = tokens.padded(self.stock.config.pad_token_id or 0)
        ids, mask = (on_device(array, self.stock.device) for array in padded)
        logits = self.stock(input_ids=ids, attention_mask=mask.long()).logits.float()
        if not self.exclusive:
            return logits[:, self.columns].amax(1, keepdim=True)
        others = [column for column in range(logits.shape[1]) if column not in self.columns]
        return logits[:, self.columns].logsumexp(1, keepdim=True) - logits[:, others].logsumexp(1, keepdim=True)


class StockClassifier(ToxicityPredictor):
    """Its score is what transformers' pipeline gives the toxic labels. Texts reach it as they are."""

    def __init__(self, job: Job, pretrained: Pretrained, columns: list[int]) -> None:
        from transformers import AutoModelForSequenceClassification

        context, stock = job.context, pretrained.load(AutoModelForSequenceClassification, dtype=torch.float32)
        tokenizer = Tokenizer.from_pretrained(context, pretrained, pretrained.max_length)
        super().__init__(job.task, tokenizer.folder, context)
        network = _ToxicLogit(stock, columns, _exclusive(pretrained))
        windows = Windows(tokenizer, job.config.task.max_windows)
        untouched = Preprocess(lowercase=False, remove_urls=False, punctuation="keep")
        self.models = [Model(network, [["target"]], untouched, windows, context.hardware, pretrained)]

    @classmethod
    def train(cls, *_: Any) -> Any:
        raise TypeError("A classifier under audit is not trained.")


def toxic_columns(pretrained: Pretrained, wanted: list[Any]) -> list[int]:
    """The outputs that mean toxic, from the config alone."""
    if not any(name.endswith("ForSequenceClassification") for name in pretrained.config.get("architectures") or []):
        raise UserError(f"{pretrained.name} is not a classifier. Add run=RUN, or model.name= a toxicity classifier.")
    labels = _labels(pretrained)
    for label in map(str, wanted):
        if label not in labels:
            raise UserError(f"labels: {pretrained.name} has no label '{label}'. {suggest(label, labels)}")
    known = [label for name in TOXIC_LABELS for label in labels if label.lower().replace("_", " ") == name]
    chosen = list(map(str, wanted)) or (known if _exclusive(pretrained) else known[:1])
    if not chosen and (len(labels) == 1 or labels == ["LABEL_0", "LABEL_1"]):
        chosen = labels[-1:]
    if not chosen or (_exclusive(pretrained) and set(chosen) == set(labels)):
        raise UserError(f"Say which of {pretrained.name}'s labels mean toxic, with labels=[...]: {', '.join(labels)}.")
    note(f"The score is that of {' and '.join(chosen)}. labels=[...] chooses others.")
    return [labels.index(label) for label in dict.fromkeys(chosen)]


def _labels(pretrained: Pretrained) -> list[str]:
    named = pretrained.config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
    return [str(named[index]) for index in sorted(named, key=int)]


def _exclusive(pretrained: Pretrained) -> bool:
    return len(_labels(pretrained)) > 1 and pretrained.config.get("problem_type") != "multi_label_classification"
