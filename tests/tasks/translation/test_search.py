import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch

from nlplab.data.tokens import Tokens
from nlplab.hardware import Hardware
from nlplab.tasks.translation.bpe import EOS
from nlplab.tasks.translation.eight_bit import Turn
from nlplab.tasks.translation.search import beam_search, generate, top_continuations
from nlplab.tasks.translation.seq2seq import Decoder
from tests.tasks.translation.parts import random_rows, search, tiny_network

SOURCE = Tokens.of([[3, EOS]])


@torch.no_grad()
def every_output(network, longest, shortest=1):
    """The log-probability of each sequence of up to `longest` tokens and EOS."""
    words = [token for token in range(network.shape.target_size) if token != EOS]
    outputs = [(*row, EOS) for n in range(shortest, longest + 1) for row in itertools.product(words, repeat=n)]
    logs = network.log_probabilities(SOURCE.take(np.zeros(len(outputs), int)), Tokens.of(outputs))
    return dict(zip(outputs, logs.tolist(), strict=True))


@pytest.mark.parametrize(("seed", "alpha"), [(0, 0.0), (1, 1.0), (2, 1.0), (3, 3.0), (4, 6.0)])
def test_an_exhaustive_beam_matches_brute_force(seed, alpha):
    network = tiny_network(4, seed, right_to_left=seed == 2)
    scores = {row: log / ((5 + len(row)) / 6) ** alpha for row, log in every_output(network, 4).items()}
    (found,) = generate([network], SOURCE, search(beam=330, n_best=5, length_penalty=alpha))
    assert [tuple(one.tokens) for one in found] == sorted(scores, key=scores.get, reverse=True)[:5]
    assert [one.score for one in found] == pytest.approx([scores[tuple(one.tokens)] for one in found], abs=1e-4)


class Scripted(Decoder):
    """The next token's probabilities depend on the position alone."""

    def __init__(self, table):
        self.steps = iter(torch.tensor(table).log())

    def first(self):
        return next(self.steps).view(1, -1).clone()

    def advance(self, parents, tokens):
        return next(self.steps).expand(*tokens.shape, -1).clone()


def test_search_goes_on_while_the_penalty_can_still_save_a_worse_beam():
    # Ending at 2 tokens scores ln 0.55 / (7/6) = -0.51. Going on starts out worse, at -0.68, and ends at -0.37.
    table = [[1, 0, 0], [0.45, 0, 0.55], *[[1, 0, 0]] * 5, [0, 0, 1]]
    tokens, logs = beam_search(Scripted(table), torch.tensor([20]), EOS, search(beam=2))
    assert tokens[0, 0].tolist().index(EOS) == 7
    assert logs.item() == pytest.approx(math.log(0.45))


def test_search_stops_once_no_beam_can_win():
    tokens, _ = beam_search(Scripted([[1, 0, 0], [0.01, 0, 0.99]]), torch.tensor([20]), EOS, search(beam=2))
    assert tokens[0, 0, :2].tolist() == [0, EOS]  # a third step would have run out of the script


@pytest.mark.parametrize(("margin", "n_best", "first"), [(None, 1, 1), (2.0, 1, 1), (1.0, 1, 0), (1.0, 2, 1)])
def test_the_margin_drops_only_what_lies_further_behind(margin, n_best, first):
    class Trap(Decoder):
        """Token 0 leads by ln 4 = 1.39, but cannot end before the limit. Token 1 ends at once."""

        def first(self):
            return torch.tensor([[0.8, 0.2, 0]]).log()

        def advance(self, parents, tokens):
            return torch.tensor([[0.99, 0, 0.01], [0, 0, 1]]).log()[tokens]

    tokens, _ = beam_search(Trap(), torch.tensor([3]), EOS, search(beam=2, margin=margin, n_best=n_best))
    assert tokens[0, 0, 0] == first


def test_reading_the_cache_by_copies_as_on_a_gpu_gives_the_same(monkeypatch):
    network, source, settings = tiny_network(), random_rows(6), search(beam=16, n_best=2, length_ratio=3.0)
    in_place = generate([network], source, settings)
    monkeypatch.setattr("nlplab.tasks.translation.incremental.reads_in_place", lambda device: False)
    for options, expected in zip(generate([network], source, settings), in_place, strict=True):
        assert [one.tokens for one in options] == [one.tokens for one in expected]
        assert [one.score for one in options] == pytest.approx([one.score for one in expected], abs=1e-4)


@pytest.mark.parametrize(("size", "count"), [(5, 8), (64, 3), (1000, 8), (3, 100)])
def test_selection_by_blocks_is_top_k(size, count):
    torch.manual_seed(size)
    logs, totals = torch.randn(6, 40, size), torch.randn(6, 40)
    values, parents, tokens = top_continuations(logs.flatten(0, 1), torch.arange(240).view(6, 40), totals, count)
    expected = (logs + totals[..., None]).flatten(1).topk(count)
    assert torch.equal(values, expected.values)
    assert torch.equal(parents * size + tokens, expected.indices)


