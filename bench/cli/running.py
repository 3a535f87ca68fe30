"""`bench run` and `bench speed`."""

import json
import re
from contextlib import closing
from typing import Annotated

import typer

from bench import limits
from bench.cli import options
from bench.errors import InputError, choose


def run(
    everything: Annotated[bool, typer.Option("--all", help="Every study on every dataset present.")] = False,
    studies: Annotated[
        list[str] | None,
        typer.Option("--study", metavar="NAME", help="A name or a .toml file. Repeatable. Default: main."),
    ] = None,
    methods: options.Methods = None,
    datasets: Annotated[
        list[str] | None,
        typer.Option(
            "--dataset", metavar="NAME", help="Repeatable. Default: the data folder's, else glyphs."
        ),
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=limits.SEEDS, help="Repeats, each with its own fold and tuning.")
    ] = 5,
    first_seed: Annotated[int, typer.Option(min=0, max=2**31, help="The first of those seeds.")] = 0,
    budget: options.Budget = None,
    changes: options.Changes = None,
    plugins: options.Plugins = None,
    data: options.Data = None,
    results: options.Results = None,
    features: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Repeatable. Default: res101, or the dataset's own."),
    ] = None,
    embeddings: Annotated[
        list[str] | None, typer.Option("--embedding", metavar="NAME", help="Repeatable. Default: att.")
    ] = None,
    split: options.Split = "proposed",
    stage: Annotated[
        str, typer.Option(metavar="tune|final", help="tune stops at validation scores.")
    ] = "final",
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    jobs: Annotated[
        int | None, typer.Option(min=1, max=limits.JOBS, help="Runs at once. Default: by the size of each.")
    ] = None,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Do the Ith of N parts, from 0 or from 1.")
    ] = "1/1",
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan and its time; store nothing.")
    ] = False,
) -> None:
    """Tune, train and score methods on datasets. Finished runs are skipped."""
    from bench import registry
    from bench.cli.progress import console, run_schedule
    from bench.data.catalog import Catalog
    from bench.engine.device import Compute
    from bench.results.folder import require_ours
    from bench.results.store import Store
    from bench.runner.cluster import Cluster
    from bench.runner.plan import Planner
    from bench.runner.schedule import Schedule
    from bench.runner.workers import Pool, Workers
    from bench.studies import MAIN, built_in, find_all

    chosen = find_all([*(built_in() if everything else []), *(studies or [])] or [MAIN])
    final = choose("stage", stage, ["tune", "final"]) == "final"
    part, catalog, store = _shard(shard), Catalog(data), Store(options.own_folder(results, "results"))
    require_ours(store.folder)
    if not datasets and data and not catalog.folders:
        raise InputError(f"{data}: no folder in it holds an att_splits.mat, so it has no datasets.")
    if not datasets and catalog.missing():
        console.print(catalog.how_to_get(catalog.missing()))
    workers: Workers = (
        Cluster(cluster, device, precision) if cluster else Pool(Compute.resolve(device, precision), jobs)
    )
    with closing(workers):
        planner = Planner(
            catalog,
            registry.methods(*plugins or []),
            workers.precision,
            store,
            methods=methods or [],
            datasets=datasets or [],
            with_glyphs=everything,
            budget=budget,
            changes=options.parse_changes(changes),
            features=features or [],
            embeddings=embeddings or [],
            split=split,
        )
        schedule = Schedule(planner.plan(chosen), range(first_seed, first_seed + seeds), final, store, part)
        succeeded = run_schedule(schedule, chosen, workers, dry_run)
    raise typer.Exit(0 if succeeded else 1)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text.strip())
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"--shard takes I/N, with I from 0 to N - 1 or from 1 to N, not {text!r}.")
    return int(match[1]), int(match[2])


def speed(
    methods: options.Methods = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: random rows of CUB's shape.")
    ] = None,
    data: options.Data = None,
    plugins: options.Plugins = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """Time a training step at the paper budget, beside plain PyTorch."""
    from tabulate import tabulate

    from bench.data import stand_in
    from bench.data.catalog import Catalog
    from bench.engine.device import Compute
    from bench.registry import choose_methods
    from bench.runner.timing import time_method

    chosen, compute = choose_methods(methods or [], plugins or []), Compute.resolve(device, precision)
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
