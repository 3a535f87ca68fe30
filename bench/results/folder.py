"""Keeps a results folder's CSVs in step with its records, and never loses a file that is not ours.

`fingerprint.txt` holds the fingerprint of the records, then a digest of each CSV as it was written.
"""

import csv
import io
import logging
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import AcquireReturnProxy, FileLock, Timeout

from bench.errors import InputError
from bench.files import as_typed, write_text
from bench.identity import digest
from bench.results.columns import COLUMNS
from bench.results.store import Store

if TYPE_CHECKING:  # they import pandas, which a command with nothing to do should not wait for
    from bench.results.cells import Results
    from bench.results.read import ResultFiles

STAMP = "fingerprint.txt"
_LOCK_SECONDS = 120

log = logging.getLogger(__name__)


def open_results(folder: Path, update: bool = True) -> "Results":
    from bench.results.cells import Results

    return Results.of(open_files(folder, update)).require_runs()


def open_files(folder: Path, update: bool = True) -> "ResultFiles":
    """If the records have changed, the CSVs are rebuilt first: on disk to `update`, else in memory."""
    from bench.results.export import texts
    from bench.results.read import ResultFiles

    if not is_stale(folder):
        for path in edited(folder):
            log.warning("%s has been edited, and is read as it stands. `bench run` rebuilds it.", path)
    elif update and os.access(folder, os.W_OK):
        refresh(folder)
    else:
        return ResultFiles(folder, texts(Store(folder)))
    return ResultFiles(folder)


def problems(folder: Path) -> list[str]:
    """How the CSVs fail to show the records."""
    stale = [f"{folder}: its CSVs are older than its records"] * is_stale(folder)
    return stale + [f"{path}: edited since it was written" for path in edited(folder)]


def is_stale(folder: Path) -> bool:
    """A folder of CSVs alone never is."""
    if not (folder / "records").is_dir():
        return False
    return _stamp(folder)[:1] != [Store(folder).fingerprint()] or not all(map(Path.exists, _paths(folder)))


def edited(folder: Path) -> list[Path]:
    """The CSVs that are no longer as they were written."""
    known = _stamp(folder)[1:] if (folder / "records").is_dir() else []
    return [path for path in _paths(folder) if known and path.exists() and _digest(path) not in known]


def require_ours(folder: Path) -> None:
    """Refuse a folder in which writing the CSVs would replace somebody else's file."""
    has_records = (folder / "records").is_dir()
    for path in filter(Path.exists, [*_paths(folder), folder / STAMP]):
        words = re.findall(r"\w+", _content(path)[:200].lower())
        if path.name == STAMP:
            ours = all(re.fullmatch(r"[0-9a-f]{16}|writing", word) for word in words[:8])
        else:
            ours = words[:3] in ([], COLUMNS[path.stem][:3])
        if not (ours and has_records):
            raise InputError(
                f"{path} is not from the records of this folder, and would be replaced. "
                "Move it, or use another --results."
            )


def refresh(folder: Path) -> None:
    """Rebuild the CSVs, unless they show the folder's records. An edited one is kept under another name."""
    if not is_stale(folder) and not edited(folder):
        return
    from bench.results.export import texts

    require_ours(folder)
    with _locked(folder):
        store, stamp = Store(folder), _stamp(folder)
        fingerprint, new = store.fingerprint(), texts(store)
        digests = [digest(text) for text in new.values()]
        for path in filter(Path.exists, _paths(folder)):
            if len(stamp) == 1 and _says_nothing_more(
                _content(path), new[path.stem]
            ):  # format 1 had no digests
                continue
            if (found := _digest(path)) not in stamp + digests:
                kept = path.rename(path.with_stem(f"{path.stem}-edited-{found[:6]}"))
                log.warning("%s had been edited. It is rebuilt, and the edited file is now %s.", path, kept)
        # If this command is killed now, the next must know both versions of each file as ours.
        present = [_digest(path) for path in _paths(folder) if path.exists()]
        write_text(folder / STAMP, "\n".join(["writing", *present, *digests, ""]))
        for name, text in new.items():
            write_text(folder / f"{name}.csv", text)
        write_text(folder / STAMP, "\n".join([fingerprint, *digests, ""]))


def _locked(folder: Path) -> AcquireReturnProxy:
    """On a file system without locks, the lock is a file that outlives a killed command."""
    try:
        return FileLock(folder / ".lock").acquire(timeout=_LOCK_SECONDS)
    except Timeout as error:
        raise TimeoutError(
            f"{error.lock_file} has been locked for {_LOCK_SECONDS} s, so the CSVs are not rebuilt. "
            "Every finished run is stored. If no other command uses the folder, delete that file."
        ) from error


def _says_nothing_more(old: str, new: str) -> bool:
    """Whether each line of a CSV is also in its successor, which has further columns."""
    before, after = (csv.DictReader(io.StringIO(text, newline="")) for text in (old, new))
    columns = before.fieldnames or []
    kept = {tuple(as_typed(line.get(name, "?")) for name in columns) for line in after}
    return all(tuple(map(str, line.values())) in kept for line in before)


def _paths(folder: Path) -> list[Path]:
    return [folder / f"{name}.csv" for name in COLUMNS]


def _content(path: Path) -> str:
    return path.read_bytes().decode(errors="replace")


def _digest(path: Path) -> str:
    return digest(_content(path))


def _stamp(folder: Path) -> list[str]:
    return _content(folder / STAMP).split() if (folder / STAMP).is_file() else []
