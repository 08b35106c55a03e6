import errno
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from nlplab import UserError
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.errors import explain_disk_errors
from nlplab.hardware import Hardware
from nlplab.inference import map_rows
from nlplab.job import Job
from nlplab.training.fit import fit
from nlplab.training.learner import LARGE_TABLE, Learner
from nlplab.training.muon import Muon
from nlplab.training.optimizer import build_optimizer, rate_factor

ROWS = 50


class Regression(Learner):
    """Rows weigh as much as they are long, as sentences do in a token-level loss."""

    def __init__(self, dropout=0.0, before_loss=None, dev_losses=None):
        super().__init__()
        torch.manual_seed(0)
        self.network = nn.Sequential(nn.Linear(4, 8), nn.Dropout(dropout), nn.Linear(8, 1)).eval()
        self.x = torch.randn(ROWS, 4)
        self.y = self.x @ torch.tensor([1.0, -2.0, 0.5, 3.0])
        self.lengths = self.dev_lengths = np.random.default_rng(0).integers(1, 30, ROWS)
        self.before_loss, self.dev_losses, self.seen, self.snapshots = before_loss, dev_losses, [], []

    def loss(self, rows):
        if self.before_loss:
            self.before_loss(self, rows)
        self.seen.append(rows.tolist())
        errors = (self.network(self.x[rows])[:, 0] - self.y[rows]).square()
        return (errors * torch.from_numpy(self.lengths[rows])).sum()

    def weight(self, rows):
        return float(self.lengths[rows].sum())

    def dev_outputs(self, rows):
        return self.network(self.x[rows])[:, 0]

    def dev_metrics(self, outputs):
        self.snapshots.append(self.flat())
        return {"loss": self.dev_losses.pop(0) if self.dev_losses else np.mean((outputs - self.y.numpy()) ** 2)}

    def flat(self):
        return nn.utils.parameters_to_vector(self.parameters()).detach().clone()


@pytest.fixture
def train(tmp_path):
    def run(learner, *overrides, folder=None):
        defaults = ["optim.lr=0.05", "optim.batch_size=8", "trainer.precision=32", "trainer.accelerator=cpu"]
        job = Job(compose(Command.parse([*defaults, *overrides])))
        path = tmp_path / "fit" / (folder or str(id(learner)))
        path.mkdir(parents=True, exist_ok=True)
        learner.facts = fit(job.context, path, learner, job.task.training())
        return learner

    return run


@pytest.mark.parametrize("precision", ["32", "bf16"])
def test_it_learns_with_clipping(train, precision):
    assert train(Regression(), "trainer.max_epochs=12", f"trainer.precision={precision}").facts["dev"]["loss"] < 0.05


def test_gradients_are_clipped(train):
    class Watched(Regression):
        def on_before_optimizer_step(self, optimizer):
            super().on_before_optimizer_step(optimizer)
            norms.append(float(nn.utils.get_total_norm([parameter.grad for parameter in self.parameters()])))

    norms = []
    train(Watched(), "trainer.gradient_clip_val=0.01")
    assert norms == pytest.approx([0.01] * 14, rel=1e-3)


def test_every_row_is_seen_each_epoch_in_a_new_order(train):
    learner = train(Regression(), "optim.batch_size=null", "optim.batch_tokens=100", "trainer.max_epochs=3")
    epochs = np.concatenate(learner.seen).reshape(3, ROWS)
    assert (np.sort(epochs) == np.arange(ROWS)).all()
    assert len({tuple(order) for order in epochs}) == 3


def test_dropout_is_on_in_every_step(train):
    modes = []
    train(Regression(before_loss=lambda learner, rows: modes.append(learner.network[1].training)))
    assert modes == [True] * 14


def test_cutting_up_a_step_changes_nothing(train):
    whole = train(Regression(), f"optim.batch_size={ROWS}")
    accumulated = train(
        Regression(), "optim.batch_size=10", "trainer.accumulate_grad_batches=5", "optim.micro_batch_tokens=40"
    )
    assert len(accumulated.seen) > 10 * len(whole.seen)
    torch.testing.assert_close(accumulated.flat(), whole.flat())


