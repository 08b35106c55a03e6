import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel

from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware, best_precision
from nlplab.job import Job
from nlplab.nn.bert import ACTIVATIONS
from nlplab.nn.dropout import dropout
from nlplab.nn.encoder import Encoder, FastEncoder
from nlplab.nn.frozen import PrepackedLinear, can_prepack
from nlplab.nn.packed import attention
from nlplab.nn.recurrent import lstm_states, stepwise
from nlplab.pretrained import Pretrained
from tests.kit import tiny_encoder

FAST = ["bert", "roberta", "xlm-roberta", "camembert", "distilbert", "mpnet"]
STOCK = ["modernbert"]
CPU = torch.device("cpu")


def build(kind="bert", **sizes):
    folder = tiny_encoder(Path(kind), ["some words"], kind, **sizes)
    stock = AutoModel.from_pretrained(folder)
    for parameter in stock.parameters():  # fresh biases are 0 and norms 1, which would hide a mix-up
        parameter.data += 0.02 * torch.randn_like(parameter)
    stock.save_pretrained(folder)
    return Encoder.from_pretrained(Pretrained.find(str(folder))).eval(), stock.eval()


def some_tokens(lengths=(9, 9, 2, 14, 5, 6, 7, 8, 3), pairs=False):
    random = np.random.default_rng(0)
    return Tokens.of([random.integers(5, 90, n) for n in lengths], [n // 2 for n in lengths] if pairs else None)


def context_with(*overrides, hardware=None):
    context = Job(compose(Command.parse(["trainer.precision=32", "trainer.accelerator=cpu", *overrides]))).context
    context.hardware = hardware or context.hardware
    return context


def stock_outputs(stock, tokens):
    ids, mask = map(torch.from_numpy, tokens.padded(0))
    segments = {}
    if tokens.second is not None and getattr(stock.config, "type_vocab_size", 0) > 1:
        segments["token_type_ids"] = (torch.arange(ids.shape[1]) >= torch.from_numpy(tokens.second)[:, None]).long()
    return stock(ids, attention_mask=mask.long(), **segments), mask


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("kind", FAST + STOCK)
def test_outputs_match_stock_transformers(kind, pairs):
    (encoder, stock), tokens = build(kind), some_tokens(pairs=pairs)
    assert isinstance(encoder, FastEncoder) == (kind in FAST)
    expected, mask = stock_outputs(stock, tokens)
    pooled = getattr(expected, "pooler_output", expected.last_hidden_state[:, 0])
    for frozen in (0, 2, 3):
        encoder.freeze(frozen, context_with(), cached=True)
        for gradients in (True, False):  # attention is padded in one case, and by runs of equal length in the other
            with torch.set_grad_enabled(gradients):
                torch.testing.assert_close(encoder.states(tokens)[0], expected.last_hidden_state[mask])
                torch.testing.assert_close(encoder.pooled(tokens), pooled)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "mpnet"])
