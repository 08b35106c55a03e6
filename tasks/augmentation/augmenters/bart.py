"""BART word and BART span (Kumar et al. 2020): a denoiser reads `label + masked text` and writes `label + text`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.training.masked_lm import TokenLearner

from .decoding import generate, load_decoder, padded, text_of
from .editing import keep_untouched, splice
from .generator import Generator, fitting_spans, frame, load_tokenizer, plain_ids, token_counter
from .writing import Examples, Writer

KIND = "an encoder-decoder with a mask token, such as a BART"
INPUT_SHARE = 0.8  # of max_length, which leaves the output room to grow
Words = Sequence[Sequence[int]]


def corrupt(words: Words, unit: str, rate: float, mask: int, random: np.random.Generator) -> list[int]:
    """A mask for each of ceil(rate × n) random words, or a single mask for a run of that many."""
    count = math.ceil(round(rate * len(words), 9))
    if unit == "word":
        chosen = set(random.choice(len(words), count, replace=False).tolist())
        words = [[mask] if index in chosen else word for index, word in enumerate(words)]
    else:
        start = int(random.integers(len(words) - count + 1))
        words = [*words[:start], [mask], *words[start + count :]]
    return [token for word in words for token in word]


@dataclass(frozen=True)
class Denoising:
    """The inputs and targets of a set of rows."""

    fronts: list[list[int]]  # the start token and the label
    words: list[Words]
    spans: list[tuple[int, int]]  # the part of each text that is rewritten
    closing: list[int]
    mask: int
    settings: Settings

    @classmethod
    def of(cls, tokenizer: Any, examples: Examples, settings: Settings) -> Denoising:
        opening, closing = frame(tokenizer)
        # Without the colon, a lightly tuned model goes on with the label, and turns `RateBook` into `RateBook.com`.
        fronts = [[*opening, *plain_ids(tokenizer, f"{name}:" * settings.conditioned)] for name in examples.classes]
        spans = fitting_spans(examples.texts, token_counter(tokenizer), int(INPUT_SHARE * settings.max_length))
        heads = (text[start:end].split() for text, (start, end) in zip(examples.texts, spans, strict=True))
        words: list[Words] = [[plain_ids(tokenizer, f" {word}") for word in head] for head in heads]
        return cls(
            [fronts[label] for label in examples.labels], words, spans, closing, tokenizer.mask_token_id, settings
        )

    def source(self, row: int, random: np.random.Generator) -> list[int]:
        masked = corrupt(self.words[row], self.settings.unit, self.settings.mask_rate, self.mask, random)
        return [*self.fronts[row], *masked, *self.closing]

    def target(self, row: int) -> list[int]:
        return [*self.fronts[row], *(token for word in self.words[row] for token in word), *self.closing]


class DenoisingLearner(TokenLearner):
    def __init__(self, model: Any, corpora: Sequence[Denoising]) -> None:
        self.sizes = [np.array([len(corpus.target(row)) for row in range(len(corpus.words))]) for corpus in corpora]
        super().__init__(self.sizes)
        self.model, self.corpora = model, corpora

    def row_losses(self, corpus: int, rows: np.ndarray) -> Tensor:
        data, config, device = self.corpora[corpus], self.model.generation_config, self.model.device
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        source, seen = padded([data.source(row, random) for row in rows], config.pad_token_id, device)
        target, real = padded([data.target(row) for row in rows], config.pad_token_id, device)
        shifted = F.pad(target[:, :-1], (1, 0), value=config.decoder_start_token_id)
        logits = self.model(source, attention_mask=seen, decoder_input_ids=shifted, use_cache=False).logits.float()
        smoothing = data.settings.label_smoothing
        losses = F.cross_entropy(logits.flatten(0, 1), target.flatten(), reduction="none", label_smoothing=smoothing)
        return (losses.view_as(target) * real).sum(1)

    def row_counts(self, corpus: int, rows: np.ndarray) -> np.ndarray:
        return self.sizes[corpus][rows]


class Bart(Generator):
    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        config.check_choice("augmenter.unit", ("word", "span"))
        self.require(self.pretrained.config.get("is_encoder_decoder"), KIND)

    def learn(self, context: Context, folder: Path, train: Examples, dev: Examples, seed: int) -> Writer:
        from transformers import AutoModelForSeq2SeqLM

        settings, tokenizer = self.settings, load_tokenizer(self.pretrained)
        self.require(tokenizer.mask_token_id is not None, KIND)
        torch.manual_seed(seed)
        model = load_decoder(self.pretrained, AutoModelForSeq2SeqLM)
        corpora = [Denoising.of(tokenizer, one, settings) for one in (train, dev) if one.texts]
        if self.fine_tunes:
            self.fine_tune(context, folder, DenoisingLearner(model, corpora), seed)
        data, first = corpora[0], model.generation_config.decoder_start_token_id
        options = {"num_beams": settings.beams, "no_repeat_ngram_size": settings.no_repeat, "do_sample": False}
        options |= (
            {"length_penalty": float(settings.length_penalty), "early_stopping": True} if settings.beams > 1 else {}
        )
        options["suppress_tokens"] = sorted(set(tokenizer.all_special_ids) - {tokenizer.eos_token_id})
        options["max_new_tokens"] = settings.max_length

        def draw(parents: np.ndarray, random: np.random.Generator, attempt: int) -> list[str]:
            texts, sizes = [""] * len(parents), np.array([len(data.fronts[parent]) for parent in parents])
            for size in np.unique(sizes):  # the label is forced, and a batch's forced starts must be equally long
                places = np.flatnonzero(sizes == size)
                sources = [data.source(parent, random) for parent in parents[places]]
                starts = [[first, *data.fronts[parent]] for parent in parents[places]]
                drawn = generate(model, context.hardware, sources, random, starts, **options)
                for place, ids in zip(places, drawn, strict=True):
                    text, (start, end) = train.texts[parents[place]], data.spans[parents[place]]
                    if new := text_of(tokenizer, ids).strip():
                        texts[place] = splice(text, [(start, end, keep_untouched(text[start:end], new))])
            return texts

        return Writer(draw, tokenizer.all_special_tokens, sees_labels=settings.conditioned)
