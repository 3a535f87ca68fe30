"""The tidy CSVs, rebuilt from the current records."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bench.files import atomic_file
from bench.protocol.scoring import Score
from bench.protocol.selection import best, select
from bench.runner.store import CellResults, Record

Row = dict[str, Any]
_DATASET = ["dataset", "features", "embedding", "split"]
_RUN = ["run_id", "method", "variant", *_DATASET, "budget", "seed"]
_NUMBER = ["checkpoint", "classifier", "synthetic", "metric", "value"]
_COSTS = ["steps", "train_seconds", "total_seconds", "peak_memory_mb"]
_SIZES = ["rows", "feature_width", "embedding_width", "seen_classes", "unseen_classes", "validation_classes"]
_COLUMNS = {
    "metrics": [*_RUN, "shots", "selection", *_NUMBER],
    "validation": [*_RUN, "chosen", "bias", *_NUMBER],
    "runs": [*_RUN, "stage", "status", *_COSTS, "device", "precision", "torch_version", "error"],
    "datasets": [*_DATASET, *_SIZES, "train_rows", "test_seen_rows", "test_unseen_rows"],
    "curves": ["run_id", "curve", "x", "y"],
}


def export(folder: Path, cells: list[CellResults]) -> None:
    datasets = {tuple(cell.key[name] for name in _DATASET): cell.key | cell.statistics for cell in cells}
    tables: dict[str, Iterable[Row]] = {
        "metrics": (row for cell in cells for row in metric_rows(cell)),
        "validation": (row for cell in cells for row in validation_rows(cell)),
        "runs": (record | cell.key for cell in cells for record in (cell.tuning, *cell.finals)),
        "datasets": datasets.values(),
        "curves": (row for cell in cells for row in _curve_rows(cell)),
    }
    for name, rows in tables.items():
        with (
            atomic_file(folder / f"{name}.csv") as scratch,
            scratch.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.DictWriter(file, _COLUMNS[name], extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


def metric_rows(cell: CellResults) -> Iterator[Row]:
    for record, selections in _selected(cell):
        for selection, scores in selections.items():
            for score in scores:
                yield from _numbers(record, score, shots=0, selection=selection)


def validation_rows(cell: CellResults) -> Iterator[Row]:
    scores = cell.tuning.get("scores", [])
    chosen = best(scores)
    for score in scores:
        yield from _numbers(cell.tuning, score, chosen=score in chosen, bias=round(score["bias"], 4))


def _selected(cell: CellResults) -> Iterator[tuple[Record, dict[str, list[Score]]]]:
    for record in cell.finals:
        if record["status"] == "ok":
            yield record, select(record["scores"], cell.tuning["scores"], record["closed_form"])


def _numbers(record: Record, score: Score, **columns: object) -> Iterator[Row]:
    row = {"run_id": record["run_id"], "seed": record["seed"], **record["cell"], **score, **columns}
    for metric, value in score["metrics"].items():
        yield {**row, "metric": metric, "value": round(value, 4)}


def _curve_rows(cell: CellResults) -> Iterator[Row]:
    for record, selections in _selected(cell):
        curves = {f"loss:{name}": points for name, points in record["losses"].items()}
        for score in selections["val"]:
            if "AUSUC" in score["metrics"]:
                curves["seen-unseen"] = record["seen_unseen"][score["checkpoint"]]
        for name, points in curves.items():
            yield from ({"run_id": record["run_id"], "curve": name, "x": x, "y": y} for x, y in points)
