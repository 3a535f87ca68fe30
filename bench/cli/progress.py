"""What `bench run` prints: the plan, progress and the summary."""

import csv
import statistics
from collections import defaultdict
from contextlib import suppress
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from tabulate import tabulate

from bench.runner.export import CELL, refresh
from bench.runner.grid import Grid
from bench.runner.plan import Cell
from bench.runner.pool import Workers
from bench.studies import MAIN, Study

_METRICS = ("T1", "U", "S", "H", "AUSUC")
_DAY = 86_400

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def run_grid(grid: Grid, studies: list[Study], workers: Workers, dry_run: bool) -> bool:
    """Whether every run ended well."""
    remaining = {cell: grid.remaining(cell) for cell in grid.shares}
    _show_plan(grid, workers, sum(remaining.values()))
    if costs := grid.estimate(workers, [cell for cell, count in remaining.items() if count]):
        seconds = sum(cost * remaining[cell] for cell, cost in costs.items())
        slow = seconds > _DAY and any(cell.budget == "paper" for cell in costs)
        console.print(
            f"This will take about {_duration(seconds)}." + " --budget quick takes minutes a run." * slow
        )
    if dry_run:
        return True
    # Tuning alone fills no study's row.
    grid.store.claim([cell.claim() for cell in grid.shares], grid.plan.studies if grid.seeds else [], studies)
    try:
        succeeded = _execute(grid, workers, remaining, costs) if costs else True
    except BaseException:
        workers.close()
        with suppress(OSError):
            refresh(grid.store.folder)
        console.print("Stopped. Finished runs are kept, and the same command carries on.")
        raise
    refresh(grid.store.folder)
    _show_summary(grid)
    return succeeded


def _show_plan(grid: Grid, workers: Workers, to_do: int) -> None:
    cells, total = list(grid.shares), sum(map(grid.size, grid.shares))
    for note in dict.fromkeys(grid.plan.notes):
        console.print(note)
    where = f"on {workers.place} in {workers.precision}"
    console.print(f"Plan: {total} runs ({total - to_do} finished, {to_do} to do) {where}")
    console.print(f"  studies: {', '.join(dict.fromkeys(row['study'] for row in grid.plan.studies))}")
    seeds = f" and {len(grid.seeds)} seed{'s' * (len(grid.seeds) > 1)}" * bool(grid.seeds)
    methods = ", ".join(dict.fromkeys(cell.method.name for cell in cells))
    console.print(f"  methods: {methods}; each with one tuning run{seeds}")
    line = "  {dataset}: {features} features, {embedding} embedding, {split} split, {budget} budget"
    for text in dict.fromkeys(line.format(**cell.key) for cell in cells):
        console.print(text)


def _execute(grid: Grid, workers: Workers, remaining: dict[Cell, int], costs: dict[Cell, float]) -> bool:
    total, done, failures, expected, spent = sum(remaining.values()), 0, 0, 0.0, 0.0
    ahead = sum(cost * remaining[cell] for cell, cost in costs.items())
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=total)
        for run, record in grid.execute(workers):
            ok, cell = record["status"] == "ok", run.cell
            settled = remaining[cell] if run.stage == "tune" and not ok else 1
            done, ahead, failures = done + settled, ahead - settled * costs[cell], failures + (not ok)
            if ok:
                expected += costs[cell]
                spent += record["total_seconds"] / workers.concurrency(cell)
                outcome = _duration(record["total_seconds"])
            else:
                outcome = f"{record['status']}: {record['error']} (see {grid.store.log(run.id)})"
            left = f"about {_duration(max(0, ahead) * (spent / expected if expected else 1))} left"
            progress.update(bar, completed=done, description=left)
            console.print(f"[{done}/{total}] {run}: {outcome}" + f"; {left}" * (done < total))
    if failures:
        console.print(f"{failures} of the runs did not finish. The same command retries only those.")
    return not failures


def _show_summary(grid: Grid) -> None:
    """The main study's cells or, without it, all."""
    lines = [line for row in grid.plan.studies if row["study"] == MAIN for line in row["lines"]]
    shown = {tuple(str(key[name]) for name in CELL) for key in lines or (cell.key for cell in grid.shares)}
    values: dict[tuple[str, ...], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    seeds = set(map(str, grid.seeds))
    with (grid.store.folder / ("metrics.csv" if seeds else "validation.csv")).open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            chosen = row["selection"] == "val" and row["seed"] in seeds if seeds else row["chosen"] == "True"
            if chosen and row["classifier"] == "calibrated" and (key := tuple(map(row.get, CELL))) in shown:
                values[key][row["metric"]].append(float(row["value"]))
    table: list[list[Any]] = []
    for (method, variant, dataset, *_, split, _, shots), scores in values.items():
        data = dataset + f", {split} split" * (split != "proposed") + f", {shots}-shot" * (shots != "0")
        means = [statistics.mean(scores[metric]) if scores[metric] else None for metric in _METRICS]
        table.append([data, method + f" ({variant})" * (variant != "default"), *means, len(scores["T1"])])
    table.sort(key=lambda row: (row[0], -(row[5] or row[2] or 0)))
    title = "Mean test scores, selected on validation" if seeds else "Validation scores"
    console.print(f"\n{title}, calibrated classifier:")
    console.print(tabulate(table, ["dataset", "method", *_METRICS, "runs"], floatfmt=".1f", missingval="-"))
    advice = " `bench report` adds intervals and figures." * bool(seeds)
    console.print(f"\nResults are in {grid.store.folder}.{advice}")


def _duration(seconds: float) -> str:
    for unit, size in (("days", _DAY), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
