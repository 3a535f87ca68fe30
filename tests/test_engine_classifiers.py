"""The final classifiers, against independent workings."""

import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch.nn import functional as F

from bench.engine import Linear, Task
from bench.engine.classifiers import CLASSIFIERS, Adjusted, Balanced, Discriminant, Nearest, Softmax
from bench.protocol.choice import SCORING_VERSION
from tests import tiny
from tests.tiny import BF16, FAST, SHAPE


@pytest.fixture(autouse=True)
def _seeded():
    with FAST.seeded(0):
        yield


def task(data, compute=FAST):
    return Task(data.embeddings, torch.arange(SHAPE.classes) >= 2, None, 1, compute)


@tiny.float64()
def test_nearest_scores_each_class_by_its_closest_row():
    data, queries = tiny.training_set(), torch.rand(300, SHAPE.features)
    order = torch.randperm(len(data))
    scores = Nearest.trained(task(data), data.features[order], data.labels[order])(queries)
    squares = cdist(queries, data.features, "sqeuclidean")
    expected = [-squares[:, data.labels.numpy() == label].min(1) for label in range(SHAPE.classes)]
    np.testing.assert_allclose(scores.numpy(), np.transpose(expected))


@tiny.float64()
def test_softmax_trains_as_autograd_would():
    data = tiny.training_set()  # under one batch, so the order of rows cannot matter
    with FAST.seeded(1):
        classifier = Softmax.trained(task(data), data.features, data.labels)
    with FAST.seeded(1):
        layer = Linear(SHAPE.features, SHAPE.classes)
    adam = torch.optim.Adam(layer.parameters(), lr=1e-3, betas=(0.5, 0.999))
    for _ in range(25):
        adam.zero_grad()
        F.cross_entropy(layer(data.features), data.labels).backward()
        adam.step()
    torch.testing.assert_close(classifier(data.features), layer(data.features), rtol=1e-10, atol=1e-12)


def test_the_adjusted_prior_follows_counts_within_groups_and_the_odds_between_them():
    counts, unseen = torch.tensor([30, 10, 4, 16]), torch.tensor([False, False, True, True])
    prior = Adjusted(4, 12, 60).log_prior(counts, unseen).exp()
    torch.testing.assert_close(prior, torch.tensor([75, 25, 0.2, 0.8]))


def test_adjustment_favours_the_unseen_class_by_the_odds_where_rows_cannot_tell(monkeypatch):
    monkeypatch.setattr(Adjusted, "epochs", 150)
    monkeypatch.setattr(Adjusted, "hidden", 64)
    rows, labels = torch.ones(20, 64), torch.arange(20) % 2
    both = Task(torch.eye(2), torch.tensor([False, True]), None, 10, FAST)
    # Adam circles the optimum, so one fit can end far from it.
    seen, unseen = torch.stack([Adjusted.trained(both, rows, labels)(rows)[0] for _ in range(8)]).mean(0)
    assert (unseen - seen).item() == pytest.approx(math.log(Adjusted.seen_odds), abs=0.7)


@pytest.mark.parametrize("compute", [FAST, BF16], ids=["fp32", "bf16"])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_each_classifier_separates_clusters(kind, compute):
    data = tiny.training_set()
    features = data.features - data.features.mean(0)
    many = features.repeat(30 if kind == "softmax" else 1, 1)
    classifier = CLASSIFIERS[kind].trained(
        task(data, compute), many, data.labels.repeat(len(many) // len(data))
    )
    assert classifier(features).argmax(1).equal(data.labels)


@tiny.float64()
def test_the_discriminant_is_scikit_learns():
    rows, labels = (
        torch.randn(80, SHAPE.features) @ torch.rand(SHAPE.features, SHAPE.features),
        torch.arange(80) % 4,
    )
    within = rows - torch.stack([rows[labels == label].mean(0) for label in range(4)])[labels]
    covariance = np.cov(within.T, bias=True)

    class Shrunk:
        covariance_ = covariance + 0.3 * covariance.diagonal().mean() * np.eye(SHAPE.features)

        def fit(self, rows):
            return self

    reference = LinearDiscriminantAnalysis("lsqr", covariance_estimator=Shrunk()).fit(rows.numpy(), labels)
    scores = Discriminant.trained(task(tiny.training_set()), rows, labels, 0.3)(rows)
    np.testing.assert_allclose(scores.softmax(1), reference.predict_proba(rows.numpy()), atol=1e-8)


def test_balanced_batches_draw_each_class_and_each_of_its_rows_equally():
    labels = torch.tensor([1] * 30 + [0] * 2)
    _, rows = next(Balanced(2, 1, 32).rounds(labels))
    shares = rows.bincount() / len(rows)
    torch.testing.assert_close(shares, torch.tensor([1 / 60] * 30 + [1 / 4] * 2), atol=0.01, rtol=0)


@tiny.float64()
@pytest.mark.parametrize("kind", [Balanced, Discriminant])
@pytest.mark.parametrize(("scale", "shift"), [(1000, -5e4), (0.001, 3)])
def test_the_unit_and_origin_of_the_rows_do_not_matter(kind, scale, shift):
    data, scores = tiny.training_set(), []
    for rows in (data.features, scale * data.features + shift):
        with FAST.seeded(0):
            scores.append(kind.trained(task(data), rows, data.labels)(rows))
    torch.testing.assert_close(*scores, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", [Softmax, Balanced, Discriminant])
def test_one_training_passes_through_each_level(kind):
    data = tiny.training_set()
    problem, levels = (task(data), data.features, data.labels), kind.levels(len(data))[:3]
    with FAST.seeded(0):
        shared = [each(data.features) for each in kind.at_levels(*problem, levels)]
    for level, scores in zip(levels, shared, strict=True):
        with FAST.seeded(0):
            assert kind.trained(*problem, level)(data.features).equal(scores)
    assert not shared[0].equal(shared[1])


GOLDEN = {
    2: {
        "softmax": -10.2387214,
        "balanced": 21.143048,
        "discriminant": -8559.02293,
        "nearest": -166.837004,
        "adjusted": -92.0771549,
    }
}


@tiny.float64()
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_scores_move_only_with_the_scoring_version(kind):
    """If a change to a classifier moves these, raise SCORING_VERSION, so that stored runs are redone."""
    data = tiny.training_set()
    scores = (
        CLASSIFIERS[kind].trained(task(data), data.features, data.labels)(data.features).detach().flatten()
    )
    found = float(scores @ torch.linspace(1, 2, len(scores)))
    assert found == pytest.approx(GOLDEN[SCORING_VERSION][kind], rel=1e-6)
