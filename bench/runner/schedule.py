"""Runs what a plan still lacks: each cell's tuning, then its seeds, then their probes."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

from bench.results.store import Record, Store
from bench.runner.plan import Cell, Run
from bench.runner.planner import Plan
from bench.runner.timing import estimate
from bench.runner.workers import Workers, death, execute


def shard(cells: list[Cell], seeds: Sequence[int], index: int, count: int) -> dict[Cell, Sequence[int]]:
    """One shard's seeds of each cell. A cell is split only if there are more shards than cells."""
    parts = min(math.ceil(count / len(cells)), len(seeds)) or 1
    shares: dict[Cell, list[int]] = {}
    for number, cell in enumerate(cells):
        for part in range(parts):
            if (number * parts + part) % count == index % count:
                shares.setdefault(cell, []).extend(seeds[part::parts])
    return dict(shares)


class Grid:
    def __init__(
        self, plan: Plan, seeds: Sequence[int], store: Store, part: tuple[int, int] = (0, 1)
    ) -> None:
        self.plan, self.seeds, self.store = plan, seeds, store
        self.shares = shard(plan.cells, seeds, *part)

    def size(self, cell: Cell) -> int:
        return 1 + sum(1 + len(self._probes(cell, seed)) for seed in self.shares[cell])

    def remaining(self, cell: Cell) -> int:
        if not self.store.has(cell.tuning_id):
            return self.size(cell)
        runs = (run for final in self._after(Run(cell)) for run in (final, *self._after(final)))
        return sum(not self.store.has(run.id) for run in runs)

    def estimate(self, workers: Workers, cells: list[Cell]) -> dict[Cell, float]:
        """The seconds that each run of a cell adds to the wait. Variants share one measurement."""
        firsts = {(cell.method, cell.dataset.name): cell for cell in reversed(cells)}
        # A measurement that fails counts as no time: the run itself will record the failure.
        seconds = {
            run.cell: 0 if isinstance(result, BaseException) else result / workers.concurrency(run.cell)
            for run, result in workers.map(estimate, deque(map(Run, firsts.values())))
        }
        return {cell: seconds[firsts[cell.method, cell.dataset.name]] for cell in cells}

    def execute(self, workers: Workers) -> Iterator[tuple[Run, Record]]:
        """Store and yield each run as it ends. What depends on a failed run does not start."""
        queue = deque(run for cell in self.shares for run in self._ready(Run(cell)))
        with self.store.reserve():
            for run, result in workers.map(execute, queue, self.store.models):
                record = run.record(death(result) if isinstance(result, BaseException) else result)
                self.store.save(record)
                if self.store.full:
                    queue.clear()
                elif self.store.has(run.id):
                    queue.extendleft(reversed(self._ready(run)))
                yield run, record
                while queue and self.store.has(queue[0].id):  # another command has done it meanwhile
                    queue.extendleft(reversed(self._ready(queue.popleft())))
        if self.store.full:
            raise self.store.full

    def _ready(self, run: Run) -> list[Run]:
        """The run or, if it is finished, the unfinished runs that can now start."""
        if not self.store.has(run.id):
            return [run]
        return [ready for later in self._after(run) for ready in self._ready(later)]

    def _after(self, run: Run) -> list[Run]:
        cell = run.cell
        if run.stage == "tune" and (tuning := self.store.read(run.id)):
            return [Run(cell, seed, tuning["scores"]) for seed in self.shares[cell]]
        probes = self._probes(cell, run.seed) if run.stage == "final" else []
        return [Run(cell, run.seed, run.tuned, probe) for probe in probes]

    def _probes(self, cell: Cell, seed: int) -> list[Record]:
        return [
            each for each in self.plan.probes.get(cell, []) if each["kind"] != "tsne" or seed == self.seeds[0]
        ]
