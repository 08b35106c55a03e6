import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.special import logit

import nlplab
from nlplab import UserError
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.job import Job
from nlplab.pretrained import Pretrained
from nlplab.tasks.pairs.auto import auto_training
from nlplab.tasks.pairs.bert_tower import BertTower
from nlplab.tasks.pairs.task import Pairs
from tests.kit import check_model, read_csv, tiny_encoder, write_csv

SMALL = "model.head.widths=[16,8]"
METRIC = "model.metric.loss=n_pair"


def stages(run):
    return {stage["name"]: stage for stage in run.info["stages"]}


def pairs_of(rows):
    return [(row["question1"], row["question2"]) for row in rows]


def test_it_learns_and_is_calibrated(bert_run, sample):
    model, labels = nlplab.load(bert_run.path), np.array([row["is_duplicate"] == "1" for row in sample["train"]])
    assert stages(bert_run)["pairs"]["dev"]["train_log_loss"] < 0.55
    assert np.mean((np.array(model.predict(pairs_of(sample["train"]))) >= model.task.threshold) == labels) > 0.7
    assert np.mean(model.predict(pairs_of(sample["train"]))) == pytest.approx(labels.mean(), abs=0.02)
    assert bert_run.metrics["dev/log_loss"]["value"] == pytest.approx(
        stages(bert_run)["pairs"]["dev"]["log_loss"], 1e-4
    )
    assert model.task.threshold == bert_run.info["decision"]["threshold"]
    report = (bert_run.path / "report.html").read_text(encoding="utf-8")
    assert all(title in report for title in ("Selection bias", "train/dev gap", "contradictions"))


def test_saved_model_order_and_empty_questions(bert_run, sample):
    pairs = [*pairs_of(sample["test"][:6]), ("", "Why?"), (" ", ""), ("why " * 300_000, "null")]
    check_model("pairs/bert", bert_run, pairs, score=bert_run.metrics["dev/auc"]["value"], beats=0.7)
    model = nlplab.load(bert_run.path)
    predicted = model.predict(pairs)
    assert nlplab.load(bert_run.path).predict([pair[::-1] for pair in pairs]) == pytest.approx(predicted, abs=1e-6)
    assert predicted[6:8] == [0.001, 0.001]


def test_each_question_is_encoded_once(bert_run, questions, monkeypatch):
    encoded, states = [], BertTower.states
    monkeypatch.setattr(BertTower, "states", lambda self, tokens: encoded.append(len(tokens)) or states(self, tokens))
    monkeypatch.setattr("nlplab.predictor.BATCH_ROWS", 100)
    pairs = [(a, b) for a in questions[:20] for b in questions[:20]]
    predicted = nlplab.load(bert_run.path, "trainer.precision=32").predict(pairs)
    assert sum(encoded) == 20
    forgetful = nlplab.load(bert_run.path, "trainer.precision=32", "task.memory_mb=0.005")
    assert forgetful.predict(pairs) == pytest.approx(predicted, abs=1e-5)
    assert 0 < sum(state.nbytes for state in forgetful.encodings.store.states.values()) <= 5000


def test_a_prior_shifts_every_logit_alike(bert_run, sample):
    pairs, rate = pairs_of(sample["test"]), np.mean([row["is_duplicate"] == "1" for row in sample["train"]])
    plain, rare = (nlplab.load(bert_run.path, *typed).predict(pairs) for typed in ([], ["task.prior=0.05"]))
    assert logit(rare) - logit(plain) == pytest.approx(logit(0.05) - logit(rate))


@pytest.mark.parametrize("correction", ["shift", "weight", "resample"])
def test_each_correction_reaches_the_prior_once(quick, sample, correction):
    run = nlplab.run(*quick, SMALL, "task.prior=0.1", f"task.correction={correction}")
    predicted = np.array(nlplab.load(run.path).predict(pairs_of(sample["dev"])))
    labels = np.array([row["is_duplicate"] == "1" for row in sample["dev"]])
    assert 0.1 * predicted[labels].mean() + 0.9 * predicted[~labels].mean() == pytest.approx(0.1, abs=0.025)
    assert "test/weighted_log_loss" in run.metrics


