"""The final classifiers, against independent workings."""

import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch.nn import functional as F

from bench.engine import Linear, Task
from bench.engine.classifiers import CLASSIFIERS, Adjusted, Nearest, Softmax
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
    seen, unseen = Adjusted.trained(both, rows, labels)(rows)[0]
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
