from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression

import nlplab
from nlplab.data.tokens import Tokens
from nlplab.files import read_json
from nlplab.nn.encoder import Encoder
from nlplab.pretrained import Pretrained
from nlplab.tasks.augmentation.classifiers.embedding import with_regression
from nlplab.tasks.augmentation.classifiers.learners import kumar_rate
from nlplab.tasks.augmentation.classifiers.network import only_used_words
from nlplab.tasks.augmentation.classifiers.setfit import draw_pairs
from tests.kit import check_model, read_csv, write_csv
from tests.tasks.augmentation.tools import QUICK, easy_rows

TEXTS = ["my invoice fee", "The COURIER has the parcel, I think", "", "password " * 300]
SETTINGS = {
    "bert": ["optim.lr=3e-3", "model.min_steps=40"],
    "embedding": [],
    "setfit": ["model.partners=2", "optim.lr=1e-3"],
}


def train(model, encoder, *overrides):
    rows = easy_rows()
    parts = {"train": rows[:21], "dev": rows[21:27], "test": rows[27:]}
    files = [f"data.{name}={write_csv(f'{name}.csv', part)}" for name, part in parts.items()]
    return nlplab.run(*QUICK, f"model={model}", f"model.name={encoder}", *files, *SETTINGS[model], *overrides)


def accuracy(run):
    return run.metrics["test/accuracy"]["value"]


def last_loss(run):
    return [float(row["train/loss"]) for row in read_csv(run.path / "history.csv") if row["train/loss"]][-1]


def test_bert_learns_and_is_saved_whole(tiny):
    run = train("bert", tiny.bert)
    assert {"dev/accuracy", "dev/macro_f1", "test/macro_f1"} <= run.metrics.keys()
    assert list(read_csv(run.path / "predictions.csv")[0]) == ["text", "label", "confidence"]
    assert last_loss(run) < 0.7
    check_model("augmentation/bert", run, TEXTS, score=accuracy(run), beats=0.99)


def test_setfit_learns_and_is_saved_whole(tiny):
    run = train("setfit", tiny.bert)
    assert last_loss(run) < 0.5
    check_model("augmentation/setfit", run, TEXTS, score=accuracy(run), beats=0.99)


def test_embedding_learns_with_the_encoder_unchanged_but_for_its_top(tiny):
    run = train("embedding", tiny.mpnet, "model.dropped_layers=1", "model.max_length=100")
    before, after = (load_file(folder / "model.safetensors") for folder in (tiny.mpnet, run.path / "model/encoder"))
    assert set(after) == {name for name in before if ".layer.1." not in name and not name.startswith("pooler.")}
    assert all(torch.equal(before[name], weight) for name, weight in after.items())
    check_model("augmentation/embedding", run, TEXTS, score=accuracy(run), beats=0.99, tolerance=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_head_is_logistic_regression_on_standardised_vectors(classes, tiny):
    vectors, labels = np.random.default_rng(0).normal(1, 0.3, (30, 32)), np.arange(30) % classes
    encoder = Encoder.from_pretrained(Pretrained.find(str(tiny.bert)))
    head = with_regression(encoder, vectors, pa.table({"label": labels.astype(str).tolist()}), c=3).head
    standard = (vectors - vectors.mean(0)) / vectors.std(0) / 32**0.5
    expected = LogisticRegression(alpha=1 / 3).fit(standard, labels).predict_proba(standard)
    assert head(torch.tensor(vectors).float()).softmax(1).detach().numpy() == pytest.approx(expected, abs=1e-4)


def test_setfit_pairs_are_half_positive_and_never_a_row_with_itself():
    labels = np.array([2, 0, 1, 0, 1, 1, 0, 3])  # classes 2 and 3 have one row
    pairs = draw_pairs(labels, np.tile(np.arange(8), 20), np.random.default_rng(0))
    same = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    assert (len(pairs), same.sum()) == (40 * 8, 20 * 8)
    assert set(pairs[pairs[:, 0] == pairs[:, 1], 0]) == {0, 7}
    assert set(pairs[~same & (pairs[:, 0] == 2), 1]) == {0, 1, 3, 6, 7}


def test_training_only_the_used_words_changes_the_same_weights(tiny):
    tokens, weights = Tokens.of([[2, 90, 7, 3], [2, 120, 3]]), []
    for compact in (False, True):
        encoder = Encoder.from_pretrained(Pretrained.find(str(tiny.bert))).eval()
        with only_used_words(encoder, [tokens]) if compact else nullcontext([tokens]) as (ids,):
            encoder.pooled(ids).sum().backward()
            torch.optim.Adam(encoder.parameters(), 0.1, eps=1e-3).step()
        weights.append(encoder.embeddings.word_embeddings.weight)
    assert torch.allclose(*weights, atol=1e-6)


def test_the_papers_rate_rises_for_100_steps_and_is_then_zero():
    assert [kumar_rate(step, 100, rows=140, epochs=8) for step in (0, 50, 99, 100, 143)] == [0, 0.5, 0.99, 0, 0]
    assert kumar_rate(150, 100, rows=1600, epochs=8) == 0.5


def test_unsure_predictions_get_the_fallback_label(tiny):
    run = train("embedding", tiny.bert)
    texts = ["my invoice fee charge", "my invoice courier password"]
    sure, unsure = nlplab.load(run.path).predict(texts)
    limit = (sure["confidence"] + unsure["confidence"]) / 2
    answers = nlplab.load(run.path, f"task.min_confidence={limit}", "task.fallback=other").predict(texts)
    assert answers == [{**sure, "label": "billing"}, {**unsure, "label": "other"}]


@pytest.mark.parametrize(
    ("model", "kind"), [("bert", "bert"), ("bert", "roberta"), ("embedding", "mpnet"), ("setfit", "bert")]
)
def test_an_export_predicts_the_same_in_its_own_library(model, kind, tiny):
    run, texts = train(model, getattr(tiny, kind), "toy=true"), TEXTS[:2] + TEXTS[3:]
    nlplab.run("mode=export", f"run={run.path}", "out=exported")
    if model == "bert":
        from transformers import pipeline

        theirs = [
            (one["label"], one["score"]) for one in pipeline("text-classification", "exported")(texts, truncation=True)
        ]
    else:
        library = pytest.importorskip("sentence_transformers")
        scores, best = library.SentenceTransformer("exported").encode(texts, convert_to_tensor=True).softmax(1).max(1)
        theirs = [(read_json(Path("exported/classes.json"))[i], float(s)) for i, s in zip(best, scores, strict=True)]
    ours = nlplab.load(run.path, "trainer.precision=32").predict(texts)
    assert theirs == [(one["label"], pytest.approx(one["confidence"], abs=1e-4)) for one in ours]
