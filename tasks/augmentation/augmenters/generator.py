"""What the augmenters with a pretrained model share: its settings, its tokenizer and its fine-tuning."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nlplab.config.checks import SCHEDULES
from nlplab.config.settings import Settings, learning_settings
from nlplab.context import Context
from nlplab.errors import UserError
from nlplab.pretrained import Pretrained
from nlplab.reports.terminal import counted, note

from ..defaults import defaults
from .augmenter import Augmenter
from .editing import fitting_span

if TYPE_CHECKING:
    from nlplab.training.learner import Learner

RANGES: dict[str, tuple[float, float]] = {
    "max_length": (8, 1024),
    "temperature": (0.01, 10.0),
    "top_p": (0.01, 1.0),
    "mask_rate": (0.01, 1.0),
    "mask_every": (1, 1000),
    "label_smoothing": (0, 0.99),
    "beams": (1, 64),
    "no_repeat": (0, 64),
    "context_words": (0, 64),
    "examples": (1, 64),
}


class Generator(Augmenter):
    uses_devices = True

    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        check_decoding(config)
        if "fit" in self.settings:
            config.check_range("augmenter.fit.max_epochs", 0, whole=True)
            config.check_range("augmenter.fit.max_steps", -1, whole=True)
            for key in ("step_limit", "micro_batch_tokens"):
                config.check_range(f"augmenter.fit.{key}", 1, whole=True)
            config.check_choice("augmenter.fit.schedule", SCHEDULES)
            for key in ("batch_size", "batch_tokens", "patience"):
                config.check_range(f"augmenter.fit.{key}", 1, whole=True, optional=True)
            for key in ("lr", "warmup", "weight_decay"):
                config.check_range(f"augmenter.fit.{key}", 0)
            # The job's `trainer.*` and `optim.*` are the classifier's, so a generator starts from their defaults.
            plain = learning_settings(defaults(config, "model=embedding"))
            self.training = plain.replace(**self.settings.fit, fast_dev_run=config.trainer.fast_dev_run)
            self.sources.append(self.training)
        self.pretrained = Pretrained.find(str(self.settings.name))
        self.sources.append(self.pretrained)

    @property
    def fine_tunes(self) -> bool:
        return self.settings.fit.max_epochs > 0 or self.settings.fit.max_steps > 0

    def fine_tune(self, context: Context, folder: Path, learner: Learner, seed: int) -> None:
        from nlplab.training.fit import fit
        from nlplab.training.steps import Steps

        training = self.training.replace(seed=seed)
        if training.max_steps <= 0 and Steps(learner.lengths, training).total > (limit := training.step_limit):
            note(f"The generator is fine-tuned for {limit:,} steps (augmenter.fit.step_limit), not for all its epochs.")
            training["max_steps"] = limit
        fit(context, folder, learner, training)

    def require(self, suitable: object, kind: str) -> None:
        if not suitable:
            raise UserError(f"augmenter={self.settings.kind} needs {kind}, which {self.settings.name} is not.")


def check_decoding(config: Settings) -> None:
    for key, (low, high) in RANGES.items():
        if key in config.augmenter:
            config.check_range(f"augmenter.{key}", low, high, whole=isinstance(high, int))


def load_tokenizer(pretrained: Pretrained) -> Any:
    from transformers import AutoTokenizer

    try:  # "[MASK]" in a user's text is text
        return pretrained.load(AutoTokenizer, split_special_tokens=True)
    except ImportError as error:
        raise UserError(f"The tokenizer of {pretrained.name} needs another package. {str(error).strip()}") from error


def plain_ids(tokenizer: Any, text: str) -> list[int]:
    return tokenizer.encode(text, add_special_tokens=False) if text else []


def frame(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The special tokens before and after a text."""
    inner, whole = plain_ids(tokenizer, "a"), tokenizer.encode("a")
    start = whole.index(inner[0])
    return whole[:start], whole[start + len(inner) :]


def token_counter(tokenizer: Any) -> Callable[[str], int]:
    return lambda text: len(plain_ids(tokenizer, text))


def fitting_spans(texts: Sequence[str], count_tokens: Callable[[str], int], limit: int) -> list[tuple[int, int]]:
    spans = [fitting_span(text, count_tokens, limit) for text in texts]
    note_long_rows(sum(bool(text[end:].strip()) for text, (_, end) in zip(texts, spans, strict=True)))
    return spans


def note_long_rows(count: int) -> None:
    if count:
        note(f"The generator saw only the start of {counted(count, 'long row')}. augmenter.max_length raises that.")
