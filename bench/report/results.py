"""Reads the result CSVs, and refuses those that a report would misrepresent."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.errors import InputError

DATASET = ["dataset", "features", "embedding", "split"]
CELL = ["method", "variant", *DATASET, "budget"]
STATISTICS = {
    "feature_width": "Feature width",
    "embedding_width": "Embedding width",
    "seen_classes": "Seen classes",
    "unseen_classes": "Unseen classes",
    "validation_classes": "Validation classes",
    "rows": "Rows",
    "train_rows": "Training rows",
    "test_seen_rows": "Seen test rows",
    "test_unseen_rows": "Unseen test rows",
}
WORDS = {
    "selection": ("val", "last", "oracle"),
    "classifier": ("native", "calibrated"),
    "stage": ("tune", "final"),
    "status": ("ok", "failed", "diverged"),
}
FIX = "Run `bench run` again to rebuild the file."


@dataclass(frozen=True)
class Results:
    """The four CSVs, indexed by line number. An optional file that is absent has no rows."""

    metrics: pd.DataFrame
    runs: pd.DataFrame
    datasets: pd.DataFrame
    curves: pd.DataFrame


def read_results(folder: Path) -> Results:
    for name in ("metrics.csv", "runs.csv"):
        if not (folder / name).is_file():
            raise InputError(
                f"{folder / name}: no such file, so there are no results to report. "
                "Make some with `bench run`, or pass their folder as --results."
            )
    metrics = _read(
        folder / "metrics.csv",
        ["run_id", *CELL, "selection", "classifier", "metric"],
        ["seed", "shots", "value"],
    )
    runs = _read(
        folder / "runs.csv",
        ["run_id", *CELL, "stage", "status", "device", "precision", "train_seconds"],
        ["seed"],
    )
    # A run that failed may have no time.
    timed = runs[(runs.status == "ok") & (runs.stage == "final")]
    runs["train_seconds"] = _numbers(folder / "runs.csv", timed, "train_seconds")
    finals = runs[runs.stage == "final"]
    _refuse(folder / "runs.csv", finals, finals.run_id.duplicated(), "run_id", "is listed twice")
    unknown = ~metrics.run_id.isin(finals.run_id)
    _refuse(folder / "metrics.csv", metrics, unknown, "run_id", "is not a final run in runs.csv")
    metrics = metrics[metrics.run_id.isin(timed.run_id)]
    repeated = metrics.duplicated([*CELL, "shots", "seed", "selection", "classifier", "metric"])
    _refuse(folder / "metrics.csv", metrics, repeated, "run_id", "repeats a score of the same cell and seed")
    if metrics.empty and (runs.status == "ok").all():
        raise InputError(
            f"{folder}: there are no results of final runs to report. "
            "Make some with `bench run`, without --stage tune."
        )
    return Results(
        metrics,
        runs,
        _read(folder / "datasets.csv", DATASET, list(STATISTICS)),
        _read(folder / "curves.csv", ["run_id", "curve"], ["x", "y"], only=("curve", "seen-unseen")),
    )


def _read(
    path: Path, texts: Sequence[str], numbers: Sequence[str], only: tuple[str, str] | None = None
) -> pd.DataFrame:
    columns = [*texts, *numbers]
    frame = _parse(path) if path.exists() else pd.DataFrame(columns=columns)
    if missing := [column for column in columns if list(frame.columns).count(column) != 1]:
        raise InputError(f"{path}: the header must name these columns once: {', '.join(missing)}. {FIX}")
    frame = (frame[frame[only[0]] == only[1]] if only else frame).copy()
    for column in texts:
        if valid := WORDS.get(column):
            _refuse(path, frame, ~frame[column].isin(valid), column, f"is not one of {', '.join(valid)}")
    for column in numbers:
        frame[column] = _numbers(path, frame, column)
    return frame


def _parse(path: Path) -> pd.DataFrame:
    # pandas would pad a truncated line, and take a name such as NA or 007 for something else.
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, strict=True)
            header = next(reader, [])
            lines = {reader.line_num: fields for fields in reader if fields}  # noqa: B035 (it advances)
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read as a CSV file ({error}). {FIX}") from error
    for line, fields in lines.items():
        if len(fields) != len(header):
            raise InputError(f"{path}, line {line}: {len(fields)} fields, but {len(header)} columns. {FIX}")
    return pd.DataFrame(list(lines.values()), index=list(lines), columns=header, dtype=str)


def _numbers(path: Path, frame: pd.DataFrame, column: str) -> pd.Series:
    values = pd.to_numeric(frame[column], errors="coerce").astype(float)
    _refuse(path, frame, ~np.isfinite(values), column, "is not a finite number")
    return values


def _refuse(path: Path, frame: pd.DataFrame, bad: pd.Series, column: str, cause: str) -> None:
    if bad.any():
        line = bad.idxmax()
        raise InputError(f"{path}, line {line}: {column} {frame.at[line, column]!r} {cause}. {FIX}")
