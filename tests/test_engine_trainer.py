"""The training loop: seeds, checkpoints, curves and divergence."""

import math

import pytest
import torch
from torch import nn

from bench.engine import Trainer
from bench.errors import DivergedError
from bench.settings import TrainingSettings
from tests import tiny
from tests.tiny import BF16, FAST, TRAINED, fitted, flat


@pytest.mark.parametrize("compute", [FAST, BF16], ids=["fp32", "bf16"])
@pytest.mark.parametrize("name", TRAINED)
def test_the_seed_decides_every_number(name, compute):
    first, again, other = (flat(fitted(name, compute, seed)[0]) for seed in (0, 0, 1))
    assert first.equal(again)
    assert not first.equal(other)


@pytest.mark.parametrize("name", TRAINED)
def test_a_method_with_non_finite_weights_diverges(name):
    with FAST.seeded(0):
        method = tiny.build(name)
        for parameter in method.parameters():
            parameter.data.fill_(math.nan)
        with pytest.raises(DivergedError, match="loss is not finite"):
            method.fit(tiny.training_set(), Trainer(method, FAST))


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_one_non_finite_loss_is_named_and_ends_training_before_the_next_checkpoint(bad):
    values, checkpoints = iter([1.0] * 11 + [bad] + [1.0] * 148), []
    trainer = Trainer(nn.Module(), FAST, checkpoints.append)
    with pytest.raises(DivergedError, match="the critic loss is not finite by step 20 of 160"):
        trainer.train(lambda: {"generator": torch.ones(()), "critic": torch.tensor(next(values))}, length=160)
    assert checkpoints == [1 / 16]


def test_checkpoints_and_curves_cover_the_main_stage_alone():
    progress, checkpoints = [], {}
    trainer = Trainer(nn.Module(), FAST, lambda fraction: checkpoints.update({fraction: len(progress)}))

    def step():
        progress.append(trainer.progress.item())
        return {"loss": torch.tensor(float(len(progress)))}

    trainer.pretrain(lambda: {"earlier": torch.ones(())}, length=16)
    trainer.train(step, length=64)
    assert checkpoints == {1 / 16: 4, 1 / 8: 8, 1 / 4: 16, 1 / 2: 32, 1: 64}
    assert progress == [done / 64 for done in range(64)]
    assert trainer.history.curves == {"loss": [(end, end - 0.5) for end in range(2, 65, 2)]}


def test_steps_alternate_in_turns():
    order = []

    def step(letter):
        order.append(letter)
        return {"loss": torch.ones(())}

    Trainer(nn.Module(), FAST).train(lambda: step("a"), lambda: step("b"), length=10, turn=3)
    assert "".join(order) == "aaabbbaaab"


def test_checkpoints_hold_the_average_and_training_goes_on_from_the_weights():
    network, seen = nn.Linear(1, 1, bias=False), {}
    network.settings = TrainingSettings(average_weights=True)
    nn.init.zeros_(network.weight)
    trainer = Trainer(network, FAST, lambda fraction: seen.update({fraction: network.weight.item()}))
    trainer.train(lambda: network.weight.detach().add_(1).sum(), length=16)
    # Step t has weight t, and counts t (t + 1) (t + 2) times.
    counts = [t * (t + 1) * (t + 2) for t in range(17)]
    expected = {
        end / 16: sum(t * counts[t] for t in range(end + 1)) / sum(counts[: end + 1])
        for end in (1, 2, 4, 8, 16)
    }
    assert seen == pytest.approx(expected)
    assert network.weight.item() == seen[1]
    assert trainer.history.curves["loss"] == [(t, t) for t in range(1, 17)]
