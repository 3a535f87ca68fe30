"""The losses of the later and the transductive methods, against their equations worked in NumPy."""

import numpy as np
import pytest
import torch
from scipy.linalg import solve_sylvester
from scipy.special import expit, logsumexp
from torch.nn import functional as F

from bench.engine import Task, Trainer, pairs
from tests import tiny
from tests.by_hand import (
    PENALTY,
    affine,
    array,
    batch,
    binary,
    close,
    cross_entropy,
    encode,
    losses,
    mlp,
    noise,
    relu,
    score,
    unit,
    weighted,
    wgan,
    with_feedback,
)
from tests.tiny import BATCH, CODE, SHAPE, probe


@pytest.fixture(autouse=True)
def _exact():
    with tiny.float64():
        yield


def networks(updates):
    return [update.networks for update in updates]


def test_cycle_wgan():
    method, updates = probe("cycle-wgan", cycle_weight=0.3)
    x, _, a, _ = batch()
    fake = relu(mlp(method.generator, noise(), a))
    assert losses(updates) == close(
        ((affine(method.regressor, x) - a) ** 2).mean(),
        -wgan(method.critic, x, fake, a, shares=SHAPE.features),
        0.3 * ((affine(method.regressor, fake) - a) ** 2).mean() - score(method.critic, fake, a).mean(),
    )
    assert networks(updates) == [{"regressor"}, {"critic"}, {"generator"}]


@pytest.mark.parametrize(
    ("name", "changes", "rates"),
    [
        ("cycle-wgan", {"decay": 0.5, "critic_decay": 0.25}, [1e-4, 1e-3 / 2, 1e-3 / 3]),
        ("ce-gzsl", {"decay_epochs": 2}, [1e-3 * 0.99**2] * 3),
    ],
)
def test_learning_rates_after_four_epochs(name, changes, rates):
    _, trainer = tiny.fitted(name, epochs=5, **changes)
    assert [float(adam.lr) for adam in trainer._optimisers] == pytest.approx(rates)


def test_lisgan():
    method, updates = probe("lisgan", class_weight=0.3, mean_weight=0.2, row_weight=0.7)
    (_, y, a, _), data, souls = batch(), tiny.training_set(), array(method.souls)
    fake, draws = relu(mlp(method.generator, noise(), a)), array(tiny.normal(8, CODE)).reshape(2, 4, CODE)
    means = np.mean([relu(mlp(method.generator, z, array(data.embeddings))) for z in draws], axis=0)

    def nearest(rows, labels):
        return np.mean([((souls[c] - row) ** 2).sum(1).min() for row, c in zip(rows, labels, strict=True)])

    base = 0.3 * cross_entropy(affine(method.judge, fake), y) - score(method.critic, fake, a).mean()
    assert losses(updates)[2:] == close(base + 0.2 * nearest(means, range(4)) + 0.7 * nearest(fake, y))
    for label, own in enumerate(souls):  # each soul is the mean of the rows that are nearest to it
        rows = array(data.features[data.labels == label])
        members = ((rows[:, None] - own) ** 2).sum(2).argmin(1)
        np.testing.assert_allclose([rows[members == at].mean(0) for at in range(3)], own)


def test_ce_gzsl():
    method, updates = probe("ce-gzsl", contrast_weight=0.3, batch=5)
    (x, y, a, _), embeddings = batch(5), array(tiny.training_set().embeddings)
    fake = relu(mlp(method.generator, array(tiny.normal(5, CODE)), a))

    def instance(rows, labels):
        z, anchors = unit(affine(method.projector, relu(affine(method.mapping, rows)))), []
        for i, logits in enumerate(z @ z.T / 0.1):
            if partners := [j for j in range(len(z)) if j != i and labels[j] == labels[i]]:
                anchors.append(logsumexp(np.delete(logits, i)) - logits[partners].mean())
        return np.mean(anchors)

    def by_class(rows):
        h = relu(affine(method.mapping, rows))
        logits = [score(method.comparator, h, np.tile(each, (len(h), 1))) for each in embeddings]
        return cross_entropy(np.transpose(logits) / 0.1, y)

    assert 1 in np.bincount(y)  # an anchor with no partner
    assert losses(updates) == close(
        -wgan(method.critic, x, fake, a),
        instance(x, y) + by_class(x),
        0.3 * (instance(np.vstack([fake, x]), np.tile(y, 2)) + by_class(fake))
        - score(method.critic, fake, a).mean(),
    )
    assert networks(updates) == [{"critic"}, {"mapping", "projector", "comparator"}, {"generator"}]


def test_pair_scores_in_blocks_have_the_gradient_of_their_values(monkeypatch):
    monkeypatch.setattr(pairs, "_CPU_BLOCK", 24)
    inputs = [each.requires_grad_() for each in (tiny.normal(5, 3), tiny.uniform(4, 3), tiny.normal(3))]
    expected = F.leaky_relu(inputs[0][:, None] + inputs[1], 0.2) @ inputs[2]
    torch.testing.assert_close(pairs.PairScores.apply(*inputs), expected)
    assert torch.autograd.gradcheck(pairs.PairScores.apply, inputs)


