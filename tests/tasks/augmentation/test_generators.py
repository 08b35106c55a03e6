"""What is particular to each method."""

import re
import shutil
import zipfile
from collections import Counter
from random import Random

import numpy as np
import pytest
import torch

import nlplab
from nlplab.config.settings import Settings
from nlplab.hardware import Hardware
from nlplab.pretrained import Pretrained
from nlplab.tasks.augmentation.augmenters import bart, eda, gpt2, masked, wordnet
from nlplab.tasks.augmentation.augmenters.backtranslation import round_trip
from nlplab.tasks.augmentation.augmenters.causal import Continuer
from nlplab.tasks.augmentation.augmenters.decoding import load_decoder
from nlplab.tasks.augmentation.augmenters.editing import fitting_span, keep_untouched
from nlplab.tasks.augmentation.augmenters.generator import load_tokenizer
from nlplab.tasks.augmentation.augmenters.writing import Examples, write_texts
from nlplab.training.masked_lm import MaskedLM
from tests.tasks.augmentation.tools import augment, easy_rows, model_of

SPACED = "  The PARCEL,  I'd say,\twent to the wrong  Address!  "


def tokenizer_of(folder):
    return load_tokenizer(Pretrained.find(str(folder)))


def test_wordnet_reads_a_folder_or_nltks_zip(tiny):
    with zipfile.ZipFile("wordnet.zip", "w") as archive:
        for file in tiny.wordnet.iterdir():
            archive.write(file, f"wordnet/{file.name}")
    for place in (str(tiny.wordnet), "wordnet.zip"):
        synonyms = wordnet.WordNet(wordnet.find(place)).synonyms
        assert [synonyms(word) for word in ("Parcel", "card", "wrong", "licence")] == [
            ["bundle", "package"],
            ["charge plate"],
            ["incorrect"],
            [],
        ]


def test_the_four_eda_operations(tiny):
    synonyms = wordnet.WordNet(tiny.wordnet).synonyms
    replacements = [("PARCEL", "BUNDLE"), ("PARCEL", "PACKAGE"), ("wrong", "incorrect")]
    results = [{edit(SPACED, 0.1, synonyms, Random(seed)) for seed in range(40)} for edit in eda.OPERATIONS]
    assert results[0] == {SPACED.replace(*pair) for pair in replacements}
    assert {re.sub("(bundle|package|incorrect) ", "", text) for text in results[1]} == {SPACED} - results[1]
    for text in results[2]:
        assert sorted(text.split()) == sorted(SPACED.split())
        assert re.split(r"\S+", text) == re.split(r"\S+", SPACED)
    assert all(Counter(text.split()) <= Counter(SPACED.split()) for text in results[3])
    assert SPACED.replace("went ", "") in results[3]
    assert {eda.delete_words("a b", 1.0, synonyms, Random(seed)) for seed in range(9)} == {"a", "b"}
    assert [eda.edit_count("w " * n, 0.1) for n in (3, 19, 20)] == [1, 1, 2]


def test_a_rewrite_keeps_the_case_and_spacing_of_what_it_shares():
    assert keep_untouched("Where  is my iPad ?", "where is my old ipad?") == "Where  is my old iPad ?"
    assert fitting_span("  one two three ", lambda text: len(text.split()), 2) == (2, 9)


@pytest.mark.parametrize("kind", ["bert", "roberta", "mpnet"])
def test_a_masked_lm_replaces_one_word_in_seven_and_nothing_else(kind, tiny, monkeypatch):
    monkeypatch.setattr(masked, "TOKENS_TO_REPAY_FREEZING", 0)  # as on a large file
    rows = [{"label": "a", "text": SPACED}, {"label": "b", "text": "my order " * 7}]
    settings = f"augmenter.name={getattr(tiny, kind)}", "augmenter.copies=12", "augmenter.fit.max_epochs=1"
    for row in augment("bert_prepend", *settings, rows=rows):
        old, new = (re.split(r"(\w+)", text) for text in (rows[int(row["parent"])]["text"], row["text"]))
        changes = [(a, b) for a, b in zip(old, new, strict=True) if a != b]
        assert 1 <= len(changes) <= 1 + int(row["parent"])
        for before, after in changes:
            assert before.isalpha() and before not in ("I", "d")
            assert not before[0].isupper() or not after[0].islower()