def test_gradients_match_stock_transformers(kind):
    (encoder, stock), tokens = build(kind), some_tokens()
    direction = torch.randn(32)
    (encoder.first(tokens) @ direction).sum().backward()
    (stock_outputs(stock, tokens)[0].last_hidden_state[:, 0] @ direction).sum().backward()
    for name, parameter in encoder.named_parameters():
        expected = stock.get_parameter(encoder.shape.stock_name(name)).grad
        torch.testing.assert_close(parameter.grad, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", ["roberta", "distilbert", "mpnet", "modernbert"])
def test_what_is_saved_loads_here_and_in_transformers(kind):
    (encoder, stock), tokens = build(kind), some_tokens()
    encoder.save(Path("saved"))
    torch.testing.assert_close(AutoModel.from_pretrained("saved").state_dict(), stock.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(Encoder.load(Path("saved")).eval().pooled(tokens), encoder.pooled(tokens))


@pytest.mark.parametrize("kind", ["bert", "modernbert"])
def test_frozen_layers_have_no_dropout(kind):
    encoder, _ = build(kind, **({"mlp_dropout": 0.5} if kind == "modernbert" else {}))
    encoder.freeze(3, context_with("cache.trunk=false"), cached=True)
    assert torch.equal(encoder.train().first(some_tokens()), encoder.train().first(some_tokens()))


def test_the_trunk_computes_each_row_once_for_the_same_weights():
    context, tokens = context_with(), some_tokens()
    first, second, other = build()[0], build()[0], build()[0]
    other.layers[0].query.bias.data += 1
    outputs = []
    for encoder, expected_rows in ((first, 9), (second, 9), (other, 18)):
        encoder.freeze(2, context, cached=True)
        outputs.append(encoder.first(tokens))
        assert context.counts["trunk_rows"] == expected_rows
    assert torch.equal(outputs[0], outputs[1])


def test_the_trunk_cache_stops_at_its_cap():
    (encoder, _), context = build(), context_with("cache.max_gb=0.0002")
    encoder.freeze(2, context, cached=True)
    for length in range(20, 60):
        encoder.first(some_tokens([length] * 4))
    assert 100_000 < context.cache.size() < 260_000


@pytest.mark.parametrize(
    ("hardware", "error", "batch_gap"),
    [
        (Hardware(CPU, "32-true", int8=True), 0.05, 1e-6),
        (Hardware(CPU, "bf16-mixed"), 0.05, 0.1),
        (Hardware(CPU, "bf16-mixed", int8=True), 0.05, 0.1),
    ],
    ids=["int8", "bf16", "both"],
)
@pytest.mark.parametrize("kind", ["bert", "mpnet"])
def test_a_cheaper_trunk_stays_close_and_ignores_its_batch(kind, hardware, error, batch_gap):
    if hardware.int8 and not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("int8 is used on x86 only")
    if hardware.int8 and hardware.dtype == torch.bfloat16 and best_precision(CPU) != hardware.precision:
        pytest.skip("this CPU has no bf16")
    (encoder, _), tokens = build(kind, hidden_size=256, initializer_range=0.02), some_tokens()
    exact = encoder.states(tokens)[0]
    encoder.freeze(3, context_with("cache.trunk=false", hardware=hardware), cached=True)
    cheap = encoder.states(tokens)[0]
    assert 0 < (cheap - exact).norm() / exact.norm() < error
    assert (encoder.states(tokens.take(np.array([0])))[0] - cheap[:9]).abs().max() <= batch_gap


@pytest.mark.parametrize("frozen", [0, 1])
@pytest.mark.parametrize("first_only", [False, True])
def test_a_settled_encoder_stays_close_and_saves_its_exact_weights(first_only, frozen):
    (encoder, stock), tokens = build(hidden_size=256, initializer_range=0.02), some_tokens()
    exact, context = encoder.pooled(tokens), context_with("trainer.precision=auto")
    encoder.freeze(frozen, context, cached=False)
    encoder.settle(context, first_only=first_only)
    with torch.no_grad(), context.hardware.autocast():
        assert (encoder.pooled(tokens) - exact).norm() / exact.norm() < 0.05
    encoder.save(Path("saved"))
    torch.testing.assert_close(AutoModel.from_pretrained("saved").state_dict(), stock.state_dict(), atol=0, rtol=0)


def test_mpnets_far_distances_match_stock_transformers():
    (encoder, stock), tokens = build("mpnet", max_position_embeddings=200), some_tokens([190, 40])
    expected, mask = stock_outputs(stock, tokens)
    torch.testing.assert_close(encoder.states(tokens)[0], expected.last_hidden_state[mask])


def test_8_bit_products_do_not_overflow_without_vnni():
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("int8 is used on x86 only")
    script = """
import torch
from nlplab.nn.int8 import Int8Product
print(Int8Product(torch.ones(48, 256), None, 0)(torch.full((9, 256), 255, dtype=torch.uint8)).mean().item())
"""
    for isa in ("AVX2", "ALL"):
        environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": isa}
        printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
        assert float(printed) == pytest.approx(256 * 255)


@pytest.mark.parametrize("steps", [1, 6])
def test_a_stepwise_lstm_and_its_gradients_are_torchs(steps):
    torch.manual_seed(0)
    layer, x = torch.nn.LSTM(5, 7, batch_first=True), torch.randn(3, steps, 5, requires_grad=True)
    outputs, direction = (stepwise(layer, x), layer(x)[0]), torch.randn(3, steps, 7)
    torch.testing.assert_close(*outputs)
    wanted = [x, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y, wanted, direction, materialize_grads=True) for y in outputs))


