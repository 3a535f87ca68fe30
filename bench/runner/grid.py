"""Runs what a grid still lacks: each cell's tuning, then its seeds."""

from collections import deque
from collections.abc import Iterator, Sequence

from bench.runner import worker
from bench.runner.plan import Cell, Run
from bench.runner.pool import Pool
from bench.runner.store import Record, Store, new_record


class Grid:
    def __init__(self, cells: list[Cell], seeds: Sequence[int], store: Store) -> None:
        self.cells, self.seeds, self.store = cells, seeds, store

    def ready(self, cell: Cell) -> list[Run]:
        """The cell's unfinished runs that can start now."""
        if not (tuning := self.store.finished(Run(cell))):
            return [Run(cell)]
        finals = (Run(cell, seed, tuning["scores"]) for seed in self.seeds)
        return [run for run in finals if not self.store.finished(run)]

    def remaining(self, cell: Cell) -> int:
        return len(self.ready(cell)) if self.store.finished(Run(cell)) else 1 + len(self.seeds)

    def estimate(self, pool: Pool) -> dict[Cell, float]:
        """The seconds that each run of an unfinished cell adds to the wait."""
        queue = deque(Run(cell) for cell in self.cells if self.remaining(cell))
        # A measurement that fails counts as no time: the run itself will record the failure.
        return {
            run.cell: 0 if future.exception() else future.result() / pool.concurrency(run.cell)
            for run, future in pool.map(worker.estimate, queue)
        }

    def execute(self, pool: Pool) -> Iterator[tuple[Run, Record]]:
        """Store and yield each run as it ends. A failed tuning run leaves its cell's seeds unstarted."""
        queue = deque(run for cell in self.cells for run in self.ready(cell))
        for run, future in pool.map(worker.execute, queue):
            if error := future.exception():
                record = new_record(
                    run, status="failed", error=f"the worker died ({type(error).__name__})", log=str(error)
                )
            else:
                record = future.result()
            self.store.save(record)
            if run.stage == "tune" and record["status"] == "ok":
                queue.extendleft(reversed(self.ready(run.cell)))
            yield run, record
