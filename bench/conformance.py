"""What every method must do. `bench conform` and the tests run these checks; each raises if it is not met."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from bench import api
from bench.api import Predictor
from bench.data import glyphs
from bench.data.cache import cached_rows
from bench.data.dataset import Dataset
from bench.data.splits import fold
from bench.engine.device import Compute
from bench.engine.trainer import Stage, Trainer
from bench.identity import digest
from bench.method import Method
from bench.model.scaled import Model
from bench.model.training import Training
from bench.protocol.choice import leader, objective
from bench.protocol.predictions import ZSL
from bench.protocol.tuning import candidates, tune
from bench.registry import origin, preset
from bench.settings import pool_of

MARGIN = 35
"""Points of T1 on glyphs' validation classes, where chance is 8."""
_BRIEF = {"epochs": 2, "epoch_steps": 2, "pretrain_epochs": 1, "mapping_steps": 3, "synthetic": 8}
_BRIEF |= {"softmax_epochs": 5, "classifier_epochs": 2}


class NonconformingError(AssertionError):
    """A method breaks the interface's contract."""


def learns_from_the_embeddings(method: type[Method]) -> None:
    dataset, compute = glyphs.load(), Compute.resolve("cpu")
    shuffled = replace(dataset, embeddings=np.random.default_rng(0).permutation(dataset.embeddings))
    settings = preset(method, "quick", glyphs.NAME).changed({"synthetic": 100, "softmax_epochs": 25})

    def best_t1(split: Dataset) -> float:
        trainings = (
            Training(method, each, split, 0, compute) for each in candidates(method, settings).values()
        )
        return max(objective(leader(tune(each.run(), split, 0, [ZSL]), ZSL)) for each in trainings)

    true, false = best_t1(fold(dataset, 0)), best_t1(fold(shuffled, 0))
    _require(true > false + MARGIN, f"T1 on glyphs is {true:.0f}, and {false:.0f} with shuffled embeddings")


def depends_on_the_seed_and_training_data_alone(method: type[Method]) -> None:
    clean = _small()
    features, embeddings = np.array(clean.features), clean.embeddings.copy()
    held = np.concatenate([clean.test_seen_rows, clean.test_unseen_rows])
    random, labels = np.random.default_rng(1), clean.labels.copy()
    if pool_of(method.defaults) == "none":
        features[held] = 100 * random.normal(size=features[held].shape)
        swapped: np.ndarray = clean.embeddings[clean.unseen_classes][::-1]
        embeddings[clean.unseen_classes] = swapped + 1
    else:  # it may see those rows, but not which class each has
        labels[clean.test_unseen_rows] = random.permutation(labels[clean.test_unseen_rows])
    noisy = replace(_holding(clean, features, labels), labels=labels, embeddings=embeddings)
    first, second = _fitted(method), fit_briefly(method, noisy)
    classes = {str(label): clean.embeddings[label] for label in clean.unseen_classes}
    before, after = [each.among(classes).scores(clean.features[held]) for each in (first, second)]
    _require(np.array_equal(before, after), "two fits on the same training data and seed score differently")


def scores_a_row_the_same_in_any_company(method: type[Method]) -> None:
    dataset = _small()
    predictor, rows = _fitted(method), dataset.features[dataset.test_unseen_rows]
    together, alone = predictor.scores(rows), predictor.scores(rows[:1])
    _require(
        together.shape == (len(rows), len(dataset.classes)), "it must give a score for each row and class"
    )
    _require(
        np.allclose(alone, together[:1], atol=1e-2 * together.std()), "a row's scores depend on other rows"
    )


def generates_in_the_space_of_real_rows(method: type[Method]) -> None:
    if method.generates(preset(method, "quick", glyphs.NAME)):
        dataset, predictor = _small(), _fitted(method)
        made, real = predictor.generate(dataset.embeddings[:2], 3), predictor.transform(dataset.features[:6])
        _require(made.shape == real.shape, f"generate gives shape {made.shape}, and transform {real.shape}")


def survives_saving(method: type[Method]) -> None:
    dataset, predictor = _small(), _fitted(method)
    with tempfile.TemporaryDirectory() as folder:
        predictor.save(Path(folder))
        own, copied = (
            predictor.score(dataset),
            api.load(folder, device="cpu", plugins=[method]).score(dataset),
        )
    _require(np.allclose(list(own.values()), list(copied.values()), atol=2), f"{own} became {copied}")


class _Rehearsal(Trainer):
    def _run(self, stage: Stage) -> None:
        self._hold(stage)
        held = self._tensors()
        for step in stage.steps:
            step()
        self._hold(stage)
        name = self._rebound(held)
        _require(not name, f"a step replaces the tensor {name}, which rules out a CUDA graph. Use `copy_`")


def changes_its_tensors_in_place(method: type[Method]) -> None:
    settings, *_ = candidates(method, preset(method, "quick", glyphs.NAME)).values()
    with origin(method).running():
        model = Model.of(method, settings, _small(), Compute())
        model.method.fit(model.data, _Rehearsal(model.method, model.compute))


CHECKS: list[Callable[[type[Method]], None]] = [
    depends_on_the_seed_and_training_data_alone,
    scores_a_row_the_same_in_any_company,
    generates_in_the_space_of_real_rows,
    survives_saving,
    changes_its_tensors_in_place,
    learns_from_the_embeddings,
]


def fit_briefly(method: type[Method], dataset: Dataset) -> Predictor:
    """With the glyphs preset, cut to a few steps."""
    settings = asdict(preset(method, "quick", glyphs.NAME))
    settings |= {key: value for key, value in _BRIEF.items() if key in settings}
    return api.fit(method, dataset, budget="quick", settings=settings, device="cpu")


_fitted: Callable[..., Predictor] = lru_cache(1)(lambda method: fit_briefly(method, _small()))
"""One fit serves a method's checks."""


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise NonconformingError(otherwise)


def _small() -> Dataset:
    """Every eighth row of glyphs, at a tenth of its width."""
    whole = glyphs.load()
    parts = ("train_rows", "test_seen_rows", "test_unseen_rows")
    thinned = replace(whole, **{part: getattr(whole, part)[::8] for part in parts})
    return _holding(thinned, np.ascontiguousarray(whole.features[:, 3::10]), whole.labels)


def _holding(dataset: Dataset, features: np.ndarray, labels: np.ndarray) -> Dataset:
    file, digests, _ = cached_rows(digest(features), lambda: (features, labels))
    return replace(dataset, feature_file=file, row_digests=digests)
