"""Failures reported against other NLP libraries, where no test of one part rules them out."""

import itertools
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import nlplab
from nlplab import UserError, inference
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.data.rows import read_rows
from nlplab.job import Job
from nlplab.tasks.translation.search import beam_search
from nlplab.tasks.translation.seq2seq import Decoder
from nlplab.training.fit import fit
from nlplab.training.selection import WholeSplit
from tests.kit import ROOT
from tests.tasks.translation.parts import search
from tests.training.test_fit import Regression

TOXICITY = ROOT / "tests" / "released" / "format-1" / "toxicity-bert"


def job(*overrides):
    return Job(compose(Command.parse(overrides)))


def test_fp16_steps_are_unfused_so_that_clipping_sees_true_gradients():
    class Trainer:
        precision, default_root_dir = None, "unused"

    class Detached(Regression):
        trainer = Trainer

    learner, fused = Detached(), {}
    learner.settings = job().task.training()
    for Trainer.precision in ("32-true", "bf16-mixed", "16-mixed"):
        fused[Trainer.precision] = learner.configure_optimizers().defaults["fused"]
    assert fused == {"32-true": True, "bf16-mixed": True, "16-mixed": False}


def test_the_last_checkpoint_is_the_latest_step_though_dev_got_worse_and_holds_plain_values():
    one = job("trainer.precision=32", "optim.batch_size=25", "trainer.max_epochs=3", "cache.checkpoint_seconds=0")
    facts = fit(one.context, Path.cwd(), Regression(dev_losses=[1, 2, 3]), one.task.training())
    state = torch.load("checkpoints/last.pt", weights_only=True)
    assert (facts["best_step"], state["step"], facts["steps"]) == (2, 5, 6)


def test_a_value_that_the_shell_split_gets_advice_on_quoting():
    with pytest.raises(UserError, match="quote the whole value"):
        nlplab.run("data.columns.text=评论", "内容")


@pytest.mark.parametrize("size", [1, 7, 60])
def test_dev_is_scored_once_on_raw_outputs_whatever_the_batch_size(size):
    """Some batches lie within 0 to 1, where a metric that guesses takes them for probabilities."""
    random = np.random.default_rng(0)
    labels, logits = random.random(60) < 0.5, np.sort(random.normal(0, 2, 60)).astype(np.float32)
    metric = WholeSplit(lambda outputs: {"auc": roc_auc_score(labels, outputs), "same": (outputs == logits).all()})
    for rows in [*np.array_split(np.arange(60), 60 // size)[::-1], np.zeros(1, np.int64)]:  # a rank may repeat a row
        metric.update(rows, torch.from_numpy(logits[rows]))
    assert metric.compute() == {"auc": roc_auc_score(labels, logits), "same": True}


def test_large_logits_keep_their_order_from_the_network_to_the_metric():
    model = nlplab.load(TOXICITY, "trainer.precision=32")
    texts = ["you idiot", "thank you", "a fine day", "what a fraud"]
    usual = model.predict(texts)
    model.models[0].network.register_forward_hook(lambda module, inputs, logits: logits + 22)  # 1 in float32
    assert len(set(shifted := model.predict(texts))) == 4
    assert np.argsort(shifted).tolist() == np.argsort(usual).tolist()


def test_scores_under_bf16_are_not_rounded_into_ties():
    words = ["you", "idiot", "thank", "fine", "day", "fraud", "the", "article"]
    texts = list(map(" ".join, itertools.permutations(words, 3)))
    assert len(set(nlplab.load(TOXICITY, "trainer.precision=bf16").predict(texts))) > 0.95 * len(texts)


def test_an_edited_file_is_read_again_though_its_size_and_time_are_the_same():
    def read(*overrides):
        one = job(*overrides)
        return read_rows(one.context, "test", one.task.reader(), ["a.csv"]).table["text"].to_pylist()

    Path("a.csv").write_text("text,other,target\nold,two,1\n")
    written = os.stat("a.csv")
    assert read() == ["old"]
    Path("a.csv").write_text("text,other,target\nnew,two,1\n")
    os.utime("a.csv", ns=(written.st_atime_ns, written.st_mtime_ns))
    assert (read(), read("data.columns.text=other")) == (["new"], ["two"])


def test_thousands_of_comments_reach_the_network_in_bounded_batches():
    model, sizes = nlplab.load(TOXICITY, "trainer.precision=32", "trainer.accelerator=cpu"), []
    model.models[0].network.register_forward_pre_hook(lambda module, inputs: sizes.append(len(inputs[0].ids)))
    assert len(model.predict_rows(pa.table({"text": [f"comment {n}" for n in range(8000)]}))) == 8000
    assert max(sizes) <= inference.BATCH_TOKENS["cpu"] < sum(sizes)


def test_a_masked_word_stays_when_no_word_is_drawn_for_it(toxicity, monkeypatch, capsys):
    from nlplab.tasks.augmentation.augmenters import masked

    monkeypatch.setattr(masked, "sample", lambda logits, uniform: torch.full(uniform.shape, 4))  # the id of [MASK]
    Path("a.tsv").write_text("a\tThe  article is fine\nb\tyou are a fraud\n")
    settings = [toxicity[0].replace("model.", "augmenter."), "augmenter=bert_prepend", "toy=true"]
    nlplab.run("task=augmentation", "mode=augment", "data.train=a.tsv", *settings)
    assert capsys.readouterr().out.splitlines()[1:] == ["The  article is fine,a,0", "you are a fraud,b,1"]


class Markov(Decoder):
    """The next token's log-probabilities depend on the position and the last token: (steps, tokens, tokens)."""

    def __init__(self, table):
        self.steps = iter(table)

    def first(self):
        return next(self.steps)[:1].clone()

    def advance(self, parents, tokens):
        return next(self.steps)[tokens]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 2**31), st.integers(2, 5), st.floats(0, 5), st.integers(1, 4))
def test_a_wide_beam_finds_the_best_outputs_under_any_penalty(seed, limit, penalty, n_best):
    eos, words = 3, range(3)
    table = (3 * torch.randn(limit, 4, 4, generator=torch.Generator().manual_seed(seed))).log_softmax(-1)
    values = table.tolist()

    def score(output):
        log = sum(values[step][last][token] for step, (last, token) in enumerate(itertools.pairwise([0, *output, eos])))
        return log / ((6 + len(output)) / 6) ** penalty

    every = sorted(score(output) for size in range(1, limit) for output in itertools.product(words, repeat=size))
    how = search(beam=4**limit, n_best=min(n_best, len(every)), length_penalty=penalty)
    (found,) = beam_search(Markov(table), torch.tensor([limit]), eos, how)[0].tolist()
    assert [score(row[: row.index(eos)]) for row in found] == pytest.approx(every[::-1][:n_best], abs=1e-4)
