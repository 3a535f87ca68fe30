"""One checkpoint's predictions for a split's held-out rows."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from bench.data.dataset import Dataset
from bench.engine import Task
from bench.engine.classifiers import CLASSIFIERS, FinalClassifier, Level
from bench.model.fitted import Choices, Fitted
from bench.model.scaled import Model
from bench.protocol.choice import Score, leader
from bench.protocol.predictions import GZSL, ZSL, Predictions, rows_of

_DEFAULT_SYNTHETIC = 400
"""For a method's own `classify`, whose count is not tuned."""
_RULER_ROWS = 512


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
        self._known: dict[tuple[str, str, int | None], dict[Level, Uncalibrated]] = {}

    def sweep(self, task: str, kind: str, count: int | None, also: Level = None) -> dict[Level, Uncalibrated]:
        """At each of the kind's candidate levels, and at `also`."""
        known = self._known.setdefault((task, kind, count), {})
        if not known:
            levels = sorted({*self._levels(task, kind, count), *filter(None, [also])}, key=lambda x: x or 0)
            known.update(zip(levels, self._predict(task, kind, count, levels), strict=True))
        return known

    def at(self, choice: Score) -> Predictions:
        key, level = (choice["task"], choice["kind"], choice["synthetic"]), choice["level"]
        if not (found := self._known.get(key, {}).get(level)):
            (found,) = self._predict(*key, [level])
        return found.less(choice["bias"])

    def fitted[F: Fitted](self, kind: type[F], tuned: list[Score]) -> F:
        """The predictor of the calibrated choices at this checkpoint. It scores no held-out row."""
        split, chosen, plain = self.split, leader(tuned, GZSL), leader(tuned, ZSL)
        task = self._task(GZSL, chosen["synthetic"])
        with self.model.running(self.seed):
            (final,) = self._classifiers(task, chosen["kind"], [chosen["level"]])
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

    def _levels(self, task: str, kind: str, count: int | None) -> Sequence[Level]:
        if kind == "softmax" and (fixed := self.model.method.settings.softmax_epochs):
            return [fixed]
        rows = len(self.split.train_rows) * (task == GZSL) + (count or 0) * len(self.split.unseen_classes)
        return CLASSIFIERS.get(kind, FinalClassifier).levels(rows)

    def _predict(
        self, task: str, kind: str, count: int | None, levels: Sequence[Level]
    ) -> list[Uncalibrated]:
        split, model, problem, found = self.split, self.model, self._task(task, count), []
        held, transformed = rows_of(split, task), kind in CLASSIFIERS
        if (task, transformed) not in self._rows:
            rows = np.append(held, self._ruler()) if task == GZSL else held
            with model.running(self.seed):
                self._rows[task, transformed] = model.rows(split.features[rows], transformed)
        with model.running(self.seed):
            for final in self._classifiers(problem, kind, levels):
                scores = model.scores(final, problem, self._rows[task, transformed])
                spread = self._spread(scores[len(held) :]) if task == GZSL else 1.0
                found.append(Uncalibrated(Predictions.of(scores[: len(held)], split, task), spread))
        return found

    def _task(self, task: str, count: int | None) -> Task:
        embeddings = self.split.embeddings[self.split.unseen_classes]
        return self.model.task(embeddings, count or _DEFAULT_SYNTHETIC, task == GZSL, self.split.shots > 0)

    def _classifiers(
        self, task: Task, kind: str, levels: Sequence[Level]
    ) -> Iterator[FinalClassifier | None]:
        if kind not in CLASSIFIERS:
            return iter([None])
        return CLASSIFIERS[kind].at_levels(task, *task.rows(self.model.method), levels)

    def _ruler(self) -> np.ndarray:
        """The training rows on which the spread is measured."""
        rows = self.split.train_rows
        return rows[:: math.ceil(len(rows) / _RULER_ROWS)]

    def _spread(self, scores: np.ndarray) -> float:
        return float(scores[:, : len(self.split.seen_classes)].std(1).mean()) or 1.0
