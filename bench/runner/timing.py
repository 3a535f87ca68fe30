"""How long a step, a run and a plan take."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from bench.data.dataset import Dataset
from bench.data.splits import fold_sizes
from bench.engine.classifiers import BATCH, Softmax
from bench.engine.device import Compute
from bench.engine.stopwatch import Stopwatch
from bench.engine.trainer import CHECKPOINTS
from bench.errors import ReplayError
from bench.method import Method
from bench.model.scaled import Model
from bench.protocol.predictions import GZSL
from bench.protocol.tuning import candidates, counts, kinds
from bench.registry import origin, preset
from bench.runner.runs import Experiment, Run
from bench.settings import TrainingSettings


class Timing(TypedDict):
    method: str
    step_ms: float
    reference_step_ms: float


def time_method(
    method: type[Method], dataset: Dataset, compute: Compute, budget: str = "paper", repeats: int = 11
) -> Timing | None:
    """Medians. None for a method that takes no steps. A CUDA graph must train as its eager step does."""
    settings, *_ = candidates(method, preset(method, budget, dataset.name, dataset.feature_name)).values()

    def trained(compute: Compute, repeats: int, eager: bool = False) -> tuple[Model, Stopwatch]:
        with origin(method).running(), compute.seeded(0):
            model = Model.of(method, settings, dataset, compute)
            model.method.fit(model.data, stopwatch := Stopwatch(model.method, compute, 2, repeats, eager))
        return model, stopwatch

    def milliseconds(compute: Compute, repeats: int) -> float | None:
        seconds = trained(compute, repeats * (10 if compute.cuda else 1))[1].step_seconds
        return seconds and round(1000 * seconds, 2)

    if not (fast := milliseconds(compute, repeats)):
        return None
    if compute.cuda:
        replayed, eager = (trained(compute, 3, eager)[0].method.state_dict() for eager in (False, True))
        apart = (name for name in eager if not replayed[name].allclose(eager[name], rtol=1e-4, atol=1e-6))
        if name := next(apart, None):
            raise ReplayError(f"{method.name}: its CUDA graph and its eager step train {name} differently.")
    plain = milliseconds(Compute(compute.device, "fp32", reference=True), min(3, repeats))
    return Timing(method=method.name, step_ms=fast, reference_step_ms=plain) if plain else None


def time_run(run: Run, compute: Compute, models: Path | None) -> float:
    """Seconds: each stage's length times its step, plus the softmaxes' steps at a short fit's pace."""
    training, split = run.training(compute), run.split
    with origin(training.method).running():
        model = Model.of(training.method, training.settings, split, compute)
        stopwatch, began = Stopwatch(model.method, compute, warm_up=1, repeats=3), time.perf_counter()
        model.method.fit(model.data, stopwatch)
    seconds = stopwatch.history.seconds or time.perf_counter() - began
    if "own" in kinds(training.method, training.settings)["calibrated"]:
        return seconds
    task, rows = model.task(split.embeddings[split.unseen_classes], 1, generalized=True), model.data
    began = time.perf_counter()
    Softmax.trained(task, rows.features, rows.labels, level=2)
    compute.synchronise()
    per_row = (time.perf_counter() - began) / 2 / max(len(rows), BATCH)
    total = len(rows) + (counts("softmax", GZSL, training.settings, split)[0] or 0) * len(
        split.unseen_classes
    )
    epochs = training.settings.softmax_epochs or Softmax.levels(total)[-1] or 0
    # All of a checkpoint's classifiers take about twice the time of its largest.
    return seconds + 2 * per_row * total * epochs * (len(CHECKPOINTS) if stopwatch.step_seconds else 1)


def final_length(experiment: Experiment) -> float:
    """A final run's steps over a tuning run's. It has more rows, so its epochs may be longer."""
    settings, dataset = experiment.settings, experiment.dataset
    if not isinstance(settings, TrainingSettings):
        return 1
    tuning_rows = max(1, round(fold_sizes(dataset)[0]))
    return settings.steps(len(dataset.train_rows), 1) / settings.steps(tuning_rows, 1)


type CellStage = tuple[Experiment, str]
"""Its runs take about the same time."""


class Forecast:
    """The estimate for the runs ahead, scaled by how the finished runs compared with theirs."""

    def __init__(self, ahead: Iterable[CellStage], costs: Mapping[CellStage, float]) -> None:
        """`ahead` has an entry for each run."""
        self._costs = costs
        self._ahead = sum(costs[each] for each in ahead)
        # As if a tenth of the grid had kept to its estimate, or one short run would set the pace.
        self._expected = self._spent = self._ahead / 10

    @property
    def seconds(self) -> float:
        return max(0, self._ahead) * (self._spent / self._expected if self._expected else 1)

    def finish(self, run: CellStage, seconds: float) -> None:
        self.drop(run)
        self._expected += self._costs[run]
        self._spent += seconds

    def drop(self, run: CellStage) -> None:
        """For a run that failed or began from a stored training, which says nothing about the pace."""
        self._ahead -= self._costs[run]
