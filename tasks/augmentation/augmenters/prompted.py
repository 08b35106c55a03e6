"""An instruction-tuned model is shown some rows of a class and writes another. Nothing is trained.

The rows are the start of the model's own answer, a list that it continues. Small models follow that far better than a
request, to which they tend to reply with talk about the task.
"""

from pathlib import Path
from typing import Any

import numpy as np

from nlplab.config.settings import Settings
from nlplab.context import Context

from .causal import Continuer, is_causal
from .decoding import load_decoder
from .generator import Generator, fitting_spans, load_tokenizer, plain_ids, token_counter
from .writing import Examples, Writer

KIND = "an instruction-tuned model with a chat template"
PLACEHOLDER = "REQUEST"


def choose_examples(parent: int, members: np.ndarray, count: int, random: np.random.Generator) -> list[int]:
    """Other rows of the class, then the parent, which as the last has the most say."""
    others = random.choice(members, min(count, len(members)), replace=False)
    return [*others[others != parent][: count - 1].tolist(), parent]


class Prompted(Generator):
    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        self.require(is_causal(self.pretrained), KIND)

    def learn(self, context: Context, folder: Path, train: Examples, dev: Examples, seed: int) -> Writer:
        from transformers import AutoModelForCausalLM

        settings, tokenizer = self.settings, load_tokenizer(self.pretrained)
        self.require(tokenizer.chat_template, KIND)
        before, after = _turn(tokenizer)
        spans = fitting_spans(train.texts, token_counter(tokenizer), settings.max_length)
        lines = [" ".join(text[start:end].split()) for text, (start, end) in zip(train.texts, spans, strict=True)]
        usable = np.array(list(map(bool, lines)))
        members = [np.flatnonzero(usable & (train.labels == label)) for label in range(len(train.classes))]
        request = str(settings.prompt if settings.conditioned else settings.unconditioned_prompt)
        requests = [plain_ids(tokenizer, request.replace("LABEL", name)) for name in train.classes]
        continuer = Continuer(load_decoder(self.pretrained, AutoModelForCausalLM), tokenizer, settings, one_line=True)

        def draw(parents: np.ndarray, random: np.random.Generator, attempt: int) -> list[str]:
            prompts, count = [], settings.examples if settings.conditioned else 1  # class mates would tell the label
            for parent, label in zip(parents, train.labels[parents], strict=True):
                shown = "".join(f"- {lines[row]}\n" for row in choose_examples(parent, members[label], count, random))
                prompts.append([*before, *requests[label], *after, *plain_ids(tokenizer, f"{shown}-")])
            return [text.strip() for text in continuer(context.hardware, prompts, random)]

        return Writer(draw, tokenizer.all_special_tokens, sees_labels=settings.conditioned)


def _turn(tokenizer: Any) -> list[list[int]]:
    """The chat template's ids before and after the user's words. Only here are special tokens read as such."""
    message = {"role": "user", "content": PLACEHOLDER}
    chat = tokenizer.apply_chat_template([message], tokenize=False, add_generation_prompt=True)
    return [
        tokenizer.encode(part, add_special_tokens=False, split_special_tokens=False) for part in chat.split(PLACEHOLDER)
    ]
