"""Compares fresh results with a baseline's, or with the papers'. docs/checks.md explains the tolerance."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tabulate import tabulate

from bench.errors import InputError, choose
from bench.results.cells import Cell, Data, Key, Plans
from bench.results.statistics import Estimate, critical
from bench.studies import MAIN, published

FALSE_ALARMS = 0.01
"""The chance that seeds alone fail a whole check."""
POOLED_FREEDOM = 12
"""The most that other cells' spread counts for, in degrees of freedom, beside a cell's own."""
FLOOR, BALANCE_FLOOR = 2.0, 5.0
"""Points, for what the seeds do not show. The second is for U and S, which the bias trades for each other."""
RETUNED_FLOORS = {
    "calibrated": {"T1": 4.0, "AUSUC": 3.0, "H": 8.0, "U": 12.0, "S": 12.0},
    "native": {"T1": 4.0, "H": 12.0, "U": 40.0, "S": 20.0},
}
"""When tuning made another choice. Choices that nearly tie on validation can be this far apart on test."""
PUBLISHED_FACTOR = 1.5
"""A paper's number comes from other code and another selection rule."""


@dataclass(frozen=True)
class Spread:
    variance: float = 0.0
    """Of one seed's score."""
    freedom: float = 0.0

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        estimate = Estimate.of(values)
        return cls(estimate.variance * (estimate.freedom + 1), estimate.freedom)


