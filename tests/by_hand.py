"""The papers' networks and losses in NumPy, on the frozen batch and noise of `tiny.probe`."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from tests import tiny
from tests.tiny import BATCH, CODE

PENALTY = 10


def array(tensor):
    return tensor.detach().numpy()


def batch(size=BATCH):
    return map(array, tiny.frozen_batch(size))


def noise():
    return array(tiny.normal(BATCH, CODE))


def close(*values):
    return pytest.approx(list(values), rel=1e-7)


def losses(updates):
    return [update.loss for update in updates]


def relu(rows):
    return np.maximum(rows, 0)


def leaky(rows, leak=0.2):
    return np.where(rows > 0, rows, leak * rows)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def affine(layer, *inputs):
    return np.hstack(inputs) @ np.hstack([array(block) for block in layer.weights]).T + array(layer.bias)


def mlp(network, *inputs, leak=0.2):
    rows = affine(network.first, *inputs)
    for layer in network.rest:
        rows = affine(layer, leaky(rows, leak))
    return rows


def score(critic, *inputs):
    return leaky(affine(critic.layer, *inputs)) @ array(critic.weight) + array(critic.bias)


def posterior(encoder, *inputs, leak=0.2):
    mean, log_variance = np.hsplit(mlp(encoder, *inputs, leak=leak), 2)
    return mean, np.exp(log_variance / 2)


def encode(encoder, *inputs, leak=0.2, epsilon=None):
    """A posterior sample, and the KL divergence of N(mean, deviation) from N(0, 1)."""
    mean, deviation = posterior(encoder, *inputs, leak=leak)
    kl = -np.log(deviation) + (deviation**2 + mean**2) / 2 - 0.5
    return mean + deviation * (noise() if epsilon is None else epsilon), kl.sum(1).mean()


def squared(guess, target):
    return ((guess - target) ** 2).sum(1).mean()


def absolute(guess, target):
    return np.abs(guess - target).sum(1).mean()


def binary(guess, target):
    return -(target * np.log(guess) + (1 - target) * np.log(1 - guess)).sum(1).mean()


def cross_entropy(logits, labels):
    return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean()


def wgan(critic, real, fake, *conditions, penalty=PENALTY, shares=1):
    """The objective that a WGAN-GP critic maximises, with the gradient by finite differences."""
    alpha = array(tiny.uniform(len(real), shares))
    mix = alpha * real + (1 - alpha) * fake
    slopes = [
        (score(critic, mix + step, *conditions) - score(critic, mix - step, *conditions)) / 2e-6
        for step in 1e-6 * np.eye(real.shape[1])
    ]
    gap = score(critic, real, *conditions).mean() - score(critic, fake, *conditions).mean()
    return gap - penalty * ((np.linalg.norm(slopes, axis=0) - 1) ** 2).mean()


def with_feedback(method, z, a, strength):
    hidden = leaky(affine(method.generator.first, z, a))
    decoded = leaky(affine(method.decoder.first, expit(affine(method.generator.rest[0], hidden))))
    return expit(affine(method.generator.rest[0], hidden + strength * leaky(mlp(method.feedback, decoded))))


def weighted(guess, target):
    """As TF-VAEGAN's code has it: the L1 distance, weighted by the squared differences over their length."""
    squares = (guess - target) ** 2
    return (squares / np.sqrt(squares.sum(1, keepdims=True)) * np.abs(guess - target)).sum(1).mean()
