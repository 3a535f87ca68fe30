"""Ordinary PyTorch in a method trains as it would without the engine, and resumes to the same numbers."""

import copy
import itertools

import pytest
import torch
from torch import nn
from torch.optim import lr_scheduler, swa_utils

from bench import Method
from bench.engine import Critic, Linear, Mlp, Trainer, snapshots, squared_error
from bench.engine.snapshots import Snapshots
from bench.settings import Settings
from tests import tiny
from tests.tiny import BF16, FAST, REFERENCE, SHAPE

LOOPS = {}


def loop(function):
    """It gets the method, an optimiser's maker and the loss, and returns the step."""
    LOOPS[function.__name__] = function
    return function


def ordinary(optimiser, loss, between=lambda: None, after=lambda: None):
    def step():
        optimiser.zero_grad()
        (value := loss()).backward()
        between()
        optimiser.step()
        after()
        return {"loss": value.item()}

    return step


def minimising(adam, loss, after):
    def step():
        adam.minimise(value := loss())
        after()
        return value

    return step


@loop
def zero_grad_on_the_method(method, adam, loss):
    optimiser = adam(method.net)

    def step():
        method.zero_grad()
        (value := loss()).backward()
        optimiser.step()
        return {"loss": value}

    return step


@loop
def clipping(method, adam, loss):
    return ordinary(adam(method.net), loss, lambda: nn.utils.clip_grad_value_(method.parameters(), 0.01))


@loop
def parameters_and_decay(method, adam, loss):
    return ordinary(adam(method.net.parameters(), method.scale, weight_decay=0.3, eps=1e-3), loss)


@loop
def two_optimisers_of_one_layer(method, adam, loss):
    first, second = adam(method.net), adam(method.net.parameters())
    return minimising(first, loss, lambda: second.minimise(loss()))


@loop
def schedule(method, adam, loss):
    optimiser = adam(method.net, weight_decay=0.5, decoupled_weight_decay=True)
    stages = [lr_scheduler.LinearLR(optimiser, 0.1), lr_scheduler.CosineAnnealingLR(optimiser, 50)]
    return minimising(optimiser, loss, lr_scheduler.SequentialLR(optimiser, stages, [10]).step)


@loop
def stock_optimiser(method, adam, loss):
    optimiser = torch.optim.AdamW(method.parameters(), lr=0.01)
    return ordinary(optimiser, loss, after=lr_scheduler.OneCycleLR(optimiser, 0.02, 60).step)


@loop
def weight_clipping_through_data(method, adam, loss):
    return minimising(
        adam(method.net), loss, lambda: [p.data.clamp_(-0.03, 0.03) for p in method.parameters()]
    )


@loop
def averaged_copy(method, adam, loss):
    optimiser = adam(method.net)
    method.average = swa_utils.AveragedModel(method.net, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.9))
    return minimising(optimiser, loss, lambda: method.average.update_parameters(method.net))


@loop
def teacher_in_a_local_variable(method, adam, loss):
    optimiser = adam(method.net)
    teacher, rows = copy.deepcopy(method.net), tiny.normal(4, SHAPE.embedding)

    def follow():
        for own, student in zip(teacher.parameters(), method.net.parameters(), strict=True):
            own.data.lerp_(student.data, 0.1)

    return minimising(
        optimiser, lambda: loss() + squared_error(method.net(rows), teacher(rows).detach()), follow
    )


@loop
def spectral_norms(method, adam, loss):
    nn.utils.parametrizations.spectral_norm(method.net.first)
    nn.utils.spectral_norm(method.net.rest[0])
    return minimising(adam(method.net), loss, lambda: None)


@loop
def gradients_of_gradients(method, adam, loss):
    def penalised():
        gradients = torch.autograd.grad(value := loss(), list(method.net.parameters()), create_graph=True)
        return value + sum(each.square().sum() for each in gradients)

    return minimising(adam(method.net), penalised, lambda: None)


