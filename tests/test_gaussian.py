"""Our closed-form methods against the slow way of computing the same thing."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from bench.engine import Trainer
from bench.engine.device import Compute
from bench.model.scaled import Model
from methods.blend import Blend, balanced_order
from methods.gaussian import Gaussian


@pytest.mark.parametrize("method", [Gaussian, Blend])
def test_scores_match_explicit_leave_one_out_refits(toy, method):
    dataset = toy.load()
    model = Model.of(
        method, method.defaults.changed({"sharpness": 0.3, "ridge": 0.1, "shrinkage": 2}), dataset, Compute()
    )
    model.method.fit(model.data, Trainer(model.method, Compute()))
    task = model.task(dataset.embeddings[dataset.unseen_classes], 1, generalized=True)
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
    assert balanced_order(torch.tensor([1, 0, 0, 0, 2, 1])).tolist() == [1, 0, 4, 2, 5, 3]
