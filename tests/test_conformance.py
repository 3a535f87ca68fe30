"""What every registered method must do."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import torch

from bench import registry
from bench.data import glyphs
from bench.engine import Trainer
from bench.engine.device import Compute
from bench.model import Model
from bench.protocol.scoring import candidates, evaluate
from bench.protocol.selection import best, select

pytestmark = pytest.mark.parametrize("method", registry.methods().values(), ids=list(registry.methods()))
COMPUTE = Compute.resolve("cpu")


def brief(method):
    """The glyphs preset, cut to a few steps."""
    settings = method.preset("quick", "glyphs")
    short = {"epochs": 2, "epoch_steps": 2, "pretrain_epochs": 1, "mapping_steps": 3, "synthetic": 8}
    return settings.changed({key: value for key, value in short.items() if key in asdict(settings)})


def fitted(method, dataset, seed=0):
    with COMPUTE.seeded(seed):
        model = Model(method, next(iter(candidates(method, brief(method)).values())), dataset, COMPUTE)
        model.method.fit(model.data, Trainer(model.method, COMPUTE))
    return model


def scores(model, dataset, rows):
    task = model.task(dataset.embeddings[dataset.unseen_classes], 8, generalized=True)
    with COMPUTE.seeded(0):
        return model.classifier(model.method.classifier_kind(model.method.settings), task)(rows)


def test_it_learns_from_the_embeddings(method):
    dataset = glyphs.load()
    shuffled = replace(dataset, embeddings=np.random.default_rng(0).permutation(dataset.embeddings))
    settings = method.preset("quick", "glyphs").changed({"synthetic": 100})

    def validation_top1(dataset):
        conventional = replace(dataset, test_seen_rows=dataset.test_seen_rows[:0])
        return best(evaluate(method, settings, conventional, 0, COMPUTE).scores)[0]["metrics"]["T1"]

    assert validation_top1(dataset) > validation_top1(shuffled) + 35


def test_test_rows_change_nothing_that_is_learned_or_chosen(method, toy):
    clean = toy.load()
    held = np.concatenate([toy.test_seen, toy.test_unseen])
    random = np.random.default_rng(1)
    toy.features[held] = 100 * random.normal(size=toy.features[held].shape)
    toy.labels[toy.test_seen] = random.permutation(toy.labels[toy.test_seen])
    toy.labels[toy.test_unseen] = random.permutation(toy.labels[toy.test_unseen])
    noisy = toy.load()

    learned = [fitted(method, dataset) for dataset in (clean, noisy)]
    torch.testing.assert_close(*(model.method.state_dict() for model in learned), rtol=0, atol=0)
    probe = clean.features[held]
    assert np.array_equal(scores(learned[0], clean, probe), scores(learned[1], noisy, probe))

    choices, results = [], []
    for dataset in (clean, noisy):
        tuned = evaluate(method, brief(method), dataset, 0, COMPUTE).scores
        test = evaluate(method, brief(method), dataset, 0, COMPUTE, tuned).scores
        chosen = select(test, tuned, bool(method.grid))["val"]
        choices.append((tuned, [{**score, "metrics": None} for score in chosen]))
        results.append([score["metrics"] for score in test])
    assert choices[0] == choices[1]
    assert results[0] != results[1]


def test_unseen_embeddings_never_reach_fit(method, toy):
    dataset = toy.load()
    hidden = dataset.embeddings.copy()
    hidden[dataset.unseen_classes] = np.nan
    blind = fitted(method, replace(dataset, embeddings=hidden))
    rows = dataset.features[dataset.test_unseen_rows]
    assert np.array_equal(scores(blind, dataset, rows), scores(fitted(method, dataset), dataset, rows))


def test_a_row_scores_the_same_in_any_company(method, toy):
    dataset = toy.load()
    model, rows = fitted(method, dataset), dataset.features[dataset.test_unseen_rows]
    together = scores(model, dataset, rows)
    assert together.shape == (len(rows), 12)
    np.testing.assert_allclose(scores(model, dataset, rows[:1]), together[:1], rtol=1e-3, atol=1e-3)


def test_generated_rows_lie_in_the_space_of_real_ones(method, toy):
    if not method.generates():
        pytest.skip("it generates nothing")
    model = fitted(method, toy.load())
    with torch.no_grad():
        first, second = (model.method.generate(model.data.embeddings) for _ in range(2))
        assert first.shape == (9, model.method.transform(model.data.features).shape[1])
    assert not torch.equal(first, second)


def test_it_has_a_section_in_the_manual(method):
    lines = (Path(__file__).parents[1] / "docs" / "methods.md").read_text(encoding="utf-8").splitlines()
    assert any(method.name in line.split() for line in lines if line.startswith("## "))
