"""Sampling the rest of a text from a causal language model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nlplab.config.settings import Settings
from nlplab.hardware import Hardware
from nlplab.pretrained import Pretrained

from .decoding import generate, sampling, text_of


def is_causal(pretrained: Pretrained) -> bool:
    return any(name.endswith(("ForCausalLM", "LMHeadModel")) for name in pretrained.config.get("architectures") or [])


class Continuer:
    def __init__(self, model: Any, tokenizer: Any, settings: Settings, one_line: bool) -> None:
        self.model, self.tokenizer, self.settings, self.one_line = model, tokenizer, settings, one_line
        self.stops = [tokenizer.eos_token_id]
        if one_line:
            spellings = tokenizer.backend_tokenizer.decode_batch([[token] for token in range(len(tokenizer))])
            self.stops += [token for token, spelling in enumerate(spellings) if "\n" in spelling]

    def __call__(self, hardware: Hardware, prompts: Sequence[Sequence[int]], random: np.random.Generator) -> list[str]:
        """The prompt is removed by its position, so a label that is also a word of the text stays."""
        options = {**sampling(self.settings), "max_new_tokens": self.settings.max_length, "eos_token_id": self.stops}
        texts = []
        for prompt, ids in zip(prompts, generate(self.model, hardware, prompts, random, **options), strict=True):
            # Some tokenizers drop the space before the first token that they decode.
            text = text_of(self.tokenizer, [prompt[-1], *ids])[len(text_of(self.tokenizer, prompt[-1:])) :]
            texts.append(text.partition("\n")[0] if self.one_line else text)
        return texts
