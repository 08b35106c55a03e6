"""Replacing words with a masked language model. CBERT, prepend and expand differ only in how it is told the label.

Whole words are masked and whole words are drawn, and only their characters are replaced in the text.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.tokens import Tokens
from nlplab.hardware import on_device
from nlplab.inference import logit_batch, map_rows
from nlplab.training.masked_lm import MaskedLM, MaskedLMLearner, MaskedText, Masking, load_stock

from .editing import CHARACTERS_PER_TOKEN, match_case, splice
from .generator import Generator, frame, load_tokenizer, note_long_rows, plain_ids
from .writing import Examples, Writer

APOSTROPHES = ("'", "’")
TOKENS_TO_REPAY_FREEZING = 4000  # converting the layers to their cheapest arithmetic takes a moment
DRAWS_OF_A_PASS = 8  # nearly free, where masking other words costs another pass


@dataclass(frozen=True)
class Condition:
    prefixes: Sequence[Sequence[int]]  # for each class, the ids before the text
    segments: bool = False  # the class is every token's segment id


@dataclass(frozen=True)
class Word:
    start: int  # characters of the text
    end: int
    first: int  # tokens of the row
    last: int


@dataclass(frozen=True)
class Encoded:
    """`[CLS] label text [SEP]` for each row."""

    rows: list[list[int]]
    words: list[list[Word]]  # those that may be masked
    protected: np.ndarray  # (rows,) the tokens before the text
    segments: np.ndarray | None
    cut: int

    @classmethod
    def of(cls, tokenizer: Any, examples: Examples, condition: Condition, max_length: int) -> Encoded:
        opening, closing = frame(tokenizer)
        rows, words, protected, cut = [], [], [], 0
        # After a space, the first word has the same tokens as it would have elsewhere.
        spaced = [f" {text[: CHARACTERS_PER_TOKEN * max_length]}" for text in examples.texts]
        encodings = tokenizer(spaced, add_special_tokens=False).encodings
        for text, label, encoding in zip(examples.texts, examples.labels, encodings, strict=True):
            front = [*opening, *condition.prefixes[label][: max_length // 2]]
            room = max_length - len(front) - len(closing)
            rows.append([*front, *encoding.ids[:room], *closing])
            words.append(_words(text, encoding, room, len(front)))
            protected.append(len(front))
            cut += len(encoding) > room
        return cls(rows, words, np.array(protected), examples.labels if condition.segments else None, cut)

    def tokens(self) -> Tokens:
        return replace(Tokens.of(self.rows), segment=self.segments)


def _words(text: str, encoding: Any, room: int, shift: int) -> list[Word]:
    """The words of letters and digits that lie within the first `room` tokens. Contractions are left alone."""
    words, numbers, offsets, first = [], [*encoding.word_ids[: room + 1], None], encoding.offsets, 0
    for last in range(1, min(room, len(numbers) - 1) + 1):
        if numbers[last] != numbers[first]:
            end = offsets[last - 1][1] - 1  # without the added space
            word = text[max(0, offsets[first][0] - 1) : end].lstrip()
            start = end - len(word)
            if word.isalnum() and not (text.endswith(APOSTROPHES, 0, start) or text.startswith(APOSTROPHES, end)):
                words.append(Word(start, end, first + shift, last + shift))
            first = last
    return words


def whole_words(tokenizer: Any, size: int) -> list[str]:
    """For each of `size` ids its word, or "" if it is punctuation, a special token or the middle of a word."""
    backend, anchor = tokenizer.backend_tokenizer, plain_ids(tokenizer, "a")
    before = f"{backend.decode(anchor)} "
    texts = backend.decode_batch([[*anchor, token] for token in range(min(size, len(tokenizer)))])
    words = [text[len(before) :] if text.startswith(before) else "" for text in texts]
    return [word if word.isalnum() else "" for word in words] + [""] * (size - len(words))


def sample(logits: Tensor, uniform: Tensor) -> Tensor:
    """Ids (rows, draws) from each row of logits. Each is decided by its own number in [0, 1), not by its batch."""
    cumulative = logits.softmax(-1).cumsum(-1)
    return torch.searchsorted(cumulative, (1 - uniform) * cumulative[:, -1:])


class MaskedAugmenter(Generator):
    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        self.require(not self.pretrained.config.get("is_encoder_decoder"), "a masked LM, such as a BERT")

    def condition(self, stock: Any, tokenizer: Any, classes: list[str]) -> Condition:
        """How the model learns of the label. It may change the tables of `stock`."""
        raise NotImplementedError

    def learn(self, context: Context, folder: Path, train: Examples, dev: Examples, seed: int) -> Writer:
        settings, tokenizer = self.settings, load_tokenizer(self.pretrained)
        self.require(tokenizer.mask_token_id is not None, "a masked LM, such as a BERT")
        torch.manual_seed(seed)
        stock, condition = load_stock(self.pretrained), Condition([[]] * len(train.classes))
        if settings.conditioned:
            condition = self.condition(stock, tokenizer, train.classes)
        vocabulary = whole_words(tokenizer, len(stock.get_output_embeddings().weight))
        network, length = MaskedLM(stock), min(settings.max_length, self.pretrained.max_length)
        encoded = [Encoded.of(tokenizer, one, condition, length) for one in (train, dev) if one.texts]
        note_long_rows(encoded[0].cut)
        if self.fine_tunes:
            masking = Masking.of(tokenizer, settings.mask_rate)
            corpora = (MaskedText(one.tokens(), masking, one.protected) for one in encoded)
            self.fine_tune(context, folder, MaskedLMLearner(network, *corpora), seed)
        network.to(context.hardware.device).eval()
        if sum(map(len, encoded[0].rows)) > TOKENS_TO_REPAY_FREEZING:
            network.encoder.settle(context, first_only=False)
        filler = _Filler(network, context, train.texts, encoded[0], vocabulary, tokenizer.mask_token_id, settings)
        return Writer(filler.draw, tokenizer.all_special_tokens, sees_labels=settings.conditioned)


@dataclass(frozen=True)
class _Filler:
    network: MaskedLM
    context: Context
    texts: list[str]
    encoded: Encoded
    vocabulary: list[str]
    mask_id: int
    settings: Settings

    def draw(self, parents: np.ndarray, random: np.random.Generator, attempt: int) -> list[str]:
        chosen = [self._choose(self.encoded.words[parent], random) for parent in parents]
        rows, places = zip(
            *(self._mask(parent, words) for parent, words in zip(parents, chosen, strict=True)), strict=True
        )
        segments, hardware = self.encoded.segments, self.context.hardware
        tokens = replace(Tokens.of(rows), segment=None if segments is None else segments[parents])
        draws = DRAWS_OF_A_PASS if self.settings.redraws else 1
        uniform = [random.random((len(words), draws), np.float32) for words in chosen]
        banned = torch.tensor([not word for word in self.vocabulary], device=hardware.device)

        def fill(batch: np.ndarray) -> list[list[list[int]]]:
            part = tokens.take(batch)
            masks = [start + place for start, row in zip(part.starts, batch, strict=True) for place in places[row]]
            logits = self.network(part, np.array(masks, np.int64)).div_(self.settings.temperature)
            numbers = on_device(np.concatenate([uniform[row] for row in batch]), hardware.device)
            ids = sample(logits.masked_fill_(banned, -torch.inf), numbers).cpu()
            return [one.T.tolist() for one in ids.split([len(places[row]) for row in batch])]

        drawn = map_rows(fill, tokens.lengths, hardware, "Generating", logit_batch(hardware))
        return [self._changed(self.texts[p], words, own) for p, words, own in zip(parents, chosen, drawn, strict=True)]

    def _choose(self, words: list[Word], random: np.random.Generator) -> list[Word]:
        count = max(1, len(words) // self.settings.mask_every)
        return [words[index] for index in sorted(random.permutation(len(words))[:count])]

    def _mask(self, parent: int, words: list[Word]) -> tuple[list[int], list[int]]:
        """The row with one mask for each of `words`, and where the masks are."""
        row, done = self.encoded.rows[parent], 0
        ids: list[int] = []
        places = []
        for word in words:
            ids += [*row[done : word.first], self.mask_id]
            places.append(len(ids) - 1)
            done = word.last
        return ids + row[done:], places

    def _changed(self, text: str, words: list[Word], draws: list[list[int]]) -> str:
        """The first draw that does not just restore the text."""
        return next((new for ids in draws if (new := self._edit(text, words, ids)) != text), text)

    def _edit(self, text: str, words: list[Word], ids: list[int]) -> str:
        edits = []
        for word, token in zip(words, ids, strict=True):
            old, new = text[word.start : word.end], self.vocabulary[token]
            if new and new.casefold() != old.casefold():
                edits.append((word.start, word.end, match_case(new, old)))
        return splice(text, edits)
