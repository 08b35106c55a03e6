"""model=pretrained: fine-tune a translation model of transformers, such as Marian or NLLB."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.splits import Splits
from nlplab.errors import UserError, require
from nlplab.files import read_json, write_json
from nlplab.nn.weights import save_stock
from nlplab.pretrained import Pretrained
from nlplab.task import Task

from .model import TranslationModel, fitting_length, model_of, save_languages
from .pairs import Pairs
from .stock import WORDING_KEYS, StockNetwork, StockVocabulary

STOCK = "transformers"  # the folder in model/ that `from_pretrained` reads
MODEL_TYPES = ("marian", "m2m_100")  # the second is also NLLB's


class FineTuned(TranslationModel):
    @staticmethod
    def load(folder: Path) -> tuple[StockNetwork, StockVocabulary]:
        saved = Pretrained(str(folder / STOCK), None, "", {})
        vocabulary = _vocabulary(saved, Settings(read_json(folder / "wording.json")))
        return _network(saved, vocabulary, use_safetensors=True), vocabulary

    def export(self, folder: Path) -> str:
        converters, (_, vocabulary) = require("ctranslate2", "ctranslate2").converters, self.load(self.folder)
        converters.TransformersConverter(str(self.folder / STOCK)).convert(str(folder), force=True)  # it is empty
        vocabulary.tokenizer.save_pretrained(folder / "tokenizer")
        opening = vocabulary.tokenizer.convert_ids_to_tokens(vocabulary.opening)
        prefix = f", with target_prefix={opening} for each sentence" if opening else ""
        return f"Load it with ctranslate2.Translator, and give it the tokens of the tokenizer in tokenizer/{prefix}."

    @classmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        config, model, recipe = task.config, task.config.model, cls.recipe(task)
        name, wording = str(model.name), model.only(*WORDING_KEYS)
        if Path(name, "run.json").exists():
            earlier = model_of(config, name)
            name, wording = str(earlier / STOCK), Settings(read_json(earlier / "wording.json"))
        pretrained = Pretrained.find(name)
        if (kind := pretrained.config.get("model_type")) not in MODEL_TYPES:
            raise UserError(f"model.name={name} is a {kind} model. Name a Marian, M2M-100 or NLLB model.")
        codes = {f"{side}_code": wording[f"{side}_code"] or code for side, code in recipe.languages.items()}
        vocabulary = _vocabulary(pretrained, wording.replace(**codes, prompt=str(wording.prompt or "")))
        named = {"train": splits.train, "dev": splits.dev} if model.fine_tune else {}
        pairs = {split: Pairs.encode(context, split, rows, vocabulary) for split, rows in named.items()}
        inputs = {"pretrained": pretrained, "vocabulary": vocabulary, "pairs": pairs, "recipe": recipe}
        return context.stage("fit", _fit, on_devices=True, **inputs, training=task.training()).path


def _vocabulary(pretrained: Pretrained, wording: Settings) -> StockVocabulary:
    from transformers import AutoTokenizer

    return StockVocabulary(pretrained.load(AutoTokenizer), wording)


def _network(pretrained: Pretrained, vocabulary: StockVocabulary, **options: Any) -> StockNetwork:
    from transformers import AutoModelForSeq2SeqLM

    model = pretrained.load(AutoModelForSeq2SeqLM, dtype=torch.float32, **options)
    for name, parameter in model.named_parameters():
        if "embed_positions" in name:  # Marian's sinusoids are not saved, so they must not be trained
            parameter.requires_grad_(False)
    return StockNetwork(model, vocabulary)


def _fit(
    context: Context,
    folder: Path,
    pretrained: Pretrained,
    vocabulary: StockVocabulary,
    pairs: dict[str, Pairs],
    recipe: Settings,
    training: Settings,
) -> dict[str, Any]:
    network, facts = _network(pretrained, vocabulary), {}
    if pairs:
        from .learner import TranslationLearner, fit_and_average  # Lightning takes seconds to import

        recipe = recipe.replace(max_length=fitting_length(network, recipe.max_length))
        learner = TranslationLearner(network, vocabulary, pairs["train"], pairs["dev"], recipe)
        facts = fit_and_average(context, folder, learner, training)
    if ranks.rank() == 0:
        save_stock(network.model, folder / STOCK)
        vocabulary.tokenizer.save_pretrained(folder / STOCK)
        write_json(folder / "wording.json", vocabulary.wording)
        save_languages(folder, recipe)
    return facts
