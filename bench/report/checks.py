"""Compares fresh results with a baseline's, or with the papers'."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.errors import InputError, choose
from bench.report import papers, printed
from bench.report.cells import Cell, Key
from bench.report.outcome import Comparison, Outcome
from bench.report.plans import Plans
from bench.report.tolerance import PUBLISHED_FACTOR, Spreads, floor
from bench.studies import MAIN, published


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


def against_baseline(results: Path, baseline: Path, scope: Scope) -> Outcome:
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
    return Outcome("baseline", comparisons, problems)


def against_published(results: Path, scope: Scope) -> Outcome:
    plans = Plans.read(results)
    wanted, spreads = {cell.key for cell in scope.cells(plans)}, Spreads(plans.cells.values())
    comparisons, problems, unsound = [], [], 0
    for cell, label, scores in _published_rows(plans, scope.study_names(plans)):
        # The paper's budget is the one to judge, where it was run.
        outdone = cell.key.budget != "paper" and cell.key._replace(budget="paper") in wanted
        dataset = printed.dataset_of(scores, cell.key.data)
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
    return Outcome("published", comparisons, list(dict.fromkeys(problems)), unsound)


def _published_rows(plans: Plans, studies: set[str]) -> Iterator[tuple[Cell, str, published.Scores]]:
    tables = published.scores()
    for cell in plans.cells_of(MAIN) if MAIN in studies else []:
        yield from ((cell, papers.published_label(cell.entry), tables[name]) for name in papers.MAIN_TABLES)
    for study in plans.definitions():
        if study.published and study.name in studies:
            lines = [line for line in plans.lines[study.name] if not line.changes and not line.setting]
            yield from ((line.cell, line.row, tables[study.published]) for line in lines)


def _unfinished(cell: Cell) -> list[str]:
    return [f"{_name(cell.key)}: {cell.trouble or cell.absence}"] if cell.trouble or cell.absence else []


def _name(key: Key) -> str:
    return f"{key.entry.label} on {key.title}"
