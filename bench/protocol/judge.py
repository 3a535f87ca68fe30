"""Scores one trained model on a split's held-out rows."""

import math

import numpy as np

from bench.data.dataset import Dataset
from bench.engine import Task
from bench.engine.classifiers import FinalClassifier
from bench.model.scaled import Model
from bench.protocol.metrics import SeenUnseenCurve, accuracy

DEFAULT_SYNTHETIC = 400
"""For a method's own `classify`, whose count is not tuned."""
_SPREAD_ROWS = 512


class Judge:
    """Trains each classifier once, from its own seed, so that no score depends on which others are taken."""

    def __init__(self, model: Model, split: Dataset, seed: int) -> None:
        self.model, self.split, self.seed = model, split, seed
        self._top1: dict[tuple[str, int | None], float] = {}
        self._curves: dict[tuple[str, int | None], tuple[SeenUnseenCurve, float]] = {}

    def classifier(
        self, kind: str, count: int | None, generalized: bool
    ) -> tuple[FinalClassifier | None, Task]:
        embeddings = self.split.embeddings[self.split.unseen_classes]
        task = self.model.task(embeddings, count or DEFAULT_SYNTHETIC, generalized, self.split.shots > 0)
        with self.model.compute.seeded(self.seed):
            return self.model.final(kind, task), task

    def scores(self, final: FinalClassifier | None, task: Task, rows: np.ndarray) -> np.ndarray:
        with self.model.compute.seeded(self.seed):
            return self.model.scores(final, task, self.split.features[rows])

    def ruler(self) -> np.ndarray:
        """The training rows on which the spread of scores is measured."""
        rows = self.split.train_rows
        return rows[:: math.ceil(len(rows) / _SPREAD_ROWS)]

    def spread(self, ruler_scores: np.ndarray) -> float:
        return float(ruler_scores[:, : len(self.split.seen_classes)].std(1).mean()) or 1.0

    def top1(self, kind: str, count: int | None) -> float:
        if (kind, count) not in self._top1:
            split, rows = self.split, self.split.test_unseen_rows
            scores = self.scores(*self.classifier(kind, count, generalized=False), rows)
            self._top1[kind, count] = accuracy(split.unseen_classes[scores.argmax(1)], split.labels[rows])
        return self._top1[kind, count]

    def curve(self, kind: str, count: int | None) -> tuple[SeenUnseenCurve, float]:
        """The seen-unseen curve, and the unit in which its bias carries to another model."""
        if (kind, count) not in self._curves:
            split = self.split
            rows = np.concatenate([split.test_seen_rows, split.test_unseen_rows])
            final, task = self.classifier(kind, count, generalized=True)
            scores = self.scores(final, task, np.concatenate([rows, self.ruler()]))
            curve = SeenUnseenCurve.trace(
                scores[: len(rows)], split.positions(rows), task.unseen.cpu().numpy()
            )
            self._curves[kind, count] = curve, self.spread(scores[len(rows) :])
        return self._curves[kind, count]
