"""Our closed-form methods against the slow way of computing the same thing."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_normal

from bench.data import glyphs
from bench.engine import Adam, Trainer, TrainingSet
from bench.engine.device import Compute
from bench.model.scaled import Model
from methods.blend import Blend
from methods.gaussian import Gaussian
from methods.gaussian_em import GaussianEm


def fitted(method, dataset, **changes):
    settings = method.defaults.changed(
        {"sharpness": 0.3, "ridge": 0.1, "shrinkage": 2, "error_weight": 1} | changes
    )
    model = Model.of(method, settings, dataset, Compute())
    model.method.fit(model.data, Trainer(model.method, Compute()))
    return model, model.task(dataset.embeddings[dataset.unseen_classes], 1, generalized=True)


@pytest.mark.parametrize("method", [Gaussian, Blend])
def test_scores_match_explicit_leave_one_out_refits(toy, method):
    dataset = toy.load()
    fixed = {"learned": False, "likeness_penalty": 0, "kernel_weight": 2} if method is Blend else {}
    model, task = fitted(method, dataset, **fixed)
    x, y, a = model.data.features.double().numpy(), model.data.labels.numpy(), task.embeddings.numpy()

    prototypes = np.stack([x[y == label].mean(0) for label in range(9)])
    centre, kernel = prototypes.mean(0), np.exp(-0.3 * cdist(a, a, "sqeuclidean"))

    def weights(target, sources):
        return np.linalg.solve(
            kernel[np.ix_(sources, sources)] + 0.1 * np.eye(len(sources)), kernel[sources, target]
        )

    others = [np.delete(np.arange(9), label) for label in range(9)]
    errors = np.stack(
        [
            prototypes[c] - centre - weights(c, rest) @ (prototypes[rest] - centre)
            for c, rest in enumerate(others)
        ]
    )
    within = np.cov((x - prototypes[y]).T, bias=True)
    covariance = within + errors.T @ errors / 9 + 2 * within.diagonal().mean() * np.eye(16)
    mixture = np.vstack([np.eye(9), *(weights(label, np.arange(9)) for label in range(9, 12))])
    means = centre + mixture @ (prototypes - centre)
    expected = np.stack([multivariate_normal(mean, covariance).logpdf(x) for mean in means], axis=1)
    expected -= multivariate_normal(centre, covariance).logpdf(x)[:, None]
    if method is Blend:
        whitened = np.linalg.solve(np.linalg.cholesky(covariance), (x - centre).T).T
        similarity = np.exp(-2 * cdist(whitened, whitened, "cosine"))
        votes = similarity @ np.linalg.solve(similarity + 0.1 * np.eye(len(x)), np.eye(9)[y])
        expected = expected / expected[:, :9].std(1, ddof=1).mean() + 2 * votes @ mixture.T
    np.testing.assert_allclose(model.method.classify(model.data.features, task), expected, atol=5e-3)


def test_a_capped_sample_takes_from_every_class_in_turn():
    rows, _ = TrainingSet(torch.arange(6), torch.tensor([1, 0, 0, 0, 2, 1]), torch.eye(3)).balanced(5)
    assert rows.tolist() == [1, 0, 4, 2, 5]


def test_blends_kernel_learns_from_means_regressed_without_their_own_class(toy, monkeypatch):
    found, minimise = [], Adam.minimise
    monkeypatch.setattr(Adam, "minimise", lambda own, loss: (found.append(loss.item()), minimise(own, loss)))
    data = fitted(Blend, toy.load())[0].data
    x, y, a = data.features.double().numpy(), data.labels.numpy(), data.embeddings.numpy()
    prototypes = np.stack([x[y == label].mean(0) for label in range(9)])
    centre, kernel = prototypes.mean(0), np.exp(-0.3 * cdist(a, a, "sqeuclidean"))
    means = [
        np.linalg.solve(kernel[np.ix_(rest, rest)] + 0.1 * np.eye(8), kernel[rest, c])
        @ (prototypes[rest] - centre)
        for c, rest in enumerate(np.delete(np.arange(9), label) for label in range(9))
    ]
    within = np.cov((x - prototypes[y]).T, bias=True)
    white = np.linalg.inv(np.linalg.cholesky(within + 2 * within.diagonal().mean() * np.eye(16))).T
    cosines = 1 - cdist((x - centre) @ white, means @ white, "cosine")
    assert found[0] == pytest.approx(
        -log_softmax(30 * cosines, axis=1)[np.arange(len(y)), y].mean(), rel=1e-3
    )
    assert found[-1] == found[0]  # nine classes are too few to learn from
    found.clear()
    fitted(Blend, glyphs.load())
    assert found[-1] < 0.95 * found[0]


@pytest.mark.parametrize("method", [Gaussian, Blend])
def test_one_row_a_class_is_enough(toy, method):
    dataset = toy.load()
    model, task = fitted(method, replace(dataset, train_rows=dataset.train_rows[::16]))
    scores = model.method.classify(model.rows(dataset.features[dataset.test_seen_rows]), task)
    assert (
        np.mean(scores[:, :9].argmax(1).numpy() == dataset.labels[dataset.test_seen_rows]) > 0.6
    )  # chance is 0.11


def test_em_keeps_a_seen_class_apart_from_an_unseen_one_with_its_embedding(toy):
    embeddings = (dataset := toy.load()).embeddings.copy()
    embeddings[11] = embeddings[0]
    model, task = fitted(GaussianEm, replace(dataset, embeddings=embeddings), start_rows=10, unseen_boost=0.3)
    start, means = (
        kind.class_means(model.method, task.embeddings, task.unseen) for kind in (Gaussian, GaussianEm)
    )
    torch.testing.assert_close(means - start, model.method.moves)


def test_a_round_of_em_moves_each_mean_to_its_rows_and_leaves_a_new_class_alone(toy):
    dataset = toy.load()
    (plain, _), (model, task) = (
        fitted(Gaussian, dataset),
        fitted(GaussianEm, dataset, rounds=1, start_rows=10, unseen_boost=0.3),
    )
    own, rows = plain.method, model.data.pool.features
    start = own.class_means(task.embeddings, task.unseen).numpy()
    spread = own.likelihood(model.data.features, own.means).std(1).mean().item()
    prior = np.log([1 / 18] * 9 + [1 / 6] * 3) + 0.3 * spread * task.unseen.numpy()
    posterior = softmax(own.classify(rows, task).numpy() + prior, axis=1)
    expected = [
        np.average(np.vstack([mean, (rows - own.centre).numpy()]), 0, [count, *weights])
        for mean, count, weights in zip(start, [16] * 9 + [10] * 3, posterior.T, strict=True)
    ]
    np.testing.assert_allclose(model.method.class_means(task.embeddings, task.unseen), expected, atol=1e-4)
    new = -task.embeddings[-3:], task.unseen[-3:]
    torch.testing.assert_close(model.method.class_means(*new), own.class_means(*new))