@pytest.mark.parametrize("name", ["bert_prepend", "bert_expand", "cbert"])
def test_a_masked_lm_gets_the_label_in_its_own_way_and_learns_from_it(name, tiny, monkeypatch, every_parameter_learns):
    calls, forward = [], MaskedLM.forward

    def watch(self, tokens, places):
        calls.append((self.training, tokens, places, forward(self, tokens, places)))
        return calls[-1][-1]

    monkeypatch.setattr(MaskedLM, "forward", watch)
    own = {"account": "password", "billing": "invoice", "delivery": "parcel"}  # only the label tells the word
    rows = [{"label": label, "text": word} for label, word in own.items()] * 8
    settings = (
        "augmenter.fit.max_epochs=50",
        "augmenter.fit.lr=1e-2",
        "augmenter.fit.batch_size=24",
        "augmenter.redraws=0",
    )
    augment(name, *model_of(tiny, name), *settings, rows=rows)
    tokenizer = tokenizer_of(tiny.bert)
    size, words, labels = (
        len(tokenizer),
        tokenizer.convert_tokens_to_ids(list(own.values())),
        tokenizer.convert_tokens_to_ids(list(own)),
    )
    assert {training for training, *_ in calls} == {True, False}
    for _, tokens, places, logits in calls:
        assert logits.shape[1] == size + 3 * (name == "bert_expand")
        assert set(tokens.positions[places]) == {1 if name == "cbert" else 2}
        given = tokens.segment if name == "cbert" else tokens.ids[tokens.starts + 1]
        marks = {"cbert": [0, 1, 2], "bert_prepend": labels, "bert_expand": [size, size + 1, size + 2]}[name]
        assert Counter(given.tolist()) == dict.fromkeys(marks, 8)
    assert logits.argmax(1).tolist() == [words[marks.index(mark)] for mark in given]


def test_a_draw_that_restores_the_text_gives_way_to_the_next_of_its_pass(tiny, monkeypatch):
    ids = tokenizer_of(tiny.bert).convert_tokens_to_ids(["parcel", "parcel", "invoice", "password"])
    passes = []
    monkeypatch.setattr(masked, "sample", lambda logits, _: passes.append(1) or torch.tensor([ids] * len(logits)))
    settings = f"augmenter.name={tiny.bert}", "augmenter.fit.max_epochs=0"
    (row,) = augment("bert_prepend", *settings, rows=[{"label": "a", "text": "parcel"}])
    assert (row["text"], len(passes)) == ("invoice", 1)


def test_words_are_sampled_in_proportion_and_never_a_banned_one():
    logits = torch.tensor([0.0, 0.25, 0.0, 0.75, 0.0]).log().expand(100, -1)
    assert Counter(masked.sample(logits, torch.arange(100)[:, None] / 100)[:, 0].tolist()) == {
        1: pytest.approx(25, abs=1),
        3: pytest.approx(75, abs=1),
    }


def test_gpt2_keeps_the_last_block_and_learns_the_end_token_but_not_padding(tiny):
    from transformers import AutoModelForCausalLM

    assert gpt2.blocks([[1, 2, 3], [4, 5]], 2) == [[1, 2], [3, 4], [5]]
    model, blocks = load_decoder(Pretrained.find(str(tiny.gpt2)), AutoModelForCausalLM), [[9, 8, 7, 0, 2], [5, 0, 2]]
    learner, rows = gpt2.CausalLearner(model, [blocks]), np.arange(2)
    expected = [float(model(torch.tensor([block]), labels=torch.tensor([block])).loss.detach()) for block in blocks]
    assert (learner.row_losses(0, rows).detach().numpy() / learner.row_counts(0, rows)) == pytest.approx(expected)


def test_gpt2_learns_each_classs_words_and_when_to_stop(tiny, every_parameter_learns):
    rows = easy_rows()
    settings = "augmenter.fit.max_epochs=120", "augmenter.fit.lr=1e-2", "augmenter.max_length=32", "augmenter.redraws=0"
    new = augment("gpt2", *model_of(tiny, "gpt2"), *settings, rows=rows)
    good = [set(row["text"].split()[1:]) == set(old["text"].split()[1:]) for row, old in zip(new, rows, strict=True)]
    changed = [row["text"] != old["text"] for row, old in zip(new, rows, strict=True)]
    assert np.mean(np.logical_and(good, changed)) > 0.5


def test_gpt2_context_starts_with_the_originals_first_words(tiny):
    rows = [{"label": "a", "text": SPACED}, {"label": "b", "text": "Two words"}]
    new = augment(
        "gpt2_context", *model_of(tiny, "gpt2"), "toy=true", "augmenter.copies=4", "augmenter.redraws=6", rows=rows
    )
    assert all(row["text"].startswith("  The PARCEL,  I'd") for row in new[:4])
    assert all(row["text"].startswith("Two words") for row in new[4:])
    assert len({row["text"] for row in new}) > 4