@loop
def counter_in_python(method, adam, loss):
    optimiser, count = adam(method.net), 0

    def decay():
        nonlocal count
        count += 1
        optimiser.lr = 0.01 / count

    return minimising(optimiser, loss, decay)


@loop
def iterator(method, adam, loss):
    weights = itertools.cycle([1, 2, 3, 5, 8, 13, 21])
    return minimising(adam(method.net), lambda: next(weights) * loss(), lambda: None)


class Net(Method):
    name = "net"

    def __init__(self):
        super().__init__(Settings(), SHAPE)
        self.net, self.scale = Mlp(SHAPE.embedding, 16, SHAPE.features), nn.Parameter(torch.ones(()))


def trained(name, compute, folder=None):
    with compute.seeded(0):
        method, data = Net(), tiny.training_set()
        trainer = Trainer(method, compute, snapshots=folder and Snapshots(folder, "cpu"))

        def loss():
            batch = data.sample(8)
            return squared_error(method.scale * method.net(batch.embeddings), batch.features)

        trainer.train(
            LOOPS[name](method, lambda *own, **more: trainer.adam(*own, lr=0.01, **more), loss), length=60
        )
    return method


@tiny.float64()
@pytest.mark.parametrize("name", LOOPS)
def test_it_trains_as_plain_pytorch_does(name):
    fast, plain = (tiny.flat(trained(name, compute)) for compute in (FAST, REFERENCE))
    torch.testing.assert_close(fast, plain, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", ["weight_clipping_through_data", "averaged_copy", "parameters_and_decay"])
def test_in_bf16_the_layers_use_the_weights_that_they_have(name):
    method, rows = trained(name, BF16), torch.eye(SHAPE.embedding)
    for layer in (
        each for each in method.modules() if isinstance(each, Linear) and each.weight.shape[0] == 16
    ):
        torch.testing.assert_close(layer.times(0, rows), layer.weight.T, rtol=0.01, atol=0)


@pytest.mark.parametrize("name", LOOPS)
def test_an_interrupted_run_ends_with_the_same_numbers(name, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("BENCH_SAVE_SECONDS", "0")
    save, stops = Snapshots.save, iter([False] * 3 + [True])

    def save_and_stop(*arguments):
        save(*arguments)
        if next(stops, False):
            raise KeyboardInterrupt

    monkeypatch.setattr(snapshots.Snapshots, "save", save_and_stop)
    resumable = name not in ("counter_in_python", "iterator")
    if resumable:
        with pytest.raises(KeyboardInterrupt):
            trained(name, FAST, tmp_path)
    assert tiny.flat(trained(name, FAST, tmp_path)).equal(tiny.flat(trained(name, FAST)))
    assert ("resumes at step 25" in caplog.text) == resumable == any(tmp_path.iterdir())


@pytest.mark.parametrize("normalise", [nn.utils.spectral_norm, nn.utils.parametrizations.spectral_norm])
def test_normalising_a_layer_of_several_inputs_says_how(normalise):
    with pytest.raises((KeyError, ValueError), match="pass name='weight0'"):
        normalise(Critic([3, 4], 5).layer)
    assert normalise(Linear([3, 4], 5), name="weight0")(torch.ones(2, 3), torch.ones(2, 4)).shape == (2, 5)


def test_what_the_engine_cannot_do_is_refused_with_the_fix():
    trainer = Trainer(method := Net(), FAST)
    with pytest.raises(TypeError, match="once for each group"):
        trainer.adam([{"params": method.parameters()}], lr=1)
    with pytest.raises(TypeError, match=r"takes no maximize\. .*torch\.optim\.Adam"):
        trainer.adam(method, lr=1, maximize=True)
    with pytest.raises(TypeError, match=r"but error has shape \(2,\)"):
        trainer.train(lambda: {"error": torch.ones(2)}, length=1)
