"""CUDA graphs against eager training. Run with `pytest -m cuda` on a machine with a GPU."""

from functools import partial

import pytest
import torch

from bench.engine import Adam, Linear, Task, Trainer, adam, classifiers, graphs
from bench.engine.device import Compute, has_bf16
from bench.engine.streams import side_by_side
from tests import tiny
from tests.tiny import TRAINED, fitted, flat

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]


@pytest.fixture(params=["fp32", "bf16"])
def compute(request):
    if request.param == "bf16" and not has_bf16("cuda"):
        pytest.skip("this card has no bf16 arithmetic")
    return Compute("cuda", request.param)


def movement(name, compute):
    """What a short training adds to the weights."""
    with compute.seeded(0):
        start = flat(tiny.build(name))
    return flat(fitted(name, compute)[0]).cpu() - start


@pytest.mark.parametrize("name", TRAINED)
def test_a_graph_trains_as_eager_steps_do(name, compute, monkeypatch, caplog):
    replayed, trainer = fitted(name, compute, epochs=5)
    assert not caplog.messages  # or both sides would be eager
    monkeypatch.setattr(graphs, "capture", lambda step, device: step)
    eager, eager_trainer = fitted(name, compute, epochs=5)
    torch.testing.assert_close(replayed.state_dict(), eager.state_dict(), rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(trainer.history.curves, eager_trainer.history.curves, rtol=2e-3, atol=1e-5)


@pytest.mark.parametrize("name", TRAINED)
def test_the_fast_path_stays_close_to_the_reference(name, compute):
    fast, plain = movement(name, compute), movement(name, Compute("cuda", reference=True))
    assert (fast - plain).norm() < (0.2 if compute.precision == "bf16" else 0.05) * plain.norm()


@pytest.mark.parametrize("name", TRAINED)
def test_the_seed_decides_every_number(name, compute):
    first, again, other = (flat(fitted(name, compute, seed)[0]) for seed in (0, 0, 1))
    assert first.equal(again)
    assert not first.equal(other)


def test_each_replay_draws_fresh_rows_and_noise():
    data = tiny.training_set("cuda")
    with Compute("cuda").seeded(0):
        replay = graphs.capture(
            lambda: torch.stack([data.sample(16).rows.float(), torch.randn(16, device="cuda")]),
            data.features.device,
        )
        draws = torch.stack([replay().clone() for _ in range(5)])
    assert [len(kind.unique(dim=0)) for kind in draws.unbind(1)] == [5, 5]


def test_a_replay_follows_the_schedule(caplog):
    trainer = Trainer(tiny.build("cvae").cuda(), Compute("cuda"))
    trainer.train(lambda: {"ramp": 4 * trainer.progress}, length=4)
    assert trainer.history.curves == {"ramp": [(1, 0), (2, 1), (3, 2), (4, 3)]}
    assert not caplog.messages


def wait_only_in_capture(rows):
    if torch.cuda.is_current_stream_capturing():
        torch.cuda.synchronize()


@pytest.mark.parametrize(
    "fault",
    [lambda rows: rows.sum().item(), lambda rows: rows.nonzero(), wait_only_in_capture],
    ids=["host read", "data-dependent shape", "failure in mid-capture"],
)
def test_an_uncapturable_step_trains_eagerly_from_an_untouched_state(fault, compute, caplog):
    expected, _ = fitted("cvae", compute)
    with compute.seeded(0):
        method = tiny.build("cvae").cuda()
        method.encoder.register_forward_pre_hook(lambda _, inputs: (fault(inputs[0]), inputs)[1])
        method.fit(tiny.training_set("cuda"), Trainer(method, compute))
    (message,) = caplog.messages
    assert message.startswith("cvae trains without a CUDA graph")
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    torch.testing.assert_close(flat(method), flat(expected), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("lr", [float, partial(torch.tensor, device="cuda")], ids=["number", "tensor"])
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(8, 5, 1), (200, 312, 150), (64, 256, 1024)])
def test_the_fused_kernel_updates_as_pytorchs_does(rows, inputs, outputs, lr, monkeypatch):
    if not (adam.can_fuse() and has_bf16("cuda")):
        pytest.skip("needs Triton, a C compiler and bf16")

    def trained(fuses):
        monkeypatch.setattr(adam, "can_fuse", lambda: fuses)
        with (compute := Compute("cuda", "bf16")).seeded(0):
            optimiser = Adam([layer := Linear(inputs, outputs).cuda()], compute, lr(0.01), (0.5, 0.999))
            for _ in range(5):
                batch, slopes = (torch.randn(rows, width, device="cuda") for width in (inputs, outputs))
                optimiser.minimise((layer(batch) * slopes).sum())
        assert layer.fast[0].working.equal(layer.weight.bfloat16())
        return [layer.weight, *optimiser.tensors()]

    torch.testing.assert_close(trained(True), trained(False), rtol=1e-3, atol=2e-4)


def test_classifiers_replayed_side_by_side_equal_eager_ones_in_turn(compute, monkeypatch):
    data, device = tiny.training_set("cuda"), torch.device("cuda")
    task = Task(data.embeddings, torch.arange(4, device=device) >= 2, None, 1, compute)
    rows = data.features.repeat(40, 1), data.labels.repeat(40)

    def train(kind):
        with compute.seeded(0):
            return kind.at_levels(task, *rows, kind.levels(len(rows[0])))

    def scores(trained):
        return [each(data.features) for levels in trained for each in levels]

    def eagerly(work, device):
        while True:
            yield work()

    jobs = [partial(train, kind) for kind in classifiers.CLASSIFIERS.values()] * 2
    replayed = scores(side_by_side(jobs, device))
    monkeypatch.setattr(classifiers, "repetitions", eagerly)
    torch.testing.assert_close(replayed, scores(job() for job in jobs), rtol=1e-4, atol=1e-4)
