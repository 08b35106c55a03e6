"""Agreement regularisation (Zhang et al. 2019): a model learns to agree with one that writes from the other end.

The loss is NLL + λ (KL(Q || P) + KL(P || Q)) over whole sentences, with P in training and Q frozen.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.tokens import Tokens

from ..bpe import Bpe
from ..learner import TranslationLearner
from ..network import TransformerNetwork
from ..pairs import Pairs
from ..search import Search
from ..seq2seq import Generator
from ..transformer import fit_and_save
from .drawing import Draws, draw, judging, search_for


def log_ratios(helper: Generator, source: Tokens, own: Draws) -> Tensor:
    """log Q(y) - log P(y) of P's own translations."""
    with judging(helper):
        return helper.log_probabilities(source.take(own.owners), own.tokens) - own.logs


def agreement_loss(
    network: Generator, helper: Generator, source: Tokens, search: Search, clip: float, smoothing: float
) -> Tensor:
    """Its gradient estimates that of the two divergences, summed over the sources."""
    helped, own = draw(helper, source, search), draw(network, source, search)
    smoothing *= not helped.samples  # samples are as smooth as the helper already
    imitation = network.loss(source.take(helped.owners), helped.tokens, smoothing, helped.shares)
    weights = own.policy_weights(log_ratios(helper, source, own)).clamp(-clip / search.n_best, clip / search.n_best)
    return imitation + network.loss(source.take(own.owners), own.tokens, weights=weights)


class AgreementLearner(TranslationLearner):
    def __init__(self, helper: Generator, agreement: Settings, *usual: Any) -> None:
        super().__init__(*usual)
        self.helper, self.agreement = helper.requires_grad_(False), agreement
        self.search = search_for(self.greedy, agreement.method, agreement.samples)

    def loss(self, rows: np.ndarray) -> Tensor:
        # Synthetic sources, which have weights, are left to the likelihood: agreement is sought on real ones.
        real = self.usable[rows][self.pairs.is_real[self.usable[rows]]]
        if not len(real):
            return super().loss(rows)
        source, clip, smoothing = self.pairs.source.take(real), self.agreement.clip, self.recipe.label_smoothing
        divergences = agreement_loss(self.network, self.helper, source, self.search, clip, smoothing)
        return super().loss(rows) + self.agreement.weight * divergences


def fit_agreement(
    context: Context,
    folder: Path,
    start: Path,
    helper: Path,
    train: Pairs,
    dev: Pairs,
    recipe: Settings,
    agreement: Settings,
    dropout: float,
    training: Settings,
) -> dict[str, Any]:
    """A stage: one turn of one of the two models."""
    usual = TransformerNetwork.load(start, dropout), Bpe.load(start), train, dev, recipe
    return fit_and_save(context, folder, AgreementLearner(TransformerNetwork.load(helper), agreement, *usual), training)
