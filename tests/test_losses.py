"""Every loss that `fit` minimises, against its paper's equation worked in NumPy."""

import numpy as np
import pytest
import torch
from scipy.spatial import distance as distances
from scipy.special import expit

from bench.engine import Task, Trainer, TrainingSet, adapt_penalty
from tests import tiny
from tests.by_hand import (
    PENALTY,
    absolute,
    affine,
    array,
    batch,
    binary,
    close,
    cross_entropy,
    encode,
    leaky,
    losses,
    mlp,
    noise,
    posterior,
    relu,
    score,
    squared,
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


@pytest.mark.parametrize(("reduction", "kind"), [("sum", "gaussian"), ("mean", "uniform")])
def test_gdan_equations_1_to_7(reduction, kind):
    lambdas = {"cycle_weight": 0.2, "supervised_weight": 0.3, "regressor_adversarial_weight": 0.7}
    method, updates = probe("gdan", reduction=reduction, noise=kind, **lambdas)
    v, y, s, _ = batch()
    other_classes = (y + array(tiny.integers(1, SHAPE.classes, BATCH))) % SHAPE.classes
    others = array(tiny.training_set().embeddings)[other_classes]
    error = squared if reduction == "sum" else lambda guess, target: ((guess - target) ** 2).mean()

    def towards(target, *pair):
        return ((score(method.discriminator, *pair) - target) ** 2).mean()

    def regress(rows):
        return mlp(method.regressor, rows - array(tiny.training_set().features).mean(0))

    z, kl = encode(method.encoder, v, epsilon=array(tiny.uniform(BATCH, CODE)) if kind == "uniform" else None)
    fake, guess = relu(mlp(method.generator, z, s)), regress(v)
    eq1 = 0.5 * squared(fake, v) + kl
    eq2 = error(guess, s)
    eq3 = error(relu(mlp(method.generator, z, guess)), v) + error(regress(fake), s)
    eq4 = towards(1, v, s) + towards(0, fake, s) + towards(0, v, guess) + towards(0, v, others)
    eq5, eq6 = towards(1, v, guess), towards(1, fake, s)
    assert losses(updates) == close(eq1, eq4, eq1 + eq6 + 0.2 * eq3 + 0.3 * eq2 + 0.7 * eq5)
    assert [update.networks for update in updates] == [
        {"encoder", "generator"},
        {"discriminator"},
        {"encoder", "generator", "regressor"},
    ]


def test_gdan_regressor_learns_the_same_whatever_offset_the_rows_share():
    """Signed features reach it shifted far from 0, for the generator's sake."""
    data = tiny.training_set()
    task = Task(data.embeddings, torch.ones(SHAPE.classes, dtype=torch.bool), None, 1, tiny.FAST)

    def scores(offset):
        with tiny.FAST.seeded(0):
            method = tiny.build("gdan", cvae=False, discriminator=False, classifier="own")
            shifted = TrainingSet(data.features + offset, data.labels, data.embeddings)
            method.fit(shifted, Trainer(method, tiny.FAST))
        return array(method.classify(shifted.features, task))

    np.testing.assert_allclose(scores(50), scores(0))


def test_gdan_components_classify_alone():
    data = tiny.training_set()
    task = Task(data.embeddings, torch.ones(SHAPE.classes, dtype=torch.bool), None, 1, tiny.FAST)
    v, embeddings = array(data.features), array(data.embeddings)
    method, _ = probe("gdan", cvae=False, discriminator=False, classifier="own")
    expected = -distances.cdist(mlp(method.regressor, v - v.mean(0)), embeddings)
    np.testing.assert_allclose(array(method.classify(data.features, task)), expected)
    method, _ = probe("gdan", cvae=False, regressor=False, classifier="own")
    expected = np.transpose([score(method.discriminator, v, np.tile(s, (len(v), 1))) for s in embeddings])
    np.testing.assert_allclose(array(method.classify(data.features, task)), expected)


def class_means():
    data = tiny.training_set()
    return np.array([array(data.features[data.labels == label]).mean(0) for label in range(SHAPE.classes)])


@pytest.mark.parametrize(
    ("name", "metric"),
    [("l2", distances.euclidean), ("l1", distances.cityblock), ("cosine", distances.cosine)],
)
def test_structure_preserving_mapping_equations_1_to_4(name, metric):
    method, updates = probe("sa-wgan", distance=name, centre_weight=0.3, structure_weight=0.7)
    x, y, _, _ = batch()
    mapping, prototypes = method.mapping, class_means()[y]
    mapped, mapped_prototypes = relu(affine(mapping.layer, x)), relu(affine(mapping.layer, prototypes))
    eq1 = cross_entropy(affine(mapping.classifier, mapped), y)
    eq2 = squared(mapped, array(mapping.centres)[y])
    before, after = list(map(metric, x, prototypes)), list(map(metric, mapped, mapped_prototypes))
    eq3 = (np.subtract(before, after) ** 2).mean()
    assert losses(updates[:1]) == close(eq1 + 0.3 * eq2 + 0.7 * eq3)
    assert updates[0].networks == {"mapping"}


@pytest.mark.parametrize(
    ("name", "changes", "error"),
    [
        ("sa-wgan", {}, None),
        ("sa-vaegan", {}, squared),
        ("sa-vaegan", {"reconstruction_loss": "cross-entropy"}, binary),
    ],
)
def test_structure_aware_generation_equations_5_to_8(name, changes, error):
    method, (_, *updates) = probe(name, gan_weight=0.7, reconstruction_weight=0.3, **changes)
    x, y, a, _ = batch()
    everything = relu(affine(method.mapping.layer, array(tiny.training_set().features)))
    low, span = everything.min(0), np.ptp(everything, axis=0)

    def mapped(rows):
        return (relu(affine(method.mapping.layer, rows)) - low) / np.where(span > 0, span, 1)

    prototype = class_means()[y]
    fake = expit(mlp(method.generator, noise(), a))
    restored = expit(mlp(method.restorer, fake, a))
    eq5 = wgan(method.critic, mapped(x), fake, a, mapped(prototype))
    eq6 = wgan(method.restorer_critic, x, restored, a, prototype)
    eq8 = -0.7 * score(method.critic, fake, a, mapped(prototype)).mean()
    eq8 -= 0.3 * score(method.restorer_critic, restored, a, prototype).mean()
    if error:
        z, kl = encode(method.encoder, mapped(x), a)
        rebuilt = expit(mlp(method.generator, z, a))
        eq8 += kl + error(rebuilt, mapped(x)) + error(expit(mlp(method.restorer, rebuilt, a)), x)  # eq. 7
    assert losses(updates) == close(-0.7 * eq5 - 0.3 * eq6, eq8)
    assert updates[0].networks == {"critic", "restorer_critic"}
    assert updates[1].networks == {"generator", "restorer", *(["encoder"] if error else [])}


def test_f_clswgan():
    method, updates = probe("f-clswgan", class_weight=0.3)
    x, y, a, _ = batch()
    judged, judged_labels, _, _ = batch(256)
    fake = relu(mlp(method.generator, noise(), a))
    assert losses(updates) == close(
        cross_entropy(affine(method.judge, judged), judged_labels),
        -wgan(method.critic, x, fake, a),
        0.3 * cross_entropy(affine(method.judge, fake), y) - score(method.critic, fake, a).mean(),
    )
    assert [update.networks for update in updates] == [{"judge"}, {"critic"}, {"generator"}]


@pytest.mark.parametrize("sees", ["prior", "posterior"])
def test_vaegan(sees):
    method, updates = probe("vaegan", gan_weight=3, critic_sees=sees)
    x, _, a, _ = batch()
    z, kl = encode(method.encoder, x, a)
    rebuilt = expit(mlp(method.generator, z, a))
    fake = rebuilt if sees == "posterior" else expit(mlp(method.generator, noise(), a))
    assert losses(updates) == close(
        -3 * wgan(method.critic, x, fake, a),
        kl + binary(rebuilt, x) - 3 * score(method.critic, fake, a).mean(),
    )
    assert [update.networks for update in updates] == [{"critic"}, {"encoder", "generator"}]


@pytest.mark.parametrize("sees", ["prior", "posterior"])
def test_tf_vaegan_without_then_with_feedback(sees):
    method, updates = probe(
        "tf-vaegan", gan_weight=3, decoder_weight=0.2, train_feedback=0.6, critic_sees=sees
    )
    x, _, a, _ = batch()
    z, kl = encode(method.encoder, x, a)
    expected = []
    # A penalty below 1.001 in the first pass lowers its weight for the second.
    for strength, penalty in ((0, PENALTY), (0.6, PENALTY / 1.1)):
        rebuilt = with_feedback(method, z, a, strength)
        fake = rebuilt if sees == "posterior" else with_feedback(method, noise(), a, strength)
        vaegan = kl + binary(rebuilt, x) - 3 * score(method.critic, fake, a).mean()
        expected += [
            0.2 * weighted(unit(mlp(method.decoder, x)), a),
            -3 * wgan(method.critic, x, fake, a, penalty=penalty),
            vaegan + 0.2 * weighted(unit(mlp(method.decoder, fake)), a),
        ]
    assert losses(updates) == close(*expected)
    assert updates[2].networks == {"encoder", "generator", "decoder"}
    assert updates[5].networks == {"encoder", "generator", "decoder", "feedback"}


@pytest.mark.parametrize(("penalty", "weight"), [(1.06, 11), (1.04, 10), (1.002, 10), (1.0, 10 / 1.1)])
def test_tf_vaegan_penalty_rule(penalty, weight):
    adapt_penalty(found := torch.tensor(10.0), torch.tensor(penalty))
    assert found.item() == pytest.approx(weight)


def test_tf_vaegan_can_leave_its_decoder_out_of_the_generators_step():
    assert probe("tf-vaegan", freeze_decoder=True)[1][5].networks == {"encoder", "generator", "feedback"}


@pytest.mark.parametrize("name", ["vaegan", "tf-vaegan"])
def test_the_encoder_has_the_official_second_layer_and_betas(name):
    method = tiny.build(name)
    assert [len(layer.bias) for layer in method.encoder.rest] == [2 * CODE, 2 * CODE]
    adams = method.prepare(tiny.training_set(), Trainer(method, tiny.FAST))
    assert [adam.defaults["betas"][0] for adam in adams] == [0.5, 0.9, 0.5]


def test_tf_vaegan_generates_features_decoded_embedding_and_decoder_hidden():
    method, _ = probe("tf-vaegan", synthesis_feedback=0.4)
    embeddings = tiny.frozen_batch().embeddings
    with tiny.frozen_noise():
        generated = array(method.generate(embeddings))
    x = with_feedback(method, noise(), array(embeddings), 0.4)
    expected = np.hstack([x, unit(mlp(method.decoder, x)), leaky(affine(method.decoder.first, x))])
    np.testing.assert_allclose(generated, expected)


def test_cvae():
    method, updates = probe("cvae", kl_weight=0.3)
    x, _, a, _ = batch()
    z, kl = encode(method.encoder, x, a)
    assert losses(updates) == close(squared(mlp(method.generator, z, a), x) + 0.3 * kl)


@pytest.mark.parametrize("epoch", [0, 14, 48, 80, 99])
def test_cada_vae_with_its_warm_ups(epoch):
    method, updates = probe("cada-vae", progress=epoch / 100)
    x, _, a, _ = batch()
    (z_x, kl_x), (z_a, kl_a) = (
        encode(method.feature_encoder, x, leak=0),
        encode(method.embedding_encoder, a, leak=0),
    )
    mean_x, deviation_x = posterior(method.feature_encoder, x, leak=0)
    mean_a, deviation_a = posterior(method.embedding_encoder, a, leak=0)
    wasserstein = np.sqrt(((mean_x - mean_a) ** 2).sum(1) + ((deviation_x - deviation_a) ** 2).sum(1)).mean()

    def decoding(for_x, for_a):
        features = absolute(mlp(method.feature_decoder, for_x, leak=0), x)
        return features + absolute(mlp(method.embedding_decoder, for_a, leak=0), a)

    assert losses(updates) == close(
        decoding(z_x, z_a)
        + np.interp(epoch, [0, 93], [0, 0.25]) * (kl_x + kl_a)
        + np.interp(epoch, [21, 75], [0, 2.37]) * decoding(z_a, z_x)
        + np.interp(epoch, [6, 22], [0, 8.13]) * wasserstein
    )


def test_cada_vae_samples_each_seen_class_equally_from_its_own_rows():
    method, _ = probe("cada-vae", seen_samples=9)
    data = tiny.training_set()
    with tiny.FAST.seeded(0), tiny.frozen_noise():
        rows, labels = map(array, method.real_rows(data.features, data.labels))
    mean, deviation = posterior(method.feature_encoder, array(data.features), leak=0)
    candidates = mean + deviation * array(tiny.normal(*rows.shape))[:, None]
    misses = np.linalg.norm(candidates - rows[:, None], axis=2)
    assert np.bincount(labels).tolist() == [9] * SHAPE.classes
    assert misses.min(1).max() < 1e-12
    assert array(data.labels)[misses.argmin(1)].tolist() == labels.tolist()
    assert len(set(misses.argmin(1))) == 6 + 8 + 9 + 9


def test_eszsl_closed_form():
    method, data = tiny.build("eszsl", feature_ridge=0.3, embedding_ridge=0.1), tiny.training_set()
    method.fit(data, Trainer(method, tiny.FAST))
    x, y, s = array(data.features), np.eye(SHAPE.classes)[data.labels], array(data.embeddings)
    gamma = 0.3 * np.trace(x.T @ x) / SHAPE.features
    left = np.linalg.inv(x.T @ x + gamma * np.eye(SHAPE.features))
    v = left @ x.T @ y @ s @ np.linalg.inv(s.T @ s + 0.1 * np.eye(SHAPE.embedding))
    unseen = tiny.normal(3, SHAPE.embedding)
    scores = method.classify(data.features, Task(unseen, torch.ones(3, dtype=torch.bool), None, 1, tiny.FAST))
    np.testing.assert_allclose(array(scores), x @ v @ array(unseen).T)
