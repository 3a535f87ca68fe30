"""Reads the result CSVs, and names the line of whatever a report would misrepresent."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.errors import InputError
from bench.schema import CELL, DATASET, NAMES, STATISTICS

FIX = "Run `bench run` again to rebuild the file."


@dataclass(frozen=True)
class CsvFile:
    path: Path

    def read(
        self, texts: Sequence[str], numbers: Sequence[str] = (), optional: dict[str, object] | None = None
    ) -> pd.DataFrame:
        """No rows if the file is absent. `optional` gives the values of columns that it may lack."""
        columns, optional = [*texts, *numbers], optional or {}
        if not self.path.exists():
            return pd.DataFrame(columns=columns)
        header = self._header()
        if wrong := [name for name in columns if header.count(name) != 1 and name not in optional]:
            raise InputError(
                f"{self.path}: the header must name these columns once: {', '.join(wrong)}. {FIX}"
            )
        # No type is guessed for text, which would take a name such as NA or 007 for something else.
        frame = pd.read_csv(
            self.path,
            encoding="utf-8-sig",
            usecols=[name for name in columns if name in header],
            dtype=dict.fromkeys(texts, object),
            na_filter=False,
            low_memory=False,
        )
        frame = frame.assign(**{name: value for name, value in optional.items() if name not in header})
        return frame.assign(**{name: self.numbers(frame, name) for name in numbers})

    def numbers(self, frame: pd.DataFrame, column: str) -> pd.Series:
        values = frame[column]
        if values.dtype.kind not in "if":
            values = pd.to_numeric(values.astype(str), errors="coerce")
        self.refuse(frame, ~np.isfinite(values.astype(float)), column, "is not a finite number")
        return values.astype(float)

    def require(self, frame: pd.DataFrame, **words: Sequence[str]) -> None:
        for column, valid in words.items():
            self.refuse(frame, ~frame[column].isin(valid), column, f"is not one of {', '.join(valid)}")

    def refuse(self, frame: pd.DataFrame, bad: pd.Series, column: str, cause: str) -> None:
        if bad.any():
            row = bad.idxmax()
            line, _ = next(islice(self._lines(), row + 1, None))
            raise InputError(
                f"{self.path}, line {line}: {column} {str(frame.at[row, column])!r} {cause}. {FIX}"
            )

    def _header(self) -> list[str]:
        """Also checks that each line is whole, because pandas would pad a truncated one."""
        with self._reader() as reader:
            header: list[str] = next(reader, [])
            widths = set(map(len, reader))
        if widths - {0, len(header)}:
            line, width = next(each for each in self._lines() if each[1] != len(header))
            raise InputError(f"{self.path}, line {line}: {width} fields, but {len(header)} columns. {FIX}")
        return header

    def _lines(self) -> Iterator[tuple[int, int]]:
        with self._reader() as reader:
            yield from ((reader.line_num, len(fields)) for fields in reader if fields)

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                yield csv.reader(file, strict=True)
        except (OSError, UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"{self.path}: cannot be read as a CSV file ({error}). {FIX}") from error


STATUSES = ("ok", "failed", "diverged")


@dataclass(frozen=True)
class Results:
    """Each file is read on first use. An optional file that is absent has no rows."""

    folder: Path

    def __post_init__(self) -> None:
        for name in ("metrics.csv", "runs.csv"):
            if not (self.folder / name).is_file():
                raise InputError(
                    f"{self.folder / name}: no such file, so there are no results to read. "
                    "Make some with `bench run`, or name the folder that has them."
                )

    @cached_property
    def runs(self) -> pd.DataFrame:
        file = self._file("runs")
        texts = ["run_id", *NAMES, "stage", "status", "device", "precision", "train_seconds", "error"]
        runs = file.read(texts, ["seed", "shots"], {"shots": 0, "error": ""})
        file.require(runs, stage=("tune", "final"), status=STATUSES)
        finals = runs[runs.stage == "final"]
        file.refuse(finals, finals.run_id.duplicated(), "run_id", "is listed twice")
        # A run that failed may have no time.
        return runs.assign(train_seconds=file.numbers(finals[finals.status == "ok"], "train_seconds"))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        file = self._file("metrics")
        score, tuned = ["selection", "classifier", "metric"], ["checkpoint", "synthetic"]
        metrics = file.read(
            ["run_id", *NAMES, *score, *tuned], ["seed", "shots", "value"], dict.fromkeys(tuned, "")
        )
        file.require(metrics, selection=("val", "last", "oracle"), classifier=("native", "calibrated"))
        metrics = self._of_finished_runs(file, metrics)
        repeated = metrics.duplicated([*CELL, "seed", *score])
        file.refuse(metrics, repeated, "run_id", "repeats a score of the same cell and seed")
        if metrics.empty and (self.runs.status == "ok").all():
            raise InputError(
                f"{self.folder}: there are no results of final runs. "
                "Make some with `bench run`, without --stage tune."
            )
        return metrics

    @cached_property
    def datasets(self) -> pd.DataFrame:
        return self._file("datasets").read(DATASET, list(STATISTICS))

    @cached_property
    def curves(self) -> pd.DataFrame:
        return self._file("curves").read(["run_id", "curve"], ["x", "y"])

    @cached_property
    def studies(self) -> pd.DataFrame:
        return self._file("studies").read(
            ["study", "row", "setting", "x", "changes", "note", *NAMES], ["shots"]
        )

    @cached_property
    def probes(self) -> pd.DataFrame:
        file = self._file("probes")
        probes = file.read(["study", "run_id", "status", "synthetic", "metric", "value", "error"])
        file.require(probes, status=STATUSES)
        measured, counted = probes[probes.metric != ""], probes[probes.synthetic != ""]
        repeated = measured.duplicated(["study", "run_id", "synthetic", "metric"])
        file.refuse(measured, repeated, "run_id", "repeats a measurement of the same study")
        probes = probes.assign(
            value=file.numbers(measured, "value"), synthetic=file.numbers(counted, "synthetic")
        )
        return self._of_finished_runs(file, probes.fillna({"synthetic": 0}))

    @cached_property
    def points(self) -> pd.DataFrame:
        file = self._file("points")
        points = file.read(["study", "run_id", "class", "group", "source"], ["x", "y"])
        file.require(points, group=("seen", "unseen"), source=("real", "synthetic"))
        return self._of_finished_runs(file, points)

    def _file(self, name: str) -> CsvFile:
        return CsvFile(self.folder / f"{name}.csv")

    def _of_finished_runs(self, file: CsvFile, frame: pd.DataFrame) -> pd.DataFrame:
        finals = self.runs[self.runs.stage == "final"]
        unknown = ~frame.run_id.isin(finals.run_id.tolist())
        file.refuse(frame, unknown, "run_id", "is not a final run in runs.csv")
        return frame[frame.run_id.isin(finals.run_id[finals.status == "ok"].tolist())]