def test_running_out_of_memory_halves_the_pass_and_keeps_the_batch(train):
    def small_memory(learner, rows):
        if len(rows) * learner.lengths[rows].max() > 70:
            raise torch.OutOfMemoryError("CUDA out of memory")

    torch.testing.assert_close(train(Regression(before_loss=small_memory)).flat(), train(Regression()).flat())
    with pytest.raises(UserError, match="single row"):
        train(Regression(before_loss=lambda *_: torch.empty(2**50)))


def test_prediction_survives_running_out_of_memory():
    def double(rows):
        return torch.empty(2**50) if len(rows) > 3 else torch.from_numpy(rows * 2)

    hardware = Job(compose(Command.parse([]))).context.hardware
    assert map_rows(double, np.arange(20) % 7, hardware).tolist() == list(range(0, 40, 2))


def test_batches_in_pairs_keep_their_order_and_give_the_cores_back(two_cores):
    meeting, hardware = threading.Barrier(2, timeout=30), Hardware(torch.device("cpu"), "32-true")

    def double(rows):
        meeting.wait()  # so two really run at once
        assert torch.get_num_threads() == 1 and not torch.is_grad_enabled()
        return torch.from_numpy(rows * 2)

    assert map_rows(double, np.ones(20, int), hardware, tokens=5, in_pairs=True).tolist() == list(range(0, 40, 2))
    assert map_rows(double, np.full(4, 200), hardware, in_pairs=True).tolist() == [0, 2, 4, 6]  # one batch's worth
    with pytest.raises(ZeroDivisionError):
        map_rows(lambda rows: 1 / 0, np.ones(20, int), hardware, tokens=5, in_pairs=True)
    assert torch.get_num_threads() == ThreadPoolExecutor().submit(torch.get_num_threads).result() == 2


def test_the_best_checkpoint_is_kept_and_patience_stops(train):
    learner = train(Regression(dev_losses=[5, 1, 2, 3, 0]), "trainer.max_epochs=9", "optim.patience=2")
    assert (learner.facts["steps"], learner.facts["best_step"]) == (28, 14)
    assert torch.equal(learner.flat(), learner.snapshots[1])


@pytest.mark.parametrize(
    ("overrides", "steps", "checks"),
    [
        (["trainer.val_check_interval=0.5"], 14, 4),
        (["trainer.val_check_interval=4", "trainer.max_steps=17"], 17, 5),
        (["trainer.limit_train_batches=2", "trainer.max_epochs=4", "trainer.check_val_every_n_epoch=2"], 8, 2),
        (["trainer.fast_dev_run=true", "+trainer.detect_anomaly=true"], 1, 1),
        (["trainer.limit_val_batches=0"], 14, 0),
    ],
)
def test_lightnings_keys_keep_their_meaning(train, overrides, steps, checks):
    learner = train(Regression(), *overrides)
    assert (len(learner.seen), len(learner.snapshots)) == (steps, checks)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("stop_at", [3, 7, 10])  # in the first epoch, at its end, and after a dev score
def test_a_signal_saves_and_the_next_batch_follows(train, number, stop_at):
    def stop(learner, rows):
        if len(learner.seen) + 1 == stop_at:
            signal.raise_signal(number)

    whole, handler = train(Regression(0.2)), signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        train(Regression(0.2, stop), folder="same")
    resumed = train(Regression(0.2), folder="same")
    assert resumed.seen == whole.seen[stop_at:]
    assert torch.equal(resumed.flat(), whole.flat())
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
def test_a_full_disk_leaves_the_last_good_checkpoint(train, monkeypatch):
    save = torch.save

    def filling(state, file):
        with open("/dev/full", "wb", buffering=0) as full:
            save(state, file if state["step"] < 5 else full)

    with monkeypatch.context() as patch, pytest.raises(UserError, match="disk is full") as error, explain_disk_errors():
        patch.setattr(torch, "save", filling)
        train(Regression(), "cache.checkpoint_seconds=0", folder="same")
    assert error.value.__cause__.errno == errno.ENOSPC
    assert len(train(Regression(), folder="same").seen) == 14 - 4


