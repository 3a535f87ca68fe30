"""Worker processes, and their shares of the machine's devices."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any, Self

import torch
from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from bench.engine.device import Compute
from bench.runner import worker
from bench.runner.plan import Cell, Run

_SMALL = (
    4_000_000  # feature values; below this a quick run gains nothing from a second thread or a whole card
)
_MAX_THREADS = 8
_SMALL_RUNS_PER_CARD = 4


class Pool:
    """Each worker is a joblib executor of its own, so that a crash takes one run with it and no more."""

    def __init__(self, compute: Compute, jobs: int | None) -> None:
        self.compute, self.jobs = compute, jobs
        cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        devices = cards if compute.device == "cuda" else [compute.device]
        self.per_device = -(-(jobs or 0) // len(devices))
        self.capacity = max(self.per_device, _SMALL_RUNS_PER_CARD if compute.cuda else cpu_count())
        self.free = dict.fromkeys(devices, self.capacity)
        self.idle: dict[str, list[ProcessPoolExecutor]] = {device: [] for device in devices}
        self.busy: dict[Future[Any], tuple[Run, str, ProcessPoolExecutor]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        working = [executor for _, _, executor in self.busy.values()]
        for executor in working + [executor for group in self.idle.values() for executor in group]:
            executor.shutdown(kill_workers=True)

    def share(self, cell: Cell) -> int:
        """How much of a device a run takes: on a CPU, its threads. The rest of the grid has no say."""
        if cell.budget == "quick" and cell.dataset.feature_values < _SMALL:
            return 1
        return min(self.capacity // (self.per_device or 1), _MAX_THREADS)

    def concurrency(self, cell: Cell) -> int:
        """How many such runs go at once."""
        return min(
            self.jobs or self.capacity * len(self.free), self.capacity // self.share(cell) * len(self.free)
        )

    def map(
        self, work: Callable[[Run, Compute, int], Any], queue: deque[Run]
    ) -> Iterator[tuple[Run, Future[Any]]]:
        """Yield each run as it ends. The caller may add to `queue` meanwhile."""
        while queue or self.busy:
            while queue and self._start(work, queue[0]):
                queue.popleft()
            for future in wait(self.busy, return_when=FIRST_COMPLETED).done:
                run, device, executor = self.busy.pop(future)
                self.free[device] += self.share(run.cell)
                if isinstance(future.exception(), BrokenProcessPool):
                    executor.shutdown(kill_workers=True)
                else:
                    self.idle[device].append(executor)
                yield run, future

    def _start(self, work: Callable[[Run, Compute, int], Any], run: Run) -> bool:
        device, share = max(self.free, key=self.free.__getitem__), self.share(run.cell)
        if self.free[device] < share or len(self.busy) == self.jobs:
            return False
        self.free[device] -= share
        idle = self.idle[device]
        executor = (
            idle.pop() if idle else ProcessPoolExecutor(1, initializer=worker.start, initargs=(os.getpid(),))
        )
        future = executor.submit(
            work, run, replace(self.compute, device=device), 1 if self.compute.cuda else share
        )
        self.busy[future] = run, device, executor
        return True
