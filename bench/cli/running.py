"""What `bench run` reads from its options and prints: the plan, progress and the summary."""

import statistics
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from tabulate import tabulate

from bench.data import glyphs
from bench.data.catalog import Catalog
from bench.data.dataset import Dataset
from bench.errors import InputError
from bench.runner.export import export, metric_rows, validation_rows
from bench.runner.grid import Grid
from bench.runner.plan import Cell
from bench.runner.pool import Pool

_METRICS = ("T1", "U", "S", "H", "AUSUC")
_DAY = 86_400

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def parse_changes(changes: list[str]) -> dict[str, str]:
    if malformed := [change for change in changes if "=" not in change]:
        raise InputError(f"--set takes KEY=VALUE, not {malformed[0]!r}.")
    return {key.strip(): value for key, _, value in (change.partition("=") for change in changes)}


def load_datasets(
    data: Path | None, names: list[str], everything: bool, features: str | None, embedding: str, split: str
) -> list[Dataset]:
    catalog = Catalog(data)
    if not names:
        if data and not catalog.folders:
            raise InputError(
                f"{data}: no folder in it holds an att_splits.mat. Pass the folder above the datasets."
            )
        if catalog.missing():
            console.print(catalog.how_to_get(catalog.missing()))
        names = catalog.names() if everything else list(catalog.folders) or [glyphs.NAME]
    return [
        catalog.load(name, features, embedding, split) for name in dict.fromkeys(map(catalog.resolve, names))
    ]


def run_grid(grid: Grid, pool: Pool, dry_run: bool) -> bool:
    """Whether every run ended well."""
    remaining = {cell: grid.remaining(cell) for cell in grid.cells}
    _show_plan(grid, pool, sum(remaining.values()))
    costs = grid.estimate(pool)
    if costs:
        seconds = sum(cost * remaining[cell] for cell, cost in costs.items())
        slow = seconds > _DAY and any(cell.budget == "paper" for cell in costs)
        console.print(
            f"This will take about {_duration(seconds)}." + " --budget quick takes minutes a run." * slow
        )
    if dry_run:
        return True
    grid.store.claim(grid.cells)
    try:
        succeeded = _execute(grid, pool, remaining, costs)
    finally:
        export(grid.store.folder, grid.store.current())
    _show_summary(grid)
    return succeeded


def _show_plan(grid: Grid, pool: Pool, to_do: int) -> None:
    total = len(grid.cells) * (1 + len(grid.seeds))
    seeds = (
        f"one tuning run and {len(grid.seeds)} seed{'s' * (len(grid.seeds) > 1)}"
        if grid.seeds
        else "one tuning run"
    )
    where = f"on {pool.compute.device} in {pool.compute.precision}"
    console.print(f"Plan: {total} runs ({total - to_do} finished, {to_do} to do) {where}")
    console.print(
        f"  methods: {', '.join(dict.fromkeys(cell.method.name for cell in grid.cells))}; each with {seeds}"
    )
    for dataset, budget in dict.fromkeys((cell.dataset, cell.budget) for cell in grid.cells):
        console.print(
            f"  {dataset.name}: {dataset.feature_name} features, {dataset.embedding_name} embedding, "
            f"{dataset.split_name} split, {budget} budget"
        )


def _execute(grid: Grid, pool: Pool, remaining: dict[Cell, int], costs: dict[Cell, float]) -> bool:
    total, succeeded, expected, spent = sum(remaining.values()), True, 0.0, 0.0
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=total)
        for run, record in grid.execute(pool):
            ok, cell = record["status"] == "ok", run.cell
            succeeded &= ok
            remaining[cell] = remaining[cell] - 1 if ok or run.stage == "final" else 0
            if ok:
                expected += costs[cell]
                spent += record["total_seconds"] / pool.concurrency(cell)
            pace = spent / expected if expected else 1
            left = (
                f"about {_duration(pace * sum(cost * remaining[each] for each, cost in costs.items()))} left"
            )
            done = total - sum(remaining.values())
            progress.update(bar, completed=done, description=left)
            outcome = _duration(record["total_seconds"]) if ok else f"{record['status']}: {record['error']}"
            console.print(f"[{done}/{total}] {run}: {outcome}" + f"; {left}" * (done < total))
    if not succeeded:
        console.print(
            f"Failures are in {grid.store.folder / 'records'}/*.failed.json. The same command retries them."
        )
    return succeeded


def _show_summary(grid: Grid) -> None:
    keys = [cell.key for cell in grid.cells]
    table: list[list[Any]] = []
    for cell in (cell for cell in grid.store.current() if cell.key in keys):
        if grid.seeds:
            rows = [
                row for row in metric_rows(cell) if row["selection"] == "val" and row["seed"] in grid.seeds
            ]
        else:
            rows = [row for row in validation_rows(cell) if row["chosen"]]
        rows = [row for row in rows if row["classifier"] == "calibrated"]
        columns = ([row["value"] for row in rows if row["metric"] == metric] for metric in _METRICS)
        name = cell.key["method"] + f" ({cell.key['variant']})" * (cell.key["variant"] != "default")
        means = [statistics.mean(values) if values else None for values in columns]
        table.append([cell.key["dataset"], name, *means, len({row["seed"] for row in rows})])
    table.sort(key=lambda row: (row[0], -(row[5] or row[2] or 0)))
    title = "Mean test scores, selected on validation" if grid.seeds else "Validation scores"
    console.print(f"\n{title}, calibrated classifier:")
    console.print(tabulate(table, ["dataset", "method", *_METRICS, "runs"], floatfmt=".1f", missingval="-"))
    console.print(
        f"\nResults are in {grid.store.folder}."
        + " `bench report` adds intervals and figures." * bool(grid.seeds)
    )


def _duration(seconds: float) -> str:
    for unit, size in (("days", _DAY), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
