"""Sorts the CSVs' runs into cells, and cells into studies and boards."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, groupby
from typing import Any, NamedTuple, Self

import numpy as np

from bench import studies
from bench.errors import InputError
from bench.results.read import FIX, ResultFiles
from bench.results.statistics import Estimate, Sample, describe
from bench.schema import DATASET, OUTSIDE, PROTOCOL, Cell, Data, counted, pool_mark
from bench.studies import published

COLLAPSE = 0.1
"""A run has collapsed onto the seen classes when U is under this share of S."""


class Terms(NamedTuple):
    """What cells must share to stand in one table."""

    age: int
    """Protocols before today's. It comes first, so that today's results do."""
    data: Data
    budget: str
    pool: str = "none"
    earlier: str = ""
    """The version of the data, if a later command had another."""
    search: int = 1
    scores: str = "test"

    @property
    def protocol(self) -> int:
        return PROTOCOL - self.age

    @property
    def marks(self) -> list[str]:
        marks = [
            pool_mark(self.pool),
            f"earlier {self.earlier}" * bool(self.earlier),
            f"best of {self.search} candidates" * (self.search > 1),
            "validation scores" * (self.scores != "test"),
            "first protocol" * (self.protocol == 1),
        ]
        return list(filter(None, marks))

    @property
    def effort(self) -> str:
        return "outside runs" if self.budget == OUTSIDE else f"{self.budget} budget"

    @property
    def title(self) -> str:
        return ", ".join([self.data.label, self.effort, *self.marks])

    @property
    def description(self) -> str:
        return ", ".join([self.data.description, self.effort, *self.marks])

    @property
    def name(self) -> str:
        """For a file, which later results of the same data take over."""
        return f"{self.data.label} {self.name_without_data}"

    @property
    def name_without_data(self) -> str:
        details = f" {self.pool} pool" * (self.pool != "none") + f" search {self.search}" * (self.search > 1)
        return f"{self.budget}{details}"

    def untestable(self, gap: Estimate) -> str:
        """Why a difference decides nothing, if so: its interval leaves out the noise of tuning."""
        return "in the first protocol" if self.protocol == 1 else "with one seed" * (gap.seeds == 1)

    def caption(self, rules: str, estimates: Iterable[Estimate | None]) -> str:
        """`estimates` are the numbers under it."""
        return f"{self.description}, {rules}; {describe(estimates)}."


class Failure(NamedTuple):
    stage: str
    seed: int
    status: str
    error: str


class Choice(NamedTuple):
    """What one seed's tuning chose, as metrics.csv spells it."""

    candidate: str
    checkpoint: str
    kind: str
    synthetic: str
    level: str


@dataclass(eq=False)
class CellResults:
    cell: Cell
    scored_on: str = "test"
    runs: dict[str, int] = field(default_factory=dict)
    """The seed of each finished final run, by its id."""
    scores: dict[tuple[str, str, str], dict[int, float]] = field(default_factory=dict)
    """By selection rule, classifier and metric, then by seed."""
    choices: dict[tuple[str, str], list[Choice]] = field(default_factory=dict)
    """Under `val`, by classifier and metric."""
    influences: dict[tuple[str, str], dict[int, np.ndarray]] = field(default_factory=dict)
    """From the predictions, while the intervals are being worked out."""
    intervals: dict[tuple[object, ...], Estimate] = field(default_factory=dict)
    """As summary.csv and differences.csv have them."""
    seconds: list[float] = field(default_factory=list)
    hardware: set[str] = field(default_factory=set)
    failures: list[Failure] = field(default_factory=list)
    outdated: str = ""
    note: str = ""
    """Why it cannot run."""

    @property
    def terms(self) -> Terms:
        cell, earlier = self.cell, self.outdated * self.outdated.startswith("data")
        return Terms(
            PROTOCOL - cell.protocol, cell.data, cell.budget, cell.pool, earlier, cell.search, self.scored_on
        )

    @property
    def study_terms(self) -> Terms:
        """A study may compare rows with different pools, and marks each. No leaderboard does."""
        return self.terms._replace(pool="none")

    @property
    def pool_mark(self) -> str:
        return pool_mark(self.cell.pool)

    @property
    def reported(self) -> list[tuple[str, str]]:
        """The classifier and metric of each number."""
        return list(self.choices)

    @property
    def seeds(self) -> int:
        return len(self.runs)

    def by_seed(
        self, metric: str, classifier: str = "calibrated", selection: str = "val"
    ) -> dict[int, float]:
        return self.scores.get((selection, self._own(classifier), metric), {})

    def sample(self, metric: str, classifier: str = "calibrated") -> Sample:
        return Sample(
            self.by_seed(metric, classifier), self.influences.get((self._own(classifier), metric), {})
        )

    def estimate(self, metric: str = "T1", classifier: str = "calibrated") -> Estimate | None:
        return self._stored(self.sample(metric, classifier), (self._own(classifier), metric), 1)

    def minus(self, other: Self, metric: str, classifier: str, comparisons: int) -> Estimate | None:
        """The paired difference, as one of so many comparisons."""
        gap = self.sample(metric, classifier) - other.sample(metric, classifier)
        return self._stored(gap, (classifier, metric, other.cell, comparisons), comparisons)

    def collapses(self, classifier: str) -> str:
        """Such as "2 of 3": the seeds in which nearly every row is given a seen class."""
        unseen, seen = self.by_seed("U", classifier), self.by_seed("S", classifier)
        count = sum(unseen[seed] < COLLAPSE * seen.get(seed, 0) for seed in unseen)
        return f"{count} of {len(unseen)}" * (count > 0 and classifier == self._own(classifier))

    def _own(self, classifier: str) -> str:
        """An outside run has only its own scores, which stand beside either classifier's."""
        return "native" if self.cell.budget == OUTSIDE else classifier

    def _stored(self, sample: Sample, key: tuple[object, ...], comparisons: int) -> Estimate | None:
        """With the stored interval, if that is of these very scores. Otherwise over seeds alone."""
        if not sample.values:
            return None
        own, stored = sample.estimate(comparisons), self.intervals.get(key)
        fits = stored and stored.seeds == own.seeds and abs(stored.mean - own.mean) < 1e-3
        return replace(stored, mean=own.mean) if stored and fits else own

    @property
    def absence(self) -> str:
        """The word that stands for its scores, if it has none."""
        if self.runs:
            return ""
        return self.failures[0].status if self.failures else "cannot run" if self.note else "missing"

    @property
    def trouble(self) -> str:
        """What did not finish, such as "2 seeds diverged"."""
        seeds = {
            status: {f.seed for f in self.failures if f.status == status} for status in ("failed", "diverged")
        }
        return (
            ", ".join(f"{counted(len(own), 'seed')} {word}" for word, own in seeds.items() if own)
            or self.note
        )

    @property
    def remark(self) -> str:
        return "; ".join(filter(None, [self.trouble, "from earlier code" * (self.outdated == "code")]))


