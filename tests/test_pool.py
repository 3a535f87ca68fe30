"""What a transductive method is told, and that no other method is."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch

import bench
from bench import registry
from bench.data.splits import fold
from bench.engine.device import Compute
from bench.model.scaled import Model
from bench.model.training import Training
from bench.settings import pool_of
from methods.gaussian_em import GaussianEm
from tests import tiny
from tests.made_up import section

FIXED = {"sharpness": 0.1, "ridge": 0.1, "shrinkage": 1, "start_rows": 10, "unseen_boost": 0.3}


def given(dataset, **changes):
    """The pool, and the identity of the training."""
    settings = GaussianEm.defaults.changed(changes)
    pool = Model.of(GaussianEm, settings, dataset, Compute()).data.pool
    return vars(pool), Training(GaussianEm, settings, dataset, 0, Compute()).id


def test_only_the_transductive_methods_get_a_pool(toy):
    dataset = toy.load()
    sizes = {"hidden": 8}
    getting = {
        name
        for name, method in registry.methods().items()
        if Model.of(
            method,
            method.defaults.changed(sizes if "hidden" in vars(method.defaults) else {}),
            dataset,
            Compute(),
        ).data.pool
    }
    assert getting == {"gaussian-em", "tf-vaegan-d2", "vaegan-d2"}
    assert getting == {name for name, own in registry.methods().items() if pool_of(own.defaults) != "none"}


def test_the_mixed_pool_tells_no_rows_class_or_kind_and_no_classs_size(toy):
    dataset, random = toy.load(), np.random.default_rng(0)
    rows = random.permutation(np.append(dataset.test_seen_rows, dataset.test_unseen_rows))
    labels, seen, unseen = dataset.labels.copy(), rows[:10], rows[10:]
    labels[seen], labels[unseen] = 0, random.choice(dataset.unseen_classes, len(unseen), p=[0.7, 0.2, 0.1])
    other = replace(dataset, labels=labels, test_seen_rows=seen, test_unseen_rows=unseen)
    (first, first_id), (second, second_id) = given(dataset), given(other)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first_id == second_id
    assert len(first["features"]) == len(rows)


def test_the_unseen_pool_tells_the_shares_and_still_no_label(toy):
    dataset = toy.load()
    dataset = replace(dataset, test_unseen_rows=dataset.test_unseen_rows[10:])
    labels, rows = dataset.labels.copy(), dataset.test_unseen_rows
    labels[rows] = labels[rows[::-1]]
    pool, _ = given(dataset, pool="unseen")
    assert pool["shares"].tolist() == pytest.approx([0] * 9 + [0.2, 0.4, 0.4])
    torch.testing.assert_close(pool, given(replace(dataset, labels=labels), pool="unseen")[0], rtol=0, atol=0)


def test_a_changed_test_row_trains_again_but_tuning_never_sees_it(toy):
    before = toy.load()
    toy.features[toy.test_unseen[0]] += 1
    after = toy.load()
    assert given(before)[1] != given(after)[1]
    torch.testing.assert_close(given(fold(before, 1))[0], given(fold(after, 1))[0], rtol=0, atol=0)


def test_classes_are_drawn_by_their_shares():
    pool = replace(tiny.training_set().pool, shares=torch.tensor([0, 0.1, 0, 0, 0.9, 0]))
    with tiny.FAST.seeded(0):
        classes = (pool.sample_embeddings(4000) @ pool.embeddings.T).argmax(1)
    assert (classes.bincount(minlength=6) / 4000).tolist() == pytest.approx(pool.shares.tolist(), rel=0.15)


def test_each_pool_has_its_own_board_and_a_study_compares_them(toy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    options = {"studies": ["main", "transductive"], "seeds": 2, "settings": FIXED, "jobs": 1}
    bench.run(["gaussian", "gaussian-em"], toy.load(), **options)
    assert "transductive, mixed pool  gaussian-em" in capsys.readouterr().out
    found = bench.results().differences
    assert set(found.study) == {"transductive"}
    assert set(zip(found.pool_a, found.pool_b, strict=True)) == {("mixed", "none"), ("unseen", "mixed")}
    index = bench.report()
    _, inductive, transductive = section(index.read_text(encoding="utf-8"), "Leaderboard").split("### ")
    assert "gaussian-em" not in inductive
    assert "transductive, mixed pool" in transductive
    study = section(index.with_name("studies.md").read_text(encoding="utf-8"), "What unlabelled")
    assert "transductive, unseen pool" in study
    assert not re.search(r"\*\*\d", study)  # each row is alone with its pool, so none is the best
