import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch

import nlplab
from nlplab import UserError
from nlplab.config.settings import Settings
from nlplab.data.rows import Rows
from nlplab.errors import Interrupted
from nlplab.tasks.translation.bpe import Bpe
from nlplab.tasks.translation.languages import halves, sentences
from nlplab.tasks.translation.learner import TranslationLearner
from nlplab.tasks.translation.pairs import Pairs
from nlplab.tasks.translation.sample import grammar
from nlplab.tasks.translation.transformer import Transformer
from tests.kit import check_model
from tests.tasks.translation.parts import SAMPLE, SMALL, lines, sample, write

SOURCES = sample("test.zh")[:12]
FEW = ["data.max_rows=64", "trainer.max_epochs=1", "decode.beam=2"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("translation")
    return nlplab.run(*SMALL, "trainer.max_epochs=5", f"out={folder / 'run'}", f"cache.dir={folder / 'cache'}")


def load(run, *overrides):
    return nlplab.load(run.path, "trainer.precision=32", *overrides)


def fit_facts(run):
    return next(stage for stage in run.info["stages"] if stage["name"] == "fit")


def test_it_learns_the_sample(run):
    assert lines(run.path / "predictions.txt")[:12] == load(run).predict(SOURCES)
    texts = [*SOURCES[:4], "", "从未见过的字 ☃"]
    check_model("translation/transformer", run, texts, score=run.metrics["test/bleu"]["value"], beats=80)


def test_the_better_of_the_best_and_the_averaged_weights_is_saved(run):
    facts = fit_facts(run)
    greedy = nlplab.run(
        "mode=evaluate", f"run={run.path}", f"data.test={SAMPLE / 'dev'}", "decode.method=greedy", SMALL[-2]
    )
    assert facts["average_dev"] != facts["dev"]
    assert greedy.metrics["test/bleu"]["value"] == pytest.approx(
        max(facts["dev"]["bleu"], facts["average_dev"]["bleu"])
    )


def test_the_sample_is_what_its_grammar_writes(tmp_path):
    grammar.write(tmp_path)
    assert all(lines(file) == sample(file.name) for file in tmp_path.iterdir())


def test_bpe_gives_any_text_back(run):
    bpe = Bpe.load(run.path / "model")
    texts = ["你好，世界？（ＡＢ）……", "𠮷 ☃ naïve  ﬁ\tx", "<s> </s> <unk> <0x41>", *SOURCES]
    for vocabulary in (bpe, bpe.swapped()):
        tokens = vocabulary.encode(texts, "target")
        assert vocabulary.decode([tokens.row(index).tolist() for index in range(len(texts))]) == texts


def test_blank_lines_stay_blank_and_in_place(run):
    write(Path("in.zh"), ["", SOURCES[0], " \u3000", SOURCES[1] + "\u2028", ""])
    nlplab.run("mode=predict", f"run={run.path}", "input=in.zh", "output=out.en", "trainer.precision=32")
    first, second = load(run).predict(SOURCES[:2])
    assert lines(Path("out.en")) == ["", first, "", second, ""]
    assert load(run).predict([""]) == [""]


def test_a_long_line_is_translated_in_sentences(run, capsys):
    model = load(run, "model.max_length=30")
    assert model.predict(["".join(SOURCES)]) == [" ".join(model.predict(SOURCES))]
    assert "1 input row was longer than 30 tokens" in capsys.readouterr().err
    endless = "他买了一把刀，" * 20 + "好" * 200
    (pieces,) = model.translator.pieces([endless])
    assert "".join(pieces) == endless and model.translator._fit(pieces).all()


def test_where_text_is_cut():
    text = 'Mr. Li paid 3.5 in the U.S. today. "Why?" He left, e.g. now! 好。“走吧！”他说'
    assert sentences(text) == [
        "Mr. Li paid 3.5 in the U.S. today.",
        '"Why?"',
        "He left, e.g. now!",
        "好。",
        "“走吧！”",
        "他说",
    ]
    assert halves("one two, three four five") == ["one two,", "three four five"]


def test_n_best_lists_and_scores_of_given_pairs(run):
    write(Path("in.zh"), [SOURCES[0], ""])
    nlplab.run("mode=predict", f"run={run.path}", "input=in.zh", "output=out.tsv", "decode.n_best=3", SMALL[-2])
    rows = list(csv.DictReader(lines(Path("out.tsv")), delimiter="\t"))
    assert [(row["line"], row["rank"]) for row in rows] == [("1", "1"), ("1", "2"), ("1", "3"), ("2", "1")]
    assert float(rows[0]["score"]) > float(rows[1]["score"]) >= float(rows[2]["score"])
    right, wrong = load(run).score(SOURCES[:1] * 2, [rows[0]["translation"], sample("test.en")[1]])
    assert right == pytest.approx(float(rows[0]["log_probability"]), abs=1e-3) and wrong < right - 5


def test_sampling_follows_the_seed(run):
    one, same, other = (load(run, "decode.method=sample", f"seed={seed}").predict(SOURCES) for seed in (1, 1, 2))
    assert one == same != other


def test_a_run_goes_on_from_another_and_joins_it_in_an_ensemble(run, every_parameter_learns):
    more = nlplab.run(*SMALL, *FEW, f"model.name={run.path}", "optim.lr=1e-4", "model.width=8")
    assert more.metrics["test/bleu"]["value"] > 70
    ensemble = load(run, f"ensemble.runs=[{more.path}]")
    assert len(ensemble.translator.networks) == 2
    assert np.mean(np.array(ensemble.predict(SOURCES)) == load(run).predict(SOURCES)) > 0.7
    with pytest.raises(UserError, match="translates from zh to en"):
        load(run, "task.source=en", "task.target=zh")


def test_right_to_left_with_a_joint_vocabulary(run):
    settings = ["model.right_to_left=true", "model.bpe.joint=true", "decode.beam=2", "trainer.limit_val_batches=0"]
    backwards = nlplab.run(*SMALL, *settings, "trainer.max_epochs=3")
    assert backwards.metrics["test/bleu"]["value"] > 10  # the words in reverse would score about 0
    assert json.loads((backwards.path / "model" / "shape.json").read_text())["source_size"] is None
    with pytest.raises(UserError, match="one vocabulary"):
        load(run, f"ensemble.runs=[{backwards.path}]")


def test_pairs_count_by_their_weights_and_tokens(run, capsys):
    model = load(run)
    network, bpe = Transformer.load(run.path / "model")
    table = {"source": [*SOURCES[:2], "好" * 99], "target": sample("test.en")[:3], "weight": [0.25, None, 1]}
    pairs = Pairs.encode(model.context, "weighted", Rows(pa.table(table), "weighted"), bpe)
    recipe = Settings(Transformer.recipe(model.task)).replace(label_smoothing=0.0, max_length=50)
    learner, weights = TranslationLearner(network, bpe, pairs, pairs, recipe), np.array([0.25, 1])
    assert "Skipped 1 training pair longer than 50" in capsys.readouterr().err
    assert learner.weight(np.arange(2)) == pytest.approx(weights @ pairs.target.lengths[:2])
    expected = -weights @ model.score(SOURCES[:2], sample("test.en")[:2])
    assert learner.loss(np.arange(2)).item() == pytest.approx(expected, abs=1e-3)


def test_an_interrupted_training_ends_in_the_same_weights(monkeypatch):
    settings = [*SMALL, *FEW, "trainer.max_epochs=3", "cache.checkpoint_seconds=0"]
    whole = nlplab.run(*settings, "cache.dir=other")
    original = TranslationLearner.begin_epoch

    def stop(self, epoch):
        if epoch == 2:
            raise Interrupted(2)

    monkeypatch.setattr(TranslationLearner, "begin_epoch", stop)
    with pytest.raises(KeyboardInterrupt):
        nlplab.run(*settings)
    monkeypatch.setattr(TranslationLearner, "begin_epoch", original)
    resumed = nlplab.run(*settings)
    assert fit_facts(resumed)["average_dev"] == fit_facts(whole)["average_dev"]
    first, second = (Transformer.load(one.path / "model")[0].state_dict() for one in (whole, resumed))
    assert all(torch.equal(first[name], second[name]) for name in first)


def test_the_studys_recipe_runs_as_a_toy_in_the_other_direction():
    toy = nlplab.run("task=translation", "size=8k", "toy=true", "task.source=en", "task.target=zh", *FEW)
    assert "tok:zh" in toy.metrics["test/bleu"]["signature"]
    assert len(lines(toy.path / "predictions.txt")) == 64


def test_ctranslate2_translates_as_we_do(run):
    ctranslate2 = pytest.importorskip("ctranslate2")
    out = nlplab.run("mode=export", f"run={run.path}", "out=exported").path
    source, target = Bpe.load(out).processors.values()
    results = ctranslate2.Translator(str(out)).translate_batch(source.encode(SOURCES, out_type=str), beam_size=1)
    assert [target.decode(one.hypotheses[0]) for one in results] == load(run, "decode.method=greedy").predict(SOURCES)
