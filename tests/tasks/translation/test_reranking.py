import numpy as np
import pytest
from sacrebleu.metrics import CHRF

from nlplab import UserError
from nlplab.files import write_json
from nlplab.tasks.translation.combination import mira
from nlplab.tasks.translation.combination.mbr import expected_chrf, pairwise_chrf
from nlplab.tasks.translation.combination.pooling import Pool
from nlplab.tasks.translation.combination.reranker import CONTENTS, Reranker
from nlplab.tasks.translation.filtering.ngram import NgramModel
from nlplab.tasks.translation.translator import Candidate
from tests.tasks.translation.parts import random_rows


def statistics_of(quality):
    """Hypotheses of 30 words whose share of matching n-grams rises with `quality`."""
    totals = np.broadcast_to([30, 29, 28, 27], (*quality.shape, 4))
    matches = totals * (1 / (1 + np.exp(-quality)))[..., None] ** np.arange(1, 5)
    return np.concatenate([np.full((*quality.shape, 2), 30), matches, totals], -1)


def test_an_uncapped_update_makes_the_margin_the_difference_in_gain():
    features, gain = np.array([[1.0, 0], [0, 2], [1, 1]]), np.array([3.0, 1, 2])
    weights, hope = mira.update(np.array([0.0, 0.1]), features, gain, np.inf)
    assert hope == 0
    assert weights @ (features[0] - features[1]) == pytest.approx(3 - 1)
    assert mira.update(np.zeros(2), features, gain, 0.01)[0] == pytest.approx([0.01, -0.02])


def test_a_gain_is_bleu_times_the_reference_length():
    perfect = np.array([[6, 6, 6, 5, 4, 3, 6, 5, 4, 3]])
    assert mira.gains(np.array(mira.BACKGROUND), perfect) == pytest.approx([10])


def test_mira_recovers_planted_weights_whatever_the_features_units():
    random, planted, units = np.random.default_rng(0), np.array([0.6, -0.3, 0.0, 0.15]), np.array([1, 100, 1, 0.01])
    features = random.normal(size=(200, 20, 4))
    counts = list(statistics_of(features @ planted))
    found = mira.tune(list(features * units), counts, [], epochs=10, cap=0.01, decay=0.999, seed=0) * units
    assert found @ planted / np.linalg.norm(found) / np.linalg.norm(planted) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_mira_never_ends_below_the_best_single_system(seed):
    random = np.random.default_rng(seed)
    quality = random.normal(size=(30, 6))
    firsts = [np.eye(6)[quality.argmax(1)], np.eye(6)[random.integers(6, size=30)]]
    features, counts = list(np.stack([*random.normal(size=(8, 30, 6)), *firsts], -1)), list(statistics_of(quality))
    alone = list(np.eye(10)[8:])
    weights = mira.tune(features, counts, alone, epochs=1, cap=0.01, decay=0.999, seed=seed)
    assert mira.corpus_bleu(weights, features, counts) >= max(mira.corpus_bleu(w, features, counts) for w in alone)


def test_pairwise_chrf_is_sacrebleus():
    texts = ["the cat sat on the mat", "the the the cat", "a", "", "猫坐在垫子上", "the cat sat on a mat"]
    expected = [[CHRF().sentence_score(one, [other]).score for other in texts] for one in texts]
    assert pairwise_chrf(texts) == pytest.approx(np.array(expected), abs=1e-6)
    assert expected_chrf(texts, np.array([1.0, 1, 1, 1, 1, 3])).argmax() == 5


def test_a_pool_holds_each_text_once_and_remembers_first_choices():
    def listed(**scores):
        return [Candidate(text, 0.0, score) for text, score in scores.items()]

    pool = Pool.of("xy", {"A": [listed(a=-1, b=-3), listed(c=-1)], "B": [listed(b=-2), listed(d=-1, c=-4)]})
    assert (pool.texts, pool.scores.tolist(), pool.votes.tolist()) == (list("abcd"), [-1, -2, -1, -1], [1, 2, 2, 1])
    assert {name: first.tolist() for name, first in pool.firsts.items()} == {"A": [0, 2], "B": [1, 3]}
    assert pool.best(pool.votes).tolist() == [1, 2]


def test_a_saved_combination_can_name_only_known_features(tmp_path):
    write_json(tmp_path / CONTENTS, {"systems": [], "features": ["system", "__init__"]})
    with pytest.raises(UserError, match="unknown feature __init__"):
        Reranker(tmp_path, None, None, 1, 8)


def test_a_saved_five_gram_model_scores_the_same(tmp_path):
    model, rows = NgramModel(random_rows(50), 5, 12), random_rows(9, seed=1)
    model.save(tmp_path)
    assert NgramModel.load(tmp_path).log_probabilities(rows).tolist() == model.log_probabilities(rows).tolist()
