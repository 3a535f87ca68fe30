"""The `bench` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from bench.cli import datasets, reporting
from bench.cli.options import Data, Device, Methods, Precision, Results, own_folder
from bench.errors import InputError

app = typer.Typer(
    help="Compare generative zero-shot learning methods, selected on validation and with error bars.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.add_typer(datasets.app, name="data")
app.command()(reporting.report)


@app.command()
def run(
    everything: Annotated[
        bool, typer.Option("--all", help="Every method on every dataset present, glyphs too.")
    ] = False,
    methods: Methods = None,
    datasets: Annotated[
        list[str] | None,
        typer.Option(
            "--dataset", metavar="NAME", help="Repeatable. Default: those in the data folder, else glyphs."
        ),
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=10_000, help="Final runs of each method on each dataset.")
    ] = 5,
    first_seed: Annotated[int, typer.Option(min=0, max=2**31, help="The first of those seeds.")] = 0,
    budget: Annotated[
        str | None, typer.Option(metavar="paper|quick", help="Default: paper, and quick for glyphs.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, in the methods that have it."),
    ] = None,
    data: Data = None,
    results: Results = None,
    features: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: res101, or the only feature file.")
    ] = None,
    embedding: Annotated[str, typer.Option(metavar="NAME", help="Reads NAME_splits.mat.")] = "att",
    split: Annotated[str, typer.Option(metavar="proposed|standard", help="The class split.")] = "proposed",
    stage: Annotated[
        str, typer.Option(metavar="tune|final", help="tune stops at validation scores.")
    ] = "final",
    device: Device = "auto",
    precision: Precision = "auto",
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Runs at once. Default: by the size of each run.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan and its time, and store nothing.")
    ] = False,
) -> None:
    """Tune, train and score methods on datasets. Finished runs are skipped."""
    from bench.cli import running
    from bench.engine.device import Compute
    from bench.errors import choose
    from bench.runner.grid import Grid
    from bench.runner.plan import choose_methods, plan_cells
    from bench.runner.pool import Pool
    from bench.runner.store import Store

    chosen, compute = choose_methods(methods or []), Compute.resolve(device, precision)
    tune_only = choose("stage", stage, ["tune", "final"]) == "tune"
    loaded = running.load_datasets(data, datasets or [], everything, features, embedding, split)
    cells = plan_cells(chosen, loaded, budget, running.parse_changes(changes or []), compute.precision)
    grid = Grid(
        cells,
        [] if tune_only else range(first_seed, first_seed + seeds),
        Store(own_folder(results, "results")),
    )
    with Pool(compute, jobs) as pool:
        succeeded = running.run_grid(grid, pool, dry_run)
    raise typer.Exit(0 if succeeded else 1)


@app.command("list")
def list_names(
    kind: Annotated[str | None, typer.Argument(metavar="[methods|datasets]")] = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", metavar="NAME", help="Show this method's settings.")
    ] = None,
    data: Data = None,
) -> None:
    """List the methods and the datasets, or a method's settings."""
    from bench.cli import listing
    from bench.errors import choose

    kinds = [choose("list", kind, ["methods", "datasets"])] if kind else ["methods", "datasets"]
    if methods:
        listing.show_settings(methods)
        return
    if "methods" in kinds:
        listing.show_methods()
    if "datasets" in kinds:
        listing.show_datasets(data)


@app.command()
def speed(
    methods: Methods = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: random rows of CUB's shape.")
    ] = None,
    data: Data = None,
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """Time a training step at the paper budget, beside plain PyTorch."""
    import json

    from tabulate import tabulate

    from bench.data import stand_in
    from bench.data.catalog import Catalog
    from bench.engine.device import Compute
    from bench.runner.plan import choose_methods
    from bench.runner.speed import time_method

    chosen, compute = choose_methods(methods or []), Compute.resolve(device, precision)
    loaded = Catalog(data).load(dataset) if dataset else stand_in.load()
    timings = [timing for method in chosen if (timing := time_method(method, loaded, compute))]
    if as_json:
        print(json.dumps(timings))
        return
    print(
        f"{loaded.name} ({loaded.feature_name} features), paper budget, {compute.device}, {compute.precision}"
    )
    rows = [[*timing.values(), timing["reference_step_ms"] / timing["step_ms"]] for timing in timings]
    print(tabulate(rows, ["method", "step, ms", "reference step, ms", "times faster"], floatfmt=".1f"))


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, NotADirectoryError | FileExistsError | PermissionError) else 1)
