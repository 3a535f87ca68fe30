"""What a worker process does with a run."""

import gc
import logging
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from bench import registry
from bench.engine.device import Compute
from bench.errors import DivergedError
from bench.protocol import probes
from bench.runner import provenance
from bench.runner.plan import Run, code_of
from bench.runner.store import Record

Work = Callable[[Run, Compute, Path | None], Any]
"""The last argument is the folder of models."""


@dataclass(frozen=True)
class Job:
    """A run in transit. It stays pickled until the worker has loaded the plugin that defines its method."""

    work: Work
    plugin: registry.Plugin | None
    run: bytes

    @classmethod
    def of(cls, work: Work, run: Run) -> Self:
        return cls(work, registry.plugin_of(run.cell.method), pickle.dumps(run))

    def __call__(self, compute: Compute, threads: int, models: Path | None) -> Any:
        torch.set_num_threads(threads)
        if self.plugin:
            self.plugin.load()
        run = pickle.loads(self.run)
        code_of(run.cell.method)  # now, while the files still hold what was imported
        return self.work(run, compute, models)


def start(parent: int) -> None:
    """Leave interrupts to the parent, and exit when it has gone."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    logging.basicConfig(format="%(message)s")
    gc.freeze()  # joblib collects after each task, which would walk all of PyTorch's objects


def execute(run: Run, compute: Compute, models: Path | None) -> Record:
    """The run's part of its record. No exception escapes."""
    maker, began = provenance.provenance(compute), time.perf_counter()
    provenance.reset_peak_memory()
    try:
        result = {"status": "ok", **_measure(run, compute, models)}
    except DivergedError as error:
        result = {"status": "diverged", "error": str(error), "log": traceback.format_exc()}
    except (Exception, SystemExit) as error:
        result = _failure(f"{type(error).__name__}: {error}", error)
    costs = {
        "total_seconds": round(time.perf_counter() - began, 2),
        "peak_memory_mb": provenance.peak_memory_mb(),
    }
    return result | costs | maker


def death(error: BaseException) -> Record:
    """In place of `execute`'s result, for a run whose worker never returned one."""
    return _failure(f"the worker crashed, was killed or ran out of memory ({type(error).__name__})", error)


def _failure(summary: str, error: BaseException) -> Record:
    log = "".join(traceback.format_exception(error))
    return {"status": "failed", "error": summary.partition("\n")[0], "log": log}


def _measure(run: Run, compute: Compute, models: Path | None) -> Record:
    if code_of(run.cell.method) != run.cell.code:
        raise RuntimeError("the worker has other code for this method than the command started with")
    experiment = run.cell.experiment(compute, models)
    if run.probe and run.tuned:
        return {"probe": run.probe, "rows": probes.measure(experiment, run.seed, run.tuned, run.probe)}
    outcome = experiment.evaluate(run.seed, run.tuned)
    return {
        "steps": outcome.history.steps,
        "train_seconds": round(outcome.history.seconds, 2),
        "scores": outcome.scores,
        "seen_unseen": outcome.curves,
        "losses": outcome.history.curves,
    }
