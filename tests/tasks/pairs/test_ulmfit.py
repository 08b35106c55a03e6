from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import nlplab
from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware
from nlplab.nn.frozen_lstm import Prefixes
from nlplab.tasks.pairs.ulmfit.awd_lstm import AwdLstm
from nlplab.tasks.pairs.ulmfit.learners import ClassifierLearner, LanguageModelLearner, Windows
from nlplab.tasks.pairs.ulmfit.schedule import slanted_triangular
from nlplab.tasks.pairs.ulmfit.vocabulary import remap
from tests.kit import check_model, read_csv, write_csv

TINY = ["task=pairs", "model=ulmfit", "toy=true", "model.head.widths=[16,8]", "trainer.precision=32"]


def tower(rate=0.5, sizes=(4, 6), **rates):
    torch.manual_seed(0)
    rates = dict.fromkeys(("word", "input", "weight", "hidden", "output"), rate) | rates
    return AwdLstm(20, Settings({"embedding": sizes[0], "hidden": sizes[1], "layers": 3}), Settings(rates))


def test_dropconnect_leaves_the_raw_weights_and_sends_them_gradient():
    lstm = tower(0, weight=0.5)
    raw = lstm.layers[1].weight_hh_l0
    before, ids = raw.detach().clone(), torch.randint(20, (3, 7))
    plain = lstm.eval()(ids)
    lstm.train()(ids).sum().backward()
    assert lstm.layers[1].weight_hh_l0 is raw
    assert torch.equal(raw, before)
    assert 0.3 < (raw.grad == 0).float().mean() < 0.7
    assert torch.equal(lstm.eval()(ids), plain)


def test_masks_stay_fixed_over_time_and_drop_whole_words():
    dropped = tower().locked_dropout(torch.ones(5, 9, 4), 0.5)
    assert set(dropped.unique().tolist()) == {0, 2}
    assert torch.equal(dropped, dropped[:, :1].expand(5, 9, 4))
    lstm, seen = tower(0, word=0.5), []
    lstm.layers[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    lstm(torch.arange(20).repeat(2, 1))
    assert torch.equal(seen[0][0], seen[0][1])
    assert set((seen[0][0] == 0).sum(1).tolist()) == {0, 4}


def test_concat_pooling_ignores_padding():
    lstm = tower().eval()
    states = lstm(torch.tensor([[1, 5, 7]]))[0]
    expected = torch.cat([states[-1], states.amax(0), states.mean(0)])
    torch.testing.assert_close(lstm.vectors(Tokens.of([[1, 2, 3, 4, 5, 6], [1, 5, 7]]))[1], expected)


def test_rows_that_begin_alike_share_their_prefixes():
    prefixes = Prefixes.of(Tokens.of([[1, 5], [1, 4, 5], [2], [1, 5, 5]]))
    assert prefixes.ids.tolist() == [1, 2, 4, 5, 5, 5]  # 1, 2, 1 4, 1 5, 1 4 5, 1 5 5
    assert [one.tolist() for one in prefixes.parents] == [[0, 0], [0, 0], [0, 1]]
    assert prefixes.places.tolist() == [0, 3, 0, 2, 4, 1, 0, 3, 5]


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="int8 is used on x86 only")
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@torch.no_grad()
def test_a_settled_tower_stays_close_and_ignores_its_batch(precision):
    lstm, random = tower(sizes=(128, 96)), np.random.default_rng(0)
    hardware = Hardware(torch.device("cpu"), precision, int8=True)
    for weight in lstm.eval().parameters():
        weight *= 3  # or the biases would drown the tokens
    tokens = Tokens.of([random.integers(4, size=length) for length in (9, 1, 30, 4, 9, 2)])
    exact = lstm.states(tokens)
    lstm.settle(hardware)
    with hardware.autocast():
        cheap, alone = lstm.states(tokens), lstm.states(tokens.take(np.array([0])))
    assert 0 < (cheap - exact).norm() / (exact - exact.mean(0)).norm() < 0.1
    assert (alone - cheap[:9]).abs().max() < 0.01  # a level may round the other way


def test_slanted_triangular_rate():
    rates = Settings({"cut_share": 0.1, "peak_ratio": 32})
    assert [slanted_triangular(t, 100, rates) for t in (0, 10, 55, 100)] == pytest.approx(
        [1 / 32, 1, 16.5 / 32, 1 / 32]
    )
    assert slanted_triangular(18, 19, rates) == 1 / 32


