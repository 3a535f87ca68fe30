"""Worker processes: what one does with a run, and their shares of the machine's devices."""

import gc
import logging
import os
import pickle
import signal
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

import cloudpickle
import torch
from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from bench import registry
from bench.engine.device import Compute, allows_one_process, working_cards
from bench.errors import DivergedError
from bench.registry.live import is_live
from bench.registry.plugins import Plugin
from bench.results.store import Record
from bench.runner import provenance
from bench.runner.runs import Experiment, Run

Work = Callable[[Run, Compute, Path | None], Any]
"""The last argument is the folder of models."""


@dataclass(frozen=True)
class Job:
    """A run in transit. It stays pickled until the worker has loaded the plugin that defines its method."""

    work: Work
    plugin: Plugin | None
    run: bytes
    live_code: str | None
    """Of a method from a notebook, which travels whole."""

    @classmethod
    def of(cls, work: Work, run: Run) -> Self:
        origin = registry.origin(run.experiment.method)
        origin.activate()
        return cls(
            work, origin.plugin, cloudpickle.dumps(run), origin.digest if is_live(origin.module) else None
        )

    def __call__(self, compute: Compute, threads: int, models: Path | None) -> Any:
        torch.set_num_threads(threads)
        registry.methods()
        if self.plugin:
            registry.load(self.plugin)
        run = pickle.loads(self.run)
        if self.live_code:
            registry.adopt(run.experiment.method, self.live_code)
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
    origin, began = registry.origin(run.experiment.method), time.perf_counter()
    maker: Record = {"device": compute.device}
    try:
        maker = provenance.provenance(compute)
        provenance.reset_peak_memory(compute)
        if origin.digest != run.experiment.code:
            raise RuntimeError(
                "the worker has other code for this method than the command started with. "
                "On a cluster, copy the method's files to the workers and restart them"
            )
        result = {"status": "ok", **run.perform(compute, models), "loads": origin.loads}
    except DivergedError as error:
        result = failure(error, str(error)) | {"status": "diverged"}
    except (Exception, SystemExit) as error:
        result = failure(error)
    costs = {
        "total_seconds": round(time.perf_counter() - began, 2),
        "peak_memory_mb": provenance.peak_memory_mb(),
    }
    if compute.cuda:
        with suppress(RuntimeError):  # the card's own failure is already in the result
            costs["peak_card_memory_mb"] = provenance.peak_card_memory_mb(compute)
            gc.collect()
            torch.cuda.empty_cache()  # or an idle worker would keep memory from the next run on its card
    return result | costs | maker


def death(error: BaseException) -> Record:
    """In place of `execute`'s result, for a run whose worker never returned one."""
    if isinstance(error, BrokenProcessPool | ConnectionError):
        return failure(error, f"the worker crashed, was killed or ran out of memory ({type(error).__name__})")
    return failure(error, f"the worker could not load the method ({type(error).__name__}: {error})")


def failure(error: BaseException, summary: str = "") -> Record:
    summary, log = summary or f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error))
    return {"status": "failed", "error": summary.partition("\n")[0], "log": log}


_SMALL = 4_000_000
"""Feature values. Below this a quick run gains nothing from a second thread or a whole card."""
_MAX_THREADS = 8
_SMALL_RUNS_PER_CARD = 4


class Workers(Protocol):
    """Where runs execute: this machine, or a cluster."""

    place: str
    precision: str

    def concurrency(self, experiment: Experiment) -> int:
        """How many such runs go at once."""

    def map(self, work: Work, queue: deque[Run], models: Path | None = None) -> Iterator[tuple[Run, Any]]:
        """Yield each run as it ends, with its result or what ended it. `queue` may change meanwhile."""

    def close(self) -> None: ...


def threads_for(experiment: Experiment, available: int) -> int:
    """The rest of the grid has no say, so that it cannot change a run's rounding."""
    small = experiment.cell.budget == "quick" and experiment.dataset.feature_values < _SMALL
    return 1 if small else min(available, _MAX_THREADS)


class Pool:
    """Each worker is a joblib executor of its own, so that a crash takes one run with it and no more."""

    def __init__(self, compute: Compute, jobs: int | None) -> None:
        # joblib replaces a worker that has grown between runs, which costs no run.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")
        devices = working_cards()[0] if compute.device == "cuda" else [compute.device]
        # Each worker keeps a core busy, so more would only take turns.
        most = 1 if compute.cuda and allows_one_process() else max(1, cpu_count() // len(devices))
        self.compute, self.jobs = compute, jobs and min(jobs, most * len(devices))
        self.place, self.precision = compute.device, compute.precision
        self.per_device = -(-(self.jobs or 0) // len(devices))
        self.capacity = max(self.per_device, min(most, _SMALL_RUNS_PER_CARD) if compute.cuda else most)
        self.free = dict.fromkeys(devices, self.capacity)
        self.idle: dict[str, list[ProcessPoolExecutor]] = {device: [] for device in devices}
        self.busy: dict[Future[Any], tuple[Run, str, ProcessPoolExecutor]] = {}

    def close(self) -> None:
        working = [executor for _, _, executor in self.busy.values()]
        for executor in working + [executor for group in self.idle.values() for executor in group]:
            executor.shutdown(kill_workers=True)

    def share(self, experiment: Experiment) -> int:
        """How much of a device a run takes: on a CPU, its threads."""
        return threads_for(experiment, self.capacity // (self.per_device or 1))

    def concurrency(self, experiment: Experiment) -> int:
        return min(
            self.jobs or self.capacity * len(self.free),
            self.capacity // self.share(experiment) * len(self.free),
        )

    def map(self, work: Work, queue: deque[Run], models: Path | None = None) -> Iterator[tuple[Run, Any]]:
        while queue or self.busy:
            while queue and self._start(work, queue[0], models):
                queue.popleft()
            for future in wait(self.busy, return_when=FIRST_COMPLETED).done:
                run, device, executor = self.busy.pop(future)
                self.free[device] += self.share(run.experiment)
                result = future.exception() or future.result()
                # A CUDA error spoils its process for good.
                spoiled = self.compute.cuda and isinstance(result, dict) and result["status"] == "failed"
                if spoiled or future.exception():
                    executor.shutdown(kill_workers=True)
                else:
                    self.idle[device].append(executor)
                yield run, result

    def _start(self, work: Work, run: Run, models: Path | None) -> bool:
        device, share = max(self.free, key=self.free.__getitem__), self.share(run.experiment)
        if self.free[device] < share or len(self.busy) == self.jobs:
            return False
        idle, threads = self.idle[device], 1 if self.compute.cuda else share
        executor = idle.pop() if idle else self._executor()
        try:
            future = executor.submit(Job.of(work, run), replace(self.compute, device=device), threads, models)
        except BrokenProcessPool:  # killed while idle, which is no fault of this run
            return self._start(work, run, models)
        self.free[device] -= share
        self.busy[future] = run, device, executor
        return True

    def _executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, initializer=start, initargs=(os.getpid(),))
