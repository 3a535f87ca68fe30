"""The tidy CSVs, rebuilt from the current records. Imports no PyTorch."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from bench.files import atomic_file, write_text
from bench.protocol.selection import Score, best, select
from bench.results.store import CellResults, Record, Store, probe_id
from bench.schema import CELL, DATASET, NAMES, STATISTICS
from bench.studies import MAIN

Row = dict[str, Any]
_RUN = ["run_id", *NAMES, "seed", "shots"]
_NUMBER = ["checkpoint", "classifier", "synthetic", "metric", "value"]
_COSTS = ["steps", "train_seconds", "total_seconds", "peak_memory_mb"]
_MAKER = ["device", "precision", "torch_version", "hardware", "threads"]
_COLUMNS = {
    "metrics": [*_RUN, "selection", *_NUMBER],
    "validation": [*_RUN, "chosen", "bias", *_NUMBER],
    "runs": [*_RUN, "stage", "status", *_COSTS, *_MAKER, "error"],
    "datasets": [*DATASET, *STATISTICS],
    "curves": ["run_id", "curve", "x", "y"],
    "studies": ["study", "row", "setting", "x", "changes", *CELL, "note"],
    "probes": ["study", "run_id", "status", "synthetic", "metric", "value", "error"],
    "points": ["study", "run_id", "class", "group", "source", "x", "y"],
}


def refresh(folder: Path) -> None:
    """Rebuild the CSVs unless they already show the folder's records. One without records is left alone."""
    store, stamp = Store(folder) if (folder / "records").is_dir() else None, folder / "fingerprint.txt"

    def stale(store: Store) -> bool:
        whole = stamp.exists() and all((folder / f"{name}.csv").exists() for name in _COLUMNS)
        return not whole or stamp.read_text(encoding="utf-8").strip() != store.fingerprint()

    if store and stale(store):
        with FileLock(folder / ".lock"):
            fingerprint = store.fingerprint()
            stamp.unlink(missing_ok=True)
            for name, rows in _tables(store).items():
                _write(folder / f"{name}.csv", _COLUMNS[name], rows)
            write_text(stamp, fingerprint + "\n")


def _write(path: Path, columns: list[str], rows: Iterable[Row]) -> None:
    with atomic_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(row.get, columns) for row in rows)


def _subject(row: Row) -> tuple[object, ...]:
    return tuple(row[column] for column in CELL)


def _tables(store: Store) -> dict[str, Iterable[Row]]:
    cells = store.current()
    lines = [claim | line for claim in store.study_rows() for line in claim["lines"]]
    whole = [cell for cell in cells if not cell.key["shots"]]
    datasets = {tuple(cell.key[name] for name in DATASET): cell.key | cell.statistics for cell in whole}
    side = {_subject(line) for line in lines} - {_subject(line) for line in lines if line["study"] == MAIN}
    probes, points = _probe_rows(store, cells, lines)
    return {
        "metrics": (row for cell in cells for row in _metric_rows(cell)),
        "validation": (row for cell in cells for row in _validation_rows(cell)),
        "runs": (record | cell.key for cell in cells for record in (cell.tuning, *cell.finals)),
        "datasets": datasets.values(),
        "curves": (row for cell in cells if _subject(cell.key) not in side for row in _curve_rows(cell)),
        "studies": lines,
        "probes": probes,
        "points": points,
    }


def _metric_rows(cell: CellResults) -> Iterator[Row]:
    for record, selections in _selected(cell):
        for selection, scores in selections.items():
            for score in scores:
                yield from _numbers(record, score, selection=selection)


def _validation_rows(cell: CellResults) -> Iterator[Row]:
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
        yield {**row, "metric": metric, "value": value}


def _curve_rows(cell: CellResults) -> Iterator[Row]:
    for record, selections in _selected(cell):
        curves = {f"loss:{name}": points for name, points in record["losses"].items()}
        for score in selections["val"]:
            if "AUSUC" in score["metrics"]:
                curves["seen-unseen"] = record["seen_unseen"][score["checkpoint"]]
        for name, points in curves.items():
            yield from ({"run_id": record["run_id"], "curve": name, "x": x, "y": y} for x, y in points)


def _probe_rows(store: Store, cells: list[CellResults], lines: list[Row]) -> tuple[list[Row], list[Row]]:
    finals = {_subject(cell.key): cell.finals for cell in cells}
    probes, points = [], []
    wanted = {(line["study"], _subject(line)): line["probe"] for line in lines if line["probe"]}
    for (study, subject), probe in wanted.items():
        for final in finals.get(subject, []):
            if not (record := store.read(probe_id(final["run_id"], probe))):
                continue
            head = {"study": study, "run_id": final["run_id"], "status": record["status"]}
            if record["status"] != "ok":
                probes.append(head | {"error": record["error"]})
            elif probe["kind"] != "tsne":
                probes += [head | row | {"value": round(row["value"], 4)} for row in record["rows"]]
            else:
                probes.append(head)
                points += [head | row for row in record["rows"]]
                break  # one seed's picture is enough
    return probes, points
