"""Sorts runs into cells. A cell's runs differ by seed alone, so only they are ever averaged."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bench.report.results import Results
from bench.report.statistics import Estimate


class Task(NamedTuple):
    """The data that a run trains and is scored on."""

    dataset: str
    features: str
    embedding: str
    split: str
    shots: int

    @property
    def label(self) -> str:
        """The dataset with its features, and whatever else is not the default."""
        details = [self.features]
        details += [self.embedding] if self.embedding != "att" else []
        details += [f"{self.split} split"] if self.split != "proposed" else []
        details += [f"{self.shots}-shot"] if self.shots else []
        return f"{self.dataset} ({', '.join(details)})"

    @property
    def description(self) -> str:
        shots = f", {self.shots}-shot" if self.shots else ""
        return (
            f"{self.dataset}: {self.features} features, {self.embedding} embedding, {self.split} split{shots}"
        )


class Entry(NamedTuple):
    method: str
    variant: str

    @property
    def label(self) -> str:
        return self.method if self.variant == "default" else f"{self.method} ({self.variant})"


class Failure(NamedTuple):
    stage: str
    seed: int
    status: str
    error: str


@dataclass
class Cell:
    entry: Entry
    scores: dict[tuple[str, str, str], dict[int, float]] = field(default_factory=dict)
    """By selection rule, classifier and metric, then by seed."""
    seconds: list[float] = field(default_factory=list)
    hardware: set[str] = field(default_factory=set)
    curves: list[np.ndarray] = field(default_factory=list)
    """One array of (U, S) points for each seed."""
    failures: list[Failure] = field(default_factory=list)

    def by_seed(
        self, metric: str, classifier: str = "calibrated", selection: str = "val"
    ) -> dict[int, float]:
        return self.scores.get((selection, classifier, metric), {})

    def estimate(self, metric: str, classifier: str = "calibrated") -> Estimate | None:
        values = self.by_seed(metric, classifier)
        return Estimate.of(values.values()) if values else None

    @property
    def seeds(self) -> int:
        return len(self.seconds)

    @property
    def trouble(self) -> str:
        """What did not finish, such as "tuning failed" or "2 seeds diverged"."""
        parts = sorted({f"tuning {run.status}" for run in self.failures if run.stage == "tune"})
        for status in ("failed", "diverged"):
            if count := sum(run.stage == "final" and run.status == status for run in self.failures):
                parts.append(f"{_seeds(count)} {status}")
        return ", ".join(parts)


@dataclass(frozen=True)
class Board:
    """The cells that can be ranked against each other."""

    task: Task
    budget: str
    cells: list[Cell]

    @property
    def title(self) -> str:
        return f"{self.task.label}, {self.budget} budget"

    @property
    def objective(self) -> str:
        """H, or T1 where the split has no seen test rows."""
        metrics = {metric for cell in self.cells for _, _, metric in cell.scores}
        return "H" if "H" in metrics or (not metrics and self.task.split != "standard") else "T1"

    def ranked(self) -> list[Cell]:
        objective = self.objective
        scores = [cell.estimate(objective) for cell in self.cells]
        order = np.argsort([-score.mean if score else np.inf for score in scores], kind="stable")
        return [self.cells[index] for index in order]

    def caption(self, selection: str = "val selection", classifier: str = "calibrated classifier") -> str:
        return (
            f"{self.task.description}, {self.budget} budget, {selection}, {classifier}; "
            f"{describe_seeds(self.cells)}."
        )


def describe_seeds(cells: Iterable[Cell]) -> str:
    counts = sorted({cell.seeds for cell in cells if cell.seeds})
    if not counts:
        return "no seed finished"
    if counts == [1]:
        return "1 seed, so no interval"
    span = _seeds(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]} seeds"
    return f"mean ± 95% t-interval over {span}" + (" (no interval for 1 seed)" if counts[0] == 1 else "")


def _seeds(count: int) -> str:
    return "1 seed" if count == 1 else f"{count} seeds"


def collect(results: Results) -> list[Board]:
    """Every board, in an order that does not depend on the order of the files' rows."""
    boards: dict[tuple[Task, str], dict[Entry, Cell]] = defaultdict(dict)
    scores = defaultdict(list)
    for score in results.metrics.itertuples():
        scores[score.run_id].append(score)
    curves = {run_id: rows[["x", "y"]].to_numpy() for run_id, rows in results.curves.groupby("run_id")}
    for run in results.runs.sort_values(["seed", "stage", "run_id"]).itertuples():
        own = scores[run.run_id] if run.stage == "final" else []
        if run.status == "ok" and not own:
            continue
        task = Task(run.dataset, run.features, run.embedding, run.split, int(own[0].shots) if own else 0)
        entry = Entry(run.method, run.variant)
        cell = boards[task, run.budget].setdefault(entry, Cell(entry))
        if run.status != "ok":
            cell.failures.append(Failure(run.stage, int(run.seed), run.status, getattr(run, "error", "")))
            continue
        cell.seconds.append(run.train_seconds)
        cell.hardware.add(f"{run.device} ({run.precision})")
        if run.run_id in curves:
            cell.curves.append(curves[run.run_id])
        for score in own:
            key = (score.selection, score.classifier, score.metric)
            cell.scores.setdefault(key, {})[int(run.seed)] = score.value
    return [
        Board(task, budget, [cells[entry] for entry in sorted(cells)])
        for (task, budget), cells in sorted(boards.items())
    ]
