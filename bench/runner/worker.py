"""What a worker process does with a run."""

import gc
import logging
import math
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from bench.engine.classifiers import Softmax
from bench.engine.device import Compute
from bench.engine.stopwatch import Stopwatch
from bench.engine.trainer import CHECKPOINTS
from bench.errors import DivergedError
from bench.model import Model
from bench.protocol.scoring import candidates, classifier_kinds, evaluate, synthetic_counts
from bench.runner.plan import Run
from bench.runner.store import Record, new_record


def start(parent: int) -> None:
    """Leave interrupts to the parent, and exit when it has gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    logging.basicConfig(format="%(message)s")
    gc.freeze()  # joblib collects after each task, which would walk all of PyTorch's objects


def execute(run: Run, compute: Compute, threads: int) -> Record:
    torch.set_num_threads(threads)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak that VmHWM reports
    cell, began = run.cell, time.perf_counter()
    result: dict[str, Any]
    try:
        outcome = evaluate(cell.method, cell.settings, cell.dataset, run.seed, compute, run.tuned)
        result = {
            "status": "ok",
            "steps": outcome.history.steps,
            "train_seconds": round(outcome.history.seconds, 2),
            "scores": outcome.scores,
            "seen_unseen": outcome.curves,
            "losses": outcome.history.curves,
        }
    except DivergedError as error:
        result = {"status": "diverged", "error": str(error)}
    except Exception as error:
        result = {
            "status": "failed",
            "error": f"{type(error).__name__}: {error}",
            "log": traceback.format_exc(),
        }
    return new_record(
        run,
        **result,
        settings=asdict(cell.settings),
        total_seconds=round(time.perf_counter() - began, 2),
        peak_memory_mb=_peak_memory_mb(),
        device=compute.device,
        threads=threads,
        torch_version=str(torch.__version__),
    )


def estimate(run: Run, compute: Compute, threads: int) -> float:
    """The seconds that one of the cell's runs will take, from a few steps and one softmax epoch."""
    torch.set_num_threads(threads)
    cell, split = run.cell, run.cell.dataset.tuning
    fits = list(candidates(cell.method, cell.settings).values())
    model = Model(cell.method, fits[0], split, compute)
    stopwatch, began = Stopwatch(model.method, compute, warm_up=1, repeats=3), time.perf_counter()
    model.method.fit(model.data, stopwatch)
    training = stopwatch.history.seconds + time.perf_counter() - began

    task = model.task(split.embeddings[split.unseen_classes], 1, generalized=True)
    softmax = Softmax(len(task.embeddings), model.data.features.shape[1], len(model.data)).to(compute.device)
    softmax.epochs, began = 2, time.perf_counter()
    softmax.fit(task, model.data.features, model.data.labels)
    compute.synchronise()
    per_row = (time.perf_counter() - began) / len(model.data) * Softmax.epochs / softmax.epochs
    kind = classifier_kinds(cell.method, cell.settings)["calibrated"]
    count = 0 if kind == "own" else synthetic_counts(kind, cell.settings, cell.dataset)[-1] or 0
    rows = len(model.data) * (kind != "own") + count * len(split.unseen_classes)
    scoring = per_row * rows * (len(CHECKPOINTS) if stopwatch.step_seconds else 1)
    growth = (
        1 if getattr(cell.settings, "epoch_steps", None) else len(cell.dataset.train_rows) / len(model.data)
    )
    return len(fits) * (training * growth + scoring)


def _peak_memory_mb() -> int | None:
    if sys.platform != "linux":
        return None
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return math.ceil(int(status["VmHWM"].split()[0]) / 1024) if "VmHWM" in status else None
