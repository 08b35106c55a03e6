from types import SimpleNamespace

import pytest

from tests.kit import tiny_encoder
from tests.tasks.augmentation.generators import save_generators, save_wordnet
from tests.tasks.augmentation.tools import sample


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    rows = [row for split in ("train", "dev", "test") for row in sample(split)]
    texts = [row[column] for row in rows for column in ("text", "label")]
    tiny_encoder(root / "bert", texts, num_hidden_layers=2)
    tiny_encoder(root / "mpnet", texts, "mpnet", num_hidden_layers=2)
    save_generators(root, texts)
    save_wordnet(root / "wordnet")
    return SimpleNamespace(**{folder.name: folder for folder in root.iterdir()})
