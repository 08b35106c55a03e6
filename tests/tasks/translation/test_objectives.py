"""The techniques' objectives: their exact properties, and their sampled gradients against enumeration."""

import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from nlplab.config.settings import Settings
from nlplab.data.tokens import Tokens
from nlplab.tasks.translation.bpe import EOS
from nlplab.tasks.translation.filtering.ngram import NgramModel
from nlplab.tasks.translation.search import generate
from nlplab.tasks.translation.techniques.agreement import agreement_loss, log_ratios
from nlplab.tasks.translation.techniques.back_translation import synthetic_pairs
from nlplab.tasks.translation.techniques.deliberation import DeliberationNetwork
from nlplab.tasks.translation.techniques.deliberation_learner import deliberation_loss
from nlplab.tasks.translation.techniques.drawing import Draws, draw, search_for
from nlplab.tasks.translation.techniques.dual_supervised import duality_gap
from nlplab.tasks.translation.techniques.dual_unsupervised import round_trip_loss
from nlplab.tasks.translation.translator import Candidate
from tests.tasks.translation.parts import random_rows, search, tiny_network

SIZE, LONGEST, DRAWS = 4, 7, 8000
LIMITS = search(length_ratio=0.0, length_extra=LONGEST)
EVERY = Tokens.of([[*words, EOS] for n in range(LONGEST) for words in itertools.product((0, 1, 3), repeat=n)])
SOURCE, TARGET = Tokens.of([[3, 0, EOS]]), Tokens.of([[1, 3, EOS]])


def repeated(row, count=None):
    return row.take(np.zeros(count or len(EVERY), int))


def terse(seed, right_to_left=False):
    """A network with nearly all of its probability on the sentences in EVERY, and much of it on the longer ones."""
    network = tiny_network(SIZE, seed, right_to_left)
    with torch.no_grad():
        network.decoder_norm.weight *= 0.4
        while network.log_probabilities(repeated(SOURCE), EVERY).exp().sum() < 0.999:
            network.output.bias[EOS] += 0.4
    return network


