"""What `bench run` prints: the plan, then each run as it ends."""

from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from bench.cli.summary import summary
from bench.results.export import refresh
from bench.runner.plan import Cell
from bench.runner.schedule import Grid
from bench.runner.timing import Forecast
from bench.runner.workers import Workers
from bench.schema import counted
from bench.studies import Study

_DAY = 86_400

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def run_grid(grid: Grid, studies: list[Study], workers: Workers, dry_run: bool) -> bool:
    """Whether every run ended well."""
    remaining = {cell: grid.remaining(cell) for cell in grid.shares}
    _show_plan(grid, workers, sum(remaining.values()))
    costs = grid.estimate(workers, [cell for cell, count in remaining.items() if count])
    forecast = Forecast(remaining, costs)
    if costs:
        slow = forecast.seconds > _DAY and any(cell.budget == "paper" for cell in costs)
        advice = " --budget quick takes minutes a run." * slow
        console.print(f"This will take about {_duration(forecast.seconds)}.{advice}")
    if dry_run:
        return True
    # Tuning alone fills no study's row.
    grid.store.claim([cell.claim() for cell in grid.shares], grid.plan.studies if grid.seeds else [], studies)
    try:
        succeeded = _execute(grid, workers, remaining, forecast) if costs else True
    except BaseException:
        workers.close()
        with suppress(OSError):
            refresh(grid.store.folder)
        console.print("Stopped. Finished runs are kept, and the same command carries on.")
        raise
    refresh(grid.store.folder)
    console.print(summary(grid))
    return succeeded


def _show_plan(grid: Grid, workers: Workers, to_do: int) -> None:
    cells, total = list(grid.shares), sum(map(grid.size, grid.shares))
    for note in dict.fromkeys(grid.plan.notes):
        console.print(note)
    where = f"on {workers.place} in {workers.precision}"
    console.print(f"Plan: {counted(total, 'run')} ({total - to_do} finished, {to_do} to do) {where}")
    console.print(f"  studies: {', '.join(dict.fromkeys(row['study'] for row in grid.plan.studies))}")
    finals = f" and {counted(len(grid.seeds), 'seed')}" if grid.seeds else ""
    methods = ", ".join(dict.fromkeys(cell.method.name for cell in cells))
    console.print(f"  methods: {methods}; each with one tuning run{finals}")
    line = "  {dataset}: {features} features, {embedding} embedding, {split} split, {budget} budget"
    for text in dict.fromkeys(line.format(**cell.key) for cell in cells):
        console.print(text)


def _execute(grid: Grid, workers: Workers, remaining: dict[Cell, int], forecast: Forecast) -> bool:
    total, done, failures = sum(remaining.values()), 0, 0
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=total)
        for run, record in grid.execute(workers):
            ok, cell = record["status"] == "ok", run.cell
            settled = remaining[cell] if run.stage == "tune" and not ok else 1
            done, failures = done + settled, failures + (not ok)
            if ok:
                forecast.finish(cell, record["total_seconds"] / workers.concurrency(cell))
                outcome = _duration(record["total_seconds"])
            else:
                forecast.drop(cell, settled)
                outcome = f"{record['status']}: {record['error']} (see {grid.store.log(run.id)})"
            left = f"about {_duration(forecast.seconds)} left"
            progress.update(bar, completed=done, description=left)
            console.print(f"[{done}/{total}] {run}: {outcome}" + f"; {left}" * (done < total))
    if failures:
        console.print(f"{failures} of the runs did not finish. The same command retries only those.")
    return not failures


def _duration(seconds: float) -> str:
    for unit, size in (("days", _DAY), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
