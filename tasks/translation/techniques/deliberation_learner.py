"""Training a deliberation network on its own sampled drafts. With the reference as a draft it would learn to copy."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.tokens import Tokens

from ..bpe import Bpe
from ..learner import TranslationLearner
from ..network import TransformerNetwork
from ..pairs import Pairs
from ..search import Search
from ..transformer import fit_and_save
from .deliberation import DeliberationNetwork, Encoded
from .drawing import draw, judging, search_for


def deliberation_loss(
    network: DeliberationNetwork,
    source: Tokens,
    target: Tokens,
    sampling: Search,
    settings: Settings,
    smoothing: float,
    weights: Tensor,
) -> Tensor:
    """Its gradient estimates that of -E[log P2(y | x, y')] - first_weight × log P1(y | x), y' ~ P1(. | x).

    `sampling` draws two drafts. One is trained on, and the other's reward is its baseline: a sentence's log P2 is
    far larger than all that a draft changes in it.
    """
    drafts = draw(network.first, source, sampling).tokens
    own, rival = (drafts.take(np.arange(start, len(drafts), 2)) for start in (0, 1))
    with judging(network):
        plain = network.first.encode(source)
        gains = _reward(network, plain, own, target) - _reward(network, plain, rival, target)
    encoded = network.first.encode(source)
    draft = network.first_pass(encoded, own)
    first, second = network.first_pass(encoded, target), network.second_pass(encoded, network.read_draft(draft), target)
    policy = draft.loss(weights=settings.policy_weight * gains * weights)
    return second.loss(smoothing, weights) + policy + settings.first_weight * first.loss(smoothing, weights)


def _reward(network: DeliberationNetwork, encoded: Encoded, draft: Tokens, target: Tokens) -> Tensor:
    read = network.read_draft(network.first_pass(encoded, draft))
    return network.second_pass(encoded, read, target).log_probabilities()


class DeliberationLearner(TranslationLearner):
    network: DeliberationNetwork

    def __init__(self, deliberation: Settings, *usual: Any) -> None:
        super().__init__(*usual)
        self.deliberation, self.sampling = deliberation, search_for(self.greedy, "sample", 2)

    def loss(self, rows: np.ndarray) -> Tensor:
        pair, smoothing = self.pairs.take(self.usable[rows]), self.recipe.label_smoothing
        return deliberation_loss(self.network, *pair, self.sampling, self.deliberation, smoothing, self.scales(rows))


def fit_deliberation(
    context: Context,
    folder: Path,
    start: Path,
    train: Pairs,
    dev: Pairs,
    recipe: Settings,
    deliberation: Settings,
    dropout: float,
    training: Settings,
) -> dict[str, Any]:
    """A stage. `start` is the Transformer that becomes the encoder and the first decoder."""
    torch.manual_seed(training.seed)
    drafting = search_for(Search(**recipe.decode), "beam", 1, deliberation.draft_beam)
    network = DeliberationNetwork(TransformerNetwork.load(start, dropout), drafting)
    learner = DeliberationLearner(deliberation, network, Bpe.load(start), train, dev, recipe)
    return fit_and_save(context, folder, learner, training)
