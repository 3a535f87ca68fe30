"""`bench run` and `bench score`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from bench import limits, registry
from bench.commands.folders import RESULTS, own_folder
from bench.commands.progress import console, run_schedule
from bench.data.catalog import Catalog
from bench.data.dataset import Dataset
from bench.engine.classifiers import CLASSIFIERS
from bench.engine.device import Compute
from bench.errors import InputError, choose
from bench.method import Method
from bench.protocol.metrics import metrics
from bench.results.folder import refresh, require_ours
from bench.results.store import Store
from bench.runner import outside
from bench.runner.cluster import Cluster
from bench.runner.plan import Planner
from bench.runner.schedule import Schedule
from bench.runner.workers import Pool, Workers
from bench.settings import spell
from bench.studies import MAIN, built_in, find_all

type Some[T] = T | Sequence[T]
"""One, or several."""


def run(
    methods: Some[str | type[Method]] = (),
    datasets: Some[str | Dataset] = (),
    *,
    studies: Some[str | Path] = (),
    all_studies: bool = False,
    seeds: int = 5,
    first_seed: int = 0,
    search: int = 1,
    stage: str = "final",
    budget: str | None = None,
    settings: Mapping[str, object] | None = None,
    plugins: Some[str | Path | type[Method]] = (),
    data: str | Path | None = None,
    results: str | Path | None = None,
    features: Some[str] = (),
    embeddings: Some[str] = (),
    split: str = "proposed",
    device: str = "auto",
    precision: str = "auto",
    jobs: int | None = None,
    shard: str = "1/1",
    cluster: str | None = None,
    dry_run: bool = False,
) -> None:
    """Tune, train and score methods on datasets, as `bench run` does. Finished runs are skipped.

    A method may be a class and a dataset a `Dataset`. Raises `UnfinishedError` if a run fails.
    """
    for name, count, most in (("seeds", seeds, limits.SEEDS), ("search", search, limits.SEARCH)):
        if not 1 <= count <= most:
            raise InputError(f"{name} must be from 1 to {most:,}, not {count}.")
    chosen = find_all([*(built_in() if all_studies else []), *map(str, _listed(studies))] or [MAIN])
    final, part = choose("stage", stage, ["tune", "final"]) == "final", _shard(shard)
    methods, datasets, store = _listed(methods), _listed(datasets), Store(own_folder(results, RESULTS))
    catalog = Catalog(Path(data) if data else None, [each for each in datasets if isinstance(each, Dataset)])
    for method in (each for each in methods if isinstance(each, type) and "name" not in vars(each)):
        raise InputError(
            f"{method.__name__} needs a `name` of its own, or its results would pass for another's."
        )
    require_ours(store.folder)
    if not datasets and data and not catalog.folders:
        raise InputError(f"{data}: no folder in it holds an att_splits.mat, so it has no datasets.")
    if not datasets and catalog.missing() and not all(study.datasets for study in chosen):
        console.print(catalog.how_to_get(catalog.missing()))
    workers: Workers = (
        Cluster(cluster, device, precision) if cluster else Pool(Compute.resolve(device, precision), jobs)
    )
    with closing(workers):
        planner = Planner(
            catalog,
            registry.with_plugins(
                [*_listed(plugins), *(each for each in methods if not isinstance(each, str))]
            ),
            workers.precision,
            store,
            methods=[each if isinstance(each, str) else each.name for each in methods],
            datasets=[each if isinstance(each, str) else each.name for each in datasets],
            with_glyphs=all_studies,
            budget=budget,
            changes={key: spell(value) for key, value in (settings or {}).items()},
            features=_listed(features),
            embeddings=_listed(embeddings),
            split=split,
            search=search,
        )
        schedule = Schedule(planner.plan(chosen), range(first_seed, first_seed + seeds), final, store, part)
        run_schedule(schedule, chosen, workers, dry_run)


def score(
    name: str,
    dataset: Dataset,
    files: Sequence[Path],
    kind: str | None,
    first_seed: int,
    results: Path | None,
) -> None:
    """Store a run for each file: of generated features for a classifier of that `kind`, or else of scores."""
    from bench.protocol.outside import from_generated, from_scores

    if not name.strip() or not name.isprintable():
        raise InputError(f"{name!r} cannot name a method.")
    store, kind = Store(own_folder(results, RESULTS)), kind and choose("classifier", kind, CLASSIFIERS)
    require_ours(store.folder)
    seeds = {
        seed: from_generated(file, dataset, kind, seed, Compute.resolve(precision="fp32"))
        if kind
        else from_scores(file, dataset)
        for seed, file in enumerate(files, first_seed)
    }
    outside.save(store, name.strip(), dataset, kind or "own", seeds)
    refresh(store.folder)
    for seed, by_task in seeds.items():
        found = [
            f"{key} {value:.1f}" for each in by_task.values() for key, value in metrics(each, True).items()
        ]
        console.print(f"{outside.cell_of(name, dataset)}, seed {seed}: {', '.join(found)}")
    console.print(f"Stored in {store.folder}. `bench report` shows it beside the ranked methods.")


def _listed(some: object) -> list[Any]:
    return list(some) if isinstance(some, list | tuple) else [some]


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text.strip())
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"--shard takes I/N, with I from 0 to N - 1 or from 1 to N, not {text!r}.")
    return int(match[1]), int(match[2])
