"""The fast path, held to plain PyTorch."""

import copy

import pytest
import torch
from torch import nn

from bench.engine import Critic, Linear, Mlp, WganSettings, adam, critic_rounds, critic_terms, products
from bench.engine.adam import Adam
from tests import tiny
from tests.tiny import BF16, FAST, REFERENCE, TRAINED, fitted, flat


@pytest.fixture(autouse=True)
def _seeded():
    with FAST.seeded(0):
        yield


class PlainCritic(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(12 + 5, 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(self, *inputs):
        return self.layers(torch.cat(inputs, dim=1))


class SquashedCritic(Critic):
    def score(self, preactivation):
        return super().score(preactivation).tanh()


def critic_step(critic, compute, widths, rows=8):
    """Both WGAN-GP terms, then each parameter's gradient, which is Adam's first moment at beta 0."""
    critic = copy.deepcopy(critic)
    optimiser = Adam([critic], compute, 1e-3, (0.0, 0.999))
    with compute.seeded(1):
        real, fake, *conditions = (torch.randn(rows, width) for width in (widths[0], *widths))
        distance, penalty = critic_terms(critic, real, fake, *conditions)
    optimiser.minimise(10 * penalty - distance)
    stock = optimiser.stock
    gradients = [stock.state[w]["exp_avg"] if stock else optimiser.moments[w][0] for w in optimiser.weights]
    return [distance.detach(), penalty.detach(), *gradients]


@pytest.mark.parametrize("widths", [[12], [12, 5], [12, 5, 12]], ids=str)
@tiny.float64()
def test_the_closed_form_penalty_has_autograds_gradients(widths, monkeypatch):
    critic = Critic(widths, 16)
    tiny.scramble(critic)
    expected = critic_step(critic, REFERENCE, widths)
    monkeypatch.delattr(torch.autograd, "grad")  # so the fast path cannot be falling back
    torch.testing.assert_close(critic_step(critic, FAST, widths), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    "make",
    [PlainCritic, lambda: Mlp([12, 5], 16, 9, 1), lambda: SquashedCritic([12, 5], 16)],
    ids=["torch layers", "engine layers", "subclass"],
)
@tiny.float64()
def test_a_custom_critic_falls_back_to_autograd(make):
    critic = make()
    tiny.scramble(critic)
    fast, plain = (critic_step(critic, compute, [12, 5]) for compute in (FAST, REFERENCE))
    torch.testing.assert_close(fast, plain, rtol=1e-12, atol=1e-12)


@pytest.fixture
def onednn(monkeypatch):
    monkeypatch.setattr(products, "_INTEL", False)
    monkeypatch.setattr(products, "_AVX512", True)
    monkeypatch.setattr(products, "_ONEDNN_MIN_WORK", 0)


@pytest.mark.usefixtures("onednn")
@pytest.mark.parametrize(("compute", "tolerance"), [(FAST, 1e-4), (BF16, 0.1)], ids=["fp32", "bf16"])
def test_gradients_hold_at_sizes_that_take_the_large_kernels(compute, tolerance):
    critic, widths = Critic([1030, 85], 530), [1030, 85]
    fast, plain = (critic_step(critic, path, widths, rows=32) for path in (compute, REFERENCE))
    for found, expected in zip(fast, plain, strict=True):
        assert (found - expected).norm() <= tolerance * expected.norm() + 1e-6


@pytest.mark.usefixtures("onednn")
def test_large_products_take_any_memory_layout():
    left, right = torch.randn(130, 140), torch.randn(140, 150)
    lefts = [left, left.T.contiguous().T, torch.randn(140, 200).T[10:140], left[:1].expand(130, -1)]
    rights = [right, right.T.contiguous().T, torch.randn(140, 200)[:, 7:157], right[:1].expand(140, -1)]
    for first in lefts:
        for second in rights:
            torch.testing.assert_close(products.matmul(first, second), first @ second, rtol=1e-4, atol=1e-4)
    assert [products._onednn_is_faster(left, second) for second in rights] == [True, True, False, False]


@pytest.mark.parametrize("amsgrad", [False, True])
@pytest.mark.parametrize("block", [1 << 19, 64], ids=["whole", "in blocks"])
@tiny.float64()
def test_adam_matches_torchs(amsgrad, block, monkeypatch):
    monkeypatch.setattr(adam, "_BLOCK", block)
    ours = Mlp([6, 3], 75, 40)
    theirs = copy.deepcopy(ours)
    fast = Adam([ours], FAST, 0.01, (0.5, 0.9), amsgrad=amsgrad)
    stock = torch.optim.Adam(theirs.parameters(), lr=0.01, betas=(0.5, 0.9), amsgrad=amsgrad)

    def loss(network, x, a):
        # Each weight is used twice, and one also outside any product.
        return (
            network(x, a).sin().sum() + network(-x, a).square().sum() + network.first.weight1.square().sum()
        )

    for scale in (8, 4, 1, 0.1, 0.1, 0.1):  # shrinking gradients, where AMSGrad departs from Adam
        x, a = scale * torch.randn(5, 6), torch.randn(5, 3)
        fast.minimise(loss(ours, x, a))
        stock.zero_grad()
        loss(theirs, x, a).backward()
        stock.step()
    torch.testing.assert_close(flat(ours), flat(theirs), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("compute", [FAST, REFERENCE], ids=["fast", "reference"])
def test_minimise_moves_only_its_own_networks_that_the_loss_reaches(compute):
    moving, idle, other = layers = [Linear(3, 3) for _ in range(3)]
    before = [flat(layer) for layer in layers]
    first, unreached, _ = (Adam([layer], compute, 0.1, (0.5, 0.999)) for layer in layers)
    first.minimise(other(moving(torch.randn(4, 3))).square().sum(), unreached)
    assert not flat(moving).equal(before[0])
    assert flat(idle).equal(before[1])
    assert flat(other).equal(before[2])


@pytest.mark.parametrize("block", [1 << 19, 64], ids=["whole", "in blocks"])
def test_bf16_products_follow_the_master_weights(block, monkeypatch):
    monkeypatch.setattr(adam, "_BLOCK", block)
    layer, rows = Linear(6, 70), torch.eye(6)
    optimiser = Adam([layer], BF16, 0.1, (0.5, 0.999))
    optimiser.minimise(layer(rows).square().sum())
    assert layer.times(0, rows).equal(layer.weight.T.bfloat16().float())
    with torch.no_grad():
        layer.weight.clamp_(-0.01, 0.01)  # as a WGAN with weight clipping does
    assert layer.times(0, rows).equal(layer.weight.T.bfloat16().float())


def test_each_critic_round_has_its_own_rows_and_their_fakes():
    data, settings = tiny.training_set(), WganSettings(batch=6, critic_steps=3)
    rounds = list(critic_rounds(data, settings, lambda batch: [-batch.features]))
    assert len({tuple(batch.rows.tolist()) for batch, _ in rounds}) == 3
    for batch, (fake,) in rounds:
        assert fake.shape == (6, 12)
        assert fake.equal(-data.features[batch.rows])
        assert batch.embeddings.equal(data.embeddings[data.labels[batch.rows]])


@pytest.mark.parametrize("name", TRAINED)
@tiny.float64()
def test_whole_steps_match_the_reference_path(name):
    (fast, _), (plain, _) = fitted(name, FAST), fitted(name, REFERENCE)
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", TRAINED)
def test_bf16_training_stays_close_to_fp32(name):
    with FAST.seeded(0):
        start = flat(tiny.build(name))
    rounded, exact = (flat(fitted(name, compute)[0]) - start for compute in (BF16, FAST))
    assert rounded.dtype == torch.float32
    assert 0 < (rounded - exact).norm() < 0.2 * exact.norm()
