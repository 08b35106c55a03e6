import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from nlplab.stats.ranking import Ranking, choose_threshold
from nlplab.tasks.toxicity.subgroup import Subgroup


@pytest.mark.parametrize("seed", range(5))
def test_weighted_metrics_equal_scikit_learn_with_ties(seed):
    random = np.random.default_rng(seed)
    labels, members = random.random(300) < 0.4, random.random(300) < 0.3
    scores, weights = (labels + random.normal(size=300)).round(1), random.integers(0, 4, (3, 300)).astype(float)
    ranking = Ranking(labels, scores)
    whole = ranking.weigh(weights)
    ours = [whole.auc(), *Subgroup(ranking, labels, scores, members).aucs(whole, weights)]
    for index, row in enumerate(weights):
        for values, chosen in zip(ours, [labels | True, members, members != labels, members == labels], strict=True):
            assert values[index] == pytest.approx(roc_auc_score(labels, scores, sample_weight=row * chosen), abs=1e-12)
        expected = average_precision_score(labels, scores, sample_weight=row)
        assert whole.average_precision()[index] == pytest.approx(expected, abs=1e-12)


def test_large_logits_are_ranked_as_they_are():
    assert Ranking(np.array([False, True]), np.array([90.0, 91.0])).weigh(np.ones((1, 2))).auc() == 1


def test_thresholds():
    labels = np.array([0, 1, 0, 0, 1, 1, 0, 1], bool)
    scores = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
    best = choose_threshold(labels, scores)
    assert best == pytest.approx(0.45)
    assert f1_score(labels, scores >= best) == max(f1_score(labels, scores >= cut) for cut in scores)
    assert choose_threshold(labels, scores, min_precision=0.9) == pytest.approx(0.75)
    assert choose_threshold(labels, scores, max_fpr=0.75) == pytest.approx(0.15)
    assert choose_threshold(~labels, scores, min_precision=0.9) is None
