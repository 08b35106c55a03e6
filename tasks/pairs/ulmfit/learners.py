"""Training the AWD-LSTM as a language model, and then as the tower of a pair classifier."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device
from nlplab.nn.vocabulary_loss import smoothed_cross_entropy
from nlplab.training.learner import Learner

from ..bi_encoder import BiEncoder
from ..learner import PairLearner
from ..lesson import Lesson
from .awd_lstm import AwdLstm
from .schedule import discriminative, slanted_triangular


class Windows:
    """Texts cut into stretches of at most `steps` predictions. Each token but a text's first is predicted once."""

    def __init__(self, tokens: Tokens, steps: int) -> None:
        counts = -((1 - tokens.lengths) // steps)  # rounded up
        offsets = steps * (np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))
        self.ids, self.starts = tokens.ids, np.repeat(tokens.starts, counts) + offsets
        self.lengths = np.minimum(np.repeat(tokens.lengths - 1, counts) - offsets, steps)

    def padded(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids (B, L + 1), and a mask (B, L) that is true where a real token is predicted."""
        steps, lengths = np.arange(self.lengths[rows].max() + 1), self.lengths[rows, None]
        return self.ids[self.starts[rows, None] + np.minimum(steps, lengths)].astype(np.int64), steps[:-1] < lengths


class LanguageModelLearner(Learner):
    """The decoder is the embedding matrix and a bias. With `rates`, it is fine-tuned on ULMFiT's schedule."""

    def __init__(self, tower: AwdLstm, train: Tokens, dev: Tokens | None, lm: Settings, rates: Settings | None) -> None:
        super().__init__()
        self.tower, self.lm, self.rates = tower, lm, rates
        counts = np.bincount(train.ids, minlength=tower.embedding.num_embeddings) + 1
        self.bias = nn.Parameter(torch.from_numpy(counts / counts.mean()).log().float())  # a unigram model to start
        self.windows = Windows(train, lm.window)
        self.dev_windows = None if dev is None or dev.lengths.max() < 2 else Windows(dev, lm.window)
        self.lengths, self.dev_lengths = self.windows.lengths, self.dev_windows.lengths if self.dev_windows else None

    def parameter_groups(self) -> Iterable[tuple[Iterable[nn.Parameter], float]]:
        if self.rates is None:
            return super().parameter_groups()
        layers = [(group.parameters(), share) for group, share in discriminative(self.tower.groups(), self.rates)]
        return [([self.bias], 1.0), *layers]

    def rate_factor(self, step: int) -> float:
        return slanted_triangular(step, self.total_steps, self.rates) if self.rates else super().rate_factor(step)

    def _run(self, windows: Windows, rows: np.ndarray) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The tokens to predict (T,), the raw and the dropped outputs (B, L, H), and the mask."""
        ids, mask = (on_device(array, self.device) for array in windows.padded(rows))
        raw = self.tower(ids[:, :-1]).float()
        return ids[:, 1:][mask], raw, self.tower.locked_dropout(raw, self.tower.rates.output), mask

    def loss(self, rows: np.ndarray) -> Tensor:
        labels, raw, dropped, mask = self._run(self.windows, rows)
        decoder = self.tower.embedding.weight, self.bias
        loss = smoothed_cross_entropy(dropped[mask], *decoder, labels, raw.new_ones(len(labels)), smoothing=0.0)
        size = (dropped.square().mean(2) * mask).sum()
        change = (raw.diff(dim=1).square().mean(2) * mask[:, 1:]).sum()
        return loss + self.lm.activation_penalty * size + self.lm.change_penalty * change

    def weight(self, rows: np.ndarray) -> float:
        return float(self.lengths[rows].sum())

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        assert self.dev_windows
        labels, raw, _, mask = self._run(self.dev_windows, rows)
        logits = F.linear(raw[mask], self.tower.embedding.weight, self.bias)
        losses = F.cross_entropy(logits.float(), labels, reduction="none")
        return losses.new_zeros(mask.shape).masked_scatter(mask, losses).sum(1)

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        assert self.dev_windows
        loss = float(outputs.sum() / self.dev_windows.lengths.sum())
        return {"loss": loss, "perplexity": math.exp(min(loss, 50))}


class ClassifierLearner(PairLearner):
    def __init__(self, network: BiEncoder, lesson: Lesson, rates: Settings, gradual: bool, seed: int) -> None:
        assert isinstance(network.tower, AwdLstm)
        super().__init__(network, discriminative([network.head, *network.tower.groups()], rates), lesson, seed)
        self.rates, self.gradual = rates, gradual

    def begin_epoch(self, epoch: int) -> None:
        """Gradual unfreezing: the head alone, then one more group each epoch."""
        for depth, (parameters, _) in enumerate(self.groups):
            for parameter in parameters:
                parameter.requires_grad_(depth <= epoch or not self.gradual)

    def rate_factor(self, step: int) -> float:
        return slanted_triangular(step, self.total_steps, self.rates)
