"""What a CUDA graph needs of a step, checked without a GPU on tensors that hold no values."""

import itertools

import pytest
import torch

from bench.engine import Adam, Trainer, TrainingSet, graphs
from bench.engine.device import Compute
from bench.engine.graphs import UnreplayableError, check_replayable
from tests import tiny
from tests.tiny import BF16, FAST, TRAINED, fitted, flat

META = torch.device("meta")


class Checker(Trainer):
    """Checks each step in place of training with it."""

    def _run(self, stage):
        for step in stage.steps:
            check_replayable(self._prepare(step, stage), META, repeats=2)
        self.history.curves = dict.fromkeys(stage.names, ())


class Capturing(Trainer):
    """Tries to capture every step, as on a GPU."""

    def _prepare(self, step, stage):
        return self._replayed(super()._prepare(step, stage))


@pytest.mark.parametrize(
    ("name", "precision", "changes"),
    [
        *((name, "bf16", {}) for name in TRAINED),
        ("gdan", "fp32", {"noise": "uniform", "reduction": "mean", "start_at_mean": True}),
        ("sa-vaegan", "fp32", {"distance": "cosine", "reconstruction_loss": "cross-entropy"}),
        ("sa-wgan", "fp32", {"distance": "l1", "start_at_mean": True}),
        ("free", "fp32", {"other_centre": "nearest"}),
        ("lisgan", "fp32", {"mean_classes": 2}),
        ("tf-vaegan", "fp32", {"critic_sees": "prior"}),
    ],
    ids=str,
)
def test_steps_stay_on_the_device(name, precision, changes, monkeypatch):
    # These two run once, before any step, and need values.
    monkeypatch.setattr("methods.lisgan.souls_of", lambda data, count: data.features.new_empty(4, count, 12))
    monkeypatch.setattr(TrainingSet, "balanced", lambda data, size: (data.features, data.labels))
    # A learning rate on the device has no kernel for these tensors, and CUDA's takes it by address.
    monkeypatch.setattr(
        Adam, "lr", property(lambda _: None, lambda _, rate: rate.is_meta or pytest.fail("host"))
    )
    method = tiny.build(name, **changes).to(META)
    trainer = Checker(method, Compute("meta", precision))
    method.fit(tiny.training_set("meta"), trainer)
    assert trainer.history.curves


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda rows, count: rows.sum().item(), "reads a tensor's value"),
        (lambda rows, count: rows if rows.sum() > 0 else -rows, "reads a tensor's value"),
        (lambda rows, count: rows + torch.randn(4).to(rows.device), "another device"),
        (lambda rows, count: rows * torch.rand(()), "another device"),
        (lambda rows, count: rows[torch.arange(2)], "another device"),
        (lambda rows, count: rows * 0.9**count, "change from step to step"),
        (lambda rows, count: rows * torch.tensor(0.9**count), "change from step to step"),
        (lambda rows, count: rows.exp() if count % 5 == 4 else rows, "change from step to step"),
    ],
    ids=[
        "item",
        "branch",
        "host noise",
        "host scalar noise",
        "host index",
        "python schedule",
        "host tensor schedule",
        "every fifth step",
    ],
)
def test_a_planted_fault_is_refused(fault, cause):
    rows, counter = torch.ones(4, device=META), itertools.count()
    with pytest.raises(UnreplayableError, match=cause):
        check_replayable(lambda: fault(rows, next(counter)), META)


def test_constants_and_noise_made_on_the_device_are_accepted():
    rows, steps = torch.ones(4, device=META), []
    check_replayable(lambda: steps.append(0.5 * torch.randn_like(rows) + torch.tensor(2.0)), META, repeats=3)
    assert len(steps) == 3


def trained_through(capture, name, compute, monkeypatch):
    monkeypatch.setattr(graphs, "capture", capture)
    with compute.seeded(0):
        method = tiny.build(name)
        method.fit(tiny.training_set(), Capturing(method, compute))
    return method


def fail_after_training(step, device):
    for _ in range(3):
        step()
    raise RuntimeError("operation not permitted when stream is capturing\nadvice on debugging")


@pytest.mark.parametrize("compute", [FAST, BF16], ids=["fp32", "bf16"])
@pytest.mark.parametrize("name", TRAINED)
def test_a_failed_capture_leaves_no_trace_in_training(name, compute, monkeypatch):
    method = trained_through(fail_after_training, name, compute, monkeypatch)
    assert flat(method).equal(flat(fitted(name, compute)[0]))


def test_a_failed_capture_is_reported_once(monkeypatch, caplog):
    trained_through(fail_after_training, "gdan", FAST, monkeypatch)
    assert caplog.messages == [
        "gdan trains without a CUDA graph: operation not permitted when stream is capturing"
    ]


def test_a_successful_capture_is_silent_and_its_warm_up_is_undone(monkeypatch, caplog):
    def succeed_after_training(step, device):
        step()
        return step

    method = trained_through(succeed_after_training, "tf-vaegan", BF16, monkeypatch)
    assert flat(method).equal(flat(fitted("tf-vaegan", BF16)[0]))
    assert not caplog.messages
