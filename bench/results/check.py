"""Compares fresh results with a baseline's, or with the papers'. docs/checks.md explains the tolerance."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean, variance
from typing import NamedTuple

from tabulate import tabulate

from bench.errors import InputError, choose
from bench.results.cells import CellResults, Results, Terms
from bench.results.folder import open_results
from bench.results.statistics import critical
from bench.schema import PROTOCOL
from bench.studies import MAIN, published

FALSE_ALARMS = 0.01
"""The chance that seeds alone fail a whole check."""
POOLED_FREEDOM = 12
"""The most that other cells' spread counts for, in degrees of freedom, beside a cell's own."""
FLOOR, BALANCE_FLOOR = 2.0, 5.0
"""Points, for what the seeds do not show. The second is for U and S, which the bias trades for each other."""
PUBLISHED_FACTOR = 1.5
"""A paper's number comes from other code and another selection rule."""


@dataclass(frozen=True)
class Spread:
    variance: float = 0.0
    """Of one seed's score."""
    freedom: float = 0.0

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        own = list(values)
        return cls(variance(own), len(own) - 1) if len(own) > 1 else cls()


class Spreads:
    """The seed spread of each score. Five seeds estimate it badly, so cells on the same data lend theirs."""

    def __init__(self, cells: Iterable[CellResults]) -> None:
        groups = defaultdict(list)
        for cell in cells:
            for (selection, classifier, metric), values in cell.scores.items():
                # A method that never varies says nothing of those that do.
                if selection == "val" and (spread := Spread.of(values.values())).variance:
                    groups[cell.terms, classifier, metric].append(spread)
        self._pooled: dict[tuple[Terms, str, str], Spread] = {
            key: _typical(spreads) for key, spreads in groups.items()
        }

    def of(self, cell: CellResults, classifier: str, metric: str) -> Spread:
        own = Spread.of(cell.by_seed(metric, classifier).values())
        pooled = self._pooled.get((cell.terms, classifier, metric), Spread())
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


def floor(metric: str) -> float:
    return BALANCE_FLOOR if metric in ("U", "S") else FLOOR


def tolerance(spread: Spread, seeds: tuple[int, int], floor: float, comparisons: int) -> float:
    """For the difference of two means over so many seeds, as one of so many comparisons (Bonferroni)."""
    error = math.sqrt(spread.variance * sum(1 / count for count in seeds))
    chance = critical(spread.freedom, FALSE_ALARMS / comparisons) * error if error else 0.0
    return math.hypot(chance, floor)


@dataclass(frozen=True)
class Gap:
    """Between one score and what was expected of it."""

    cell: str
    classifier: str
    metric: str
    expected: list[float]
    found: list[float]
    spread: Spread
    floor: float

    @property
    def change(self) -> float:
        return fmean(self.found) - fmean(self.expected)

    def tolerance(self, comparisons: int) -> float:
        return tolerance(self.spread, (len(self.expected), len(self.found)), self.floor, comparisons)


@dataclass(frozen=True)
class Verdict:
    reference: str
    """What the results were compared with."""
    gaps: list[Gap]
    problems: list[str]
    """Cells that are missing or failed."""
    unsound: int = 0

    @cached_property
    def judged(self) -> list[tuple[Gap, float]]:
        """Each gap and its tolerance, with the furthest beyond it first."""
        count = len(self.gaps)
        pairs = [(each, each.tolerance(count)) for each in self.gaps]
        return sorted(pairs, key=lambda pair: -abs(pair[0].change) / pair[1])

    @property
    def moved(self) -> list[tuple[Gap, float]]:
        return [(each, limit) for each, limit in self.judged if abs(each.change) > limit]

    @property
    def passed(self) -> bool:
        return not self.moved and not self.problems

    def describe(self) -> str:
        lines = [self._table(self.moved)] if self.moved else []
        if self.judged and not self.moved:
            lines += ["Closest to its tolerance:", self._table(self.judged[:1])]
        lines += self.problems
        if self.unsound:
            lines.append(f"Published numbers left out as unsound: {self.unsound}.")
        cells = len({each.cell for each in self.gaps})
        lines.append(
            f"{'Passed' if self.passed else 'FAILED'}. Cells: {cells}. "
            f"Scores compared: {len(self.gaps)}. "
            f"Moved: {len(self.moved)}. Missing or failed: {len(self.problems)}."
        )
        return "\n".join(lines)

    def _table(self, pairs: list[tuple[Gap, float]]) -> str:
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

    def cells(self, results: Results) -> list[CellResults]:
        cells = list(results.cells)
        methods = {choose("method", name, {cell.method for cell in cells}) for name in self.methods}
        datasets = {choose("dataset", name, {cell.dataset for cell in cells}) for name in self.datasets}
        if self.studies:
            planned = {own.cell for study in self.study_names(results) for own in results.cells_of(study)}
            cells = [cell for cell in cells if cell in planned]
        cells = [cell for cell in cells if not methods or cell.method in methods]
        return [results.cells[cell] for cell in cells if not datasets or cell.dataset in datasets]

    def study_names(self, results: Results) -> set[str]:
        known = {MAIN, *results.lines}
        return {choose("study", name.removesuffix(".toml"), known) for name in self.studies} or known


