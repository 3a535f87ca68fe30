"""CUDA graphs against eager training. Run with `pytest -m cuda` on a machine with a GPU."""

import pytest
import torch

from bench.engine import Trainer, graphs
from bench.engine.device import Compute, has_bf16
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