def test_new_words_get_the_mean_vector():
    table = torch.tensor([[1.0, 2], [3, 6]])
    assert remap(table, {"a": 0, "b": 1}, {"a": 2, "new": 1, "b": 0}).tolist() == [[3, 6], [2, 4], [1, 2]]


def test_windows_predict_each_token_once():
    ids, mask = Windows(Tokens.of([[1, 2, 3, 4, 5], [6], [7, 8]]), 3).padded(np.arange(3))
    assert ids[:, :-1][mask].tolist() == [1, 2, 3, 4, 7]
    assert ids[:, 1:][mask].tolist() == [2, 3, 4, 5, 8]


def test_language_model_loss_by_hand():
    lstm, lm = tower(0), Settings({"window": 70, "activation_penalty": 2, "change_penalty": 1})
    texts, expected = [[1, 2, 3, 4], [1, 9]], 0
    learner = LanguageModelLearner(lstm, Tokens.of(texts), None, lm, None)
    for text in map(torch.tensor, texts):
        outputs = lstm(text[None, :-1])[0]
        logits = outputs @ lstm.embedding.weight.T + learner.bias
        expected += torch.nn.functional.cross_entropy(logits, text[1:], reduction="sum")
        expected += (2 * outputs.square().sum() + (outputs[1:] - outputs[:-1]).square().sum()) / 4
    torch.testing.assert_close(learner.loss(np.arange(2)), expected)


def test_the_whole_recipe_learns_on_schedule(questions, sample, easy_data, monkeypatch):
    seen, step = {}, ClassifierLearner.on_before_optimizer_step

    def watch(self, optimizer):
        rates = {id(p): group["lr"] for group in optimizer.param_groups for p in group["params"]}
        own = [rates[id(parameters[0])] for parameters, _ in self.groups]
        assert np.array(own[:-1]) / own[1:] == pytest.approx(2.6)
        seen[self.global_step // 10] = [parameters[0].grad is not None for parameters, _ in self.groups]
        step(self, optimizer)

    monkeypatch.setattr(ClassifierLearner, "on_before_optimizer_step", watch)
    Path("corpus.txt").write_text("\n".join([*questions, "", "zebra zebra"]))
    epochs = "model.pretrain.epochs=2", "model.finetune.epochs=3", "trainer.max_epochs=8"
    steps = ["model.language_model.batch_size=16", "model.pretrain.lr=0.03", "model.finetune.lr=0.05"]
    steps += "optim.batch_size=20", "model.head.dropout=0", "model.dropout_scale=0.1"
    run = nlplab.run(
        *TINY,
        *steps,
        *easy_data,
        *epochs,
        "model.pretrain.files=corpus.txt",
        "model.head.attention=true",
        "optim.lr=0.03",
    )
    assert [seen[epoch] for epoch in range(6)] == [[group <= epoch for group in range(5)] for epoch in range(6)]
    curve = [float(row["dev/perplexity"]) for row in read_csv(run.path / "history.csv") if row["dev/perplexity"]]
    assert curve[-1] < curve[0]
    assert not any("not pre-trained" in note for note in run.info["notes"])
    pairs = [(row["question1"], row["question2"]) for row in sample["test"][:5]] + [("", "why")]
    check_model("pairs/ulmfit", run, pairs, score=run.metrics["dev/auc"]["value"], beats=0.8)
    model = nlplab.load(run.path, "trainer.precision=32")
    assert model.predict([pair[::-1] for pair in pairs]) == pytest.approx(model.predict(pairs), abs=1e-5)
    assert model.encode(["why", ""]).shape == (2, 48)


def test_a_hub_corpus_reaches_the_classifier(questions):
    Path("corpus").mkdir()
    write_csv("corpus/train.csv", [{"text": question} for question in questions])
    run = nlplab.run(*TINY, "model.pretrain.name=corpus", "model.finetune.epochs=0")
    (pretrained,) = Path("outputs/cache/pretrain").glob("*/weights.safetensors")
    name = "tower.layers.0.weight_hh_l0"  # still frozen after one epoch
    assert torch.equal(load_file(pretrained)[name], load_file(run.path / "model/weights.safetensors")[name])


def test_a_run_without_pretraining_says_so():
    run = nlplab.run(*TINY, "trainer.precision=bf16", "data.max_rows=20")
    assert any("not pre-trained" in note for note in run.info["notes"])
