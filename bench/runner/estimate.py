"""How long a run will take, from a few of its steps."""

import time
from pathlib import Path

from bench.engine.classifiers import Softmax
from bench.engine.device import Compute
from bench.engine.stopwatch import Stopwatch
from bench.engine.trainer import CHECKPOINTS
from bench.model import Model
from bench.protocol.scoring import candidates, synthetic_counts
from bench.runner.plan import Run


def estimate(run: Run, compute: Compute, models: Path | None) -> float:
    """Seconds: each stage's length times its step, plus the classifiers' rows times a short fit's pace."""
    cell, split = run.cell, run.cell.dataset.tuning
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
