"""Easy data augmentation (Wei and Zou 2019): one of four word edits, chosen at random."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np

from nlplab.config.settings import Settings
from nlplab.context import Context

from . import wordnet
from .augmenter import Augmenter
from .editing import WORD, match_case, splice
from .writing import Examples, Writer

LETTERS = re.compile(r"(?<![\w'’-])[^\W\d_]{2,}(?:-[^\W\d_]+)*(?![\w'’-])")  # a word that may have synonyms
Synonyms = Callable[[str], list[str]]


def edit_count(text: str, alpha: float) -> int:
    return max(1, int(alpha * len(text.split())))


def replace_synonyms(text: str, alpha: float, synonyms: Synonyms, random: Random) -> str:
    words = [word for word in LETTERS.finditer(text) if synonyms(word[0])]
    chosen = random.sample(words, min(len(words), edit_count(text, alpha)))
    return splice(text, ((*word.span(), match_case(random.choice(synonyms(word[0])), word[0])) for word in chosen))


def insert_synonyms(text: str, alpha: float, synonyms: Synonyms, random: Random) -> str:
    options = [found for word in LETTERS.findall(text) if (found := synonyms(word))]
    starts = [word.start() for word in WORD.finditer(text)]
    places = random.choices(starts, k=edit_count(text, alpha)) if options else []
    return splice(text, ((place, place, f"{random.choice(random.choice(options))} ") for place in places))


def swap_words(text: str, alpha: float, synonyms: Synonyms, random: Random) -> str:
    places = list(WORD.finditer(text))
    words = [place[0] for place in places]
    for _ in range(edit_count(text, alpha) if len(words) > 1 else 0):
        i, j = random.sample(range(len(words)), 2)
        words[i], words[j] = words[j], words[i]
    return splice(text, ((*place.span(), word) for place, word in zip(places, words, strict=True)))


def delete_words(text: str, alpha: float, synonyms: Synonyms, random: Random) -> str:
    words = re.findall(r"\S+\s*", text.strip())  # each goes with the space after it
    kept = [word for word in words if random.random() >= alpha] or [random.choice(words)]
    return text[: len(text) - len(text.lstrip())] + "".join(kept).rstrip() + text[len(text.rstrip()) :]


OPERATIONS = (replace_synonyms, insert_synonyms, swap_words, delete_words)


class Eda(Augmenter):
    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        config.check_range("augmenter.alpha", 0, 1)
        self.place = wordnet.find(self.settings.dir)
        self.sources = [self.place] if self.place.is_file() else [self.place / name for name in wordnet.FILES]

    @cached_property
    def synonyms(self) -> Synonyms:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        database = wordnet.WordNet(self.place)
        return lambda word: [] if word.lower() in ENGLISH_STOP_WORDS else database.synonyms(word)

    def learn(self, context: Context, folder: Path, train: Examples, dev: Examples, seed: int) -> Writer:
        def draw(parents: np.ndarray, source: np.random.Generator, attempt: int) -> list[str]:
            random, alpha = Random(int(source.integers(2**63))), self.settings.alpha
            return [random.choice(OPERATIONS)(train.texts[parent], alpha, self.synonyms, random) for parent in parents]

        return Writer(draw)
