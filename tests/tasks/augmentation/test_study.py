from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

import nlplab
from nlplab import UserError
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.nn.encoder import FastEncoder
from nlplab.tasks.augmentation import study
from nlplab.tasks.augmentation.classifiers.bert import FineTuning
from nlplab.tasks.augmentation.classifiers.learners import ClassLearner
from nlplab.tasks.augmentation.defaults import judges_encoder
from nlplab.tasks.augmentation.verdict import paired_gain
from tests.kit import read_csv, tiny_encoder, write_csv
from tests.tasks.augmentation.tools import QUICK, easy_rows


def test_the_gain_is_a_paired_t_test_over_repeats_and_over_rows():
    arm, control = np.random.default_rng(0).random((2, 1, 40)) < 0.7
    expected = ttest_rel(arm[0].astype(float), control[0].astype(float))
    wanted = (arm.mean() - control.mean(), *expected.confidence_interval(), expected.pvalue)
    assert paired_gain(arm, control) == pytest.approx(wanted)
    assert paired_gain(arm.T, control.T) == pytest.approx(wanted)
    # By hand: repeats differ by 1 and 0.5, and so do rows. Each part has a variance of 1/16 and one degree of freedom.
    gain, low, high, _ = paired_gain(np.array([[1, 1], [1, 0]]), np.zeros((2, 2)))
    assert (gain, high - gain, gain - low) == pytest.approx((0.75, *[4.3027 * (2 / 16) ** 0.5] * 2), abs=1e-3)


@pytest.fixture
def trainings(monkeypatch):
    """The rows, the rates and the number of dev scores of each classifier."""
    seen, learn, rate, score = [], FineTuning.learn, ClassLearner.rate_factor, ClassLearner.dev_metrics

    def watch(self, context, folder, train, dev, seed):
        seen.append({"texts": train["text"].to_pylist(), "dev": dev["text"].to_pylist(), "rates": [], "scores": []})
        return learn(self, context, folder, train, dev, seed)

    monkeypatch.setattr(FineTuning, "learn", watch)
    monkeypatch.setattr(
        ClassLearner, "rate_factor", lambda *given: seen[-1]["rates"].append(rate(*given)) or rate(*given)
    )
    monkeypatch.setattr(ClassLearner, "dev_metrics", lambda *given: seen[-1]["scores"].append(1) or score(*given))
    return seen


def test_fair_arms_share_their_rows_steps_and_rates(tiny, trainings, capsys):
    arms = "study.arms=[none,duplicate,bert_prepend_unconditioned]", f"+study.settings.bert_prepend.name={tiny.bert}"
    models = f"model.name={tiny.bert}", "study.judge.model=embedding", f"study.judge.name={tiny.bert}"
    run = nlplab.run("experiment=augmentation_fair", "toy=true", *arms, *models, "out=study")
    assert [len(one["texts"]) for one in trainings] == [12, 24, 24] * 2
    assert [(one["rates"], len(one["scores"])) for one in trainings] == [([1, 0.75, 0.5, 0.25], 2)] * 6
    samples = [(one["texts"][:12], one["dev"]) for one in trainings]
    assert samples == [samples[0]] * 3 + [samples[3]] * 3
    assert samples[0] != samples[3]
    none, duplicate, masked = read_csv(run.path / "summary.csv")
    assert float(masked["gain"]) == pytest.approx(float(masked["accuracy"]) - float(duplicate["accuracy"]))
    assert float(masked["low"]) <= float(masked["gain"]) <= float(masked["high"])
    assert (none["fidelity"], duplicate["gain"], duplicate["copy_rate"], masked["copy_rate"]) == ("", "", "1.0", "0.0")
    assert float(duplicate["fidelity"]) > 0.5
    assert "New rows" in (run.path / "report.html").read_text(encoding="utf-8")
    assert "clearly better than duplicate: no arm" in capsys.readouterr().out