@dataclass(frozen=True)
class Board:
    terms: Terms
    cells: list[CellResults]
    outside: list[CellResults] = field(default_factory=list)
    """On the same data. They are compared with the others, but not ranked."""

    @property
    def objective(self) -> str:
        """H, or T1 where the split has no seen test rows."""
        metrics = {metric for cell in (*self.cells, *self.outside) for _, metric in cell.reported}
        return "H" if "H" in metrics or (not metrics and self.terms.data.split != "standard") else "T1"

    @cached_property
    def pairs(self) -> list[tuple[CellResults, CellResults]]:
        return list(combinations([cell for cell in (*self.ranked(), *self.outside) if cell.runs], 2))

    def comparisons(self, first: CellResults) -> int:
        """What a difference from `first` is corrected for. The table compares only the best with the rest."""
        own = sum(a is first for a, _ in self.pairs)
        return own if own and first is self.pairs[0][0] else len(self.pairs)

    def ranked(self) -> list[CellResults]:
        objective = self.objective
        return sorted(self.cells, key=lambda c: -score.mean if (score := c.estimate(objective)) else math.inf)

    def caption(self, rules: str = "val selection, calibrated classifier") -> str:
        return self.terms.caption(rules, (cell.estimate() for cell in (*self.cells, *self.outside)))


def boards_of(cells: Iterable[CellResults]) -> list[Board]:
    ordered = sorted(cells, key=lambda each: (each.cell.pool != "none", each.terms, each.cell))
    groups = {terms: list(own) for terms, own in groupby(ordered, lambda each: each.terms)}
    hosts = {
        terms: terms._replace(budget=OUTSIDE, pool="none", search=1)
        for terms in groups
        if terms.budget != OUTSIDE
    }
    boards = [Board(terms, groups[terms], groups.get(guests, [])) for terms, guests in hosts.items()]
    alone = [Board(terms, [], own) for terms, own in groups.items() if terms not in {*hosts, *hosts.values()}]
    return boards + alone


def editions(boards: Iterable[Board]) -> list[list[Board]]:
    """The groups that may stand side by side in one table."""
    groups = defaultdict(list)
    for board in boards:
        groups[tuple(board.terms.marks)].append(board)
    return [groups[marks] for marks in sorted(groups)]


class Planned(NamedTuple):
    """A line of studies.csv."""

    row: str
    changes: str
    setting: str
    x: str
    results: CellResults


