"""`bench save`, `bench predict` and `bench conform`."""

import csv
import sys
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from bench.cli import options
from bench.commands.folders import RESULTS, own_folder
from bench.files import inert


def save(
    out: Annotated[Path, typer.Argument(metavar="MODEL", help="A new folder.")],
    method: Annotated[str, typer.Option(metavar="NAME")],
    dataset: Annotated[str, typer.Option(metavar="NAME")],
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    search: options.Search = 1,
    budget: options.Budget = None,
    changes: options.Changes = None,
    plugins: options.Plugins = None,
    data: options.Data = None,
    results: options.Results = None,
    features: options.Features = None,
    embedding: options.Embedding = "att",
    split: options.Split = "proposed",
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Save a trained method for `bench predict`. Trains only what `bench run` has not."""
    from bench import api, registry
    from bench.model import saving

    saving.check_free(out)
    (chosen,) = registry.choose_methods([method], plugins or [])
    loaded = api.load_dataset(dataset, data, features=features, embedding=embedding, split=split)
    print(f"Fitting {chosen.name} on {loaded.name}, seed {seed}.", flush=True)
    predictor = api.fit(
        chosen,
        loaded,
        budget=budget,
        settings=options.parse_changes(changes),
        seed=seed,
        search=search,
        device=device,
        precision=precision,
        results=own_folder(results, RESULTS),
    )
    predictor.save(out)
    print(f"Wrote {out}: {len(predictor.classes)} classes, checkpoint {predictor.choices.checkpoint}.")


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder made by `bench save`.")],
    features: Annotated[Path, typer.Argument(metavar="FEATURES", help="Rows to label, as for data import.")],
    classes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV of class embeddings: choose among these classes."),
    ] = None,
    plugins: options.Plugins = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Label feature rows with a saved method. Prints a CSV of row, class and score."""
    from bench import api
    from bench.data import predicting

    predictor = api.load(model, device=device, precision=precision, plugins=plugins or [])
    shape = predictor.model.shape
    rows = predicting.rows(features, predictor.feature_columns, shape.features)
    if classes:
        predictor = predictor.among(
            predicting.embeddings(classes, predictor.embedding_columns, shape.embedding)
        )
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["row", "class", "score"])
    for number, scores in enumerate(predictor.scores(rows), start=1):
        writer.writerow([number, inert(predictor.classes[scores.argmax()]), f"{scores.max():.4g}"])


def conform(methods: options.Methods = None, plugins: options.Plugins = None) -> None:
    """Check methods against the interface's contract. With --plugin, the default is that file's methods."""
    import torch

    from bench import conformance, registry

    torch.set_num_threads(1)  # the checks are too small to gain from more
    chosen = registry.choose_methods(methods or [], plugins or [])
    if plugins and not methods:
        chosen = [method for method in chosen if registry.origin(method).plugin]
    failures = 0
    for method, check in product(chosen, conformance.CHECKS):
        try:
            check(method)
            outcome = "ok"
        except conformance.NonconformingError as error:
            failures, outcome = failures + 1, f"FAILED: {error}"
        except Exception as error:
            failures, outcome = failures + 1, f"FAILED: {registry.explain(error)}"
        print(f"{method.name} {check.__name__.replace('_', ' ')}: {outcome}", flush=True)
    raise typer.Exit(1 if failures else 0)
