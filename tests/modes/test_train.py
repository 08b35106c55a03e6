import json
import zipfile
from pathlib import Path

import pytest

import nlplab
from nlplab import UserError
from nlplab.training.learner import Learner
from tests.kit import TOXICITY_SAMPLE, read_csv, write_csv

ROWS = read_csv(TOXICITY_SAMPLE / "train.csv")


def computed(run):
    return [stage["name"] for stage in run.info["stages"] if not stage["reused"]]


def test_the_run_folder_keeps_the_contract(trained):
    names = {"config.yaml", "run.json", "model", "metrics.json", "predictions.csv", "history.csv", "report.html"}
    assert {path.name for path in trained.path.iterdir()} == names | {"items.arrow"}
    assert {"format_version", "status", "versions", "git_commit", "data", "device", "timings"} <= trained.info.keys()
    assert all(metric["low"] <= metric["value"] <= metric["high"] for metric in trained.metrics.values())
    assert [row["id"] for row in read_csv(trained.path / "predictions.csv")] == [
        row["id"] for row in read_csv(TOXICITY_SAMPLE / "test.csv")
    ]
    assert "_target_" not in (trained.path / "config.yaml").read_text()
    assert any("built-in sample" in note for note in trained.info["notes"])


def test_a_seed_repeats_and_later_seeds_skip_the_frozen_trunk(toxicity):
    first, again = (nlplab.run(*toxicity, "seed=0", f"cache.dir={cache}") for cache in ("a", "b"))
    assert first.path != again.path
    assert first.metrics == again.metrics
    other = nlplab.run(*toxicity, "seed=2", "cache.dir=a")
    assert other.metrics != first.metrics
    assert (first.info["counts"], other.info["counts"], computed(other)) == ({"trunk_rows": 369}, {}, ["fit"])
    repeated = nlplab.run(f"run={first.path}", "trainer.precision=32", "cache.dir=a")
    assert (repeated.metrics, computed(repeated)) == (first.metrics, [])


def test_out_shows_the_same_run_and_refuses_anything_else(toxicity):
    data = f"data.train={write_csv('all.csv', ROWS)}"
    written = (nlplab.run(*toxicity, data, "out=运行 (1)").path / "run.json").read_bytes()
    Path("all.csv").rename("moved.csv")
    nlplab.run(*toxicity, "data.train=moved.csv", "out=运行 (1)", "cache.dir=elsewhere")
    with pytest.raises(UserError, match="differs in seed"):
        nlplab.run(*toxicity, "data.train=moved.csv", "out=运行 (1)", "seed=5")
    with pytest.raises(UserError, match=r"differs in the \w+ data"):
        nlplab.run(*toxicity, f"data.train={write_csv('moved.csv', ROWS[1:])}", "out=运行 (1)")
    with pytest.raises(UserError, match="holds other files"):
        nlplab.run(*toxicity, "out=.")
    assert Path("运行 (1)/run.json").read_bytes() == written


def test_a_mistyped_model_can_be_corrected_in_the_same_folder(toxicity):
    with pytest.raises(UserError, match="Cannot load the model 'no/such-model'"):
        nlplab.run(*toxicity, "model.name=no/such-model", "out=run")
    assert nlplab.run(*toxicity, "out=run").finished


def test_without_out_an_unfinished_run_is_found(toxicity, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Learner, "begin_epoch", interrupt)
        nlplab.run(*toxicity)
    (unfinished,) = Path("outputs").glob("*/run.json")
    assert json.loads(unfinished.read_text())["status"] == "interrupted"
    with pytest.raises(UserError, match="not finished"):
        nlplab.load(unfinished.parent)
    assert nlplab.run(*toxicity).path == unfinished.parent


def test_own_columns_labels_and_a_recorded_split(toxicity):
    states = {"0": "kept", "1": "Removed"}
    rows = [
        {"Body": row["comment_text"], "state": states[row["target"]], "thread": i // 4} for i, row in enumerate(ROWS)
    ]
    own = [f"data.train={write_csv('own.csv', rows)}", "data.columns.text=body", "data.columns.target=state"]
    with pytest.raises(UserError, match=r"line 2.*task\.positive"):
        nlplab.run(*toxicity, *own)
    with pytest.raises(UserError, match="None of the training rows are toxic"):
        nlplab.run(*toxicity, *own, "task.positive=[deleted]")
    run = nlplab.run(*toxicity, *own, "task.positive=[removed,spam]", "data.split_by=thread")
    sides = [row["split"] for row in read_csv(run.path / "splits.csv")]
    assert all(side == sides[index // 4 * 4] for index, side in enumerate(sides))
    tested = [int(row["id"]) for row in read_csv(run.path / "predictions.csv")]
    assert tested == [index for index, side in enumerate(sides) if side == "test"]
    assert "test/final_score" not in run.metrics
    assert any("no bias score" in note for note in run.info["notes"])


def test_kaggles_download_with_overlap_counted(toxicity):
    Path("kaggle").mkdir()
    with zipfile.ZipFile("kaggle/train.csv.zip", "w") as archive:
        archive.write(TOXICITY_SAMPLE / "train.csv", "train.csv")
    write_csv("kaggle/test.csv", [{"id": 1, "comment_text": "no labels here"}])
    labelled = [{"id": r["id"], "comment_text": r["comment_text"].upper(), "toxicity": r["target"]} for r in ROWS[:40]]
    write_csv("kaggle/test_private_expanded.csv", labelled)
    run = nlplab.run(*toxicity, "data=jigsaw", "data.dir=kaggle")
    assert run.info["data"]["test"]["rows"] == 40
    assert [row["id"] for row in read_csv(run.path / "submission.csv")] == ["1"]
    assert nlplab.run("mode=evaluate", f"run={run.path}", f"data.test={TOXICITY_SAMPLE / 'dev.csv'}").finished
    assert any("of the 40 test rows also occur in train" in note for note in run.info["notes"])


def test_a_datasets_data_set_with_class_names(toxicity):
    import datasets

    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["fine", "rude"]))
    for split, rows in (("train", ROWS[:150]), ("validation", ROWS[150:])):
        columns = {"text": [row["comment_text"] for row in rows], "label": [int(row["target"]) for row in rows]}
        datasets.Dataset.from_dict(columns, features).to_parquet(f"set/{split}.parquet")
    run = nlplab.run(*toxicity, "data=hub", "data.name=set", "data.columns.target=label", "task.positive=rude")
    assert [split["rows"] for split in run.info["data"].values()] == [135, 83, 15]


def test_starting_from_a_finished_run(trained, toxicity):
    run = nlplab.run(*toxicity, f"model.name={trained.path}", "optim.lr=0", "trainer.max_steps=1")
    assert run.metrics["test/auc"] == pytest.approx(trained.metrics["test/auc"], abs=1e-3)