@dataclass(frozen=True)
class Results:
    files: ResultFiles
    cells: dict[Cell, CellResults]
    """Every cell with a final run, a failed run or a place in a study."""
    lines: dict[str, list[Planned]]
    """By study."""

    @classmethod
    def of(cls, files: ResultFiles) -> Self:
        cells, lines = _collect(files), defaultdict(list)
        for line in files.studies.to_dict("records"):
            own = cells.setdefault(Cell.of(line), CellResults(Cell.of(line), files.scores))
            if not own.runs:
                own.note = max(own.note, line["note"])
            lines[line["study"]].append(
                Planned(line["row"], line["changes"], line["setting"], line["x"], own)
            )
        _add_intervals(files, cells)
        return cls(files, {cell: cells[cell] for cell in sorted(cells)}, dict(lines))

    @property
    def has_runs(self) -> bool:
        return any(own.runs or own.failures for own in self.cells.values())

    def require_runs(self) -> Self:
        if not self.has_runs:
            raise InputError(
                f"{self.files.folder}: there are no results of final runs. "
                "Make some with `bench run`, without --stage tune."
            )
        return self

    def cells_of(self, study: str) -> list[CellResults]:
        """The main study also has the cells that no study planned."""
        cells = {line.results.cell for line in self.lines.get(study, [])}
        if study == studies.MAIN:
            cells |= self.cells.keys() - {
                line.results.cell
                for lines in self.lines.values()
                for line in lines
                if line.results.cell.budget != OUTSIDE
            }
        return [self.cells[cell] for cell in sorted(cells)]

    def official(self, scores: published.Scores, data: Data) -> str | None:
        """The paper's name for this data, if it is the very data that the paper used."""
        if self.files.scores != "test":
            return None
        return published.dataset_of(scores, data, self._sizes.get(data[:4]))

    @cached_property
    def _sizes(self) -> dict[tuple[str, ...], dict[str, float]]:
        return {
            tuple(line[name] for name in DATASET): line for line in self.files.datasets.to_dict("records")
        }

    def definitions(self) -> list[studies.Study]:
        """The built-in studies, run or not, then the user's."""
        built_in = studies.built_in()
        return [*built_in.values(), *(self._own(name) for name in sorted(self.lines) if name not in built_in)]

    def _own(self, name: str) -> studies.Study:
        folder = self.files.folder
        path = self.files.definition(name)
        if path.stem != name:
            raise InputError(f"{folder / 'studies.csv'}: the study {name!r} is not a file's name. {FIX}")
        if not path.is_file():
            raise InputError(
                f"{path}: no such file, but studies.csv lists this study. "
                "Copy its definition there, or run it again with `bench run --study FILE`."
            )
        return studies.read(path)


def _collect(files: ResultFiles) -> dict[Cell, CellResults]:
    scores = defaultdict(list)
    for score in files.metrics.itertuples():
        scores[score.run_id, score.search].append(score)
    runs = sorted(files.runs.to_dict("records"), key=lambda run: (run["seed"], run["stage"], run["run_id"]))
    tuned = {(Cell.of(run), run["seed"]) for run in runs if (run["stage"], run["status"]) == ("tune", "ok")}
    cells: dict[Cell, CellResults] = {}
    for run in runs:
        numbers, seed = scores[run["run_id"], run["search"]], int(run["seed"])
        cell = Cell.of(run | {"shots": numbers[0].shots} if numbers else run)
        lost = run["status"] == "diverged" and (cell, seed) in tuned
        if (run["status"] == "ok" and not numbers) or (lost and run["stage"] == "tune"):
            continue
        own = cells.setdefault(cell, CellResults(cell, files.scores))
        own.outdated = max(own.outdated, run["outdated"])
        if run["status"] != "ok":
            own.failures.append(Failure(run["stage"], seed, run["status"], run["error"]))
            continue
        own.runs[run["run_id"]] = seed
        if cell.budget != OUTSIDE:
            own.seconds.append(run["train_seconds"])
            own.hardware.add(f"{run['device']} ({run['precision']})")
        for score in numbers:
            own.scores.setdefault((score.selection, score.classifier, score.metric), {})[seed] = score.value
            if score.selection == "val":
                choice = Choice(*(getattr(score, name) for name in Choice._fields))
                own.choices.setdefault((score.classifier, score.metric), []).append(choice)
    return cells


def _add_intervals(files: ResultFiles, cells: dict[Cell, CellResults]) -> None:
    def estimate(line: Any, sign: int = 1) -> Estimate:
        margin = None if math.isnan(line["low"]) else (line["high"] - line["low"]) / 2
        return Estimate(sign * line["mean"], margin, int(line["seeds"]), "rows" in line["covers"])

    for line in files.summary.to_dict("records"):
        if own := cells.get(Cell.of(line)):
            own.intervals[line["classifier"], line["metric"]] = estimate(line)
    for line in files.differences.to_dict("records"):
        a, b = Cell.of(line, "_a"), Cell.of(line, "_b")
        for first, second, sign in ((a, b, 1), (b, a, -1)):
            if own := cells.get(first):
                own.intervals[line["classifier"], line["metric"], second, line["comparisons"]] = estimate(
                    line, sign
                )
