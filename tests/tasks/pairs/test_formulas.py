import math

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from nlplab.config.settings import Settings
from nlplab.tasks.pairs.calibration import fit_platt
from nlplab.tasks.pairs.head import BatchNorm, PairHead, attention_pool, similarities, token_cosines
from nlplab.tasks.pairs.losses import n_pair_loss, triplet_loss
from nlplab.tasks.pairs.metrics import PairScorer
from nlplab.tasks.pairs.prior import logit_shift, resample, row_weights, weighted_rate


def test_triplet_loss_uses_squared_distances():
    same = torch.ones(2, 3)
    assert triplet_loss(same, same, same[:, None], 1.0).tolist() == [1, 1]
    anchor, positive = torch.zeros(1, 2), torch.tensor([[2.0, 0]])
    negatives = torch.tensor([[[1.0, 1], [3, 0]]])
    assert triplet_loss(anchor, positive, negatives, 1.0).item() == ((4 - 2 + 1) + 0) / 2


def test_n_pair_loss():
    assert n_pair_loss(torch.ones(5, 3), torch.ones(5, 3), torch.arange(5), 20).tolist() == pytest.approx(
        [math.log(5)] * 5
    )
    assert n_pair_loss(torch.eye(2), 3 * torch.eye(2), torch.arange(2), 2)[0] == pytest.approx(
        math.log(1 + math.exp(-2))
    )


def test_duplicates_in_one_batch_are_not_negatives():
    losses = n_pair_loss(torch.ones(4, 3), torch.ones(4, 3), torch.tensor([7, 7, 7, 8]), 20)
    assert losses.tolist() == pytest.approx([math.log(2)] * 3 + [math.log(4)])


def test_attention_by_hand_and_without_v():
    states, mask = torch.tensor([[[1.0], [3.0], [99.0]]]), torch.tensor([[True, True, False]])
    query = torch.tensor([[-1.0]])
    assert attention_pool(states, mask, query, torch.zeros(1)).item() == pytest.approx(2)
    share = expit(2 * (math.tanh(2) - math.tanh(0)))
    assert attention_pool(states, mask, query, torch.tensor([2.0])).item() == pytest.approx(1 + 2 * share)


def test_similarities_by_hand():
    states, mask = torch.tensor([[[2.0, 0], [0, 1]], [[1, 0], [0, 5]]]), torch.tensor([[True, True], [True, False]])
    assert similarities(token_cosines(states, mask), mask, torch.tensor([[3.0, 4], [1, 0]]))[
        0
    ].tolist() == pytest.approx([0.6, 0.5, 1])


def test_the_head_ignores_order_and_padding():
    torch.manual_seed(0)
    head = PairHead(
        4, 4, Settings({"attention": True, "similarities": True, "alignment": 5, "widths": [8, 6], "dropout": 0.3})
    ).eval()
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    states, vectors, mask = torch.randn(6, 5, 4), torch.randn(6, 4), torch.arange(5) < torch.randint(1, 6, (6, 1))
    logits = head(states, mask, vectors)
    torch.testing.assert_close(head(states.roll(3, 0), mask.roll(3, 0), vectors.roll(3, 0)), logits)
    padded = torch.cat([states, torch.randn(6, 2, 4)], 1), torch.cat([mask, torch.zeros(6, 2, dtype=torch.bool)], 1)
    torch.testing.assert_close(head(*padded, vectors), logits)


def test_the_reference_head_has_the_reference_sizes():
    head = PairHead(
        768, 768, Settings({"attention": True, "similarities": False, "widths": [512, 256], "dropout": 0.3})
    )
    kinds = " ".join(type(layer).__name__ for layer in [*head.project, *head.decide])
    assert kinds == "Dropout Linear ReLU BatchNorm Dropout Linear ReLU BatchNorm Dropout Linear"
    assert [tuple(p.shape) for p in head.parameters() if p.ndim == 2] == [(512, 1536), (256, 512), (1, 256)]


def test_batch_norm_takes_a_batch_of_one():
    norm, x = BatchNorm(3), torch.randn(16, 3) * 0.01 + 5
    torch.testing.assert_close(norm(x), torch.nn.BatchNorm1d(3)(x))
    torch.testing.assert_close(norm(x[:1]), (x[:1] - x.mean(0)) / (x.var(0) + norm.eps).sqrt(), atol=1e-3, rtol=0)


def test_prior_corrections_agree():
    labels = np.arange(10_000) < 3692
    weights = row_weights(labels, 0.174)
    assert [weights[0], weights[-1]] == pytest.approx([0.472, 1.309], abs=1e-3)
    assert logit_shift(0.3692, 0.174) == pytest.approx(math.log(weights[0] / weights[-1]))
    assert expit(logit(0.3692) + logit_shift(0.3692, 0.174)) == pytest.approx(0.174)
    assert logit_shift(0.3, 0.3) == 0
    assert weighted_rate(0.3692, weights[0] / weights[-1]) == pytest.approx(0.174)
    rows = resample(labels, 0.174, len(labels), seed=0)
    assert labels[rows].mean() == 0.174
    assert len(set(rows)) == 1740 + 6308


def test_platt_scaling():
    random = np.random.default_rng(0)
    logits = 4 * random.normal(size=5000)
    labels, weights = random.random(5000) < expit(0.5 * logits - 1), random.random(5000)
    other = LogisticRegression(alpha=1e-6).fit(logits[:, None], labels, weights)
    assert fit_platt(logits, labels, weights) == pytest.approx((other.coef_[0, 0], other.intercept_[0]), abs=0.01)
    assert fit_platt(np.array([-1.0, 1]), np.array([False, True]), np.ones(2)) == pytest.approx(
        (math.log(2), 0), abs=1e-3
    )
    assert fit_platt(-logits, labels, weights)[0] > 0


def test_metrics_match_scikit_learn():
    random = np.random.default_rng(0)
    scores, weights = random.integers(1, 20, 200) / 20, random.integers(3, size=200).astype(float)
    labels, flagged = random.random(200) < scores, scores >= 0.4
    items = pa.table({"duplicate": labels, "probability": scores, "flagged": flagged, "prior": np.full(200, 0.1)})
    rate = np.average(labels, weights=weights)
    corrected = weights * np.where(labels, 0.1 / rate, 0.9 / (1 - rate))
    assert {name: value[0] for name, value in PairScorer(items)(weights[None]).items()} == pytest.approx(
        {
            "log_loss": metrics.log_loss(labels, scores, sample_weight=weights),
            "weighted_log_loss": metrics.log_loss(labels, scores, sample_weight=corrected),
            "accuracy": metrics.accuracy_score(labels, flagged, sample_weight=weights),
            "f1": metrics.f1_score(labels, flagged, sample_weight=weights),
            "auc": metrics.roc_auc_score(labels, scores, sample_weight=weights),
            "average_precision": metrics.average_precision_score(labels, scores, sample_weight=weights),
        }
    )


def test_a_sure_mistake_costs_a_finite_loss():
    items = pa.table({"duplicate": [True, False], "probability": [0.0, 1.0], "flagged": [False, True]})
    assert PairScorer(items).values()["log_loss"] == pytest.approx(15 * math.log(10))
