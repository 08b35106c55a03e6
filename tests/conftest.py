import os
from contextlib import nullcontext

import pytest

import nlplab
from tests.kit import TOXICITY_SAMPLE, WITHOUT_GRADIENT, read_csv, tiny_encoder, watching_gradients

os.environ["HF_HUB_OFFLINE"] = "1"  # tests build their own models


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """outputs/ and the cache are relative to the current folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def gradients_are_watched(request):
    """From the start, as fixtures train too. It imports Lightning, so tests that ask for no gradients go without."""
    tests = request.session.items
    wanted = any(hasattr(test.module, "check_model") or "every_parameter_learns" in test.fixturenames for test in tests)
    with watching_gradients() if wanted else nullcontext():
        yield


@pytest.fixture
def every_parameter_learns():
    """Fails the test unless something is trained, and each optimised parameter gets a gradient at some step."""
    before = dict(WITHOUT_GRADIENT)
    yield
    trainings = [waiting for key, waiting in WITHOUT_GRADIENT.items() if waiting is not before.get(key)]
    assert trainings
    assert not set().union(*trainings)


@pytest.fixture
def two_cores():
    """`make test` gives each process one, and batches then never run in pairs."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def toxicity(tmp_path_factory):
    """Overrides that train a tiny random encoder on the toxicity sample in a second. The core's tests run on it."""
    texts = [row["comment_text"] for row in read_csv(TOXICITY_SAMPLE / "train.csv")]
    encoder = tiny_encoder(tmp_path_factory.mktemp("encoder"), texts)
    return [f"model.name={encoder}", "optim.lr=3e-3", "trainer.precision=32", "report.resamples=50"]


@pytest.fixture(scope="session")
def trained(toxicity, tmp_path_factory):
    """A finished toxicity run. Tests must not change it."""
    folder = tmp_path_factory.mktemp("trained")
    settings = ["model.frozen_layers=0", "trainer.max_epochs=10", "optim.batch_size=16"]
    return nlplab.run(*toxicity, *settings, f"out={folder / 'run'}", f"cache.dir={folder / 'cache'}")