def test_a_continuation_is_the_same_alone_as_beside_a_longer_prompt(tiny):
    from transformers import AutoModelForCausalLM

    model = load_decoder(Pretrained.find(str(tiny.gpt2)), AutoModelForCausalLM)
    greedy = Settings({"top_p": 1e-6, "temperature": 1, "max_length": 6})
    continuer, hardware = (
        Continuer(model, tokenizer_of(tiny.gpt2), greedy, False),
        Hardware(torch.device("cpu"), "32-true"),
    )
    prompts, random = [[300, 400], list(range(300, 320))], np.random.default_rng(0)
    assert continuer(hardware, prompts, random) == [continuer(hardware, [prompt], random)[0] for prompt in prompts]
    continuer.settings = greedy.replace(top_p=1.0, max_length=1)  # the library would cut off at the 50 likeliest
    assert len(set(continuer(hardware, [[300]] * 200, random))) > 100


def test_the_prompt_shows_rows_of_the_class_and_the_parent_last(tiny, monkeypatch):
    prompts, tokenizer = [], tokenizer_of(tiny.gpt2)
    monkeypatch.setattr(
        Continuer, "__call__", lambda _, hardware, given, random: prompts.extend(given) or [" x"] * len(given)
    )
    rows = [{"label": "a", "text": "one </s>"}, {"label": "b", "text": "two"}, {"label": "a", "text": "three\nlines"}]
    augment("prompted", *model_of(tiny, "prompted"), "augmenter.redraws=0", "augmenter.prompt=Write LABEL.", rows=rows)
    assert tokenizer.decode(prompts[0]) == "<s>Write a.</s><s>- three lines\n- one </s>\n-"
    assert prompts[0].count(tokenizer.eos_token_id) == 1  # the user's "</s>" is only text


@pytest.mark.parametrize(("unit", "masks", "kept"), [("word", 4, 6), ("span", 1, 6)])
def test_bart_masks_four_words_in_ten_and_never_the_label(unit, masks, kept, tiny):
    tokenizer, text = tokenizer_of(tiny.bart), "my order is the wrong colour and I want another"
    settings = Settings({"conditioned": True, "max_length": 50, "unit": unit, "mask_rate": 0.4})
    data = bart.Denoising.of(tokenizer, Examples([text], np.array([0]), ["returns"]), settings)
    assert tokenizer.decode(data.target(0)) == f"<s>returns: {text}</s>"
    for seed in range(10):
        source = tokenizer.decode(data.source(0, np.random.default_rng(seed)))
        words = source.removeprefix("<s>returns:").removesuffix("</s>").replace("<mask>", " <mask>").split()
        assert source.startswith("<s>returns:")
        assert (words.count("<mask>"), len(words)) == (masks, masks + kept)


def test_bart_learns_to_rebuild_a_text_of_the_class_without_its_label(tiny, every_parameter_learns):
    rows = easy_rows()
    settings = [
        "augmenter.fit.max_epochs=80",
        "augmenter.fit.lr=1e-2",
        "augmenter.fit.warmup=5",
        "augmenter.max_length=8",
    ]
    new = augment(
        "bart_span", *model_of(tiny, "bart"), *settings, "augmenter.length_penalty=1", "augmenter.redraws=0", rows=rows
    )
    good = [set(row["text"].split()[1:]) == set(old["text"].split()[1:]) for row, old in zip(new, rows, strict=True)]
    changed = [row["text"] != old["text"] for row, old in zip(new, rows, strict=True)]
    assert np.mean(good) > 0.6
    assert np.logical_and(good, changed).sum() > 3


def test_identity_translators_give_the_duplicate_control():
    train = Examples([SPACED, "two"], np.arange(2), ["a", "b"])
    spans = [fitting_span(text, len, 100) for text in train.texts]
    writer = round_trip(lambda texts, _: texts, lambda texts, _: texts, train.texts, spans)
    texts, counts = write_texts(writer, train, np.array([0, 0, 1]), 2, np.random.default_rng(0))
    assert (texts, counts["copies"]) == ([SPACED, SPACED, "two"], 3)


def test_back_translation_goes_through_two_runs_and_samples_to_avoid_a_copy(monkeypatch):
    there = nlplab.run("task=translation", "model=transformer", "toy=true", "trainer.fast_dev_run=true").path
    calls, back = [], shutil.copytree(there, "back")

    def predict(model, texts):  # toy models write noise
        calls.append((model.folder.parent.name, model.search.method))
        return [
            text.replace(*("my", "mein") if len(calls) % 2 else ("mein", "our" if calls[2:] else "My"))
            for text in texts
        ]

    monkeypatch.setattr("nlplab.predictor.Predictor.predict", predict)
    new = augment("backtranslation", f"augmenter.name=[{there},{back}]", rows=easy_rows(1)[:1])
    assert [row["text"] for row in new] == ["our invoice fee charge"]
    assert calls == [(there.name, "beam"), ("back", "beam"), (there.name, "sample"), ("back", "beam")]
