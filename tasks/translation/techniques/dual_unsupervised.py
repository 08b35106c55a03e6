"""Dual unsupervised learning (He et al. 2016): translate a sentence, and reward translations that lead back to it."""

from torch import Tensor

from nlplab.data.tokens import Tokens

from ..filtering.ngram import NgramModel
from ..search import Search
from ..seq2seq import Generator
from .drawing import draw, judging


def round_trip_loss(
    there: Generator,
    back: Generator,
    text: Tokens,
    search: Search,
    model: NgramModel | None,
    lm_weight: float,
    smoothing: float,
) -> Tensor:
    """Its gradient estimates that of -E[a log LM(y) + (1 - a) log P_back(x | y)], y ~ P_there(. | x), summed over x."""
    draws = draw(there, text, search)
    originals = text.take(draws.owners)
    with judging(back):
        rewards = (1 - lm_weight) * back.log_probabilities(draws.tokens, originals)
    if model:
        rewards += lm_weight * rewards.new_tensor(model.log_probabilities(draws.tokens))
    reconstruction = back.loss(draws.tokens, originals, smoothing, (1 - lm_weight) * draws.shares)
    return there.loss(originals, draws.tokens, weights=draws.policy_weights(rewards)) + reconstruction
