import csv
import io
from pathlib import Path

import pytest

import nlplab
from nlplab import UserError
from nlplab.data import tables
from nlplab.tasks.toxicity.bert import Bert
from tests.kit import TOXICITY_SAMPLE, cli, read_csv, write_csv


def predict(run, *overrides):
    return nlplab.run("mode=predict", f"run={run.path}", "trainer.precision=32", *overrides)


def test_a_file_gets_the_predictions_of_the_run(trained):
    ours = read_csv(predict(trained, f"input={TOXICITY_SAMPLE / 'test.csv'}", "output=新/a (1).csv").path)
    assert ours == read_csv(trained.path / "predictions.csv")
    assert not Path("outputs").exists()


def test_standard_input_to_standard_output_without_lightning_or_transformers(trained):
    texts = ["you idiot", "", "nice day, 朋友"]
    settings = [f"run={trained.path}", "trainer.precision=32"]
    result = cli("mode=predict", *settings, "input=-", stdin="\n".join(texts), launcher=["-X", "importtime"])
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [row["id"] for row in rows] == ["0", "1", "2"]
    assert [float(row["prediction"]) for row in rows] == pytest.approx(
        nlplab.load(trained.path, settings[1]).predict(texts)
    )
    assert "pytorch_lightning" not in result.stderr
    assert " transformers" not in result.stderr
    assert "sympy" not in result.stderr


def test_it_streams(trained, monkeypatch):
    sizes, original = [], Bert.predict_table
    monkeypatch.setattr(tables, "BATCH_ROWS", 10)
    monkeypatch.setattr(Bert, "predict_table", lambda self, rows: sizes.append(len(rows)) or original(self, rows))
    Path("in.txt").write_text("a line\n" * 25)
    assert [row["id"] for row in read_csv(predict(trained, "input=in.txt", "output=out.csv").path)] == list(
        map(str, range(25))
    )
    assert sizes == [10, 10, 5]


def test_files_are_not_overwritten_or_left_half_written(trained, monkeypatch):
    write_csv("in.csv", [{"comment_text": "hello"}])
    Path("out.csv").write_text("mine")
    with pytest.raises(UserError, match="overwrite=true"):
        predict(trained, "input=in.csv", "output=out.csv")
    with pytest.raises(UserError, match="is the input"):
        predict(trained, "input=in.csv", "output=in.csv", "overwrite=true")
    monkeypatch.setattr(tables, "BATCH_ROWS", 1)
    Path("bad.csv").write_text('id,comment_text\n1,fine\n2,"broken\n')
    with pytest.raises(UserError, match="line 3"):
        predict(trained, "input=bad.csv", "output=out.csv", "overwrite=true")
    assert Path("out.csv").read_text() == "mine"
    assert len(list(Path().iterdir())) == 3


def test_the_python_api_checks_its_input(trained):
    model = nlplab.load(trained.path)
    assert model.predict([]) == []
    for bad in ("a bare string", [None], [("a", "pair")]):
        with pytest.raises(UserError):
            model.predict(bad)


def test_evaluate_repeats_the_test_metrics_with_the_stored_threshold(trained):
    test = f"data.test={TOXICITY_SAMPLE / 'test.csv'}"
    run = nlplab.run("mode=evaluate", f"run={trained.path}", test, "trainer.precision=32", "out=again")
    assert run.metrics == {name: metric for name, metric in trained.metrics.items() if name.startswith("test/")}
    with pytest.raises(UserError, match="holds a different run"):
        nlplab.run("mode=evaluate", f"run={trained.path}", test, f"out={trained.path}")
