"""What every registered method must do, and that the checks catch a method that does not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from bench import conformance, registry
from bench.errors import InputError
from bench.settings import pool_of
from methods.cvae import Cvae
from methods.eszsl import Eszsl

pytestmark = pytest.mark.usefixtures("short_balanced")
PUBLISHED = set(pd.read_csv(Path(__file__).parents[1] / "results/summary.csv").query("protocol == 2").method)
every_method = pytest.mark.parametrize("method", registry.methods().values(), ids=list(registry.methods()))


@pytest.mark.parametrize("check", conformance.CHECKS)
@every_method
def test_it_conforms(check, method):
    if check is conformance.learns_from_the_embeddings and method.name in PUBLISHED - {"cvae", "gaussian-em"}:
        pytest.skip("`tox -e regression` trains it, and holds it to its published scores")
    check(method)


@every_method
def test_test_rows_of_a_version_1_split_change_nothing_that_is_learned_or_chosen(method, toy):
    clean = toy.load()
    held, random = np.concatenate([toy.test_seen, toy.test_unseen]), np.random.default_rng(1)
    if pool_of(method.defaults) == "none":
        toy.features[held] = 100 * random.normal(size=toy.features[held].shape)
    toy.labels[toy.test_seen] = random.permutation(toy.labels[toy.test_seen])
    toy.labels[toy.test_unseen] = random.permutation(toy.labels[toy.test_unseen])
    noisy = toy.load()

    first, second = (conformance.fit_briefly(method, dataset) for dataset in (clean, noisy))
    torch.testing.assert_close(first.model.state(), second.model.state(), rtol=0, atol=0)
    assert first.choices == second.choices
    assert first.score(clean) == second.score(clean) != second.score(noisy)


@every_method
def test_it_has_a_section_in_the_manual(method):
    lines = (Path(__file__).parents[1] / "docs" / "methods.md").read_text(encoding="utf-8").splitlines()
    assert any(method.name in line.split() for line in lines if line.startswith("## "))


class Blind(Eszsl):
    def classify(self, features, task):
        return features[:, : len(task.embeddings)]


class Unseeded(Eszsl):
    def fit(self, data, trainer):
        super().fit(data, trainer)
        self.compatibility += np.random.default_rng().normal()


class Transductive(Eszsl):
    def classify(self, features, task):
        return super().classify(features - features.mean(0), task)


class Narrow(Cvae):
    def transform(self, features):
        return features[:, 1:]

    def classify(self, features, task):
        return features[:, :1] * task.embeddings[:, 0]


class Forgetful(Cvae):
    shift = 0

    def fit(self, data, trainer):
        self.shift = 3
        super().fit(data, trainer)

    def generate(self, embeddings):
        return super().generate(embeddings) + self.shift


class Rebinding(Cvae):
    def fit(self, data, trainer):
        self.register_buffer("mean", torch.zeros(()))
        super().fit(data, trainer)

    def losses(self, batch):
        self.mean = 0.99 * self.mean + 0.01 * batch.features.mean()
        return super().losses(batch)


@pytest.mark.parametrize(
    ("check", "method"),
    [
        (conformance.changes_its_tensors_in_place, Rebinding),
        (conformance.learns_from_the_embeddings, Blind),
        (conformance.depends_on_the_seed_and_training_data_alone, Unseeded),
        (conformance.scores_a_row_the_same_in_any_company, Transductive),
        (conformance.generates_in_the_space_of_real_rows, Narrow),
        (conformance.survives_saving, Forgetful),
    ],
)
def test_each_check_can_fail(check, method):
    with pytest.raises((conformance.NonconformingError, InputError)):
        check(method)
