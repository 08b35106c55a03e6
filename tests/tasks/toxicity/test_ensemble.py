import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import nlplab
from nlplab import UserError
from nlplab.files import read_json
from nlplab.tasks.toxicity.blend import METHODS, Blend
from tests.kit import TOXICITY_SAMPLE, check_model, check_saved_model, read_csv, tiny_encoder, write_csv

TEXTS = ["You are an idiot.", "", "A lovely day at the harbour.", "word " * 300]
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.random(500) < 0.5
MEMBERS = np.array([1 / (1 + np.exp(-skill * LABELS - RANDOM.normal(size=500))) for skill in (2, 0, 2)])


def scores(run):
    return np.array([float(row["prediction"]) for row in read_csv(run.path / "predictions.csv")])


def test_blends_by_hand():
    pair = np.array([[0.2], [0.8]])
    assert Blend([0.25, 0.75])(pair) == pytest.approx([0.65])
    assert Blend([0.25, 0.75], 3.5)(pair) ** 3.5 == pytest.approx([0.25 * 0.2**3.5 + 0.75 * 0.8**3.5])
    dev = np.array([np.linspace(0, 0.4, 99), np.linspace(0.7, 0.8, 99)])
    assert Blend.equal("rank", 3.5, dev)(pair) == pytest.approx([0.75], abs=0.002)


@pytest.mark.parametrize("method", METHODS)
def test_copies_keep_their_score_and_noise_gets_the_least_weight(method):
    copies = MEMBERS[[0, 0, 0]]
    blended = Blend.equal(method, 3.5, copies[:, :200])(copies)
    assert roc_auc_score(LABELS, blended) == pytest.approx(roc_auc_score(LABELS, MEMBERS[0]))
    weights = Blend.equal(method, 3.5, MEMBERS).fitted(MEMBERS, lambda blend: roc_auc_score(LABELS, blend)).weights
    assert sum(weights) == pytest.approx(1)
    assert 0 < weights[1] < min(weights[0], weights[2]) / 2


def test_the_jigsaw_recipe_runs_each_trunk_once_and_writes_a_submission(toxicity, every_parameter_learns, two_cores):
    train = read_csv(TOXICITY_SAMPLE / "train.csv")
    cased = tiny_encoder(Path("cased"), [row["comment_text"] for row in train], hidden_size=16)
    Path("kaggle").mkdir()
    write_csv("kaggle/train.csv", train)
    write_csv("kaggle/test.csv", [{"id": 7 + index, "comment_text": text} for index, text in enumerate(TEXTS[:3])])
    recipe = ["experiment=jigsaw_ensemble", *toxicity, f"model.cased.name={cased}", "toy=true", "data.dev_size=0.2"]
    run = nlplab.run(*recipe, "data.dir=kaggle", "cache.trunk=false", "task.max_windows=1")
    parts = read_json(run.path / "model/ensemble.json")["parts"]
    assert [len(part["names"]) for part in parts] == [4, 4, 1, 1, 1]
    rows = {name: split["rows"] for name, split in run.info["data"].items()}
    # Dev is read in training, for the weights and for its scores.
    assert run.info["counts"]["trunk_rows"] == 2 * (rows["train"] + 3 * rows["dev"] + rows["test"] + 3)
    assert [list(row) for row in read_csv(run.path / "submission.csv")] == [["id", "prediction"]] * 3

    model = nlplab.load(run.path)
    members = [member for part in model.models for member in part.score(TEXTS[:1])[0]]
    assert [len(member) for member in members] == [3, 3, 3, 12, 3, 3, 12, 12, 12, 12, 12]
    assert len({float(member["target"][0]) for member in members}) == 11
    assert model.context.counts == {"trunk_rows": 2}
    many, model = [row["comment_text"] for row in train], nlplab.load(run.path, "trainer.precision=32")
    in_pairs = model.predict(many)
    assert model.context.counts == {"trunk_rows": 2 * len(many)}
    assert in_pairs[::20] == pytest.approx([model.predict([text])[0] for text in many[::20]], abs=1e-5)
    assert "lstm_400" in (run.path / "report.html").read_text(encoding="utf-8")
    check_saved_model(run, TEXTS)


def test_members_on_one_trunk_learn_as_they_would_alone(toxicity):
    """Without dropout, the first member has the seed, the batches and the clipping of a run of its own."""
    folder = shutil.copytree(toxicity[0].partition("=")[2], Path("still"))
    config = (folder / "config.json").read_text()
    (folder / "config.json").write_text(config.replace('dropout_prob": 0.1', 'dropout_prob": 0'))
    settings = [
        *toxicity,
        "model.name=still",
        "model.dropout=0",
        "trainer.max_epochs=1",
        "trainer.gradient_clip_val=0.1",
    ]
    alone, together = nlplab.run(*settings), nlplab.run(*settings, "model=ensemble")
    first, second, _ = nlplab.load(together.path).models[0].score(TEXTS)[0]
    assert first["target"] == pytest.approx(nlplab.load(alone.path).predict(TEXTS), abs=1e-5)
    assert second["target"] != pytest.approx(first["target"], abs=1e-3)


def test_finished_runs_are_blended_into_an_ordinary_run(toxicity, lstm):
    sweep = nlplab.run("-m", *toxicity, "seed=1,2", "out=berts")
    members = list(map(scores, [*sweep.jobs, lstm]))
    blend = ["model=ensemble", f"model.runs=[berts,{lstm.path}]", *toxicity[2:]]
    run = nlplab.run(*blend, "out=blend")
    saved = read_json(run.path / "model/ensemble.json")
    assert [part["names"] for part in saved["parts"]] == [["seed-1", "seed-2"], ["lstm"]]
    assert scores(run) == pytest.approx(np.dot(saved["blend"]["weights"], members), abs=1e-6)
    assert "What each member adds" in (run.path / "report.html").read_text(encoding="utf-8")
    check_model("toxicity/ensemble", run, TEXTS, score=run.metrics["test/auc"]["value"], beats=0.85)

    other = f"data.train={TOXICITY_SAMPLE / 'train.csv'}"
    with pytest.raises(UserError, match="may have learnt these dev or test rows"):
        nlplab.run(*blend, other)
    shutil.rmtree("berts")
    again = nlplab.run(
        "mode=evaluate", "run=blend", f"data.test={TOXICITY_SAMPLE / 'test.csv'}", "trainer.precision=32"
    )
    assert again.metrics["test/auc"] == run.metrics["test/auc"]
    assert nlplab.run("mode=compare", f"runs=[blend,{lstm.path}]").info["verdicts"]
    nested = nlplab.run("model=ensemble", "model.runs=blend", "model.weights=equal", *toxicity[2:])
    assert scores(nested) == pytest.approx(np.mean(members, 0), abs=1e-6)


def test_a_bad_member_is_refused_before_any_trains(toxicity):
    recipe = ["experiment=jigsaw_ensemble", *toxicity, toxicity[0].replace("model.name", "model.cased.name")]
    with pytest.raises(UserError, match=r"lstm_400\.model\.hiden is not a setting.*model\.hidden"):
        nlplab.run(*recipe, "+model.members.lstm_400.model.hiden=3")
    with pytest.raises(UserError, match=r"missing\.vec does not exist"):
        nlplab.run(*recipe, "lstm.model.vectors.files=missing.vec")
    assert not Path("outputs/cache/fit").exists()
