"""The pair head: two encoded questions to one logit, the same in either order.

Shapes: B pairs, L tokens, H the width of a token's state, V that of a question's vector. Along the first axis, the B
first questions are followed by the B second ones.
"""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.config.settings import Settings
from nlplab.errors import UserError
from nlplab.nn.pooling import masked_max, masked_mean

MIN_NORM_ROWS = 8
ALIGNMENT_SCALE = 15  # multiplies the cosines, so that a token attends to a few others


class BatchNorm(nn.BatchNorm1d):
    """A pass of very few rows, such as a batch's remainder, is normalised as at prediction.

    The running statistics start as a plain mean of the first passes, so that they are right after a short training.
    """

    def forward(self, x: Tensor) -> Tensor:
        mean, variance, passes = self.running_mean, self.running_var, self.num_batches_tracked
        assert mean is not None and variance is not None and passes is not None
        if not self.training or len(x) < MIN_NORM_ROWS:
            return F.batch_norm(x, mean, variance, self.weight, self.bias, eps=self.eps)
        with torch.no_grad():
            share = (1 / passes.add_(1)).clamp(min=self.momentum)
            mean.lerp_(x.mean(0), share)
            variance.lerp_(x.var(0), share)
        return F.batch_norm(x, None, None, self.weight, self.bias, training=True, eps=self.eps)


def attention_pool(states: Tensor, mask: Tensor, query: Tensor, v: Tensor) -> Tensor:
    """The states (rows, L, H), weighted by softmax(v · tanh(state + query)). Returns (rows, H)."""
    shares = ((states + query[:, None]).tanh() @ v).masked_fill(~mask, -torch.inf).softmax(1)
    return (shares[:, None] @ states)[:, 0]


def token_cosines(states: Tensor, mask: Tensor) -> Tensor:
    """(2B, L, L): each token against the other question's. Padding gets -1."""
    (first, second), (first_mask, second_mask) = states.chunk(2), mask.chunk(2)
    first_norm, second_norm = states.square().sum(2).clamp(min=1e-24).sqrt().chunk(2)
    cosines = first @ second.mT / first_norm[:, :, None] / second_norm[:, None]  # cheaper than dividing the states
    cosines = cosines.masked_fill(~(first_mask[:, :, None] & second_mask[:, None]), -1)
    return torch.cat([cosines, cosines.mT])


def similarities(cosines: Tensor, mask: Tensor, vectors: Tensor) -> Tensor:
    """(B, 3): the vectors' cosine, and how well the tokens of the worse and of the better covered question are matched.

    Coverage is BERTScore's (Zhang et al. 2020): the mean, over a question's tokens, of the best cosine in the other.
    """
    coverage = ((cosines.amax(2) * mask).sum(1) / mask.sum(1)).view(2, -1)
    one, other = vectors.chunk(2)
    return torch.stack([F.cosine_similarity(one, other), coverage.amin(0), coverage.amax(0)], 1)


class Alignment(nn.Module):
    """Compare each token with its like in the other question (Parikh et al. 2016): some differences count more."""

    def __init__(self, state_width: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Linear(state_width, width), nn.LayerNorm(width))
        self.compare = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU())
        self.decide = nn.Sequential(BatchNorm(2 * width), last := nn.Linear(2 * width, 1, bias=False))
        nn.init.zeros_(last.weight)

    def forward(self, states: Tensor, mask: Tensor, cosines: Tensor) -> Tensor:
        """(B, 1), a term of the logit."""
        own, half = self.narrow(states), len(states) // 2
        shares = (ALIGNMENT_SCALE * cosines).masked_fill(~mask.roll(half, 0)[:, None], -torch.inf).softmax(2)
        found = shares @ own.roll(half, 0)
        compared = self.compare(torch.cat([own, (own - found).abs(), own * found], 2))
        first, second = torch.cat([masked_mean(compared, mask), masked_max(compared, mask)], 1).chunk(2)
        return self.decide(first + second)


def _projection(widths: Sequence[int], dropout: float, lstm_dropout: float | None) -> nn.Sequential:
    # An LSTM's outputs vary little around their mean, so dropout before a norm would drown them.
    layers: list[nn.Module]
    layers = [nn.Dropout(dropout)] if lstm_dropout is None else [BatchNorm(widths[0]), nn.Dropout(lstm_dropout)]
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), BatchNorm(outputs), nn.Dropout(dropout)]
    return nn.Sequential(*layers[:-2])


class PairHead(nn.Module):
    """Both sides pass one projection, and their elementwise product gives the logit.

    With attention, a vector's first H values query the other question's tokens. What they find is put before the
    vector. On an LSTM, which `lstm_dropout` marks, it takes their place instead: they are its last state.
    """

    def __init__(
        self, state_width: int, vector_width: int, settings: Settings, lstm_dropout: float | None = None
    ) -> None:
        super().__init__()
        self.skipped = 0 if lstm_dropout is None else state_width
        self.v = nn.Parameter(torch.zeros(state_width)) if settings.attention else None
        inputs = vector_width + (state_width - self.skipped) * settings.attention
        self.project = _projection([inputs, *settings.widths], settings.dropout, lstm_dropout)
        last = nn.Linear(settings.widths[-1], 1)
        self.decide = nn.Sequential(BatchNorm(last.in_features), nn.Dropout(settings.dropout), last)
        self.alike = None
        if settings.similarities:  # the head starts as these alone, which the encoder can already do
            weigh = nn.Linear(3, 1, bias=False)
            nn.init.constant_(weigh.weight, 0.5)
            nn.init.zeros_(last.weight)
            self.alike = nn.Sequential(BatchNorm(3), weigh)
        self.align = Alignment(state_width, settings.alignment) if settings.get("alignment") else None

    def forward(self, states: Tensor, mask: Tensor, vectors: Tensor) -> Tensor:
        """(2B, L, H), (2B, L) and (2B, V) to (B,)."""
        features = vectors
        if self.v is not None:
            others = vectors[:, : len(self.v)].roll(len(vectors) // 2, 0)
            features = torch.cat([attention_pool(states, mask, others, self.v), vectors[:, self.skipped :]], 1)
        first, second = self.project(features).chunk(2)
        logits = self.decide(first * second)
        if self.alike or self.align:
            cosines = token_cosines(states, mask)
            logits = logits + (self.alike(similarities(cosines, mask, vectors)) if self.alike else 0)
            logits = logits + (self.align(states, mask, cosines) if self.align else 0)
        return logits[:, 0]


def check_head(config: Settings) -> None:
    config.check_range("model.head.dropout", 0, 0.99)
    config.check_range("model.head.alignment", 0, whole=True)
    widths = config.model.head.widths
    if not widths or not all(type(width) is int and width > 0 for width in widths):
        raise UserError(f"model.head.widths={widths} is not valid. Give whole numbers, as in [512,256].")
