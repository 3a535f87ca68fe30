"""One checkpoint's predictions for a split's held-out rows."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bench.data.dataset import Dataset
from bench.engine import Task
from bench.engine.classifiers import CLASSIFIERS, FinalClassifier, Level
from bench.engine.streams import side_by_side
from bench.model.fitted import Choices, Fitted
from bench.model.scaled import Model
from bench.protocol.choice import Score, leader
from bench.protocol.predictions import GZSL, ZSL, Predictions, rows_of

_DEFAULT_SYNTHETIC = 400
"""For a method's own `classify`, whose count is not tuned."""
_RULER_ROWS = 512


type Key = tuple[str, str, int | None]
"""A classifier's task, kind and synthetic count."""


def key_of(choice: Score) -> Key:
    return choice["task"], choice["kind"], choice["synthetic"]


class Uncalibrated(NamedTuple):
    predictions: Predictions
    spread: float
    """The deviation of a training row's scores over the seen classes: the unit of a bias."""

    def less(self, bias: float) -> Predictions:
        return self.predictions.less(bias * self.spread)


class Scorer:
    """Trains each classifier from the run's seed, so that no score depends on which others are taken."""

    def __init__(self, model: Model, split: Dataset, seed: int) -> None:
        self.model, self.split, self.seed = model, split, seed
        self._rows: dict[tuple[str, bool], Tensor] = {}
        self._known: dict[Key, dict[Level, Uncalibrated]] = {}

    def levels(self, task: str, kind: str, count: int | None) -> Sequence[Level]:
        """The kind's candidates."""
        if kind == "softmax" and (fixed := self.model.method.settings.softmax_epochs):
            return [fixed]
        rows = len(self.split.train_rows) * (task == GZSL) + (count or 0) * len(self.split.unseen_classes)
        return CLASSIFIERS.get(kind, FinalClassifier).levels(rows)

    def prepare(self, wanted: Iterable[tuple[Key, Iterable[Level]]]) -> None:
        """Train and score classifiers at these levels. Asking for several at once lets them share work."""
        missing: dict[Key, list[Level]] = {}
        for key, levels in wanted:
            if new := set(levels) - self._known.setdefault(key, {}).keys():
                missing[key] = sorted({*new, *missing.get(key, [])}, key=lambda level: level or 0)
        keys = sorted(missing, key=lambda key: (key[0], key[2] or 0))
        task_of = cache(self._task)
        rows_for = lru_cache(1)(lambda task, count: self.model.training_rows(task_of(task, count), self.seed))

        def training(
            task: str, kind: str, count: int | None
        ) -> Callable[[], Sequence[FinalClassifier | None]]:
            if kind not in CLASSIFIERS:
                return lambda: [None]
            problem, levels = task_of(task, count), missing[task, kind, count]
            return partial(self.model.classifiers, kind, problem, rows_for(task, count), levels, self.seed)

        trained = side_by_side((training(*key) for key in keys), torch.device(self.model.compute.device))
        for key, finals in zip(keys, trained, strict=True):
            for level, final in zip(missing[key], finals, strict=True):
                self._known[key][level] = self._predict(key[0], task_of(key[0], key[2]), final)

    def sweep(self, task: str, kind: str, count: int | None) -> dict[Level, Uncalibrated]:
        """At each of the kind's candidate levels."""
        key, levels = (task, kind, count), self.levels(task, kind, count)
        self.prepare([(key, levels)])
        return {level: self._known[key][level] for level in levels}

    def at(self, choice: Score) -> Predictions:
        self.prepare([(key := key_of(choice), [choice["level"]])])
        return self._known[key][choice["level"]].less(choice["bias"])

    def fitted[F: Fitted](self, kind: type[F], tuned: list[Score]) -> F:
        """The predictor of the calibrated choices at this checkpoint. It scores no held-out row."""
        split, chosen, plain = self.split, leader(tuned, GZSL), leader(tuned, ZSL)
        task = self._task(GZSL, chosen["synthetic"])
        final = None
        if chosen["kind"] in CLASSIFIERS:
            rows = self.model.training_rows(task, self.seed)
            (final,) = self.model.classifiers(chosen["kind"], task, rows, [chosen["level"]], self.seed)
        with self.model.running(self.seed):
            ruler = self.model.rows(self.split.features[self._ruler()], transformed=bool(final))
            bias = chosen["bias"] * self._spread(self.model.scores(final, task, ruler))
        conventional = plain["kind"], plain["synthetic"] or _DEFAULT_SYNTHETIC, plain["level"]
        choices = Choices(chosen["kind"], chosen["checkpoint"], bias, self.seed, *conventional)
        return kind(
            self.model,
            task,
            final,
            choices,
            split.names_of(split.classes),
            split.feature_columns,
            split.embedding_columns,
        )

    def _predict(self, task: str, problem: Task, final: FinalClassifier | None) -> Uncalibrated:
        split, model, held = self.split, self.model, rows_of(self.split, task)
        if (key := (task, bool(final))) not in self._rows:
            rows = np.append(held, self._ruler()) if task == GZSL else held
            with model.running(self.seed):
                self._rows[key] = model.rows(split.features[rows], transformed=bool(final))
        with model.running(self.seed):
            scores = model.scores(final, problem, self._rows[key])
        spread = self._spread(scores[len(held) :]) if task == GZSL else 1.0
        return Uncalibrated(Predictions.of(scores[: len(held)], split, task), spread)

    def _task(self, task: str, count: int | None) -> Task:
        embeddings = self.split.embeddings[self.split.unseen_classes]
        return self.model.task(embeddings, count or _DEFAULT_SYNTHETIC, task == GZSL, self.split.shots > 0)

    def _ruler(self) -> np.ndarray:
        """The training rows on which the spread is measured."""
        rows = self.split.train_rows
        return rows[:: math.ceil(len(rows) / _RULER_ROWS)]

    def _spread(self, scores: np.ndarray) -> float:
        return float(scores[:, : len(self.split.seen_classes)].std(1).mean()) or 1.0
