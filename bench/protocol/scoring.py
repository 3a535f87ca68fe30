"""Trains a method on one split and scores each checkpoint on that split's held-out rows."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from bench.data.dataset import Dataset
from bench.engine import Trainer
from bench.engine.classifiers import Adjusted
from bench.engine.device import Compute
from bench.engine.trainer import History
from bench.errors import InputError
from bench.method import Method
from bench.model import Model
from bench.protocol.metrics import SeenUnseenCurve, accuracy
from bench.settings import Settings, spell

SYNTHETIC_COUNTS = (25, 100, 400, 1600)
MAX_IMBALANCE = 25
"""No candidate count exceeds this many times the mean number of rows in a training class."""
MAX_GRID = 24
_SPREAD_ROWS = 512


class Score(TypedDict):
    """One classifier's result at one checkpoint, in conventional (`zsl`) or generalized (`gzsl`) ZSL."""

    checkpoint: str
    classifier: str
    task: str
    synthetic: int | None
    bias: float
    """In units of the spread of the training rows' scores, so that it carries over to a larger model."""
    metrics: dict[str, float]


@dataclass
class Outcome:
    scores: list[Score] = field(default_factory=list)
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    """The calibrated classifier's seen-unseen curve, by checkpoint."""
    history: History = field(default_factory=History)


def candidates(method: type[Method], settings: Settings) -> dict[str, Settings]:
    """The settings to fit, by name: one, or a closed-form method's grid less what the user has fixed."""
    grid = {key: values for key, values in method.grid.items() if getattr(settings, key) is None}
    if math.prod(map(len, grid.values())) > MAX_GRID:
        raise InputError(f"{method.name}: a grid may have at most {MAX_GRID} settings.")
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    return {
        ",".join(f"{key}={spell(value)}" for key, value in point.items()): settings.changed(point)
        for point in points
    }


def synthetic_counts(kind: str, settings: Settings, dataset: Dataset) -> list[int | None]:
    if kind == "own":
        return [settings.synthetic]
    if settings.synthetic or kind == "adjusted":
        return [settings.synthetic or Adjusted.synthetic]
    limit = MAX_IMBALANCE * len(dataset.train_rows) / len(dataset.seen_classes)
    return [count for count in SYNTHETIC_COUNTS if count <= limit]


def classifier_kinds(method: type[Method], settings: Settings) -> dict[str, str]:
    """1-NN gives way to the shared softmax for calibration; any other classifier is calibrated itself."""
    native = method.classifier_kind(settings)
    return {"native": native, "calibrated": "softmax" if native == "nearest" else native}


def evaluate(
    method: type[Method],
    settings: Settings,
    dataset: Dataset,
    seed: int,
    compute: Compute,
    tuned: list[Score] | None = None,
) -> Outcome:
    """Without `tuned`, tune inside the training rows. With it, train on them all and score the test rows."""
    scorer = _Scorer(method, settings, dataset, seed, tuned)
    fits = [scorer.fit(name, candidate, compute) for name, candidate in candidates(method, settings).items()]
    scorer.outcome.history = fits[-1]
    scorer.outcome.history.seconds = float(np.mean([history.seconds for history in fits]))
    return scorer.outcome


class _Scorer:
    def __init__(
        self, method: type[Method], settings: Settings, dataset: Dataset, seed: int, tuned: list[Score] | None
    ) -> None:
        self.method, self.seed, self.outcome = method, seed, Outcome()
        self.kinds = classifier_kinds(method, settings)
        self.counts = {name: synthetic_counts(kind, settings, dataset) for name, kind in self.kinds.items()}
        self.tuned = {
            (score["checkpoint"], score["classifier"], score["task"]): score for score in tuned or []
        }
        self.split = dataset if tuned else dataset.tuning
        self.tasks = ["zsl", "gzsl"] if len(dataset.test_seen_rows) else ["zsl"]
        self.scoring_seconds = 0.0

    def fit(self, name: str, settings: Settings, compute: Compute) -> History:
        with compute.seeded(self.seed):
            model = Model(self.method, settings, self.split, compute)
            trainer = Trainer(
                model.method, compute, lambda part: self.score(model, f"{name} {spell(part)}".strip())
            )
            self.scoring_seconds, start = 0.0, time.perf_counter()
            model.method.fit(model.data, trainer)
            compute.synchronise()
            trainer.history.seconds = time.perf_counter() - start - self.scoring_seconds
            if not trainer.history.steps:
                self.score(model, name or "1")
        return trainer.history

    def score(self, model: Model, checkpoint: str) -> None:
        start = time.perf_counter()
        model.method.eval()
        for task in self.tasks:
            judge = self._zsl if task == "zsl" else self._gzsl
            judged: dict[tuple[str, int | None], Callable[[str, str], tuple[float, dict[str, float]]]] = {}
            for name, kind in self.kinds.items():
                options = []
                for count in (
                    [self.tuned[checkpoint, name, task]["synthetic"]] if self.tuned else self.counts[name]
                ):
                    if (kind, count) not in judged:
                        # Seeded apart from training, so that scoring cannot move the weights that follow.
                        with model.compute.seeded(self.seed):
                            judged[kind, count] = judge(model, kind, count or SYNTHETIC_COUNTS[2])
                    bias, metrics = judged[kind, count](checkpoint, name)
                    options.append(
                        Score(
                            checkpoint=checkpoint,
                            classifier=name,
                            task=task,
                            synthetic=count,
                            bias=bias,
                            metrics=metrics,
                        )
                    )
                self.outcome.scores.append(max(options, key=objective))
        model.method.train()
        self.scoring_seconds += time.perf_counter() - start

    def _zsl(
        self, model: Model, kind: str, count: int
    ) -> Callable[[str, str], tuple[float, dict[str, float]]]:
        split, rows = self.split, self.split.test_unseen_rows
        classify = model.classifier(
            kind, model.task(split.embeddings[split.unseen_classes], count, generalized=False)
        )
        top1 = accuracy(split.unseen_classes[classify(split.features[rows]).argmax(1)], split.labels[rows])
        return lambda checkpoint, name: (0.0, {"T1": top1})

    def _gzsl(
        self, model: Model, kind: str, count: int
    ) -> Callable[[str, str], tuple[float, dict[str, float]]]:
        split = self.split
        task = model.task(split.embeddings[split.unseen_classes], count, generalized=True)
        rows = np.concatenate([split.test_seen_rows, split.test_unseen_rows])
        ruler = split.train_rows[:: math.ceil(len(split.train_rows) / _SPREAD_ROWS)]
        scores = model.classifier(kind, task)(split.features[np.concatenate([rows, ruler])])
        spread = float(scores[len(rows) :, : len(split.seen_classes)].std(1).mean()) or 1.0
        position = np.zeros(len(split.embeddings), dtype=np.int64)
        position[np.concatenate([split.seen_classes, split.unseen_classes])] = np.arange(scores.shape[1])
        curve = SeenUnseenCurve.trace(
            scores[: len(rows)], position[split.labels[rows]], task.unseen.cpu().numpy()
        )

        def read(checkpoint: str, name: str) -> tuple[float, dict[str, float]]:
            if name == "native":
                return 0.0, curve.at(0)
            if self.tuned:
                self.outcome.curves[checkpoint] = curve.points()
            bias = self.tuned[checkpoint, name, "gzsl"]["bias"] if self.tuned else curve.best_bias() / spread
            return bias, {**curve.at(bias * spread), "AUSUC": curve.area()}

        return read


def objective(score: Score) -> float:
    return score["metrics"]["T1" if score["task"] == "zsl" else "H"]