class Spreads:
    """The seed spread of each score. Five seeds estimate it badly, so cells on the same data lend theirs."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        groups = defaultdict(list)
        for cell in cells:
            for (selection, classifier, metric), values in cell.scores.items():
                # A method that never varies says nothing of those that do.
                if selection == "val" and (spread := Spread.of(values.values())).variance:
                    groups[cell.key.data, cell.key.budget, classifier, metric].append(spread)
        self._pooled: dict[tuple[Data, str, str, str], Spread] = {
            key: _typical(spreads) for key, spreads in groups.items()
        }

    def of(self, cell: Cell, classifier: str, metric: str) -> Spread:
        own = Spread.of(cell.by_seed(metric, classifier).values())
        pooled = self._pooled.get((cell.key.data, cell.key.budget, classifier, metric), Spread())
        if own.freedom > 1 and not own.variance:
            return own
        lent = min(POOLED_FREEDOM, max(0, pooled.freedom - own.freedom))
        if not (freedom := own.freedom + lent):
            return own
        blend = (own.freedom * own.variance + lent * pooled.variance) / freedom
        # A method that is less stable than the others keeps its own spread.
        return Spread(max(blend, own.variance), freedom)


def _typical(spreads: list[Spread]) -> Spread:
    """The mean of the deviations, not of the variances, which one unstable method would dominate."""
    weights = [spread.freedom for spread in spreads]
    return Spread(fmean([math.sqrt(spread.variance) for spread in spreads], weights) ** 2, sum(weights))


def floor(classifier: str, metric: str, retuned: bool = False) -> float:
    usual = BALANCE_FLOOR if metric in ("U", "S") else FLOOR
    return RETUNED_FLOORS[classifier].get(metric, usual) if retuned else usual


def tolerance(spread: Spread, seeds: tuple[int, int], floor: float, comparisons: int) -> float:
    """For the difference of two means over so many seeds, as one of so many comparisons (Bonferroni)."""
    error = math.sqrt(spread.variance * sum(1 / count for count in seeds))
    chance = critical(spread.freedom, FALSE_ALARMS / comparisons) * error if error else 0.0
    return math.hypot(chance, floor)


@dataclass(frozen=True)
class Comparison:
    cell: str
    classifier: str
    metric: str
    expected: list[float]
    found: list[float]
    spread: Spread
    floor: float
    retuned: bool = False

    @property
    def change(self) -> float:
        return fmean(self.found) - fmean(self.expected)

    def tolerance(self, comparisons: int) -> float:
        return tolerance(self.spread, (len(self.expected), len(self.found)), self.floor, comparisons)


@dataclass(frozen=True)
class Verdict:
    reference: str
    """What the results were compared with."""
    comparisons: list[Comparison]
    problems: list[str]
    """Cells that are missing or failed."""
    unsound: int = 0

    @cached_property
    def judged(self) -> list[tuple[Comparison, float]]:
        """Each comparison and its tolerance, with the furthest beyond it first."""
        count = len(self.comparisons)
        pairs = [(each, each.tolerance(count)) for each in self.comparisons]
        return sorted(pairs, key=lambda pair: -abs(pair[0].change) / pair[1])

    @property
    def moved(self) -> list[tuple[Comparison, float]]:
        return [(each, limit) for each, limit in self.judged if abs(each.change) > limit]

    @property
    def passed(self) -> bool:
        return not self.moved and not self.problems

    def describe(self) -> str:
        lines = [self._table(self.moved)] if self.moved else []
        if self.judged and not self.moved:
            lines += ["Closest to its tolerance:", self._table(self.judged[:1])]
        lines += self.problems
        if retuned := sorted({each.cell for each in self.comparisons if each.retuned}):
            lines.append(f"Tuning chose otherwise, which widens some tolerances: {'; '.join(retuned)}.")
        if self.unsound:
            lines.append(f"Published numbers left out as unsound: {self.unsound}.")
        cells = len({each.cell for each in self.comparisons})
        lines.append(
            f"{'Passed' if self.passed else 'FAILED'}. Cells: {cells}. "
            f"Scores compared: {len(self.comparisons)}. "
            f"Moved: {len(self.moved)}. Missing or failed: {len(self.problems)}."
        )
        return "\n".join(lines)

    def _table(self, pairs: list[tuple[Comparison, float]]) -> str:
        rows = [
            [
                each.cell,
                each.classifier,
                each.metric,
                fmean(each.expected),
                fmean(each.found),
                each.change,
                limit,
            ]
            for each, limit in pairs
        ]
        headers = ["cell", "classifier", "metric", self.reference, "measured", "change", "tolerance"]
        return tabulate(rows, headers, floatfmt=[*[".1f"] * 5, "+.1f", ".1f"]) + "\n"


class Scope(NamedTuple):
    """The names that narrow a check. An empty list narrows nothing."""

    methods: list[str]
    datasets: list[str]
    studies: list[str]

    def cells(self, plans: Plans) -> list[Cell]:
        cells = list(plans.cells.values())
        methods = {choose("method", name, {c.entry.method for c in cells}) for name in self.methods}
        datasets = {choose("dataset", name, {c.key.data.dataset for c in cells}) for name in self.datasets}
        if self.studies:
            keys = {cell.key for study in self.study_names(plans) for cell in plans.cells_of(study)}
            cells = [cell for cell in cells if cell.key in keys]
        cells = [cell for cell in cells if not methods or cell.entry.method in methods]
        return [cell for cell in cells if not datasets or cell.key.data.dataset in datasets]

    def study_names(self, plans: Plans) -> set[str]:
        known = {MAIN, *plans.lines}
        return {choose("study", name.removesuffix(".toml"), known) for name in self.studies} or known


def against_baseline(results: Path, baseline: Path, scope: Scope) -> Verdict:
    old, new = Plans.read(baseline), Plans.read(results)
    if (baseline / "metrics.csv").samefile(results / "metrics.csv"):
        raise InputError(
            f"{results} and {baseline} hold the same metrics.csv, so nothing could differ. "
            "Run again with `bench run --results DIR`, and pass that folder as --results."
        )
    if not (required := [cell for cell in scope.cells(old) if cell.choices]):
        raise InputError(
            f"{baseline}: no cell with scores matches, so there is nothing to compare. "
            "Widen --method, --dataset or --study, or pass another baseline."
        )
    spreads = Spreads(old.cells.values()), Spreads(new.cells.values())
    comparisons, problems = [], []
    for before in required:
        after = new.cells.get(before.key, Cell(before.key))
        problems += _unfinished(after)
        for classifier, metric in sorted(before.choices) if after.runs else []:
            expected, found = (list(cell.by_seed(metric, classifier).values()) for cell in (before, after))
            if not found:
                problems.append(f"{_name(before.key)}: {classifier} {metric} is missing")
                continue
            # A fault can make runs unstable, so the fresh spread counts only if the baseline has none.
            spread = spreads[0].of(before, classifier, metric)
            spread = spread if spread.freedom else spreads[1].of(after, classifier, metric)
            retuned = before.choices[classifier, metric] != after.choices[classifier, metric]
            least, name = floor(classifier, metric, retuned), _name(before.key)
            comparisons.append(Comparison(name, classifier, metric, expected, found, spread, least, retuned))
    return Verdict("baseline", comparisons, problems)


def against_published(results: Path, scope: Scope) -> Verdict:
    plans = Plans.read(results)
    wanted, spreads = {cell.key for cell in scope.cells(plans)}, Spreads(plans.cells.values())
    comparisons, problems, unsound = [], [], 0
    for cell, label, scores in _published_rows(plans, scope.study_names(plans)):
        # The paper's budget is the one to judge, where it was run.
        outdone = cell.key.budget != "paper" and cell.key._replace(budget="paper") in wanted
        dataset = published.dataset_of(scores, cell.key.data)
        numbers = {key[2]: number for key, number in scores.numbers.items() if key[:2] == (label, dataset)}
        if cell.key not in wanted or outdone or not numbers:
            continue
        problems += _unfinished(cell)
        for metric, number in numbers.items():
            if not published.sound(number):
                unsound += 1
            elif found := list(cell.by_seed(metric, "native").values()):
                name, spread = f"{_name(cell.key)}, {scores.title}", spreads.of(cell, "native", metric)
                expected, least = [float(number["value"])], PUBLISHED_FACTOR * floor("native", metric)
                comparisons.append(Comparison(name, "native", metric, expected, found, spread, least))
    if not comparisons and not problems:
        raise InputError(
            f"{results}: no run has a sound published number to compare with. That takes a published method, "
            "unchanged, on an official dataset with res101 features and the att embedding."
        )
    return Verdict("published", comparisons, list(dict.fromkeys(problems)), unsound)


def _published_rows(plans: Plans, studies: set[str]) -> Iterator[tuple[Cell, str, published.Scores]]:
    tables = published.scores()
    for cell in plans.cells_of(MAIN) if MAIN in studies else []:
        yield from ((cell, published.label(*cell.entry), tables[name]) for name in published.MAIN_TABLES)
    for study in plans.definitions():
        if study.published and study.name in studies:
            lines = [line for line in plans.lines[study.name] if not line.changes and not line.setting]
            yield from ((line.cell, line.row, tables[study.published]) for line in lines)


def _unfinished(cell: Cell) -> list[str]:
    return [f"{_name(cell.key)}: {cell.trouble or cell.absence}"] if cell.trouble or cell.absence else []


def _name(key: Key) -> str:
    return f"{key.entry.label} on {key.title}"