def test_a_diverging_loss_is_an_error(train):
    with pytest.raises(UserError, match=r"Lower optim\.lr"):
        train(Regression(before_loss=lambda learner, rows: learner.y.fill_(torch.nan)))


def test_schedules_by_hand():
    assert [rate_factor("linear", step, 5, 2) for step in range(5)] == [0.5, 1, 0.75, 0.5, 0.25]
    assert rate_factor("cosine", 3, 5, 2) == pytest.approx(0.5)
    assert rate_factor("inverse_sqrt", 399, 1000, 0.1) == 0.5
    assert rate_factor("constant", 99, 100, 0) == 1


def test_groups_have_their_own_rates_and_vectors_do_not_decay():
    body, head = nn.Linear(2, 2), nn.LayerNorm(2)
    settings = compose(Command.parse(["optim.lr=1.0"])).optim
    groups = build_optimizer([(body.parameters(), 1), (head.parameters(), 5)], settings, fused=False).param_groups
    assert [(len(g["params"]), g["peak_lr"], g["weight_decay"]) for g in groups] == [(1, 1, 0.01), (1, 1, 0), (2, 5, 0)]


class Stacked(Regression):
    """Has what Muon moves, and a table whose gradient is kept between steps."""

    def __init__(self, **options):
        super().__init__(**options)
        self.table = nn.Embedding(LARGE_TABLE // 4, 4)
        self.stack = nn.ModuleList([nn.Linear(4, 8), nn.Linear(8, 4)])
        self.network = nn.Sequential(*self.stack, nn.Linear(4, 1))

    def loss(self, rows):
        return super().loss(rows) + self.table(torch.from_numpy(rows % 7)).square().sum()


def test_a_large_table_learns_as_a_small_one_does(train, monkeypatch):
    kept, plain = Stacked(), Stacked()
    before = kept.table.weight[:7].detach().clone()
    train(kept, "optim.micro_batch_tokens=60")
    monkeypatch.setattr("nlplab.training.learner.LARGE_TABLE", 2**40)
    train(plain, "optim.micro_batch_tokens=60")
    torch.testing.assert_close(kept.flat(), plain.flat())
    assert kept.table.weight[:7].norm() < 0.9 * before.norm()
    assert not kept.table.sparse and kept.table.weight.grad is None


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_steps_along_the_polar_factor_of_the_gradient(shape):
    torch.manual_seed(0)
    weight = nn.Parameter(torch.zeros(shape))
    gradient = torch.randn(shape) * torch.logspace(0, -1, shape[1])
    weight.grad = gradient.clone()
    Muon([{"params": [weight], "muon": True}], lr=1.0).step()
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    values = left.T @ -weight.detach() @ right.T / (0.2 * 48**0.5)
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-4, rtol=0)
    assert values.diag().min() > 0.65 and values.diag().max() < 1.25


def test_muon_learns_and_resumes_exactly(train):
    def interrupt(learner, rows):
        if len(learner.seen) == 9:
            os.kill(os.getpid(), signal.SIGTERM)

    settings = ["optim.muon=true", "trainer.max_epochs=20"]
    whole, resumed = Stacked(), Stacked()
    assert train(whole, *settings).facts["dev"]["loss"] < 0.05 * float(whole.y.var())
    with pytest.raises(KeyboardInterrupt):
        train(Stacked(before_loss=interrupt), *settings, folder="killed")
    train(resumed, *settings, folder="killed")
    assert len(resumed.seen) < len(whole.seen) and torch.equal(resumed.flat(), whole.flat())
