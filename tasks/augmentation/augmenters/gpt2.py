"""A causal language model that continues `label SEP` (Anaby-Tavor et al. 2019), or that and a row's first words."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.training.masked_lm import TokenLearner

from .causal import Continuer, is_causal
from .decoding import load_decoder, padded
from .editing import WORD
from .generator import Generator, fitting_spans, load_tokenizer, plain_ids, token_counter
from .writing import Examples, Writer

SEPARATOR = " |"  # a token of the vocabulary, and no word: spelt `<SEP>`, it comes back as "SEP" in the texts


def blocks(rows: Sequence[Sequence[int]], size: int) -> list[list[int]]:
    """The rows end to end, cut into blocks. The last, shorter one is kept: the data are scarce."""
    stream = [token for row in rows for token in row]
    return [stream[start : start + size] for start in range(0, len(stream), size)]


def opening(text: str, words: int) -> str:
    return text[: max((word.end() for word in islice(WORD.finditer(text), words)), default=0)]


class CausalLearner(TokenLearner):
    def __init__(self, model: Any, corpora: Sequence[list[list[int]]]) -> None:
        self.sizes = [np.array([len(block) for block in corpus]) for corpus in corpora]
        super().__init__(self.sizes)
        self.model, self.corpora = model, corpora

    def row_losses(self, corpus: int, rows: np.ndarray) -> Tensor:
        ids, mask = padded([self.corpora[corpus][row] for row in rows], 0, self.model.device)
        logits = self.model(ids, attention_mask=mask, use_cache=False).logits.float()
        # Padding is left out by its position. By its id, the end-of-text token would go too, and never be learnt.
        targets = F.pad(ids.masked_fill(mask == 0, -100)[:, 1:], (0, 1), value=-100)
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none").view_as(ids).sum(1)

    def row_counts(self, corpus: int, rows: np.ndarray) -> np.ndarray:
        return self.sizes[corpus][rows] - 1


class Gpt2(Generator):
    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        self.require(is_causal(self.pretrained), "a causal LM, such as a GPT-2")

    def learn(self, context: Context, folder: Path, train: Examples, dev: Examples, seed: int) -> Writer:
        from transformers import AutoModelForCausalLM

        settings, tokenizer = self.settings, load_tokenizer(self.pretrained)
        torch.manual_seed(seed)
        model, end = load_decoder(self.pretrained, AutoModelForCausalLM), tokenizer.eos_token_id
        prefixes = [plain_ids(tokenizer, name * settings.conditioned + SEPARATOR) for name in train.classes]
        sets = [one for one in (train, dev) if one.texts]
        spans = [fitting_spans(one.texts, token_counter(tokenizer), settings.max_length) for one in sets]
        if self.fine_tunes:
            corpora = []
            for one, bounds in zip(sets, spans, strict=True):
                order = np.random.default_rng(seed).permutation(len(one.texts))  # a sorted file would give labels away
                texts = (plain_ids(tokenizer, f" {one.texts[row][slice(*bounds[row])]}") for row in order)
                rows = [[*prefixes[label], *ids, end] for label, ids in zip(one.labels[order], texts, strict=True)]
                corpora.append(blocks([[end], *rows], settings.max_length))
            self.fine_tune(context, folder, CausalLearner(model, corpora), seed)
        lines = Continuer(model, tokenizer, settings, one_line=not any("\n" in text for text in train.texts))

        def draw(parents: np.ndarray, random: np.random.Generator, attempt: int) -> list[str]:
            kept = [opening(train.texts[parent][: spans[0][parent][1]], settings.context_words) for parent in parents]
            given = [plain_ids(tokenizer, text and f" {text.strip()}") for text in kept]
            prompts = [[end, *prefixes[label], *ids] for label, ids in zip(train.labels[parents], given, strict=True)]
            rests = lines(context.hardware, prompts, random)
            return [_join(text, rest) for text, rest in zip(kept, rests, strict=True)]

        return Writer(draw, [SEPARATOR.strip(), *tokenizer.all_special_tokens], settings.conditioned)


def _join(kept: str, rest: str) -> str:
    if not kept:
        return rest.strip()
    # Letters right after the opening would turn its last word into another.
    return "" if rest[:1].isalnum() and kept[-1].isascii() else kept + rest.rstrip()
