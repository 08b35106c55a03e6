"""A model for other libraries: a transformers folder, and ONNX. The preprocessing goes into tokenizer.json."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any

import tokenizers
import torch
import torch.nn.functional as F
from tokenizers import normalizers
from torch import Tensor, nn

from nlplab.data.tokenizer import Tokenizer
from nlplab.errors import UserError, require
from nlplab.files import read_json, write_json
from nlplab.nn.sequence_classifier import first_token_logits, linear, save_sequence_classifier
from nlplab.reports.terminal import note

from .bilstm import BiLstm
from .model import Model
from .targets import SUBTYPE
from .tops import Tops

ONNX_FILE = "model.onnx"
ONNX_USE = f"{ONNX_FILE} maps input_ids and attention_mask, from tokenizer.json, to scores."
# What is written is checked on these, and on every word of the slang table.
PROBES = ("Wow, SEE https://a.example/b?c=1 or www.example.org NOW!", "@you: ¡this is sh*t, isn't it?", "Ok")


class _EncoderScores(nn.Module):
    def __init__(self, stock: Any, pooler: nn.Linear | None, head: nn.Linear) -> None:
        super().__init__()
        self.stock, self.pooler, self.head = stock, pooler, head

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.stock(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return first_token_logits(states, self.pooler, self.head).sigmoid()


class _LstmScores(nn.Module):
    def __init__(self, network: BiLstm, columns: list[int]) -> None:
        super().__init__()
        self.network, self.columns = network, columns

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        # One more column, as a batch of empty texts has none.
        logits = self.network.padded(F.pad(input_ids, (0, 1)), F.pad(attention_mask, (0, 1)) > 0)
        return logits[:, self.columns].sigmoid()


@torch.no_grad()
def export_encoder(model: Model, outputs: list[str], threshold: float | None, folder: Path) -> str:
    from transformers import AutoModel

    assert isinstance(model.network, Tops) and model.encoder
    classifier = model.network.cpu().classifiers()[0]
    columns = [model.outputs[0].index(name) for name in outputs]
    head = linear(classifier.head.weight[columns], classifier.head.bias[columns])
    scores = _EncoderScores(model.encoder.load(AutoModel), classifier.encoder.pooler, head).eval()
    example = _write_tokenizer(model, outputs, threshold, folder)
    uses, independent = [], {"problem_type": "multi_label_classification"}
    if save_sequence_classifier(model.encoder, scores.pooler, head, _labels(outputs), folder, **independent):
        uses.append('Use it with transformers.pipeline("text-classification", FOLDER, truncation=True).')
    else:
        note(f"transformers has no {scores.stock.config.model_type} classifier with this head, so there is only ONNX.")
    if uses and not importlib.util.find_spec("onnxscript"):
        note('There is no ONNX file. For one, run in the nlplab checkout: pip install ".[onnx]"')
    else:
        _write_onnx(scores, example, folder, traced=False)
        uses.append(ONNX_USE)
    return " ".join(uses)


def export_lstm(model: Model, outputs: list[str], threshold: float | None, folder: Path) -> str:
    assert isinstance(model.network, BiLstm)
    scores = _LstmScores(model.network.cpu(), [model.outputs[0].index(name) for name in outputs]).eval()
    _write_onnx(scores, _write_tokenizer(model, outputs, threshold, folder), folder, traced=True)
    return f"{ONNX_USE} transformers has no such architecture, so its pipeline cannot load an LSTM."


def _labels(outputs: list[str]) -> list[str]:
    return ["toxic", *(name.removeprefix(SUBTYPE) for name in outputs[1:])]


def _write_tokenizer(model: Model, outputs: list[str], threshold: float | None, folder: Path) -> tuple[Tensor, Tensor]:
    """Also writes scores.json. Returns the ids and the mask of `PROBES`."""
    own, preprocess = model.windows.tokenizer, model.preprocess
    backend = Tokenizer(own.folder, own.max_length).backend
    steps: list[Any] = [normalizers.Lowercase()] * preprocess.lowercase
    steps += [normalizers.Replace(tokenizers.Regex(pattern), text) for pattern, text in preprocess.replacements()]
    backend.normalizer = normalizers.Sequence(steps if backend.normalizer is None else [*steps, backend.normalizer])
    for text in (*PROBES, *preprocess.expansions):
        if backend.encode(text).ids != own.backend.encode(preprocess(text)).ids:
            raise UserError(
                f"An exported tokenizer would read '{text}' otherwise than the model does. It applies the slang "
                "table entry by entry, so no meaning in it may hold a word that has an entry itself."
            )
    file = own.folder / "tokenizer_config.json"
    settings = read_json(file) if file.exists() else {"pad_token": "[PAD]", "unk_token": "[UNK]"}
    pad = settings["pad_token"]
    backend.enable_padding(pad_id=backend.token_to_id(pad), pad_token=pad)
    backend.save(str(folder / "tokenizer.json"))
    # A model's own tokenizer class would build its normaliser anew, and lose the preprocessing.
    kept = {key: value for key, value in settings.items() if key.endswith("_token")}
    generic = {"tokenizer_class": "PreTrainedTokenizerFast", "model_input_names": ["input_ids", "attention_mask"]}
    write_json(folder / "tokenizer_config.json", {**kept, **generic, "model_max_length": own.max_length})
    write_json(folder / "scores.json", {"labels": _labels(outputs), "threshold": threshold})
    encoded = backend.encode_batch(list(PROBES))
    return torch.tensor([row.ids for row in encoded]), torch.tensor([row.attention_mask for row in encoded])


def _write_onnx(scores: nn.Module, example: tuple[Tensor, Tensor], folder: Path, traced: bool) -> None:
    """`traced` takes torch's older exporter, as the newer one fixes an LSTM's length."""
    require("onnxscript", "onnx")
    inputs, axes = ["input_ids", "attention_mask"], {0: "rows", 1: "tokens"}
    names: dict[str, Any] = {"input_names": inputs, "output_names": ["scores"]}
    if traced:
        dynamic = {**dict.fromkeys(inputs, axes), "scores": {0: "rows"}}
        torch.onnx.export(scores, example, str(folder / ONNX_FILE), dynamic_axes=dynamic, dynamo=False, **names)
        return
    program: Any = torch.onnx.export(scores, example, dynamic_shapes=(axes, axes), verbose=False, **names)
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(folder / ONNX_FILE)
