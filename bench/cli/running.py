"""`bench run`, `bench score` and `bench speed`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bench import limits
from bench.cli import options
from bench.errors import InputError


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
    search: options.Search = 1,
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
    from bench.commands import running

    running.run(
        methods or [],
        datasets or [],
        studies=studies or [],
        all_studies=everything,
        seeds=seeds,
        first_seed=first_seed,
        search=search,
        stage=stage,
        budget=budget,
        settings=options.parse_changes(changes),
        plugins=plugins or [],
        data=data,
        results=results,
        features=features or [],
        embeddings=embeddings or [],
        split=split,
        device=device,
        precision=precision,
        jobs=jobs,
        shard=shard,
        cluster=cluster,
        dry_run=dry_run,
    )


def score(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What the report calls the method.")],
    dataset: Annotated[str, typer.Option(metavar="NAME")],
    scores: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A score for each row and class. Repeat it for each seed."),
    ] = None,
    generated: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Features and labels of the unseen classes. Repeatable."),
    ] = None,
    classifier: Annotated[str, typer.Option(metavar="KIND", help="For generated features.")] = "balanced",
    first_seed: Annotated[int, typer.Option(min=0, max=2**31, help="The first file's seed.")] = 0,
    data: options.Data = None,
    results: options.Results = None,
    features: options.Features = None,
    embedding: options.Embedding = "att",
    split: options.Split = "proposed",
) -> None:
    """Store the predictions of other code as a run, with the same metrics and intervals."""
    if bool(scores) == bool(generated):
        raise InputError("Give either --scores or --generated.")
    from bench.api import load_dataset
    from bench.commands import running

    loaded = load_dataset(dataset, data, features=features, embedding=embedding, split=split)
    running.score(
        name, loaded, scores or generated or [], classifier if generated else None, first_seed, results
    )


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
