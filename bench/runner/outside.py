"""Stores the predictions of other code as a run."""

from collections.abc import Mapping

from bench.data.dataset import Dataset
from bench.identity import digest
from bench.protocol.metrics import SeenUnseenCurve, metrics
from bench.protocol.predictions import GZSL, Predictions, packed, tasks_of
from bench.results import listing
from bench.results.store import FORMAT_VERSION, Record, Store
from bench.schema import OUTSIDE, Cell


def cell_of(name: str, dataset: Dataset) -> Cell:
    return Cell(name, "default", *dataset.identity, OUTSIDE)


def save(
    store: Store, name: str, dataset: Dataset, kind: str, seeds: Mapping[int, Mapping[str, Predictions]]
) -> None:
    """`kind` is the classifier, or `own` for a score matrix. A seed that is stored already is replaced."""
    cell = cell_of(name, dataset)
    version, earlier = digest(cell, dataset.digest, kind), listing.listed(store).get(cell)
    request: Record = {"cell": cell._asdict(), "setup": version, "version": version, "candidates": []}
    request |= {
        "task": tasks_of(dataset)[-1],
        "precision": "",
        "method": "",
        "statistics": dataset.statistics(),
    }
    listing.ask_for_cells(store, [request | {"data": digest(dataset.digest, dataset.validation_classes)}])
    for seed, by_task in seeds.items():
        content = digest(
            [[each.unseen.tolist(), each.guesses.tolist(), metrics(each, True)] for each in by_task.values()]
        )
        stored = [run for run in (earlier.scored.finished if earlier else []) if run["seed"] == seed]
        if stored and (stored[0]["version"], stored[0]["content"]) == (version, content):
            continue
        scores = [
            {"classifier": "native", "task": task, "kind": kind, "metrics": metrics(each, with_area=True)}
            for task, each in by_task.items()
        ]
        store.save(
            {
                "format": FORMAT_VERSION,
                # With the run that it replaces, so that going back to an earlier file is a new run too.
                "run_id": digest(version, seed, content, [run["run_id"] for run in stored]),
                "cell": cell._asdict(),
                "seed": seed,
                "stage": "final",
                "status": "ok",
                "candidate": "default",
                "version": version,
                "content": content,
                "train_seconds": 0,
                "selected": {"val": scores},
                "curves": {"seen-unseen": SeenUnseenCurve.of(by_task[GZSL]).points()}
                if GZSL in by_task
                else {},
                "predictions": packed({("native", task): each for task, each in by_task.items()}, dataset),
            }
        )