def test_a_stand_in_for_the_recurrent_weight_passes_its_gradient_on():
    torch.manual_seed(0)
    layer, x, mask = torch.nn.LSTM(5, 7, batch_first=True), torch.randn(3, 6, 5), torch.rand(28, 7).round()
    outputs = (run(layer, x, layer.weight_hh_l0 * mask).sum() for run in (stepwise, lstm_states))
    by_hand, fused = (torch.autograd.grad(output, layer.weight_hh_l0)[0] for output in outputs)
    torch.testing.assert_close(by_hand, fused)
    assert torch.equal(by_hand != 0, mask.bool())


@pytest.mark.parametrize(
    ("native", "capability", "expected"),
    [(True, "AVX512", "bf16-mixed"), (False, "AVX512", "32-true"), (True, "AVX2", "32-true")],
)
def test_precision_follows_the_hardware(monkeypatch, native, capability, expected):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native)
    assert best_precision(CPU) == expected
    assert best_precision(torch.device("cuda")) == ("bf16-mixed" if native else "16-mixed")
    assert best_precision(torch.device("mps")) == "32-true"


def test_dropout_keeps_the_rate_and_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(333, 1001), 0.1, training=True)
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert dropped.mean() == pytest.approx(1, abs=0.003)


def test_dropout_masks_are_independent_and_follow_the_seed():
    def masks(seed):
        torch.manual_seed(seed)
        return torch.stack([dropout(torch.ones(64), 0.5, training=True) for _ in range(4000)])

    drawn = masks(1)
    assert torch.equal(drawn, masks(1)) and not torch.equal(drawn, masks(2))
    assert (torch.corrcoef(drawn.T) - torch.eye(64)).abs().max() < 0.07  # between places
    assert torch.corrcoef(torch.stack([drawn[1:].flatten(), drawn[:-1].flatten()]))[0, 1].abs() < 0.01  # between calls


@pytest.mark.parametrize("causal", [False, True])
def test_attention_with_dropout_is_the_same_attention(causal):
    query, key, value = torch.randn(3, 2, 5, 8)
    mask = None if causal else torch.tensor([[1, 1, 1, 0, 0], [1] * 5], dtype=torch.bool)[:, None, None]
    plain, fused = (attention(query, key, value, 2, mask, rate, causal) for rate in (1e-9, 0))
    torch.testing.assert_close(plain, fused)


@pytest.mark.parametrize("causal", [False, True])
def test_bf16_attention_and_its_gradient_are_close_to_the_fused_kernels(causal):
    torch.manual_seed(0)
    exact = torch.randn(3, 2, 5, 8, requires_grad=True)  # query, key and value
    mask = None if causal else (torch.arange(5) < torch.tensor([[5], [2]]))[:, None, None]
    outputs = [attention(*exact.to(dtype), 2, mask, 0.0, causal).float() for dtype in (torch.float32, torch.bfloat16)]
    torch.testing.assert_close(*outputs, atol=0.03, rtol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(one.square().sum(), exact) for one in outputs), atol=0.1, rtol=0.05
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_prepacked_linear_applies_its_activation(activation):
    if not can_prepack(Hardware(CPU, "bf16-mixed")):
        pytest.skip("this CPU has no bf16 kernels")
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(16, 24), torch.randn(7, 16)
    found = PrepackedLinear(linear.weight, linear.bias, activation)(x.bfloat16())
    torch.testing.assert_close(found.float(), ACTIVATIONS[activation](linear(x)), atol=0.02, rtol=0)