@pytest.mark.parametrize(
    "settings", [search(n_best=3), search(method="greedy"), search(length_ratio=3.0), search(margin=1.0)]
)
def test_the_same_alone_or_batched_and_scores_are_the_models(settings):
    network, source = tiny_network(), random_rows(12)
    for row, together in enumerate(generate([network], source, settings)):
        (alone,) = generate([network], source.take(np.array([row])), settings)
        assert [one.tokens for one in alone] == [one.tokens for one in together]
        assert all(one.tokens.index(EOS) == len(one.tokens) - 1 > 0 for one in together)
        forced = network.log_probabilities(source.take(np.full(len(alone), row)), Tokens.of([o.tokens for o in alone]))
        assert [one.log_probability for one in together] == pytest.approx(forced.tolist(), abs=1e-3)


def test_greedy_takes_the_likeliest_token_each_time():
    network = tiny_network()
    ((found,),) = generate([network], SOURCE, search(method="greedy", allow_empty=True, length_extra=9))
    likeliest = network.output(network.states(SOURCE, Tokens.of([found.tokens]))).argmax(1).tolist()
    assert found.tokens[:-1] == likeliest[:-1]
    assert found.at_limit or likeliest[-1] == EOS
    ((top_one,),) = generate([network], SOURCE, search(method="sample", top_k=1, allow_empty=True, length_extra=9))
    assert top_one.tokens == found.tokens


def test_samples_follow_the_model_and_their_generator():
    network, settings = tiny_network(4), search(method="sample", n_best=8, allow_empty=True)
    sources, exact = SOURCE.take(np.zeros(500, int)), every_output(network, 2, shortest=0)
    first, again = (generate([network], sources, settings, torch.Generator().manual_seed(1)) for _ in range(2))
    assert first == again
    drawn = Counter(tuple(one.tokens) for options in first for one in options)
    assert {row: drawn[row] / 4000 for row in exact} == pytest.approx({r: math.exp(exact[r]) for r in exact}, abs=0.02)
    short = [one for options in first for one in options if tuple(one.tokens) in exact]
    assert [o.log_probability for o in short] == pytest.approx([exact[tuple(o.tokens)] for o in short], abs=1e-4)


def test_an_ensemble_averages_probabilities():
    networks = [tiny_network(seed=seed) for seed in (0, 1)]
    ((found,),) = generate(networks, SOURCE, search())
    target = Tokens.of([found.tokens])
    mean = sum(network.output(network.states(SOURCE, target)).softmax(1) for network in networks) / 2
    assert found.log_probability == pytest.approx(mean[range(len(mean)), found.tokens].log().sum().item(), abs=1e-4)


on_x86 = pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="int8 is for x86")


@on_x86
@pytest.mark.parametrize(("width", "block"), [(130, 1), (136, 4), (144, 16), (256, 64)])
def test_a_turn_spreads_an_outlier_and_passes_through_a_norm(width, block):
    turn, x, norm = Turn(width), 3 + torch.randn(5, width), torch.nn.LayerNorm(width, elementwise_affine=False)
    assert turn(torch.eye(width)).abs().max() == block**-0.5
    torch.testing.assert_close(turn(turn(x)), x)
    torch.testing.assert_close(norm(turn(x)), turn(norm(x)))


@on_x86
@torch.no_grad()
def test_the_form_for_search_leaves_the_network_alone_and_gives_its_states(monkeypatch):
    """Deliberation reads them."""
    monkeypatch.setattr("nlplab.tasks.translation.network.MIN_INT8_WIDTH", 0)
    network, pair = tiny_network(), (random_rows(8), random_rows(8, seed=1))
    exact, twin = network.states(*pair), network.for_search(Hardware(torch.device("cpu"), "32-true", int8=True))
    assert torch.equal(network.states(*pair), exact)
    assert 0 < (twin.states(*pair) - exact).norm() / exact.norm() < 0.1


@pytest.mark.parametrize("hardware", [("32-true", True), ("bf16-mixed", False), ("bf16-mixed", True)])
def test_lower_precision_stays_close(hardware, monkeypatch):
    monkeypatch.setattr("nlplab.tasks.translation.network.MIN_INT8_WIDTH", 0)
    network, hardware = tiny_network(), Hardware(torch.device("cpu"), *hardware)
    if hardware.int8 and not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("int8 is for x86")
    source = random_rows(8)
    with hardware.autocast():
        found = [best for (best,) in generate([network.for_search(hardware)], source, search())]
    exact = network.log_probabilities(source, Tokens.of([one.tokens for one in found]))
    assert [one.log_probability for one in found] == pytest.approx(exact.tolist(), rel=0.05)