@pytest.mark.parametrize("loss", ["triplet", "n_pair"])
def test_metric_learning_learns(quick, loss, every_parameter_learns):
    dev = f"data.dev={Pairs.sample / 'train.csv'}"
    run = nlplab.run(
        *quick,
        SMALL,
        f"data.dir={Pairs.sample}",
        dev,
        f"model.metric.loss={loss}",
        "model.metric.epochs=5",
        "model.metric.batch_size=16",
        "optim.lr=5e-3",
    )
    curve = [float(row["dev/auc"]) for row in read_csv(run.path / "history.csv") if row["dev/cosine_distance"]]
    assert curve[-1] > max(curve[0] + 0.05, 0.7)


def test_the_n_pair_term_keeps_unrelated_questions_apart(quick, questions):
    runs = [nlplab.run(*quick, SMALL, f"model.n_pair_weight={weight}") for weight in (0, 1)]
    without, with_term = (np.linalg.norm(nlplab.load(run.path).encode(questions).var(0), 1) for run in runs)
    assert with_term > 1.1 * without


def test_collapse_is_reported(quick, questions):
    flat = tiny_encoder(Path("flat"), questions, num_hidden_layers=1, initializer_range=1e-4)
    run = nlplab.run(*quick, SMALL, f"model.name={flat}", "model.pooling=cls", "optim.lr=1e-8", "toy=true", METRIC)
    assert any("collapsed" in note for note in run.info["notes"])


def test_batches_of_one_train(quick):
    run = nlplab.run(*quick, SMALL, "optim.micro_batch_tokens=1", "data.max_rows=12", "optim.batch_size=11")
    assert np.isfinite(run.metrics["test/log_loss"]["value"])


def test_a_bucket_of_5000_trains(quick):
    pairs = [(f"a{n}", f"a{n + 1}", 1) for n in range(4999)] + [(f"b{n}", f"c{n}", n % 2) for n in range(100)]
    write_csv("pairs.csv", [{"question1": a, "question2": b, "is_duplicate": y} for a, b, y in pairs])
    run = nlplab.run(*quick, SMALL, "data.train=pairs.csv", "trainer.max_steps=2", METRIC)
    assert stages(run)["metric"]["graph"]["largest_bucket"] == 5000
    assert stages(run)["metric"]["graph"]["pairs_drawn"] <= 150
    assert np.isfinite(run.metrics["test/log_loss"]["value"])


@pytest.mark.parametrize("dropout", [True, False])
def test_encoder_dropout_is_as_asked(quick, monkeypatch, dropout):
    modes, states = set(), BertTower.states

    def watch(self, tokens):
        modes.add((torch.is_grad_enabled(), self.encoder.training))
        return states(self, tokens)

    monkeypatch.setattr(BertTower, "states", watch)
    nlplab.run(*quick, SMALL, "toy=true", "data.max_rows=20", f"model.encoder_dropout={dropout}", METRIC)
    assert modes == {(False, False), (True, True), (True, dropout)}  # scoring, the metric phase, the pair phase


def test_a_phase_that_hurts_is_left_out(quick):
    run = nlplab.run(*quick, SMALL, "task.calibrate=false", "model.late_epochs=1", "model.late_share=300")
    assert any("late phase raised" in note for note in run.info["notes"])
    assert run.metrics["dev/log_loss"]["value"] == pytest.approx(stages(run)["pairs"]["dev"]["log_loss"], 1e-4)


@pytest.fixture
def kaggle(sample):
    Path("kaggle").mkdir()
    pairs = [(f"{a} {n}", f"{b} {n}") for n, (a, b) in enumerate(pairs_of(sample["train"]))]
    rows = [row | {"question1": a, "question2": b} for row, (a, b) in zip(sample["train"], pairs, strict=True)]
    write_csv("kaggle/train.csv", rows)
    unlabelled = [{"test_id": 90 - n, "question1": a, "question2": b * (n > 0)} for n, (a, b) in enumerate(pairs[:30])]
    write_csv("kaggle/test.csv", unlabelled)
    return unlabelled


