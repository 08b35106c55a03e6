"""A classifier for other libraries: for transformers where it has such a head, else for sentence-transformers."""

import shutil
from pathlib import Path

from nlplab.data.tokenizer import Tokenizer
from nlplab.files import read_json, write_json
from nlplab.nn.sentence_layout import NORMALIZE, dense, pooling, write_modules
from nlplab.nn.sequence_classifier import save_sequence_classifier
from nlplab.pretrained import Pretrained

from .network import Network


def export(network: Network, tokenizer: Tokenizer, folder: Path) -> str:
    shutil.copytree(tokenizer.folder, folder, dirs_exist_ok=True)  # the encoder's weights lie with it
    settings = read_json(folder / "tokenizer_config.json")
    write_json(folder / "tokenizer_config.json", settings | {"model_max_length": tokenizer.max_length})
    saved, pooler = Pretrained.find(str(tokenizer.folder)), network.pooling == "first" and network.encoder.pooler
    if pooler and save_sequence_classifier(saved, pooler, network.head, network.classes, folder):
        return 'Use it with transformers.pipeline("text-classification", FOLDER, truncation=True).'
    _sentence_transformer(network, tokenizer.max_length, folder)
    write_json(folder / "classes.json", network.classes)
    return "SentenceTransformer(FOLDER).encode(texts) gives a logit for each class in classes.json."


def _sentence_transformer(network: Network, max_length: int, folder: Path) -> None:
    mean = network.pooling == "mean"
    modules = [pooling(network.encoder.width, mean)]
    if mean:
        modules.append(NORMALIZE)
    elif network.encoder.pooler:
        modules.append(dense(network.encoder.pooler, tanh=True))
    write_modules(folder, max_length, [*modules, dense(network.head, tanh=False)])
