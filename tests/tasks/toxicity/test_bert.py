import itertools
import string
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score

import nlplab
from nlplab import UserError
from nlplab.data.tokenizer import Tokenizer
from nlplab.tasks.toxicity.windows import Windows
from tests.kit import TOXICITY_SAMPLE, check_model, check_saved_model, read_csv, tiny_encoder

TEXTS = ["You are an idiot.", "", "NA", "A lovely day at the harbour, all things considered.", "word " * 300]


def test_it_learns_and_stores_a_threshold(trained):
    assert 0 < nlplab.load(trained.path).task.threshold < 1
    check_model("toxicity/bert", trained, TEXTS, score=trained.metrics["test/auc"]["value"], beats=0.85)


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "modernbert"])
def test_any_encoder_trains_its_top_only(kind, every_parameter_learns):
    encoder = tiny_encoder(Path(kind), [row["comment_text"] for row in read_csv(TOXICITY_SAMPLE / "train.csv")], kind)
    run = nlplab.run(f"model.name={encoder}", "toy=true")  # 10 of 12 layers are 2 of 3
    before, after = load_file(encoder / "model.safetensors"), load_file(run.path / "model/encoder/model.safetensors")
    for name, weight in before.items():
        if weight.ndim > 1:
            assert torch.equal(weight, after[name]) != (".2." in name or "pooler" in name), name
    check_saved_model(run, TEXTS)


def test_bf16_scores_agree_alone_and_in_a_batch(toxicity):
    model = nlplab.load(nlplab.run(*toxicity, "trainer.precision=bf16").path, "trainer.precision=bf16")
    assert [model.predict([text])[0] for text in TEXTS] == pytest.approx(model.predict(TEXTS), abs=0.02)


def test_abuse_at_the_end_of_a_long_text_is_found_in_a_window(trained, capsys):
    harmless, abuse = (
        "The headline promises more than the article delivers. ",
        "That striker is a lazy, worthless fraud.",
    )
    texts = [harmless * 8 + abuse, "short", harmless * 9, harmless * 20_000 + abuse]
    windowed = nlplab.load(trained.path, "model.max_length=16").predict(texts)
    said = capsys.readouterr().err
    assert "3 input rows were over 16 tokens" in said
    assert "1 input row was too long for 64 windows" in said
    cut = nlplab.load(trained.path, "model.max_length=16", "task.max_windows=1").predict(texts)
    assert "3 input rows were cut to 16 tokens" in capsys.readouterr().err
    assert min(windowed[0], windowed[3]) > 0.5 > max(cut[0], cut[3], windowed[2])
    assert windowed[1] == pytest.approx(cut[1], abs=1e-5)


@pytest.mark.parametrize("count", [0, 8, 9, 14, 15, 50])
def test_windows_overlap_and_cover_every_token(trained, count):
    tokenizer = Tokenizer(trained.path / "model/encoder", 10)
    text = " ".join((string.ascii_lowercase * 2)[:count])
    tokens, owners, _ = Windows(tokenizer, 64).encode([text])
    rows = [tokens.row(index).tolist() for index in range(len(tokens))]
    assert owners.tolist() == [0] * len(rows)
    assert all((row[0], row[-1]) == (2, 3) and len(row) <= 10 for row in rows)
    assert all(before[-3:-1] == after[1:3] for before, after in itertools.pairwise(rows))
    joined = rows[0][:-1] + [token for row in rows[1:] for token in row[3:-1]]
    assert [*joined, 3] == Tokenizer(tokenizer.folder, 99).backend.encode(text).ids


def test_predict_can_add_subtypes_and_a_flag(trained):
    files = [f"run={trained.path}", f"input={TOXICITY_SAMPLE / 'test.csv'}", "output=out.csv"]
    rows = read_csv(nlplab.run("mode=predict", *files, "task.write_subtypes=true", "task.write_flag=true").path)
    assert list(rows[0]) == ["id", "prediction", "obscene", "insult", "flagged"]
    threshold = trained.info["decision"]["threshold"]
    assert [row["flagged"] for row in rows] == ["yes" if float(r["prediction"]) >= threshold else "no" for r in rows]
    insults = [row["insult"] == "1" for row in read_csv(TOXICITY_SAMPLE / "test.csv")]
    assert roc_auc_score(insults, [float(row["insult"]) for row in rows]) > 0.8


def test_pretraining_leaves_out_held_out_text_and_hands_its_weights_on(toxicity):
    texts = [row["comment_text"] for name in ("train", "test") for row in read_csv(TOXICITY_SAMPLE / f"{name}.csv")]
    Path("texts.txt").write_text("\n".join(texts).upper())
    pretraining = ["model.pretrain.files=texts.txt", "model.pretrain.lr=3e-3"]
    with pytest.raises(UserError, match=r"model\.pretrain\.epochs=1"):
        nlplab.run(*toxicity, *pretraining)
    run = nlplab.run(*toxicity, *pretraining, "model.pretrain.epochs=3", "optim.lr=0", "trainer.max_epochs=1")
    assert any("Left out 96 pre-training rows" in note for note in run.info["notes"])
    losses = [float(row["dev/loss"]) for row in read_csv(run.path / "history.csv") if row["dev/loss"]]
    assert losses[-1] < losses[0]
    (adapted,) = map(load_file, Path("outputs/cache/pretrain").glob("*/encoder/model.safetensors"))
    start, final = (
        load_file(Path(f) / "model.safetensors") for f in (run.config.model.name, run.path / "model/encoder")
    )
    for name, weight in final.items():
        assert torch.equal(weight, adapted[name])
        assert weight.ndim == 1 or torch.equal(weight, start[name]) == name.startswith("pooler"), name
