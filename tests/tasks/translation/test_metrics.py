import random
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU, CHRF

import nlplab
from nlplab import UserError
from nlplab.tasks.translation.metrics import TranslationScorer, sentence_items, statistics
from tests.kit import read_csv
from tests.tasks.translation.parts import SAMPLE, sample, write


def damaged(texts, rate, seed=0):
    draw = random.Random(seed)
    return [" ".join(word for word in text.split() if draw.random() > rate) for text in texts]


@pytest.mark.parametrize(("count", "rate"), [(200, 0.2), (1, 0.5), (2, 0.7), (3, 0.95), (3, 1), (5, 0)])
def test_scores_are_sacrebleus(count, rate):
    references = sample("test.en")[:count]
    outputs = damaged(references, rate)
    scorer = TranslationScorer(sentence_items(outputs, references, "13a"))
    for name, metric in (("bleu", BLEU()), ("chrf", CHRF())):
        assert scorer.values()[name] == pytest.approx(metric.corpus_score(outputs, [references]).score)
        assert scorer.signatures[name] == str(metric.get_signature())
    assert rate or scorer.values() == pytest.approx({"bleu": 100, "chrf": 100})


@pytest.mark.parametrize("metric", [BLEU(), BLEU(tokenize="zh"), CHRF()], ids=["13a", "zh", "chrf"])
def test_each_sentences_counts_are_sacrebleus(metric):
    draw, pieces = random.Random(0), ["a", "b ", "a ", " ", "ab ", "好", ".", "\u3000", "😀 ", "\x00"]
    outputs, references = (["".join(draw.choices(pieces, k=draw.randrange(20))) for _ in range(600)] for _ in range(2))
    for pair in ((outputs, references), (outputs, outputs), ([""], [""])):
        assert statistics(metric, *pair).tolist() == metric._extract_corpus_statistics(pair[0], [pair[1]])


def test_chinese_is_scored_by_characters():
    outputs = [text[:-2] for text in sample("test.zh")]
    settings = ["task.source=en", "task.target=zh", f"data.test={SAMPLE / 'test'}"]
    run = nlplab.run("mode=score", "task=translation", *settings, f"predictions={write(Path('out.txt'), outputs)}")
    expected = BLEU(tokenize="zh").corpus_score(outputs, [sample("test.zh")]).score
    assert run.metrics["test/bleu"]["value"] == pytest.approx(expected) and expected > 50
    assert "tok:zh" in run.metrics["test/bleu"]["signature"]
    page = (run.path / "report.html").read_text("utf-8")
    assert all(title in page for title in ("BLEU by length", "Automatic flags", "Translations"))


def test_references_alone_are_enough_to_score_and_compare():
    references = write(Path("reference.txt"), sample("test.en"))
    for name, rate in (("a", 0.3), ("b", 0.1)):
        outputs = write(Path(f"{name}.txt"), damaged(sample("test.en"), rate))
        nlplab.run("mode=score", "task=translation", f"data.test={references}", f"predictions={outputs}", f"out={name}")
    bleu, chrf = read_csv(nlplab.run("mode=compare", "runs=[a,b]").path / "comparison.csv")
    assert (bleu["metric"], chrf["metric"]) == ("bleu", "chrf")
    assert float(bleu["low"]) > 0 and float(bleu["p"]) < 0.001
    with pytest.raises(UserError, match="has 1 lines, but the test set has 200"):
        short = write(Path("short.txt"), ["one"])
        nlplab.run("mode=score", "task=translation", f"data.test={references}", f"predictions={short}")
