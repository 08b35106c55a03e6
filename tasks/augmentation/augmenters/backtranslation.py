"""Back-translation (Sennrich et al. 2016): into another language and back, with the label copied."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import nlplab
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.errors import UserError
from nlplab.pretrained import Pretrained
from nlplab.runs import Run

from .augmenter import Augmenter
from .decoding import generate, load_decoder, sampling, text_of
from .editing import PIECE, keep_untouched, splice
from .generator import check_decoding, fitting_spans, load_tokenizer
from .writing import Examples, Writer

# Texts, and the randomness to sample with; None asks for the best translation.
Translate = Callable[[Sequence[str], np.random.Generator | None], list[str]]
Spans = Sequence[tuple[int, int]]


def round_trip(there: Translate, back: Translate, texts: Sequence[str], spans: Spans) -> Writer:
    """The first attempt is the best translation. Later ones sample the way there, as the best is often a copy."""

    def draw(parents: np.ndarray, random: np.random.Generator, attempt: int) -> list[str]:
        rows, places = (parents, np.arange(len(parents))) if attempt else np.unique(parents, return_inverse=True)
        heads = [texts[row][slice(*spans[row])] for row in rows]
        returned = back(there([" ".join(head.split()) for head in heads], random if attempt else None), None)
        new = [
            text.strip() and splice(texts[row], [(spans[row][0], spans[row][1], keep_untouched(head, text.strip()))])
            for row, head, text in zip(rows, heads, returned, strict=True)
        ]
        return [new[place] for place in places]

    return Writer(draw, ["<unk>", "\N{DOUBLE QUESTION MARK}"])


class BackTranslation(Augmenter):
    uses_devices = True

    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        check_decoding(config)
        if len(self.settings.name) != 2:
            raise UserError("Back-translation takes two models or runs, there and back: 'augmenter.name=[A,B]'.")
        if len(self.settings.prefixes) != 2:
            raise UserError("augmenter.prefixes takes two texts, one for each direction.")
        self.translators = [_find(str(name)) for name in self.settings.name]
        self.sources = [one.info["id"] if isinstance(one, Run) else one for one in self.translators]

    def learn(self, context: Context, folder: Path, train: Examples, dev: Examples, seed: int) -> Writer:
        there, back = (
            _from_run(one, context, self.settings)
            if isinstance(one, Run)
            else _from_hub(one, str(prefix), context, self.settings)
            for one, prefix in zip(self.translators, self.settings.prefixes, strict=True)
        )
        spans = fitting_spans(train.texts, lambda part: len(PIECE.findall(part)), self.settings.max_length)
        return round_trip(there, back, train.texts, spans)


def _find(name: str) -> Run | Pretrained:
    if Path(name, "run.json").is_file():
        run = Run(Path(name))
        if not run.finished or run.info["kind"] != "train" or run.choices["task"] != "translation":
            raise UserError(f"augmenter.name: {name} is not a finished run of task=translation.")
        return run
    pretrained = Pretrained.find(name)
    if not pretrained.config.get("is_encoder_decoder"):
        raise UserError(f"augmenter.name: {name} is no translation model. Name one such as Helsinki-NLP/opus-mt-en-de.")
    return pretrained


def _from_run(run: Run, context: Context, settings: Settings) -> Translate:
    hardware = [f"trainer.{key}={context.trainer[key]}" for key in ("accelerator", "devices", "precision")]

    def translate(texts: Sequence[str], random: np.random.Generator | None) -> list[str]:
        decoding = ["decode.method=beam", f"decode.beam={settings.beams}"]
        if random:
            decoding = ["decode.method=sample", f"decode.temperature={settings.temperature}"]
            decoding.append(f"seed={random.integers(2**32)}")
        return nlplab.load(run.path, *hardware, "decode.n_best=1", *decoding).predict(texts)

    return translate


def _from_hub(pretrained: Pretrained, prefix: str, context: Context, settings: Settings) -> Translate:
    from transformers import AutoModelForSeq2SeqLM

    tokenizer, model = load_tokenizer(pretrained), load_decoder(pretrained, AutoModelForSeq2SeqLM)

    def translate(texts: Sequence[str], random: np.random.Generator | None) -> list[str]:
        sources = [tokenizer.encode(prefix + text, truncation=True, max_length=pretrained.max_length) for text in texts]
        options = sampling(settings) if random else {"num_beams": settings.beams, "do_sample": False}
        options["max_new_tokens"] = min(2 * max(map(len, sources)) + 8, pretrained.max_length - 1)
        drawn = generate(model, context.hardware, sources, random or np.random.default_rng(0), **options)
        # Given nothing, a translator would invent a sentence.
        return [text.strip() and text_of(tokenizer, ids) for text, ids in zip(texts, drawn, strict=True)]

    return translate
