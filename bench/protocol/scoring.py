"""Trains a method on one split and scores each checkpoint on that split's held-out rows."""

import itertools
import math
import statistics
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench.data.dataset import Dataset
from bench.data.splits import fold
from bench.engine.classifiers import Adjusted
from bench.engine.device import Compute
from bench.engine.trainer import History
from bench.errors import InputError
from bench.method import Method
from bench.model.scaled import Model
from bench.model.training import Trained, train
from bench.protocol.judge import Judge
from bench.protocol.selection import Score, choice, objective
from bench.settings import Settings, spell

SYNTHETIC_COUNTS = (25, 100, 400, 1600)
MAX_IMBALANCE = 25
"""No candidate count exceeds this many times the mean number of rows in a seen class."""
MAX_GRID = 24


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
    seen_rows = len(dataset.train_rows) - dataset.shots * len(dataset.unseen_classes)
    limit = MAX_IMBALANCE * seen_rows / len(dataset.seen_classes)
    return [count for count in SYNTHETIC_COUNTS if count <= limit]


@dataclass(frozen=True)
class Experiment:
    """A method setting on a dataset."""

    method: type[Method]
    settings: Settings
    dataset: Dataset
    compute: Compute
    models: Path | None = None
    """Where trainings are kept, if anywhere."""

    @cached_property
    def kinds(self) -> dict[str, str]:
        """1-NN gives way to the shared softmax for calibration; any other classifier is calibrated itself."""
        native = self.method.classifier_kind(self.settings)
        return {"native": native, "calibrated": "softmax" if native == "nearest" else native}

    def evaluate(self, seed: int, tuned: list[Score] | None = None) -> Outcome:
        """Without `tuned`, tune inside the training rows. With it, train on them all and score test rows."""
        split, outcome, seconds = self.dataset if tuned else fold(self.dataset), Outcome(), []
        choices = {choice(score): score for score in tuned or []}
        tasks = ["zsl", "gzsl"] if len(self.dataset.test_seen_rows) else ["zsl"]
        for name, settings in candidates(self.method, self.settings).items():
            trained = train(self.method, settings, split, seed, self.compute, self.models)
            for checkpoint, fraction in _checkpoints(name, trained).items():
                judge = Judge(trained.at(fraction), split, seed)
                for task, (classifier, kind) in itertools.product(tasks, self.kinds.items()):
                    key = checkpoint, classifier, task
                    if not tuned:
                        counts = synthetic_counts(kind, settings, self.dataset)
                        outcome.scores.append(
                            max((_score(judge, key, kind, n) for n in counts), key=objective)
                        )
                        continue
                    count = choices[key]["synthetic"]
                    outcome.scores.append(_score(judge, key, kind, count, choices[key]["bias"]))
                    if (classifier, task) == ("calibrated", "gzsl"):
                        outcome.curves[checkpoint] = judge.curve(kind, count)[0].points()
            outcome.history = trained.history
            seconds.append(trained.history.seconds)
        outcome.history.seconds = statistics.mean(seconds)
        return outcome

    def model_at(self, checkpoint: str, seed: int) -> Model:
        """A final run's model."""
        options = candidates(self.method, self.settings)
        name = checkpoint.partition(" ")[0] if "" not in options else ""
        trained = train(self.method, options[name], self.dataset, seed, self.compute, self.models)
        return trained.at(_checkpoints(name, trained)[checkpoint])


def _checkpoints(candidate: str, trained: Trained) -> dict[str, str]:
    """Each checkpoint's name in the results, and its name within the training."""
    return {f"{candidate} {fraction}".strip() or "1": fraction for fraction in trained.checkpoints}


def _score(
    judge: Judge, key: tuple[str, str, str], kind: str, count: int | None, bias: float | None = None
) -> Score:
    """A calibrated classifier without a `bias` takes the best one."""
    checkpoint, classifier, task = key
    if task == "zsl":
        metrics = {"T1": judge.top1(kind, count)}
    elif classifier == "native":
        metrics = judge.curve(kind, count)[0].at(0)
    else:
        curve, spread = judge.curve(kind, count)
        bias = curve.best_bias() / spread if bias is None else bias
        metrics = {**curve.at(bias * spread), "AUSUC": curve.area()}
    return Score(
        checkpoint=checkpoint,
        classifier=classifier,
        task=task,
        synthetic=count,
        bias=bias or 0.0,
        metrics={name: round(value, 4) for name, value in metrics.items()},
    )
