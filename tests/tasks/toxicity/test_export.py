import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import transformers

import nlplab
from nlplab import UserError
from nlplab.files import read_json
from nlplab.tasks.toxicity import export
from tests.kit import TOXICITY_SAMPLE, read_csv, tiny_encoder

TEXTS = ["U are an IDIOT, see https://a.example/lazy?fraud=1", "", "@bob: don't be a m*ron... but 'u' r", "the " * 300]
EXACT = ["trainer.precision=32", "task.max_windows=1"]


def onnx_scores(folder, texts):
    encoded = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").encode_batch(texts)
    inputs = {"input_ids": [row.ids for row in encoded], "attention_mask": [row.attention_mask for row in encoded]}
    if sys.version_info >= (3, 15):  # it has no build there yet; elsewhere its absence is a failure
        pytest.importorskip("onnxruntime")
    import onnxruntime

    session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
    return session.run(["scores"], {name: np.array(values, np.int64) for name, values in inputs.items()})[0]


def test_the_pipeline_and_onnx_give_the_runs_scores(trained):
    settings = ["task.write_subtypes=true", "model.preprocess.punctuation=remove", "model.max_length=40"]
    expected = np.array([list(row.values()) for row in nlplab.load(trained.path, *EXACT, *settings).predict(TEXTS)])
    nlplab.run("mode=export", f"run={trained.path}", "out=out", *settings)
    labels, threshold = read_json(Path("out/scores.json")).values()
    assert (labels, threshold) == (["toxic", "obscene", "insult"], trained.info["decision"]["threshold"])
    piped = transformers.pipeline("text-classification", "out", truncation=True, top_k=None)(TEXTS)
    by_label = [{one["label"]: one["score"] for one in row} for row in piped]
    np.testing.assert_allclose([[row[label] for label in labels] for row in by_label], expected, atol=1e-5)
    np.testing.assert_allclose(onnx_scores("out", TEXTS), expected, atol=1e-5)
    np.testing.assert_allclose(onnx_scores("out", TEXTS[:1]), expected[:1], atol=1e-5)
    assert b"export.py" not in Path("out/model.onnx").read_bytes()
    assert len({file.stat().st_mode for file in Path("out").iterdir()}) == 1


@pytest.mark.parametrize("kind", ["roberta", "distilbert", "electra", "modernbert"])
def test_other_encoders(kind, monkeypatch, capsys):
    monkeypatch.setattr(export, "_write_onnx", lambda *_, **__: None)  # seconds each, and the same for all
    encoder = tiny_encoder(Path(kind), [row["comment_text"] for row in read_csv(TOXICITY_SAMPLE / "train.csv")], kind)
    run = nlplab.run(f"model.name={encoder}", "toy=true", "data.max_rows=40", "model.preprocess.punctuation=space")
    nlplab.run("mode=export", f"run={run.path}", "out=out")
    if kind == "modernbert":
        assert "there is only ONNX" in capsys.readouterr().err
        assert not Path("out/config.json").exists()
    else:
        piped = transformers.pipeline("text-classification", "out", truncation=True)(TEXTS)
        assert [one["score"] for one in piped] == pytest.approx(nlplab.load(run.path, *EXACT).predict(TEXTS), abs=1e-5)


def test_an_lstm_goes_to_onnx_with_its_slang_table(lstm, small_lstm):
    nlplab.run("mode=export", f"run={lstm.path}", "out=out")
    model = nlplab.load(lstm.path, *EXACT)
    for texts in (TEXTS, TEXTS[:1], [""]):
        assert onnx_scores("out", texts)[:, 0] == pytest.approx(model.predict(texts), abs=1e-5)
    Path("chain.tsv").write_text("thou\tu\n")
    chained = nlplab.run(*small_lstm, "model.slang.file=chain.tsv", "trainer.max_steps=1")
    with pytest.raises(UserError, match="would read 'thou' otherwise"):
        nlplab.run("mode=export", f"run={chained.path}", "out=refused")
    assert not Path("refused").exists()
