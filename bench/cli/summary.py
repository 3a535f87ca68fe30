"""The table of mean scores that `bench run` ends with."""

import csv
import statistics
from collections import defaultdict
from typing import Any

from tabulate import tabulate

from bench.runner.schedule import Grid
from bench.schema import CELL, METRICS, method_label, split_details
from bench.studies import MAIN


def summary(grid: Grid) -> str:
    rows: list[list[Any]] = []
    for (method, variant, dataset, *_, split, _, shots), scores in _scores(grid).items():
        data = ", ".join([dataset, *split_details(split, int(shots))])
        means = [statistics.mean(scores[metric]) if scores[metric] else None for metric in METRICS]
        rows.append([data, method_label(method, variant), *means, len(scores["T1"])])
    rows.sort(key=lambda row: (row[0], -(row[5] or row[2] or 0)))  # by H, or else T1
    table = tabulate(rows, ["dataset", "method", *METRICS, "runs"], floatfmt=".1f", missingval="-")
    title = "Mean test scores, selected on validation" if grid.seeds else "Validation scores"
    advice = " `bench report` adds intervals and figures." if grid.seeds else ""
    return f"\n{title}, calibrated classifier:\n{table}\n\nResults are in {grid.store.folder}.{advice}"


def _scores(grid: Grid) -> dict[tuple[str, ...], dict[str, list[float]]]:
    """The seeds' values by cell and metric, for the main study's cells or, without it, all."""
    lines = [line for row in grid.plan.studies if row["study"] == MAIN for line in row["lines"]]
    shown = {tuple(str(key[name]) for name in CELL) for key in lines or (cell.key for cell in grid.shares)}
    values: dict[tuple[str, ...], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    seeds = set(map(str, grid.seeds))
    with (grid.store.folder / ("metrics.csv" if seeds else "validation.csv")).open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            chosen = row["selection"] == "val" and row["seed"] in seeds if seeds else row["chosen"] == "True"
            if chosen and row["classifier"] == "calibrated" and (key := tuple(map(row.get, CELL))) in shown:
                values[key][row["metric"]].append(float(row["value"]))
    return values
