"""Runs what a plan still lacks. For each cell and seed: the tuning runs, the final run, then the probes."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from bench.results.store import Record, Store
from bench.runner.plan import Plan
from bench.runner.runs import Experiment, Run
from bench.runner.timing import CellStage, final_length, time_run
from bench.runner.workers import Workers, death, execute, failure

type Repeat = tuple[Experiment, int]
"""A cell and a seed. It needs no other repeat."""


class Schedule:
    def __init__(
        self, plan: Plan, seeds: Sequence[int], final: bool, store: Store, shard: tuple[int, int] = (0, 1)
    ) -> None:
        self.plan, self.seeds, self.final, self.store = plan, seeds, final, store
        self.repeats: list[Repeat] = list(product(plan.experiments, seeds))[shard[0] % shard[1] :: shard[1]]
        self.experiments = list(dict.fromkeys(experiment for experiment, _ in self.repeats))

    def size(self, repeat: Repeat) -> int:
        return len(repeat[0].tunings(repeat[1])) + self.final * (1 + len(self._probes(repeat)))

    def remaining(self, repeat: Repeat) -> list[str]:
        """The stage of each run that can start, and of each that waits for them."""
        ready, probes = [run.stage for run in self._ready(repeat)], ["probe"] * len(self._probes(repeat))
        later = {"tune": ["final", *probes] * self.final, "final": probes}
        return ready + later.get(ready[0] if ready else "", [])

    def chosen(self, repeat: Repeat) -> Run | None:
        """The final run, once tuning has ended. A candidate that diverges loses, unless all do."""
        experiment, seed = repeat
        records = {run.candidate: self.store.read(run.id) or {} for run in experiment.tunings(seed)}
        tuned = {name: record["scores"] for name, record in records.items() if "scores" in record}
        ended = all(record.get("status") in ("ok", "diverged") for record in records.values())
        return experiment.final(seed, tuned) if tuned and ended else None

    def costs(self, workers: Workers, experiments: list[Experiment]) -> dict[CellStage, float]:
        """The seconds that each of their runs adds to the wait. Variants share one measurement."""
        firsts = {(each.method, each.dataset.name): each for each in reversed(experiments)}
        trials = deque(each.tunings(self.seeds[0])[0] for each in firsts.values())
        # A measurement that fails counts as no time: the run itself will record the failure.
        seconds = {
            run.experiment: 0
            if isinstance(took, BaseException)
            else took / workers.concurrency(run.experiment)
            for run, took in workers.map(time_run, trials)
        }
        return {
            (each, stage): length * seconds[firsts[each.method, each.dataset.name]]
            for each in experiments
            for stage, length in (("tune", 1), ("final", final_length(each)), ("probe", 1))
        }

    def execute(self, workers: Workers) -> Iterator[tuple[Run, Record]]:
        """Store and yield each run as it ends. What depends on a failed run does not start."""
        queue = deque(run for repeat in self.repeats for run in self._ready(repeat))
        queued = {run.id for run in queue}

        def queue_next(run: Run) -> None:
            fresh = [each for each in self._ready((run.experiment, run.seed)) if each.id not in queued]
            queued.update(each.id for each in fresh)
            queue.extendleft(reversed(fresh))

        with self.store.reserve():
            for run, result in workers.map(execute, queue, self.store.models):
                record = run.record(
                    death(result) if isinstance(result, BaseException) else _vetted(run, result)
                )
                self.store.save(record)
                queue.clear() if self.store.full else queue_next(run)
                yield run, record
                while queue and self.store.has(queue[0].id):  # another command has done it meanwhile
                    queue_next(queue.popleft())
        if self.store.full:
            raise self.store.full

    def _ready(self, repeat: Repeat) -> list[Run]:
        """The unfinished runs that can start."""
        if not (final := self.chosen(repeat)):
            runs = repeat[0].tunings(repeat[1])
        elif self.store.has(final.id):
            runs = [replace(final, probe=probe) for probe in self._probes(repeat)]
        else:
            runs = [final]
        return [run for run in runs if not self.store.has(run.id) and (self.final or run.stage == "tune")]

    def _probes(self, repeat: Repeat) -> list[Record]:
        experiment, seed = repeat
        asked = self.plan.probes.get(experiment.cell, [])
        return [probe for probe in asked if probe["kind"] != "tsne" or seed == self.seeds[0]]


def _vetted(run: Run, result: Record) -> Record:
    """A failure in place of the result, if the method read a file that is not as the command saw it."""
    for name, version in result.get("loads", {}).items():
        if run.experiment.loads.setdefault(name, version) != version:
            return failure(
                RuntimeError(f"{name} has changed since the command started, or differs on the worker")
            )
    return result