def against_baseline(results: Path, baseline: Path, scope: Scope) -> Verdict:
    old, new = open_results(baseline, update=False), open_results(results)
    if results.samefile(baseline):
        raise InputError(
            f"{results} is the baseline itself, so nothing could differ. "
            "Run again with `bench run --results DIR`, and pass that folder as --results."
        )
    if not (scored := [own for own in scope.cells(old) if own.reported]):
        raise InputError(
            f"{baseline}: no cell with scores matches, so there is nothing to compare. "
            "Widen --method, --dataset or --study, or pass another baseline."
        )
    protocol = max(cell.protocol for cell in new.cells)
    if not (required := [own for own in scored if own.cell.protocol == protocol]):
        raise InputError(
            f"{baseline} follows protocol {scored[0].cell.protocol} and {results} protocol {protocol}, "
            "so their scores are not comparable. Run the baseline again."
        )
    spreads = Spreads(old.cells.values()), Spreads(new.cells.values())
    gaps, problems = [], []
    for before in required:
        after, name = new.cells.get(before.cell, CellResults(before.cell)), _name(before)
        problems += _unfinished(after)
        for classifier, metric in sorted(before.reported) if after.runs else []:
            expected, found = (list(own.by_seed(metric, classifier).values()) for own in (before, after))
            if not found:
                problems.append(f"{name}: {classifier} {metric} is missing")
                continue
            # A fault can make runs unstable, so the fresh spread counts only if the baseline has none.
            spread = spreads[0].of(before, classifier, metric)
            spread = spread if spread.freedom else spreads[1].of(after, classifier, metric)
            gaps.append(Gap(name, classifier, metric, expected, found, spread, floor(metric)))
    return Verdict("baseline", gaps, problems)


def against_published(folder: Path, scope: Scope) -> Verdict:
    results = open_results(folder)
    wanted, spreads = {own.cell for own in scope.cells(results)}, Spreads(results.cells.values())
    gaps, problems, unsound = [], [], 0
    for own, label, scores in _published_rows(results, scope.study_names(results)):
        # Where there is a choice, the paper's budget and today's protocol are the ones to judge.
        better = {own.cell._replace(budget="paper"), own.cell._replace(protocol=PROTOCOL)} - {own.cell}
        dataset = results.official(scores, own.cell.data)
        numbers = {key[2]: number for key, number in scores.numbers.items() if key[:2] == (label, dataset)}
        if own.cell not in wanted or better & wanted or not numbers:
            continue
        problems += _unfinished(own)
        for metric, number in numbers.items():
            if not published.sound(number):
                unsound += 1
            elif found := list(own.by_seed(metric, "native").values()):
                name, spread = f"{_name(own)}, {scores.title}", spreads.of(own, "native", metric)
                expected, least = [float(number["value"])], PUBLISHED_FACTOR * floor(metric)
                gaps.append(Gap(name, "native", metric, expected, found, spread, least))
    if not gaps and not problems:
        raise InputError(
            f"{folder}: no run has a sound published number to compare with. That takes a published method, "
            "unchanged, on an official dataset with res101 features and the att embedding."
        )
    return Verdict("published", gaps, list(dict.fromkeys(problems)), unsound)


def _published_rows(
    results: Results, studies: set[str]
) -> Iterator[tuple[CellResults, str, published.Scores]]:
    tables = published.scores()
    for own in results.cells_of(MAIN) if MAIN in studies else []:
        yield from ((own, published.label(own.cell), tables[name]) for name in published.MAIN_TABLES)
    for study in results.definitions():
        if study.published and study.name in studies:
            lines = [
                line for line in results.lines.get(study.name, []) if not line.changes and not line.setting
            ]
            yield from ((line.results, line.row, tables[study.published]) for line in lines)


def _unfinished(own: CellResults) -> list[str]:
    return [f"{_name(own)}: {own.trouble or own.absence}"] if own.trouble or own.absence else []


def _name(own: CellResults) -> str:
    return f"{own.cell.label} on {own.terms.title}"
