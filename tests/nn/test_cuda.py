"""What only a GPU runs. Without one, the rest of the tests run on the CPU and these are skipped."""

import copy

import numpy as np
import pytest
import torch

from nlplab.hardware import Hardware
from nlplab.nn import replay
from nlplab.nn.packed import Packing
from tests.nn.test_encoder import build, context_with, some_tokens

GPU = Hardware(torch.device("cuda", 0), "bf16-mixed")
needs_gpu = pytest.mark.skipif(
    not (torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)), reason="no bf16 GPU"
)


def gap(found, exact):
    return float((found.cpu().float() - exact).norm() / exact.norm())


@pytest.mark.parametrize("lengths", [[1], [512] * 2, [3] * 64, [7] * 65, [512] * 4 + [1], [32] * 128])
def test_a_batch_is_filled_up_with_rows_that_fit(lengths):
    bounds = replay._filled_bounds(np.array(lengths))
    assert np.diff(bounds)[: len(lengths)].tolist() == lengths and np.diff(bounds).max() <= replay.LONGEST_ROW
    assert bounds[-1] == next(size for size in (1024, 2048, 4096) if size >= sum(lengths))


@needs_gpu
@pytest.mark.parametrize("kind", ["self", "causal", "across"])
def test_flash_attention_and_its_gradient_match_the_cpus(kind):
    torch.manual_seed(0)
    own, others = np.array([9, 2, 14]), np.array([3, 8, 1] if kind == "across" else [9, 2, 14])
    exact = [torch.randn(int(lengths.sum()), 32, requires_grad=True) for lengths in (own, others, others)]

    def run(device, dtype):
        rows, keys = Packing(own, device), Packing(others, device)
        output = rows.attend_to(keys, *(x.to(device, dtype) for x in exact), 2, causal=kind == "causal")
        return output, *torch.autograd.grad(output.float().square().sum(), exact)

    for found, expected in zip(run(GPU.device, torch.bfloat16), run(torch.device("cpu"), torch.float32), strict=True):
        assert gap(found, expected) < 0.02


@needs_gpu
@pytest.mark.parametrize("frozen", [0, 1])
@pytest.mark.parametrize("passes", ["one", "accumulated", "joined"])
def test_graphs_follow_the_weights_and_give_the_cpus_gradients(passes, frozen):
    exact, random = build()[0], np.random.default_rng(0)
    fast, direction = copy.deepcopy(exact).to(GPU.device), torch.randn(32)
    exact.freeze(frozen, context_with(), cached=False)
    fast.freeze(frozen, context_with(hardware=GPU), cached=False)
    for _ in range(3 * replay.USES_TO_REPAY):
        batches = [some_tokens(random.integers(2, 60, random.choice([9, 50]))) for _ in range(1 + (passes != "one"))]
        for encoder in (exact, fast):
            encoder.zero_grad()
            losses = []
            for tokens in batches:
                with GPU.autocast():
                    losses.append((encoder.first(tokens).cpu() @ direction).sum())
                if passes == "accumulated":
                    losses.pop().backward()
            if losses:
                sum(losses).backward()
        pairs = [(a, b) for a, b in zip(fast.parameters(), exact.parameters(), strict=True) if b.grad is not None]
        assert gap(*(torch.cat([pair[side].grad.flatten() for pair in pairs]) for side in (0, 1))) < 0.05
        for a, b in pairs:
            b.data += 0.02 * torch.randn_like(b)
            a.data.copy_(b.data)
    assert any(one.graphs for one in fast._replays.values())


@needs_gpu
def test_a_graph_draws_new_dropout_masks_from_the_seed():
    encoder, tokens = build()[0].to(GPU.device).train(), some_tokens()

    def output(seed):
        torch.manual_seed(seed)
        with GPU.autocast(), torch.no_grad():
            return encoder.first(tokens)

    last = [output(1) for _ in range(replay.USES_TO_REPAY + 1)][-2:]
    assert any(one.graphs for one in encoder._replays.values())
    assert torch.equal(*last) and not torch.equal(last[0], output(2))