def gradient(loss, network):
    parts = torch.autograd.grad(loss, list(network.parameters()), retain_graph=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


def assert_same_gradient(sampled, exact, network):
    estimate, truth = gradient(sampled / DRAWS, network), gradient(exact, network)
    assert (estimate - truth).norm() < 0.1 * truth.norm()


def perturbed(network):
    with torch.no_grad():
        for parameter in network.second.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return network.eval()


def test_synthetic_targets_are_untouched_and_each_lists_weights_sum_to_one():
    found = [[Candidate("a", np.log(0.3), 0), Candidate("b", np.log(0.1), 0)], [Candidate("c", -900.0, 0)]]
    table = synthetic_pairs([" One  ", "=two"], found, "# ").to_pydict()
    assert table == {
        "source": ["# a", "# b", "# c"],
        "target": [" One  ", " One  ", "=two"],
        "weight": pytest.approx([0.75, 0.25, 1]),
    }


def test_samples_are_judged_by_the_others_of_their_sentence():
    draws = Draws(EVERY, np.array([0, 0, 0, 1, 1, 1]), torch.zeros(6), samples=3)
    weights = draws.policy_weights(torch.tensor([-4.0, -4, -4, 1, 2, 6]))
    assert (3 * weights).tolist() == pytest.approx([0, 0, 0, -3, -1.5, 4.5], abs=1e-5)


def test_a_beams_translations_count_by_their_probability_and_a_shared_reward_moves_none():
    draws = Draws(EVERY, np.array([0, 0, 1]), torch.tensor([0.3, 0.1, 0.5]).log() - 200, samples=0)
    assert draws.shares.tolist() == pytest.approx([0.75, 0.25, 1], abs=1e-4)
    assert draws.policy_weights(torch.tensor([-9.0, -5, -7])).tolist() == pytest.approx([-0.75, 0.75, 0], abs=1e-3)


def test_equal_rewards_give_no_forward_gradient_even_while_dropout_is_on():
    there, back = terse(0), terse(1)
    with torch.no_grad():
        for layer in back.decoder:  # it no longer reads the translation
            layer.cross_attention.mix.weight.zero_()
    back.train().dropout_rate = 0.5
    loss = round_trip_loss(there, back, repeated(SOURCE, 8), search_for(LIMITS, "sample", 2), None, 0.0, 0.0)
    assert gradient(loss, there).abs().max() < 1e-4 < gradient(loss, back).abs().max()


@pytest.mark.parametrize(("method", "count", "sentences"), [("sample", 2, DRAWS), ("beam", 200, 1)])
def test_round_trips_follow_the_exact_gradient(method, count, sentences):
    there, back = terse(0), terse(1)
    model = NgramModel(Tokens.of([[3, 3, EOS], [0, 3, EOS]]), 2, SIZE)
    rewards = 0.3 * torch.tensor(model.log_probabilities(EVERY)) + 0.7 * back.log_probabilities(EVERY, repeated(SOURCE))
    exact = -(there.log_probabilities(repeated(SOURCE), EVERY).exp() * (rewards - rewards[0].item())).sum()
    drawing = replace(search_for(LIMITS, method, count), allow_empty=True)
    drawn = round_trip_loss(there, back, repeated(SOURCE, sentences), drawing, model, 0.3, 0.0) * DRAWS / sentences
    assert_same_gradient(drawn, exact, there)
    assert_same_gradient(drawn, exact, back)


def test_the_duality_gap_is_zero_for_one_joint_table():
    joint = torch.tensor([[0.1, 0.2, 0.05], [0.3, 0.15, 0.2]])
    of_source, of_target = joint.sum(1, keepdim=True), joint.sum(0, keepdim=True)
    logs = [part.log() for part in (of_source, joint / of_source, of_target, joint / of_target)]
    assert duality_gap(*logs) == pytest.approx(0, abs=1e-10)
    assert duality_gap(logs[0] + 0.5, *logs[1:]) == pytest.approx(6 * 0.25)


def test_a_model_agrees_with_itself_even_while_dropout_is_on():
    network, source = tiny_network(), random_rows(6)
    helper = copy.deepcopy(network)
    network.dropout_rate = 0.5
    own = draw(network.train(), source, search_for(search(), "sample", 2))
    assert log_ratios(helper, source, own).abs().max() < 1e-4
    assert network.training


def test_agreement_follows_the_exact_gradient_of_both_divergences():
    network, helper = terse(0), terse(2, right_to_left=True)
    p, q = network.log_probabilities(repeated(SOURCE), EVERY), helper.log_probabilities(repeated(SOURCE), EVERY)
    exact = (q.exp() * (q - p)).sum() + (p.exp() * (p - q)).sum()
    sampled = agreement_loss(network, helper, repeated(SOURCE, DRAWS), search_for(LIMITS, "sample", 2), 100.0, 0.0)
    assert_same_gradient(sampled, exact, network)


def test_agreement_does_not_punish_a_model_for_its_own_best_translation():
    network, helper, source = tiny_network(), tiny_network(seed=1, right_to_left=True), random_rows(6)
    greedy = search_for(search(), "greedy", 1)
    assert log_ratios(helper, source, draw(network, source, greedy)).max() < 0
    imitation = network.loss(source, draw(helper, source, greedy).tokens)
    loss = agreement_loss(network, helper, source, greedy, 1.0, 0.0)
    assert torch.allclose(gradient(loss, network), gradient(imitation, network), atol=1e-6)


def test_drafts_that_the_second_pass_ignores_get_no_policy_gradient_from_dropout():
    first = tiny_network()
    first.dropout_rate = 0.5
    network, gradients = DeliberationNetwork(first, search()).train(), []
    for policy_weight in (0.0, 1.0):
        torch.manual_seed(0)
        settings = Settings({"policy_weight": policy_weight, "first_weight": 1.0})
        pair, sampling = (random_rows(5), random_rows(5, seed=1)), search_for(search(), "sample", 2)
        gradients.append(gradient(deliberation_loss(network, *pair, sampling, settings, 0.0, torch.ones(5)), first))
    assert torch.allclose(*gradients, atol=1e-4)


def test_deliberation_follows_the_exact_gradient():
    network = perturbed(DeliberationNetwork(terse(0), search()))
    encoded = network.first.encode(repeated(SOURCE))
    drafts = network.first_pass(encoded, EVERY)
    rewards = network.second_pass(encoded, network.read_draft(drafts), repeated(TARGET)).log_probabilities()
    exact = -(drafts.log_probabilities().exp() * (rewards - rewards[0].item())).sum()
    pair, sampling = (repeated(SOURCE, DRAWS), repeated(TARGET, DRAWS)), search_for(LIMITS, "sample", 2)
    settings = Settings({"policy_weight": 1.0, "first_weight": 0.0})
    sampled = deliberation_loss(network, *pair, sampling, settings, 0.0, torch.ones(DRAWS))
    assert_same_gradient(sampled, exact, network)
    assert_same_gradient(sampled, exact, network.first.output)  # nearly all of it is the policy gradient


def test_the_second_pass_sees_the_whole_draft_but_not_its_padding():
    network = perturbed(DeliberationNetwork(tiny_network(), search()))

    def first_state(*drafts):
        encoded = network.first.encode(repeated(SOURCE, len(drafts)))
        draft = network.read_draft(network.first_pass(encoded, Tokens.of(drafts)))
        return network.second_pass(encoded, draft, repeated(TARGET, len(drafts))).states[0]

    alone = first_state([4, 5, 6])
    assert not torch.allclose(alone, first_state([4, 5, 7]), atol=1e-3)
    assert torch.allclose(alone, first_state([4, 5, 6], [3, 4, 5, 6, 7, 8, EOS]), atol=1e-5)


@pytest.mark.parametrize("right_to_left", [False, True])
def test_deliberation_starts_as_its_transformer_and_searches_as_it_scores(right_to_left):
    first, source, target = tiny_network(right_to_left=right_to_left), random_rows(5), random_rows(5, seed=1)
    network = DeliberationNetwork(first, search(beam=2)).eval()
    assert torch.allclose(network.log_probabilities(source, target), first.log_probabilities(source, target), atol=1e-5)
    best = [options[0] for options in generate([perturbed(network)], source, search())]
    forced = network.log_probabilities(source, Tokens.of([one.tokens for one in best]))
    assert forced.tolist() == pytest.approx([one.log_probability for one in best], abs=1e-3)
