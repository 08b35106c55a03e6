"""Training any pair network with binary cross-entropy, and calibrating it on dev."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.files import write_json
from nlplab.hardware import on_device
from nlplab.inference import map_rows
from nlplab.reports.terminal import note
from nlplab.stats.ranking import Ranking
from nlplab.training.fit import fit
from nlplab.training.learner import Learner

from .bi_encoder import BiEncoder, Tower
from .calibration import cross_entropy, fit_platt
from .lesson import Lesson
from .matcher import MODEL_FILE
from .prior import one_class, resample, row_weights

PROBE_ROWS = 1000  # training pairs that are scored along with dev, for the gap
MISSED_DUPLICATES = 0.1  # the share that the search gives up to keep unrelated texts from the head


def even_lengths(lengths: np.ndarray) -> np.ndarray:
    """Lengths that give random batches, for losses in which a batch's rows meet. The tower sorts by length itself."""
    return np.full(len(lengths), math.ceil(lengths.mean()))


def dev_auc(labels: np.ndarray, scores: np.ndarray) -> float:
    return math.nan if one_class(labels) else float(Ranking(labels, scores).weigh(np.ones((1, len(labels)))).auc()[0])


class PairLearner(Learner):
    """`network(tokens, pairs)` gives the logits. `parts` are what learns, each with its multiple of the rate."""

    def __init__(self, network: nn.Module, parts: Sequence[tuple[nn.Module, float]], lesson: Lesson, seed: int) -> None:
        super().__init__()
        self.network, self.lesson, self.examples = network, lesson, lesson.train
        self.groups = [([p for p in part.parameters() if p.requires_grad], multiple) for part, multiple in parts]
        if lesson.resample and lesson.rate is not None:
            rows = resample(lesson.train.labels, lesson.rate, len(lesson.train), seed)
            self.examples = lesson.train.take(rows)
            left_out = len(rows) - len(np.unique(rows))
            note(f"Resampling to task.prior left out {left_out:,} training pairs and repeats others in their place.")
        self.weights = row_weights(self.examples.labels, lesson.rate).astype(np.float32)
        probed = np.random.default_rng(0).permutation(len(lesson.train))[: min(PROBE_ROWS, len(lesson.dev))]
        self.probe = lesson.train.take(probed)
        # Batch norm would hide whatever a batch's pairs have in common, such as their length.
        lengths = self.examples.lengths
        self.lengths = even_lengths(lengths) if isinstance(network, BiEncoder) else lengths // 2
        self.dev_lengths = np.concatenate([lesson.dev.lengths, self.probe.lengths])

    def parameter_groups(self) -> Iterable[tuple[Iterable[nn.Parameter], float]]:
        return self.groups

    def loss(self, rows: np.ndarray) -> Tensor:
        return self.cross_entropy(self.network(self.examples.tokens, self.examples.pairs[rows]), rows)

    def cross_entropy(self, logits: Tensor, rows: np.ndarray) -> Tensor:
        labels, weights = (
            on_device(array[rows], logits.device).to(logits.dtype) for array in (self.examples.labels, self.weights)
        )
        return F.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")

    def dev_outputs(self, rows: np.ndarray) -> Tensor:
        dev, logits = self.lesson.dev, torch.empty(len(rows))
        for examples, chosen, first in ((dev, rows < len(dev), 0), (self.probe, rows >= len(dev), len(dev))):
            if chosen.any():
                pairs = examples.pairs[rows[chosen] - first]
                logits[torch.from_numpy(chosen)] = self.network(examples.tokens, pairs).cpu()
        return logits

    def dev_metrics(self, outputs: np.ndarray) -> Mapping[str, float]:
        """Checkpoints compete as they would be used: calibrated. Dev is weighted to keep a learnt correction."""
        labels, rate = self.lesson.dev.labels, self.lesson.rate
        logits, probed = np.split(outputs.astype(float), [len(labels)])
        weights = row_weights(labels, rate)
        scale, bias = fit_platt(logits, labels, weights) if self.calibrates() else (1.0, 0.0)
        as_dev = row_weights(self.probe.labels, float(np.average(labels, weights=weights)))
        return {
            "log_loss": cross_entropy(scale * logits + bias, labels, weights),
            "auc": dev_auc(labels, logits),
            "train_log_loss": cross_entropy(scale * probed + bias, self.probe.labels, as_dev),
            "loss": cross_entropy(logits, labels, weights),
            "scale": scale,
            "bias": bias,
        }

    def merit(self, metrics: Mapping[str, float]) -> float:
        return -metrics["log_loss"]

    def calibrates(self) -> bool:
        return self.lesson.calibrate and not one_class(self.lesson.dev.labels)


def fit_pairs(context: Context, folder: Path, learner: PairLearner, training: Settings, **saved: Any) -> dict[str, Any]:
    """`fit`, and write model.json: the best checkpoint's calibration, and `saved`."""
    facts, lesson = defined(fit(context, folder, learner, training)), learner.lesson
    calibrated = "dev" in facts and learner.calibrates()
    if lesson.calibrate and not calibrated:
        note("The probabilities are not calibrated: that needs dev to be scored, and to hold both classes.")
    calibration = {key: facts["dev"][key] if calibrated else plain for key, plain in (("scale", 1.0), ("bias", 0.0))}
    calibration["rate"] = lesson.rate or float((lesson.dev if calibrated else lesson.train).labels.mean())
    if isinstance(learner.network, BiEncoder):
        saved["min_cosine"] = _min_cosine(context, learner.network.tower, lesson)
    if ranks.rank() == 0:
        write_json(folder / MODEL_FILE, {**saved, "calibration": calibration})
    return facts


def _min_cosine(context: Context, tower: Tower, lesson: Lesson) -> float:
    """The cosine that most duplicates reach. Duplicate search shows the head no pair below it."""
    examples = lesson.dev if lesson.dev.labels.any() else lesson.train
    duplicates = examples.take(np.random.default_rng(0).permutation(np.flatnonzero(examples.labels))[:PROBE_ROWS])
    cosines = map_rows(partial(tower.cosines, duplicates), duplicates.lengths, context.hardware, "Scoring dev")
    return float(np.quantile(cosines, MISSED_DUPLICATES))


def defined(facts: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    if "dev" in facts:
        facts["dev"] = {name: None if math.isnan(value) else value for name, value in facts["dev"].items()}
    return facts