@pytest.mark.parametrize("awa", [False, True])
def test_free(awa):
    own = {"other_centre": "nearest", "freeze_refiner": True} if awa else {}
    method, updates = probe("free", gan_weight=3, cycle_weight=0.2, margin=0.1, balance=0.4, **own)
    (x, y, a, _), rows = batch(), np.arange(BATCH)
    z, kl = encode(method.encoder, x, a)
    fake = expit(mlp(method.generator, z, a))

    def decoded(features):
        mean, spread = np.hsplit(mlp(method.refiner, features), 2)
        return expit(mean + expit(spread) * array(tiny.normal(*mean.shape)))

    far = ((mlp(method.refiner, x)[:, None, : SHAPE.embedding] - array(method.centres)) ** 2).sum(2)
    others = (far + 1e9 * np.eye(4)[y]).argmin(1) if awa else (y + array(tiny.integers(1, 4, BATCH))) % 4
    centre = relu(0.1 + 0.4 * far[rows, y] - 0.6 * far[rows, others]).mean()
    assert centre > 0
    assert losses(updates) == close(
        0.5 * centre + 0.2 * weighted(decoded(x), a),
        -3 * wgan(method.critic, x, fake, a),
        kl + binary(fake, x) - 3 * score(method.critic, fake, a).mean() + 0.2 * weighted(decoded(fake), a),
    )
    last = {"encoder", "generator"} | (set() if awa else {"refiner"})
    assert networks(updates) == [{"refiner", "centres"}, {"critic"}, last]


def test_dgz_jitters_only_the_generators_embeddings():
    method, updates = probe("dgz")
    x, _, a, _ = batch()
    fake = relu(mlp(method.generator, noise(), a + 0.08 * array(tiny.normal(*a.shape))))
    assert losses(updates) == close(
        -wgan(method.critic, 5 * unit(x), fake, a), -score(method.critic, fake, a).mean()
    )


def test_dgzs_revised_loss():
    # Class 0 is seen. The rows: seen with an unseen class on top, seen and right, unseen.
    logits, labels = torch.tensor([[1.0, 3, 2], [3, 1, 2], [1, 2, 3]]), torch.tensor([0, 0, 1])
    offsets = tiny.build("dgz", unseen_weight=0.5).log_weights(torch.arange(3) > 0, logits, labels)
    expected = np.log([1 + 0.5 * np.exp(2), 1, np.exp(-1) + 1 + np.exp(1)])
    assert F.cross_entropy(logits + offsets, labels, reduction="none").tolist() == close(*expected)


def test_dgz_tells_unseen_classes_apart_as_it_does_among_all():
    (method, _), data, new = tiny.fitted("dgz", classifier_epochs=2), tiny.training_set(), tiny.normal(2, 5)
    alone = Task(new, torch.ones(2, dtype=torch.bool), None, 3, tiny.FAST)
    whole = Task(torch.cat([data.embeddings, new]), torch.arange(6) >= 4, data.balanced(99), 3, tiny.FAST)
    scores = []
    for task in (alone, whole):
        with tiny.FAST.seeded(0):
            scores.append(method.classify(data.features, task)[:, -2:])
    torch.testing.assert_close(*scores)


def test_ale_weights_each_row_by_its_rank():
    method, updates = probe("ale", embedding_length=1)
    (x, y, _, _), expected = batch(), []
    scores = affine(method.compatibility, unit(x)) @ array(tiny.training_set().embeddings).T
    for row, label in zip(scores, y, strict=True):
        hinges = [each for each in np.delete(1 + row - row[label], label) if each > 0]
        expected.append(sum(1 / j for j in range(1, len(hinges) + 1)) * np.mean(hinges or [0]))
    assert losses(updates) == close(np.mean(expected))


def test_sae_solves_its_sylvester_equation():
    method, data = tiny.build("sae", encoder_weight=0.3), tiny.training_set()
    method.fit(data, Trainer(method, tiny.FAST))
    x, a, unseen = unit(array(data.features)), array(data.embeddings[data.labels]), tiny.normal(3, 5)
    w = unit(solve_sylvester(a.T @ a, 0.3 * x.T @ x, 1.3 * a.T @ x))
    scores = method.classify(data.features, Task(unseen, torch.ones(3, dtype=torch.bool), None, 1, tiny.FAST))
    np.testing.assert_allclose(array(scores), x @ unit(array(unseen) @ w).T, atol=1e-8)


def pooled():
    """The pool's rows and embeddings that a probe draws."""
    with tiny.frozen_noise():
        pool = tiny.training_set().pool
        return array(pool.sample(BATCH)), array(pool.sample_embeddings(BATCH))


def test_vaegan_d2_adds_an_unconditional_critic_of_the_pool():
    (method, updates), (x, a) = probe("vaegan-d2", gan_weight=3), pooled()
    critic, generator = losses(probe("vaegan", gan_weight=3)[1])
    fake = expit(mlp(method.generator, noise(), a))
    assert losses(updates) == close(
        critic, -3 * wgan(method.pool_critic, x, fake), generator - 3 * score(method.pool_critic, fake).mean()
    )
    assert networks(updates) == [{"critic"}, {"pool_critic"}, {"encoder", "generator"}]


def test_tf_vaegan_d2_also_decodes_the_pools_classes():
    settings, expected = {"gan_weight": 3, "decoder_weight": 0.2, "train_feedback": 0.6}, []
    (method, updates), (x, a) = probe("tf-vaegan-d2", **settings), pooled()
    inductive = np.reshape(losses(probe("tf-vaegan", **settings)[1]), (2, 3))
    for own, strength, penalty in zip(inductive, (0, 0.6), (PENALTY, PENALTY / 1.1), strict=True):
        fake = with_feedback(method, noise(), a, strength)
        more = 0.2 * weighted(unit(mlp(method.decoder, fake)), a) - 3 * score(method.pool_critic, fake).mean()
        expected += [*own[:2], -3 * wgan(method.pool_critic, x, fake, penalty=penalty), own[2] + more]
    assert losses(updates) == close(*expected)
