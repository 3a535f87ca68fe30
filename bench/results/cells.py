"""Sorts runs into cells, and cells into studies and boards. Only the runs of one cell are ever averaged."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from bench import studies
from bench.errors import InputError
from bench.results.read import FIX, Results
from bench.results.statistics import Estimate, describe_seeds
from bench.schema import Data, counted, method_label


def caption_of(data: Data, budget: str, rules: str, counts: Iterable[int]) -> str:
    """`counts` are the seeds of each number under it."""
    return f"{data.description}, {budget} budget, {rules}; {describe_seeds(counts)}."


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


@dataclass(frozen=True)
class Board:
    data: Data
    budget: str
    cells: list[Cell]

    @property
    def title(self) -> str:
        return self.data.title(self.budget)

    @property
    def name(self) -> str:
        """For the files of its tables and figures."""
        return f"{self.data.label} {self.budget}"

    @property
    def objective(self) -> str:
        """H, or T1 where the split has no seen test rows."""
        metrics = {metric for cell in self.cells for _, _, metric in cell.scores}
        return "H" if "H" in metrics or (not metrics and self.data.split != "standard") else "T1"

    def ranked(self) -> list[Cell]:
        objective = self.objective
        return sorted(self.cells, key=lambda c: -score.mean if (score := c.estimate(objective)) else math.inf)

    def caption(self, rules: str = "val selection, calibrated classifier") -> str:
        return caption_of(self.data, self.budget, rules, (cell.seeds for cell in self.cells))


def boards_of(cells: Iterable[Cell]) -> list[Board]:
    unique = {cell.key: cell for cell in cells}
    return [
        Board(data, budget, [unique[key] for key in keys])
        for (data, budget), keys in groupby(sorted(unique), lambda key: (key.data, key.budget))
    ]


class Planned(NamedTuple):
    row: str
    changes: str
    setting: str
    x: str
    cell: Cell


@dataclass(frozen=True)
class Plans:
    results: Results
    cells: dict[Key, Cell]
    """With the planned cells that have no run."""
    lines: dict[str, list[Planned]]
    """By study."""

    @classmethod
    def read(cls, folder: Path) -> "Plans":
        results = Results(folder)
        cells, lines = collect(results), defaultdict(list)
        for line in results.studies.itertuples():
            key = Key.of(line, line.shots)
            cell = cells.setdefault(key, Cell(key))
            if not cell.runs:
                cell.note = max(cell.note, line.note)
            lines[line.study].append(Planned(line.row, line.changes, line.setting, line.x, cell))
        return cls(results, {key: cells[key] for key in sorted(cells)}, dict(lines))

    def cells_of(self, study: str) -> list[Cell]:
        """The main study also has the cells that no study planned."""
        keys = {line.cell.key for line in self.lines.get(study, [])}
        if study == studies.MAIN:
            keys |= self.cells.keys() - {line.cell.key for lines in self.lines.values() for line in lines}
        return [self.cells[key] for key in sorted(keys)]

    def definitions(self) -> list[studies.Study]:
        """The built-in studies but the main one, run or not, then the user's."""
        built_in = studies.built_in()
        own = [self._own(name) for name in sorted(self.lines) if name not in built_in]
        return [study for study in built_in.values() if study.name != studies.MAIN] + own

    def _own(self, name: str) -> studies.Study:
        folder = self.results.folder
        path = folder / "studies" / f"{name}.toml"
        if path.stem != name:
            raise InputError(f"{folder / 'studies.csv'}: the study {name!r} is not a file's name. {FIX}")
        if not path.is_file():
            raise InputError(
                f"{path}: no such file, but studies.csv lists this study. "
                "Copy its definition there, or run it again with `bench run --study FILE`."
            )
        return studies.read(path)
