"""The results folder: one record a run, and which records are current."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.errors import InputError
from bench.files import write_text
from bench.identity import digest
from bench.runner.plan import Cell, Run

FORMAT_VERSION = 1
Record = dict[str, Any]


def new_record(run: Run, **result: object) -> Record:
    return {
        "format": FORMAT_VERSION,
        "run_id": run.id,
        "cell": run.cell.key,
        "seed": run.seed,
        "stage": run.stage,
        "precision": run.cell.precision,
        "recipe": run.tuned and run.cell.recipe,
        "tuning": run.tuned and digest(run.tuned),
        "closed_form": bool(run.cell.method.grid),
        **result,
    }


@dataclass(frozen=True)
class CellResults:
    """A cell's current runs."""

    key: dict[str, str]
    statistics: dict[str, int]
    tuning: Record
    finals: list[Record]


class Store:
    """`records/` only grows. `cells/` says which recipe each cell was last asked for with."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if (folder / "metrics.csv").exists() and not (folder / "records").is_dir():
            raise InputError(
                f"{folder} has result CSVs without their records. To keep them, use another --results."
            )
        self._records: dict[Path, Record] = {}

    def finished(self, run: Run) -> Record | None:
        path = self.folder / "records" / f"{run.id}.json"
        return self._read(path) if path.exists() else None

    def save(self, record: Record) -> None:
        # A failure has a name of its own, so that it neither counts as finished nor replaces a success.
        suffix = "json" if record["status"] == "ok" else "failed.json"
        path = self.folder / "records" / f"{record['run_id']}.{suffix}"
        write_text(path, json.dumps(record))
        self._records[path] = record

    def claim(self, cells: list[Cell]) -> None:
        """Make these recipes the current ones of their cells."""
        (self.folder / "records").mkdir(parents=True, exist_ok=True)
        current = self._claims()
        for cell in cells:
            if current.get(digest(cell.key), {}).get("recipe") != cell.recipe:
                claim = {
                    "format": FORMAT_VERSION,
                    "cell": cell.key,
                    "recipe": cell.recipe,
                    "tuning_id": cell.tuning_id,
                    "statistics": cell.dataset.statistics(),
                    "time": time.time(),
                }
                write_text(self.folder / "cells" / f"{cell.recipe}.json", json.dumps(claim))

    def current(self) -> list[CellResults]:
        records: dict[str, Record] = {}
        for record in map(self._read, self.folder.glob("records/[!.]*.json")):
            if record["status"] == "ok" or record["run_id"] not in records:
                records[record["run_id"]] = record
        finals: dict[tuple[str, str], list[Record]] = {}
        for record in sorted(records.values(), key=lambda record: record["seed"]):
            finals.setdefault((record["recipe"], record["tuning"]), []).append(record)
        cells = [
            CellResults(
                claim["cell"],
                claim["statistics"],
                tuning,
                finals.get((claim["recipe"], digest(tuning.get("scores"))), []),
            )
            for claim in self._claims().values()
            if (tuning := records.get(claim["tuning_id"]))
        ]
        return sorted(cells, key=lambda cell: (cell.key["dataset"], *cell.key.values()))

    def _claims(self) -> dict[str, Record]:
        claims = sorted(map(_parse, self.folder.glob("cells/[!.]*.json")), key=lambda claim: claim["time"])
        return {digest(claim["cell"]): claim for claim in claims}

    def _read(self, path: Path) -> Record:
        if path not in self._records:
            self._records[path] = _parse(path)
        return self._records[path]


def _parse(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a whole record. Restore it, or delete it to run it again.") from error
    if newer:
        raise InputError(f"{path}: format {record['format']} is from a later zslbench. Upgrade to read it.")
    return record
