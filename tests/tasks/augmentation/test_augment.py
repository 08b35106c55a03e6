"""mode=augment, and what holds for every augmenter."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import nlplab
from nlplab import UserError
from nlplab.tasks.augmentation.augmenters.writing import Examples, Writer, write_texts
from tests.kit import write_csv
from tests.tasks.augmentation.tools import QUICK, augment, easy_rows, model_of, sample

TUNED = ["cbert", "bert_prepend", "bert_expand", "gpt2", "gpt2_context", "bart_word", "bart_span"]
ODD_TEXTS = [
    "  Where   is MY parcel?\t",
    "=SUM(A1) [MASK] <mask> </s> twice",
    "我的包裹在哪里？",
    "?",
    "the order " * 3000,
    " ",
]


@pytest.mark.parametrize("name", ["duplicate", "eda", "backtranslation", *TUNED, "prompted"])
def test_each_augmenter_writes_clean_rows_that_depend_on_the_seed_alone(name, tiny, capsys):
    rows = sample("train")[:4] + [{"label": "delivery", "text": text} for text in ODD_TEXTS]
    settings = [*model_of(tiny, name), "toy=true", "data.per_class=null", "augmenter.copies=2"]
    new = augment(name, *settings, rows=rows)
    assert [int(row["parent"]) for row in new] == sorted(2 * list(range(9)))
    assert "1 row had no text" in capsys.readouterr().err
    for row in new:
        parent = rows[int(row["parent"])]
        assert row["label"] == parent["label"]
        assert row["text"].strip()
        for marker in ("[MASK]", "<mask>", "[SEP]", "|", "[UNK]", "</s>", "<s>", "##", "\ufffd"):
            assert row["text"].count(marker) <= parent["text"].count(marker)
    for reseed in (random.seed, np.random.seed, torch.manual_seed):
        reseed(99)
    assert augment(name, *settings, "cache.dir=other", rows=rows) == new


@pytest.mark.parametrize("name", [*TUNED[:3], "gpt2_context", "bart_span", "prompted"])
def test_an_unconditioned_generator_never_sees_the_label(name, tiny):
    rows = sample("train")[:4]
    relabelled = [{**row, "label": other["label"]} for row, other in zip(rows, rows[::-1], strict=True)]
    settings = [*model_of(tiny, name), "toy=true", "augmenter.conditioned=false", "augmenter.redraws=0"]
    first, second = ([row["text"] for row in augment(name, *settings, rows=one)] for one in (rows, relabelled))
    assert first == second != [row["text"] for row in rows]


def test_flawed_rows_are_drawn_again_and_counted_if_they_persist():
    train = Examples(["a good film", "so dull", "it is positive", "meh", "fine"], np.arange(5) % 2, ["positive", "neg"])
    attempts = {
        0: ["A good  film", "a positive film"],  # a copy, then a label that is also a word of these texts
        1: ["so [MASK]", "Neg so slow"],
        2: ["", "a good film"],
        3: ["new", "unused"],
        4: ["new", "new"],
    }
    writer = Writer(lambda parents, _, attempt: [attempts[parent][attempt] for parent in parents], ["[MASK]"], True)
    texts, counts = write_texts(writer, train, np.arange(5), 1, np.random.default_rng(0))
    assert texts == ["a positive film", "so dull", "a good film", "new", "new"]
    assert counts == {"copies": 2, "repeats": 1, "unusable": 1}


def test_balance_brings_every_class_up_to_the_largest():
    rows = [
        {"label": label, "text": f"{label} {i}"} for label, size in (("a", 7), ("b", 2), ("c", 6)) for i in range(size)
    ]
    new = augment("duplicate", "augmenter.balance=true", rows=rows)
    assert Counter(row["label"] for row in rows + new) == {"a": 7, "b": 7, "c": 7}
    assert sorted(Counter(row["parent"] for row in new if row["label"] == "b").values()) == [2, 3]
    assert augment("duplicate", "augmenter.balance=true", rows=easy_rows(2)) == []


def test_parent_is_the_row_of_the_file_even_in_a_sample():
    rows = easy_rows()
    new = augment("duplicate", "data.per_class=2", rows=rows)
    assert len(new) == 6
    assert all(rows[int(row["parent"])]["text"] == row["text"] for row in new)


def test_a_training_row_of_another_class_is_never_written():
    train = Examples(["a parcel", "an invoice", "my parcel"], np.array([0, 1, 0]), ["delivery", "billing"])
    writer = Writer(lambda parents, *_: ["My  parcel"] * len(parents))
    texts, flaws = write_texts(writer, train, np.array([0, 1]), 2, np.random.default_rng(0))
    assert (texts, flaws["unusable"]) == (["My  parcel", "an invoice"], 1)


def test_the_filter_drops_label_flips_and_counts_them(tiny, monkeypatch, capsys):
    rows = easy_rows(6)
    written = [f"why {row['text']}" for row in [rows[1], rows[0], *rows[2:]]]
    monkeypatch.setattr("nlplab.tasks.augmentation.augmenters.eda.Eda.learn", lambda *_: Writer(lambda *_: written))
    settings = "augmenter.filter=true", f"model.name={tiny.bert}"  # which the filter follows
    assert [row["text"] for row in augment("eda", *model_of(tiny, "eda"), *settings, rows=rows)] == written[2:]
    assert "2 of the 18 new rows were dropped" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
def test_the_output_is_exact_and_reads_back_as_training_rows(suffix):
    texts = ['=1+1 "quoted"', "two\nlines\tand a tab", "-5"]
    file = write_csv("a.csv", [{"text": text, "label": "+x"} for text in texts])
    nlplab.run(*QUICK, "mode=augment", "augmenter=duplicate", f"data.train={file}", f"output=b.{suffix}")
    assert [(row["text"], row["label"]) for row in augment("duplicate", f"data.train=b.{suffix}")] == [
        (t, "+x") for t in texts
    ]


def test_mistakes_are_refused_before_a_model_loads(tiny):
    file = write_csv("a.csv", easy_rows(1))
    Path("taken.csv").touch()
    for overrides, message in [
        (["augmenter=none"], "needs task=augmentation and an augmenter"),
        (["augmenter=gpt2", "output=a.csv", "overwrite=true"], "is the input file"),
        (["augmenter=gpt2", "output=taken.csv"], "exists"),
        (["augmenter=gpt2", "output=b.xlsx"], "no format"),
        (["augmenter=gpt2", "augmenter.copies=0"], "augmenter.copies=0 is not valid"),
        (["augmenter=gpt2", f"augmenter.name={tiny.bart}"], "needs a causal LM"),
        (["augmenter=bart_span", f"augmenter.name={tiny.bert}"], "needs an encoder-decoder"),
        (["augmenter=cbert", f"augmenter.name={tiny.mpnet}"], "segment embeddings"),
        (["augmenter=backtranslation", f"augmenter.name={tiny.bart}"], "two models or runs"),
        (["augmenter=eda", "augmenter.dir=nowhere"], "wordnet-base"),
    ]:
        with pytest.raises(UserError, match=message):
            nlplab.run(*QUICK, "mode=augment", f"data.train={file}", *overrides)