def test_the_reference_schedule_and_its_submission(pair_encoder, kaggle):
    typed = ["experiment=quora", "data.dir=kaggle", f"model.name={pair_encoder}", "toy=true", "trainer.precision=32"]
    run = nlplab.run(*typed)
    names = ("metric", "frozen", "pairs", "late", "weighted")
    folders = {name: Path("outputs/cache", name, stages(run)[name]["key"]) for name in names}
    weights = {name: load_file(folder / "encoder/model.safetensors") for name, folder in folders.items()}
    assert all(torch.equal(tensor, weights["frozen"][key]) for key, tensor in weights["metric"].items())
    assert not torch.equal(weights["frozen"]["pooler.dense.weight"], weights["pairs"]["pooler.dense.weight"])
    graph = stages(run)["metric"]["graph"]
    assert graph["triplets_drawn"] == 3 * graph["pairs_drawn"]
    rates = {row["stage"]: float(row["lr"]) for row in read_csv(run.path / "history.csv") if row["lr"]}
    assert [rates[name] for name in names[2:]] == pytest.approx([rates["frozen"] * share for share in (1, 0.5, 0.5)])
    assert json.loads((run.path / "model/model.json").read_text())["calibration"]["rate"] < 0.25

    submission = read_csv(run.path / "submission.csv")
    assert list(submission[0]) == ["test_id", "is_duplicate"]
    assert [int(row["test_id"]) for row in submission] == [row["test_id"] for row in kaggle]
    expected = nlplab.load(run.path, "trainer.precision=32").predict(pairs_of(kaggle))
    assert [float(row["is_duplicate"]) for row in submission] == pytest.approx(expected, abs=1e-5)


def test_the_ablation_shares_the_encoder_and_ends_in_differences(pair_encoder, kaggle):
    typed = ["experiment=quora_ablation", "data.dir=kaggle", f"model.name={pair_encoder}", "toy=true", SMALL]
    sweep = nlplab.run(*typed, "ablation=reference,no_attention")
    assert [stages(job)["metric"]["reused"] for job in sweep.jobs] == [False, True]
    assert nlplab.load(sweep.jobs[1].path).network.head.v is None
    (row,) = read_csv(sweep.path / "differences.csv")
    assert (row["metric"], row["a"], row["b"]) == ("weighted_log_loss", "ablation=reference", "ablation=no_attention")


def test_each_ablation_changes_only_its_own_keys():
    config = compose(Command.parse(["experiment=quora_ablation", "data.dir=kaggle"]))
    table = config.pop("ablations")
    before = dict(config.leaves())
    for name, changes in table.items():
        after = dict(Job(config.replace(ablation=name, ablations=table)).task.config.leaves())
        assert after.keys() == before.keys()
        assert {key for key in after if after[key] != before[key]} - {"ablation"} == dict(changes.leaves()).keys()


@pytest.mark.parametrize(("kind", "pooling"), [("bert", "pooler"), ("distilbert", "mean"), ("electra", "cls")])
def test_any_encoder_trains_and_exports_the_same_vectors(quick, questions, kind, pooling):
    library = pytest.importorskip("sentence_transformers")
    encoder = tiny_encoder(Path(kind), questions, kind, num_hidden_layers=1)
    run = nlplab.run(
        *quick, SMALL, f"model.name={encoder}", f"model.pooling={pooling}", "model.frozen_epochs=1", "toy=true"
    )
    shutil.rmtree(encoder)
    nlplab.run("mode=export", f"run={run.path}", "out=exported")
    texts = [*questions[:5], questions[0], "", " ".join(questions[:9])]
    ours = nlplab.load(run.path, "trainer.precision=32").encode(texts)
    np.testing.assert_allclose(library.SentenceTransformer("exported", device="cpu").encode(texts), ours, atol=1e-5)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("task.correction=weight", "needs task.prior"),
        ("task.correction=weight task.prior=0.1 model.weighted_epochs=1", "both correct the prior"),
        ("task.prior=1", "task.prior=1 is not valid"),
        ("model.metric.loss=tripplet", "Did you mean triplet"),
        ("model.head.widths=[]", "widths"),
    ],
)
def test_mistakes_are_refused_before_the_model_loads(typed, message):
    with pytest.raises(UserError, match=message):
        nlplab.run("task=pairs", "model.name=/absent", *typed.split())


@pytest.mark.parametrize(("pairs", "epochs"), [(50, 1), (400, 2), (10_000, 3)])
def test_unset_epochs_follow_the_pairs_and_the_rate_the_width(quick, pairs, epochs):
    unset = ["trainer.max_epochs=null", "optim.lr=null", f"model.auto.pairs={pairs}", "model.auto.lr_times_width=0.032"]
    task = Job(compose(Command.parse([*quick, *unset]))).task
    training = auto_training(task, Pretrained.find(task.config.model.name), 200)
    assert (training.max_epochs, training.lr) == (epochs, pytest.approx(0.032 / 32))
