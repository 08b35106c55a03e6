import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware
from nlplab.nn import vocabulary_loss as loss
from nlplab.tasks.translation.averaging import mean_weights
from nlplab.tasks.translation.bpe import EOS
from nlplab.tasks.translation.network import LAYER_KEYS, Shape, TransformerNetwork
from nlplab.tasks.translation.seq2seq import reverse
from nlplab.tasks.translation.transformer import with_noam
from nlplab.training.optimizer import rate_factor
from tests.tasks.translation.parts import random_rows, tiny_network


def test_a_target_token_changes_no_earlier_state():
    network, source = tiny_network(), Tokens.of([[3, 4, EOS]])
    first, second = (network.states(source, Tokens.of([[5, 6, token, 8, EOS]])) for token in (7, 9))
    assert torch.equal(first[:3], second[:3])
    assert not torch.allclose(first[3], second[3])


def test_padding_does_not_leak():
    network, source, target = tiny_network(), random_rows(9), random_rows(9, seed=1)
    alone = [network.log_probabilities(source.take(row), target.take(row)) for row in np.arange(9)[:, None]]
    assert torch.allclose(network.log_probabilities(source, target), torch.cat(alone), atol=1e-4)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_fused_loss_and_its_gradients_are_torchs(smoothing, monkeypatch):
    monkeypatch.setattr(loss, "LOGITS_AT_ONCE", {"cpu": 1})  # several chunks
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((600, 8), (11, 8), (11,))]
    labels, scales = torch.randint(11, (600,)), torch.randn(600)
    ours = loss.smoothed_cross_entropy(*inputs, labels, scales, smoothing) / 7
    theirs = scales @ F.cross_entropy(F.linear(*inputs), labels, reduction="none", label_smoothing=smoothing) / 7
    assert torch.allclose(ours, theirs, atol=1e-4)
    for a, b in zip(torch.autograd.grad(ours, inputs), torch.autograd.grad(theirs, inputs), strict=True):
        assert torch.allclose(a, b, atol=1e-4)


def test_sentence_weights_scale_log_probabilities():
    network, source, target, weights = tiny_network(), random_rows(4), random_rows(4, seed=1), torch.randn(4)
    expected = -weights @ network.log_probabilities(source, target)
    assert torch.allclose(network.loss(source, target, weights=weights), expected, atol=1e-4)


def test_mixed_precision_gives_nearly_the_same_gradient():
    network, source, target = tiny_network(), random_rows(4), random_rows(4, seed=1)
    gradients = []
    for precision in ("32-true", "bf16-mixed"):
        with Hardware(torch.device("cpu"), precision).autocast():
            total = network.loss(source, target, 0.1)
        gradients.append(torch.cat([g.flatten() for g in torch.autograd.grad(total, list(network.parameters()))]))
    assert F.cosine_similarity(*gradients, dim=0) > 0.99


def test_reversing_keeps_eos_last_and_undoes_itself():
    tokens = Tokens.of([[3, 4, 5, EOS], [EOS], [6, EOS]])
    assert reverse(tokens).ids.tolist() == [5, 4, 3, EOS, EOS, 6, EOS]
    assert reverse(reverse(tokens)).ids.tolist() == tokens.ids.tolist()


def test_noam_is_the_papers_formula():
    training = with_noam(Settings({"noam_factor": 3, "warmup": 4000, "lr": 0.3, "schedule": "linear"}), 1024)
    rates = {
        n: training.lr * rate_factor(training.schedule, n - 1, 200_000, 4000) for n in (1, 3999, 4000, 4001, 90000)
    }
    assert rates == pytest.approx({n: 3 * 1024**-0.5 * min(n**-0.5, n * 4000**-1.5) for n in rates})
    assert max(rates.values()) == rates[4000] == pytest.approx(3 / math.sqrt(1024 * 4000))


def test_w_and_3w_average_to_2w():
    w = torch.randn(5)
    assert torch.allclose(mean_weights([{"w": w}, {"w": 3 * w}])["w"], 2 * w)
    assert torch.allclose(mean_weights({"w": k * w} for k in (1, 2, 6))["w"], 3 * w)


@pytest.mark.parametrize(("size", "millions"), [("base", 84), ("big", 255), ("8k", 356)])
def test_the_studys_sizes(size, millions):
    model = compose(Command.parse(["task=translation", f"size={size}"])).model
    with torch.device("meta"):
        shape = Shape(**model.only(*LAYER_KEYS), **model.bpe.only("source_size", "target_size"))
        assert round(sum(p.numel() for p in TransformerNetwork(shape).parameters()) / 1e6) == millions
