"""Sorts runs into cells. A cell's runs differ by seed alone, so only they are ever averaged."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bench.naming import counted, method_label, split_details
from bench.report.results import Results
from bench.report.statistics import Estimate, describe_seeds


class Data(NamedTuple):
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
        details += split_details(self.split, self.shots)
        return f"{self.dataset} ({', '.join(details)})"

    def title(self, budget: str) -> str:
        return f"{self.label}, {budget} budget"

    def caption(self, budget: str, rules: str, counts: Iterable[int]) -> str:
        """`counts` are the seeds of each number under it."""
        return f"{self.description}, {budget} budget, {rules}; {describe_seeds(counts)}."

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
        return method_label(*self)


class Key(NamedTuple):
    data: Data
    budget: str
    entry: Entry

    @classmethod
    def of(cls, line: Any, shots: float) -> "Key":
        data = Data(line.dataset, line.features, line.embedding, line.split, int(shots))
        return cls(data, line.budget, Entry(line.method, line.variant))

    @property
    def title(self) -> str:
        return self.data.title(self.budget)


class Failure(NamedTuple):
    stage: str
    seed: int
    status: str
    error: str


@dataclass
class Cell:
    key: Key
    runs: dict[str, int] = field(default_factory=dict)
    """The seed of each finished final run, by its id."""
    scores: dict[tuple[str, str, str], dict[int, float]] = field(default_factory=dict)
    """By selection rule, classifier and metric, then by seed."""
    choices: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict)
    """The checkpoint and synthetic count that tuning chose, by classifier and metric."""
    seconds: list[float] = field(default_factory=list)
    hardware: set[str] = field(default_factory=set)
    failures: list[Failure] = field(default_factory=list)
    note: str = ""
    """Why it cannot run."""

    @property
    def entry(self) -> Entry:
        return self.key.entry

    def by_seed(
        self, metric: str, classifier: str = "calibrated", selection: str = "val"
    ) -> dict[int, float]:
        return self.scores.get((selection, classifier, metric), {})

    def estimate(self, metric: str, classifier: str = "calibrated") -> Estimate | None:
        values = self.by_seed(metric, classifier)
        return Estimate.of(values.values()) if values else None

    @property
    def seeds(self) -> int:
        return len(self.runs)

    @property
    def absence(self) -> str:
        """The word that stands for its scores, if it has none."""
        if self.runs:
            return ""
        return self.failures[0].status if self.failures else "cannot run" if self.note else "missing"

    @property
    def trouble(self) -> str:
        """What did not finish, such as "tuning failed" or "2 seeds diverged"."""
        parts = sorted({f"tuning {run.status}" for run in self.failures if run.stage == "tune"})
        for status in ("failed", "diverged"):
            if count := sum(run.stage == "final" and run.status == status for run in self.failures):
                parts.append(f"{counted(count, 'seed')} {status}")
        return ", ".join(parts) or self.note


def collect(results: Results) -> dict[Key, Cell]:
    """Every cell with a final or a failed run, in an order that does not depend on the files'."""
    scores = defaultdict(list)
    columns = ["run_id", "shots", "selection", "classifier", "metric", "value", "checkpoint", "synthetic"]
    for run_id, *score in zip(*(results.metrics[name].tolist() for name in columns), strict=True):
        scores[run_id].append(score)
    cells: dict[Key, Cell] = {}
    for run in _in_order(results.runs.itertuples()):
        own = scores[run.run_id] if run.stage == "final" else []
        if run.status == "ok" and not own:
            continue
        key, seed = Key.of(run, own[0][0] if own else run.shots), int(run.seed)
        cell = cells.setdefault(key, Cell(key))
        if run.status != "ok":
            cell.failures.append(Failure(run.stage, seed, run.status, run.error))
            continue
        cell.runs[run.run_id] = seed
        cell.seconds.append(run.train_seconds)
        cell.hardware.add(f"{run.device} ({run.precision})")
        for _, selection, classifier, metric, value, checkpoint, synthetic in own:
            cell.scores.setdefault((selection, classifier, metric), {})[seed] = value
            if selection == "val":
                cell.choices[classifier, metric] = (checkpoint, synthetic)
    return {key: cells[key] for key in sorted(cells)}


def _in_order(runs: Iterable[Any]) -> list[Any]:
    return sorted(runs, key=lambda run: (run.seed, run.stage, run.run_id))