@pytest.mark.parametrize(("few", "typed", "frozen"), [(12, "null", 2), (11, "null", 0), (12, 1, 1)])
def test_the_original_rows_decide_how_many_layers_every_arm_freezes(few, typed, frozen, monkeypatch):
    seen, encoder = [], tiny_encoder(Path("encoder"), ["some words"])
    monkeypatch.setattr(FastEncoder, "freeze", lambda self, layers, context, cached: seen.append(layers))
    settings = "study.arms=[none]", "study.repeats=1", "study.judge.model=null", f"model.frozen_layers={typed}"
    nlplab.run(
        "experiment=augmentation_fair", "toy=true", f"model.name={encoder}", f"model.auto.few_rows={few}", *settings
    )
    assert seen == [frozen] * 2  # on 12 rows, and on 24 with the copies


def test_the_papers_protocol_gives_augmented_arms_more_steps(tiny, trainings):
    settings = "study.arms=[none]", "study.repeats=1", "study.judge.model=null", f"model.name={tiny.bert}"
    run = nlplab.run("experiment=kumar", *settings, "data.per_class=5")  # 20 rows, as on SST-2
    assert [(row["arm"], row["steps"]) for row in read_csv(run.path / "trials.csv")] == [
        ("none", "24"),
        ("duplicate", "40"),
    ]
    assert max(trainings[0]["rates"]) * 4e-5 < 1e-5
    assert len(trainings[0]["scores"]) == 8


@pytest.mark.parametrize("experiment", ["kumar", "augmentation_fair"])
def test_every_arm_of_an_experiment_has_valid_settings(experiment):
    config = compose(Command((f"experiment={experiment}", "data=trec")))
    assert config.study.repeats == 15
    assert [study._arm(config, name).augmenter.kind for name in config.study.arms] == config.study.arms


def test_several_sizes_draw_a_curve_even_from_one_small_file(tiny):
    settings = [*QUICK, "mode=study", f"data.train={write_csv('a.csv', easy_rows(8))}", f"model.name={tiny.bert}"]
    settings += ["task.folds=2", "study.repeats=2"]  # the judge follows model.name
    run = nlplab.run(*settings, "study.arms=[none]", "data.per_class=[2,all]")
    rows = read_csv(run.path / "summary.csv")
    assert [(row["per_class"], row["rows_per_class"]) for row in rows] == [("2", "2.0")] * 2 + [("all", "4.0")] * 2
    assert "Gain against data size" in (run.path / "report.html").read_text(encoding="utf-8")
    assert run.info["judge_accuracy"] is None  # it has seen these test rows
    with pytest.raises(UserError, match=r"duplicate_unconditioned cannot run\. duplicate has no setting 'conditioned'"):
        nlplab.run(*settings, "study.arms=[duplicate_unconditioned]")
    with pytest.raises(UserError, match="augmenter=edda is not known"):
        nlplab.run(*settings, "study.arms=[none]", "+study.settings.edda.alpha=0.2")


def test_without_dev_rows_a_sweep_has_its_differences_and_a_search_is_refused(tiny):
    settings = ["-m", *QUICK, f"data.train={write_csv('a.csv', easy_rows(4))}", f"model.name={tiny.bert}"]
    sweep = nlplab.run(*settings, "task.folds=2", "model.c=1,30", "report.baseline=model.c=1")
    assert [(row["metric"], row["b"]) for row in read_csv(sweep.path / "differences.csv")] == [
        ("accuracy", "model.c=30")
    ]
    pytest.importorskip("optuna")
    with pytest.raises(UserError, match="A search needs dev rows"):
        nlplab.run(*settings, "hydra/sweeper=search", "model.c=interval(1,30)")


def test_a_judge_keeps_its_own_encoder_unless_the_user_chose_one():
    plain, chosen = (
        compose(Command(("task=augmentation", "model=bert", *typed))) for typed in ([], ["model.name=a/b"])
    )
    assert judges_encoder(plain, "embedding") == "sentence-transformers/all-mpnet-base-v2"
    assert judges_encoder(chosen, "embedding") == "a/b"
