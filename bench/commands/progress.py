"""What `bench run` prints: the plan, each run as it ends, then what has changed in the results."""

from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from bench.commands.summary import changes, summary
from bench.errors import UnfinishedError
from bench.results import listing
from bench.results.folder import refresh
from bench.runner.schedule import Schedule
from bench.runner.timing import Forecast
from bench.runner.workers import Workers
from bench.schema import counted
from bench.studies import Study

_DAY = 86_400

console = Console(force_jupyter=False, markup=False, highlight=False, emoji=False, soft_wrap=True)


def run_schedule(schedule: Schedule, studies: list[Study], workers: Workers, dry_run: bool) -> None:
    store = schedule.store
    ahead = [(repeat[0], stage) for repeat in schedule.repeats for stage in schedule.remaining(repeat)]
    _show_plan(schedule, workers, len(ahead))
    costs = schedule.costs(workers, list(dict.fromkeys(experiment for experiment, _ in ahead)))
    forecast = Forecast(ahead, costs)
    if ahead:
        slow = forecast.seconds > _DAY and any(each.cell.budget == "paper" for each, _ in costs)
        advice = " --budget quick takes minutes a run." * slow
        console.print(f"This will take about {_duration(forecast.seconds)}.{advice}")
    if dry_run:
        return
    before = listing.listed(store)
    listing.ask_for_studies(store, studies, schedule.plan.studies, schedule.final)
    listing.ask_for_cells(store, [each.request for each in schedule.experiments])
    try:
        if ahead:
            _execute(schedule, workers, len(ahead), forecast)
    except BaseException:
        workers.close()
        with suppress(OSError):
            refresh(store.folder)
        for line in changes(before, listing.listed(store)):
            console.print(line)
        console.print("Stopped. Finished runs are kept, and the same command carries on.")
        raise
    refresh(store.folder)
    console.print(summary(schedule), *changes(before, listing.listed(store)), sep="\n")
    if left := sum(len(schedule.remaining(repeat)) for repeat in schedule.repeats):
        raise UnfinishedError(f"{left} of the runs did not finish. The same command retries only those.")


def _show_plan(schedule: Schedule, workers: Workers, to_do: int) -> None:
    cells, total = [each.cell for each in schedule.experiments], sum(map(schedule.size, schedule.repeats))
    for note in dict.fromkeys(schedule.plan.notes):
        console.print(note)
    where = f"on {workers.place} in {workers.precision}"
    console.print(f"Plan: {counted(total, 'run')} ({total - to_do} finished, {to_do} to do) {where}")
    console.print(f"  studies: {', '.join(dict.fromkeys(row['study'] for row in schedule.plan.studies))}")
    console.print(f"  methods: {', '.join(dict.fromkeys(cell.method for cell in cells))}")
    stages = "its own tuning and final run" if schedule.final else "tuning only"
    search = f", among {cells[0].search} candidates" if cells and cells[0].search > 1 else ""
    console.print(f"  {counted(len(schedule.seeds), 'seed')}, each with {stages}{search}")
    for data, budget in dict.fromkeys((cell.data._replace(shots=0), cell.budget) for cell in cells):
        console.print(f"  {data.description}, {budget} budget")


def _execute(schedule: Schedule, workers: Workers, total: int, forecast: Forecast) -> None:
    done, seconds = 0, dict.fromkeys(schedule.repeats, 0.0)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=total)
        for run, record in schedule.execute(workers):
            experiment, repeat, done = run.experiment, (run.experiment, run.seed), done + 1
            if ok := record["status"] == "ok":
                seconds[repeat] += record["total_seconds"]
            if ok and record["total_seconds"] >= record.get("train_seconds", 0):
                took = record["total_seconds"] / workers.concurrency(experiment)
                forecast.finish((experiment, run.stage), took)
            else:
                forecast.drop((experiment, run.stage))
            left = f"about {_duration(forecast.seconds)} left"
            progress.update(bar, completed=done, description=left)
            if not ok:
                outcome = f"{record['status']}: {record['error']} (see {schedule.store.log(run.id)})"
            elif run.stage == "tune" and experiment.method.grid and not schedule.chosen(repeat):
                continue  # a grid's candidates share one line
            else:
                outcome, seconds[repeat] = _duration(seconds[repeat]), 0
            console.print(f"[{done}/{total}] {run}: {outcome}" + f"; {left}" * (done < total))


def _duration(seconds: float) -> str:
    for unit, size in (("days", _DAY), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
