from random import Random

import pytest

import nlplab
from nlplab.tasks.pairs.task import Pairs
from tests.kit import read_csv, tiny_encoder, write_csv


@pytest.fixture(scope="session")
def sample():
    return {name: read_csv(Pairs.sample / f"{name}.csv") for name in ("train", "dev", "test")}


@pytest.fixture(scope="session")
def questions(sample):
    return sorted({row[f"question{n}"] for rows in sample.values() for row in rows for n in (1, 2)})


@pytest.fixture(scope="session")
def pair_encoder(tmp_path_factory, questions):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"), questions, num_hidden_layers=1)


@pytest.fixture
def easy_data():
    """Pairs that a tiny model learns in a few steps: duplicates, and only they, are about a printer."""
    random, words = Random(0), ["how", "why", "what", "is", "my", "the", "do", "can"]

    def question(topic):
        return " ".join([*random.choices(words, k=3), *[topic] * 3])

    for name, count in (("train", 200), ("dev", 40), ("test", 40)):
        topics = enumerate(["wifi", "printer"] * (count // 2))
        rows = [{"question1": question(t), "question2": question(t), "is_duplicate": n % 2} for n, t in topics]
        write_csv(f"{name}.csv", rows)
    return ["data.dir=."]


@pytest.fixture(scope="session")
def quick(pair_encoder):
    """A run of a few steps. Later overrides win."""
    sizes = ["trainer.max_epochs=1", "optim.lr=2e-3", "report.resamples=20", "trainer.precision=32"]
    return ["task=pairs", f"model.name={pair_encoder}", *sizes]


@pytest.fixture(scope="session")
def bert_run(tmp_path_factory, quick):
    folder = tmp_path_factory.mktemp("bert")
    settings = ["trainer.max_epochs=6", "model.head.widths=[32,16]", "model.head_lr=1e-2"]
    settings += ["optim.batch_size=16", "optim.lr=5e-3", "model.head.dropout=0", "model.metric.loss=n_pair"]
    # A random encoder cannot generalise from the sample, so it is judged on the pairs that it saw.
    data = f"data.dir={Pairs.sample}", f"data.dev={Pairs.sample / 'train.csv'}"
    return nlplab.run(*quick, *data, *settings, f"out={folder / 'run'}", f"cache.dir={folder / 'cache'}")
