"""The results folder: one record a run, and which records are current. Imports no PyTorch."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from bench import studies
from bench.errors import InputError
from bench.files import write_text
from bench.identity import digest
from bench.schema import DATASET

FORMAT_VERSION = 1
_RESERVE_BYTES = 2 << 20
Record = dict[str, Any]


def probe_id(run_id: str, probe: object) -> str:
    return digest(run_id, probe)


@dataclass(frozen=True)
class CellResults:
    """A cell's current runs."""

    key: dict[str, Any]
    statistics: dict[str, int]
    tuning: Record
    finals: list[Record]


class Store:
    """`records/` only grows. `cells/` and `studies/` say what each cell and study was last asked to be."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.models = folder, folder.absolute() / "models"
        if (folder / "metrics.csv").exists() and not (folder / "records").is_dir():
            raise InputError(
                f"{folder} has result CSVs without their records. To keep them, use another --results."
            )
        self.full: OSError | None = None
        """The error that made the store spend its reserve of space."""
        self._reserve: IO[bytes] | None = None
        self._records: dict[str, Record] = {}

    def has(self, run_id: str) -> bool:
        """Whether the run ended well."""
        return (self.folder / "records" / f"{run_id}.json").exists()

    def read(self, run_id: str) -> Record | None:
        """The run's record or, until it has ended well, that of its latest failure."""
        if run_id not in self._records:
            if not self.has(run_id):
                failure = self.folder / "records" / f"{run_id}.failed.json"
                return _parse(failure) if failure.exists() else None
            self._records[run_id] = _parse(self.folder / "records" / f"{run_id}.json")
        return self._records[run_id]

    @contextmanager
    def reserve(self) -> Iterator[None]:
        """Hold some space in a file with no name, to store the runs in progress if the disk fills."""
        with tempfile.TemporaryFile(dir=self.folder, buffering=0) as self._reserve:
            with suppress(OSError):
                self._reserve.write(os.urandom(_RESERVE_BYTES))
            yield

    def save(self, record: Record) -> None:
        """The first success stands, so that commands which share the folder build on one tuning result."""
        name, log = record["run_id"], record.pop("log", None)
        if self.has(name):
            return
        # A failure has a name of its own, so that it neither counts as finished nor replaces a success.
        path = (
            self.folder / "records" / (f"{name}.json" if record["status"] == "ok" else f"{name}.failed.json")
        )
        text = json.dumps(record, separators=(",", ":"))
        try:
            write_text(path, text)
        except OSError as error:
            if not self._reserve or self._reserve.closed:
                raise
            self.full = error
            self._reserve.close()
            write_text(path, text)
        if log:
            write_text(self.log(name), log)

    def log(self, run_id: str) -> Path:
        return self.folder / "logs" / f"{run_id}.log"

    def claim(self, cells: Iterable[Record], rows: Iterable[Record], asked: Iterable[studies.Study]) -> None:
        """Make these the current recipes of their cells, and the current cells of their studies' rows."""
        (self.folder / "records").mkdir(parents=True, exist_ok=True)
        for study in asked:
            if study.name not in studies.built_in():
                write_text(self.folder / "studies" / f"{study.name}.toml", study.source)
        for kind, claims, current in (
            ("cells", cells, self._cells()),
            ("studies", rows, self._claims("studies")),
        ):
            for claim in claims:
                if current.get(_SUBJECTS[kind](claim)) != claim:
                    stamped = {"format": FORMAT_VERSION, "time": time.time(), "claim": claim}
                    write_text(self.folder / kind / f"{digest(stamped)}.json", json.dumps(stamped))

    def current(self) -> list[CellResults]:
        ids = {name.partition(".")[0] for name in self._names("records")}
        finals: dict[tuple[str, str], list[Record]] = {}
        for record in sorted(filter(None, map(self.read, ids)), key=lambda record: record["seed"]):
            if record["stage"] == "final":
                finals.setdefault((record["recipe"], record["tuning"]), []).append(record)
        cells = [
            CellResults(
                claim["cell"],
                claim["statistics"],
                tuning,
                finals.get((claim["recipe"], digest(tuning.get("scores"))), []),
            )
            for claim in self._cells().values()
            if (tuning := self.read(claim["tuning_id"]))
        ]
        return sorted(cells, key=lambda cell: (cell.key["dataset"], *cell.key.values()))

    def study_rows(self) -> list[Record]:
        """Less those that their study's file no longer describes."""
        known = {path.stem: studies.read(path) for path in self.folder.glob("studies/[!.]*.toml")}
        known |= studies.built_in()
        return [
            claim
            for _, claim in sorted(self._claims("studies").items())
            if claim["study"] in known and claim["design"] == known[claim["study"]].design(claim["row"])
        ]

    def fingerprint(self) -> str:
        """Changes whenever a record or a claim is added, replaced or removed."""
        paths = (self.folder / kind / name for kind in ("records", *_SUBJECTS) for name in self._names(kind))
        return digest([(path.name, path.stat().st_size) for path in paths])

    def _names(self, kind: str) -> list[str]:
        return sorted(path.name for path in self.folder.glob(f"{kind}/[!.]*.json"))

    def _cells(self) -> dict[str, Record]:
        """Less those that would share a table with a later version of their data, or of their method."""

        def groups(claim: Record) -> dict[str, object]:
            data = [claim["cell"][name] for name in DATASET]
            method = [claim["cell"][name] for name in ("method", "budget")]
            return {str([*data, claim["cell"]["shots"]]): claim["data"], str(data + method): claim["method"]}

        claims = self._claims("cells")
        latest = {group: version for claim in claims.values() for group, version in groups(claim).items()}
        return {
            subject: claim for subject, claim in claims.items() if groups(claim).items() <= latest.items()
        }

    def _claims(self, kind: str) -> dict[str, Record]:
        """The latest on each subject, oldest first."""
        stamped = (_parse(self.folder / kind / name) for name in self._names(kind))
        latest: dict[str, Record] = {}
        for each in sorted(stamped, key=lambda each: each["time"]):
            latest.pop(subject := _SUBJECTS[kind](each["claim"]), None)
            latest[subject] = each["claim"]
        return latest


_SUBJECTS: dict[str, Callable[[Record], str]] = {
    "cells": lambda claim: json.dumps(claim["cell"], sort_keys=True),
    "studies": lambda claim: json.dumps([claim[part] for part in ("study", "data", "changes", "row")]),
}
"""What each kind of claim is about. The latest claim on a subject is the current one."""


def _parse(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a whole record. Restore it, or delete it to run it again.") from error
    if newer:
        raise InputError(f"{path}: format {record['format']} is from a later zslbench. Upgrade to read it.")
    return record
