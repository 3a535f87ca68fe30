"""What a CUDA graph needs of a step, checked without a GPU on tensors that hold no values."""

import itertools

import pytest
import torch
from torch import nn

from bench.engine import Adam, Linear, Task, Trainer, TrainingSet, classifiers, graphs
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

    def _captures(self):
        return not self._holdings.runs_in_python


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


class Small(nn.Module):
    name = "small"

    def __init__(self):
        super().__init__()
        self.layer = Linear(3, 2)
        self.register_buffer("mean", torch.zeros(()))
        self.total, self.count = torch.zeros(()), 0

    def loss(self):
        return (self.layer(torch.ones(4, 3)) - 1).square().mean()


def rebind_buffer(network):
    network.mean = 0.9 * network.mean + 1


def rebind_attribute(network):
    network.total = network.total + 1


def rebind_data(network):
    network.layer.bias.data = network.layer.bias.data.clamp(-0.01, 0.01)


def count_in_python(network):
    network.count += 1


@pytest.mark.parametrize(
    ("fault", "name"),
    [(rebind_buffer, "mean"), (rebind_attribute, "total"), (rebind_data, "bias"), (count_in_python, "count")],
)
def test_a_step_that_a_graph_would_freeze_is_never_warmed_up(fault, name, monkeypatch, caplog):
    monkeypatch.setattr(graphs, "capture", lambda step, device: pytest.fail("captured"))

    def train(kind):
        with FAST.seeded(0):
            trainer = kind(network := Small(), FAST)
        adam = trainer.adam(network, lr=0.1)

        def step():
            adam.minimise(loss := network.loss())
            fault(network)
            return loss

        trainer.train(step, length=30)
        return flat(network).tolist(), network.total.item(), network.count

    assert train(Capturing) == train(Trainer)
    assert caplog.messages == [
        f"small trains without a CUDA graph: a step changes {name} in Python, and not a tensor in place"
    ]


def test_an_optimiser_of_pytorchs_own_is_never_warmed_up(monkeypatch):
    monkeypatch.setattr(graphs, "capture", lambda step, device: pytest.fail("captured"))
    network = Small()
    adam = torch.optim.Adam(network.parameters())

    def step():
        adam.zero_grad()
        (loss := network.loss()).backward()
        adam.step()
        return loss

    Capturing(network, FAST).train(step, length=10)
    assert adam.state[network.layer.bias]["step"] == 10


def test_a_step_that_clips_leaves_the_working_copies_clipped_for_the_next():
    trainer = Trainer(network := Small(), BF16)
    adam, met = trainer.adam(network, lr=0.1), []

    def clip():
        adam.minimise(loss := network.loss())
        network.layer.weight.data.clamp_(-0.01, 0.01)
        return loss

    def look():  # as a replay does, with no check in Python
        met.append(network.layer.fast[0].working.abs().max().item())
        return 0

    trainer.train(clip, look, length=4)
    assert met == pytest.approx([0.01, 0.01], rel=0.01)


@pytest.fixture
def cards(monkeypatch):
    def install(*capabilities, starts=True, built=("sm_75", "sm_80", "sm_90", "compute_90")):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: starts)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built))
        monkeypatch.setattr(
            torch.cuda, "get_device_capability", lambda card: capabilities[int(str(card)[-1])]
        )

    return install


@pytest.mark.parametrize(
    ("capability", "starts", "cause"),
    [((9, 0), False, "driver may be too old"), ((7, 0), True, "not built for cuda:0")],
)
def test_a_card_that_cannot_work_is_passed_over_or_refused(capability, starts, cause, cards, caplog):
    cards(capability, starts=starts)
    assert Compute.resolve().device == "cpu"
    assert cause in caplog.text
    with pytest.raises(ValueError, match=cause):
        Compute.resolve("cuda")


@pytest.mark.parametrize("capability", [(7, 5), (8, 6), (12, 0)])
def test_a_card_works_with_its_generations_binary_or_earlier_ptx(capability, cards, caplog):
    cards(capability)
    assert Compute.resolve() == Compute("cuda", "bf16" if capability[0] > 7 else "fp32")
    assert not caplog.messages


def test_an_old_first_card_leaves_the_work_to_the_next(cards):
    cards((7, 0), (8, 0))
    assert Compute.resolve() == Compute("cuda:1", "bf16")


@pytest.mark.parametrize("kind", ["softmax", "balanced", "adjusted"])
def test_a_final_classifiers_round_can_be_replayed(kind, monkeypatch):
    data, checked = tiny.training_set(), []

    def check_each(work, device):
        check_replayable(work, device, repeats=2)
        checked.append(work)
        yield from itertools.repeat(None)

    monkeypatch.setattr(classifiers, "repetitions", check_each)
    task = Task(data.embeddings, torch.arange(4) >= 2, None, 1, BF16)
    classifiers.CLASSIFIERS[kind].trained(task, data.features, data.labels)
    assert len(checked) == 1
