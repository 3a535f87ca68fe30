"""How long a step, a run and a plan take."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from bench.data.dataset import Dataset
from bench.data.splits import fold
from bench.engine.classifiers import Softmax
from bench.engine.device import Compute
from bench.engine.stopwatch import Stopwatch
from bench.engine.trainer import CHECKPOINTS
from bench.method import Method
from bench.model.scaled import Model
from bench.protocol.scoring import candidates, synthetic_counts
from bench.registry import preset
from bench.runner.plan import Cell, Run


class Timing(TypedDict):
    method: str
    step_ms: float
    reference_step_ms: float


def time_method(method: type[Method], dataset: Dataset, compute: Compute) -> Timing | None:
    """Medians at the `paper` budget. None for a method that takes no steps."""

    def milliseconds(compute: Compute, repeats: int) -> float | None:
        settings, *_ = candidates(method, preset(method, "paper", dataset.name)).values()
        with compute.seeded(0):
            model = Model.of(method, settings, dataset, compute)
            stopwatch = Stopwatch(
                model.method, compute, warm_up=2, repeats=repeats * (10 if compute.cuda else 1)
            )
            model.method.fit(model.data, stopwatch)
        return stopwatch.step_seconds and round(1000 * stopwatch.step_seconds, 2)

    fast = milliseconds(compute, repeats=11)
    plain = fast and milliseconds(Compute(compute.device, "fp32", reference=True), repeats=3)
    return Timing(method=method.name, step_ms=fast, reference_step_ms=plain) if fast and plain else None


def estimate(run: Run, compute: Compute, models: Path | None) -> float:
    """Seconds: each stage's length times its step, plus the classifiers' rows times a short fit's pace."""
    cell, split = run.cell, fold(run.cell.dataset)
    fits = list(candidates(cell.method, cell.settings).values())
    model = Model.of(cell.method, fits[0], split, compute)
    stopwatch, began = Stopwatch(model.method, compute, warm_up=1, repeats=3), time.perf_counter()
    model.method.fit(model.data, stopwatch)
    training = stopwatch.history.seconds or time.perf_counter() - began
    if not getattr(cell.settings, "epoch_steps", None):
        training *= len(cell.dataset.train_rows) / len(model.data)

    kind = cell.experiment(compute).kinds["calibrated"]
    if kind == "own":
        return len(fits) * training
    task = model.task(split.embeddings[split.unseen_classes], 1, generalized=True)
    softmax = Softmax(len(task.embeddings), model.data.features.shape[1], len(model.data)).to(compute.device)
    softmax.epochs, began = 2, time.perf_counter()
    softmax.fit(task, model.data.features, model.data.labels)
    compute.synchronise()
    per_row = (time.perf_counter() - began) / len(model.data) * Softmax.epochs / softmax.epochs
    count = synthetic_counts(kind, cell.settings, cell.dataset)[-1] or 0
    rows = len(model.data) + count * len(split.unseen_classes)
    return len(fits) * (training + per_row * rows * (len(CHECKPOINTS) if stopwatch.step_seconds else 1))


class Forecast:
    """The estimate for the runs ahead, scaled by how the finished runs compared with theirs."""

    def __init__(self, remaining: Mapping[Cell, int], costs: Mapping[Cell, float]) -> None:
        self._costs = costs
        self._ahead = sum(cost * remaining[cell] for cell, cost in costs.items())
        # As if a tenth of the grid had kept to its estimate, or one short run would set the pace.
        self._expected = self._spent = self._ahead / 10

    @property
    def seconds(self) -> float:
        return max(0, self._ahead) * (self._spent / self._expected if self._expected else 1)

    def finish(self, cell: Cell, seconds: float) -> None:
        self.drop(cell, 1)
        self._expected += self._costs[cell]
        self._spent += seconds

    def drop(self, cell: Cell, runs: int) -> None:
        """For runs that failed or cannot start, which say nothing about the pace."""
        self._ahead -= runs * self._costs[cell]
