"""Worker processes, and their shares of the machine's devices."""

import os
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import torch
from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from bench.engine.device import Compute
from bench.runner import worker
from bench.runner.plan import Cell, Run

_SMALL = 4_000_000
"""Feature values. Below this a quick run gains nothing from a second thread or a whole card."""
_MAX_THREADS = 8
_SMALL_RUNS_PER_CARD = 4


class Workers(Protocol):
    """Where runs execute: this machine, or a cluster."""

    place: str
    precision: str

    def concurrency(self, cell: Cell) -> int:
        """How many such runs go at once."""

    def map(
        self, work: worker.Work, queue: deque[Run], models: Path | None = None
    ) -> Iterator[tuple[Run, Any]]:
        """Yield each run as it ends, with its result or what ended it. `queue` may change meanwhile."""

    def close(self) -> None: ...


def threads_for(cell: Cell, available: int) -> int:
    """The rest of the grid has no say, so that it cannot change a run's rounding."""
    small = cell.budget == "quick" and cell.dataset.feature_values < _SMALL
    return 1 if small else min(available, _MAX_THREADS)


class Pool:
    """Each worker is a joblib executor of its own, so that a crash takes one run with it and no more."""

    def __init__(self, compute: Compute, jobs: int | None) -> None:
        # joblib replaces a worker that has grown between runs, which costs no run.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")
        self.compute, self.jobs = compute, jobs
        self.place, self.precision = compute.device, compute.precision
        cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        devices = cards if compute.device == "cuda" else [compute.device]
        self.per_device = -(-(jobs or 0) // len(devices))
        self.capacity = max(self.per_device, _SMALL_RUNS_PER_CARD if compute.cuda else cpu_count())
        self.free = dict.fromkeys(devices, self.capacity)
        self.idle: dict[str, list[ProcessPoolExecutor]] = {device: [] for device in devices}
        self.busy: dict[Future[Any], tuple[Run, str, ProcessPoolExecutor]] = {}

    def close(self) -> None:
        working = [executor for _, _, executor in self.busy.values()]
        for executor in working + [executor for group in self.idle.values() for executor in group]:
            executor.shutdown(kill_workers=True)

    def share(self, cell: Cell) -> int:
        """How much of a device a run takes: on a CPU, its threads."""
        return threads_for(cell, self.capacity // (self.per_device or 1))

    def concurrency(self, cell: Cell) -> int:
        return min(
            self.jobs or self.capacity * len(self.free), self.capacity // self.share(cell) * len(self.free)
        )

    def map(
        self, work: worker.Work, queue: deque[Run], models: Path | None = None
    ) -> Iterator[tuple[Run, Any]]:
        while queue or self.busy:
            while queue and self._start(work, queue[0], models):
                queue.popleft()
            for future in wait(self.busy, return_when=FIRST_COMPLETED).done:
                run, device, executor = self.busy.pop(future)
                self.free[device] += self.share(run.cell)
                result = future.exception() or future.result()
                # A CUDA error spoils its process for good.
                spoiled = self.compute.cuda and isinstance(result, dict) and result["status"] == "failed"
                if spoiled or future.exception():
                    executor.shutdown(kill_workers=True)
                else:
                    self.idle[device].append(executor)
                yield run, result

    def _start(self, work: worker.Work, run: Run, models: Path | None) -> bool:
        device, share = max(self.free, key=self.free.__getitem__), self.share(run.cell)
        if self.free[device] < share or len(self.busy) == self.jobs:
            return False
        idle, threads = self.idle[device], 1 if self.compute.cuda else share
        executor = idle.pop() if idle else self._executor()
        try:
            future = executor.submit(
                worker.Job.of(work, run), replace(self.compute, device=device), threads, models
            )
        except BrokenProcessPool:  # killed while idle, which is no fault of this run
            return self._start(work, run, models)
        self.free[device] -= share
        self.busy[future] = run, device, executor
        return True

    def _executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, initializer=worker.start, initargs=(os.getpid(),))
