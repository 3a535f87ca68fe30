"""The results folder: a record of each run, and of each request for one. Imports no PyTorch."""

import json
import logging
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from bench import studies
from bench.errors import InputError
from bench.files import atomic_file, write_text
from bench.identity import digest
from bench.results import migration

FORMAT_VERSION = 2
STUDIES, DRAFTS = "studies", "drafts"
"""The folders of the studies that have final runs, and of those that were only tuned."""
_RESERVE_BYTES = 2 << 20
type Record = dict[str, Any]
_warn = cache(logging.getLogger(__name__).warning)


def probe_id(run_id: str, probe: object) -> str:
    return digest(run_id, probe)


class Store:
    """`records/` and `predictions/` hold the runs; `cells/` and `studies/`, the requests. None shrinks."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.models = folder, folder.absolute() / "models"
        self.full: OSError | None = None
        """The error that made the store spend its reserve of space."""
        self._reserve: IO[bytes] | None = None
        self._finished: dict[str, Record] = {}
        self._requests: dict[Path, Record] = {}
        self._loads: dict[str | None, dict[str, str]] | None = None

    def has(self, run_id: str) -> bool:
        """Whether the run ended well, and all that it stored is there."""
        record = self._success(run_id)
        return bool(record) and (record["stage"] != "final" or self.predictions(run_id).exists())

    def read(self, run_id: str) -> Record | None:
        """The run's record or, until it has ended well, that of its latest failure."""
        failure = self.folder / "records" / f"{run_id}.failed.json"
        return self._success(run_id) or (_parse(failure) if failure.exists() else None)

    def records(self) -> list[Record]:
        """Of every run, oldest first."""
        records = migration.records(list(filter(None, map(self.read, self._ids()))))
        return sorted(records, key=lambda record: record["time"])

    def requests(self, kind: str) -> list[Record]:
        """What commands have asked for, oldest first: versions of `cells`, or rows of `studies`."""
        self._requests |= {path: _parse(path) for path in self._files(kind) if path not in self._requests}
        stamped = sorted(map(self._requests.__getitem__, self._files(kind)), key=lambda each: each["time"])
        return [each.get("request") or migration.request(each["claim"], self.read) for each in stamped]

    def first_loads(self, code: str | None) -> dict[str, str]:
        """The files that runs of this code have read, each with its digest in the first of them."""
        if self._loads is None:
            self._loads = {}
            for record in sorted(map(self._stored, self._ids()), key=lambda each: -each.get("time", 0)):
                self._loads.setdefault(record.get("code"), {}).update(record.get("loads", {}))
        return self._loads.get(code, {})

    def predictions(self, run_id: str) -> Path:
        return self.folder / "predictions" / f"{run_id}.npz"

    def log(self, run_id: str) -> Path:
        return self.folder / "logs" / f"{run_id}.log"

    def definition(self, study: str, kind: str) -> Path:
        return self.folder / kind / f"{study}.toml"

    def fingerprint(self) -> str:
        """Changes whenever a record, its predictions or a request is added, replaced or removed."""
        paths = [path for kind in ("records", "cells", STUDIES, DRAFTS) for path in self._files(kind)]
        paths += self._files("predictions", "npz")
        return digest(FORMAT_VERSION, [(path.name, path.stat().st_size) for path in paths])

    @contextmanager
    def reserve(self) -> Iterator[None]:
        """Hold some space in a file with no name, to store the runs in progress if the disk fills."""
        with tempfile.TemporaryFile(dir=self.folder, buffering=0) as self._reserve:
            with suppress(OSError):
                self._reserve.write(os.urandom(_RESERVE_BYTES))
            yield

    def save(self, record: Record) -> None:
        """The first success stands, so that commands which share the folder build on one tuning result."""
        name, log, predictions = record["run_id"], record.pop("log", None), record.pop("predictions", None)
        if self.has(name):
            return
        if (other := self._stored(name)) and not self._success(name):
            self._write(
                self.folder / "superseded" / f"{name}-{digest(other)}.json", json.dumps(other).encode()
            )
        if predictions:
            self._write(self.predictions(name), predictions)
        # A failure has a name of its own, so that it neither counts as finished nor replaces a success.
        path = self.folder / "records" / f"{name}{'' if record['status'] == 'ok' else '.failed'}.json"
        self._write(path, json.dumps(record | {"time": time.time()}, separators=(",", ":")).encode())
        self._finished.pop(name, None)
        if log:
            write_text(self.log(name), log)

    def ask(self, kind: str, requests: Iterable[Record]) -> None:
        (self.folder / "records").mkdir(parents=True, exist_ok=True)
        for request in requests:
            stamped = {"format": FORMAT_VERSION, "time": time.time(), "request": request}
            write_text(self.folder / kind / f"{digest(stamped)}.json", json.dumps(stamped))

    def keep_definition(self, study: studies.Study, kind: str) -> None:
        """A copy of a user's study, for the report."""
        path = self.definition(study.name, kind)
        if study.name in studies.built_in() or (path.exists() and studies.read(path) == study):
            return
        if path.exists() and study.name not in {request["study"] for request in self.requests(kind)}:
            raise InputError(f"{path} is not from zslbench. Move it, or give the study another name.")
        write_text(path, study.source)

    def _write(self, path: Path, content: bytes) -> None:
        try:
            with atomic_file(path) as scratch:
                scratch.write_bytes(content)
        except OSError as error:
            if not self._reserve or self._reserve.closed:
                raise
            self.full = error
            self._reserve.close()
            self._write(path, content)

    def _ids(self) -> list[str]:
        return sorted({path.name.partition(".")[0] for path in self._files("records")})

    def _stored(self, run_id: str) -> Record:
        if run_id not in self._finished and (path := self.folder / "records" / f"{run_id}.json").exists():
            self._finished[run_id] = _parse(path)
        return self._finished.get(run_id, {})

    def _success(self, run_id: str) -> Record:
        """Not a run from another folder, whose identity took another version of a file for the first."""
        record = self._stored(run_id)
        for name in record.get("loads", {}).keys() - record.get("edited", []):
            if (
                self.first_loads(record["code"]).setdefault(name, record["loads"][name])
                != record["loads"][name]
            ):
                _warn(f"Some runs in {self.folder} read another version of {name}, and count as not run.")
                return {}
        return record

    def _files(self, kind: str, suffix: str = "json") -> list[Path]:
        return sorted(self.folder.glob(f"{kind}/[!.]*.{suffix}"))


def _parse(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a whole record. Restore it, or delete it to run it again.") from error
    if newer:
        raise InputError(f"{path}: format {record['format']} is from a later zslbench. Upgrade to read it.")
    return record
