"""Saving an encoder with a linear head on its first token as one of transformers' own sequence classifiers."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.nn.weights import save_stock
from nlplab.pretrained import Pretrained


@torch.no_grad()
def save_sequence_classifier(
    encoder: Pretrained, pooler: nn.Linear | None, head: nn.Linear, labels: list[str], folder: Path, **config: Any
) -> bool:
    """Returns false, and writes nothing, if transformers' head for this encoder cannot compute what ours does."""
    from transformers import AutoModelForSequenceClassification

    names = {"id2label": dict(enumerate(labels)), "label2id": {name: index for index, name in enumerate(labels)}}
    stock = encoder.load(AutoModelForSequenceClassification, **names, **config)
    own = getattr(stock, "classifier", None)
    if hasattr(stock, "pre_classifier"):  # DistilBERT
        stock.pre_classifier, stock.classifier = _through_activation(head)
    elif isinstance(own, nn.Linear):
        stock.classifier = head
    elif own is not None and hasattr(own, "out_proj"):  # RoBERTa's head holds what is the pooler in BERT
        own.dense, own.out_proj = (pooler, head) if pooler else _through_activation(head)
    ids = torch.arange(5, 13)[None]  # any tokens but padding
    ours = first_token_logits(stock.eval().base_model(ids).last_hidden_state, pooler, head)
    if not torch.allclose(stock(ids).logits, ours, atol=1e-4):
        return False
    save_stock(stock, folder)
    return True


def first_token_logits(states: Tensor, pooler: nn.Linear | None, head: nn.Linear) -> Tensor:
    """(rows, tokens, width) to (rows, outputs)."""
    return head(states[:, 0] if pooler is None else pooler(states[:, 0]).tanh())


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def _through_activation(head: nn.Linear) -> tuple[nn.Linear, nn.Linear]:
    """Two layers that equal `head` around a ReLU or GELU, for both of which f(z) − f(−z) = z."""
    (outputs, width), spare = head.weight.shape, head.in_features - 2 * head.out_features
    inner = linear(
        F.pad(torch.cat([head.weight, -head.weight]), (0, 0, 0, spare)),
        F.pad(torch.cat([head.bias, -head.bias]), (0, spare)),
    )
    picks = torch.eye(outputs, width)
    return inner, linear(picks - picks.roll(outputs, 1), torch.zeros(outputs))
