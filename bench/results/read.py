"""Reads the result CSVs, and names the line of whatever a report would misrepresent."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from bench.errors import InputError
from bench.files import as_typed
from bench.schema import CELL, DATASET, OUTSIDE, PROTOCOL, STATISTICS

FIX = "Run `bench run` again to rebuild the file."
STATUSES = ("ok", "failed", "diverged")
_WHOLE = ["shots", "protocol", "search"]
_NAMES = [name for name in CELL if name not in _WHOLE]
_CHOSEN = ["candidate", "checkpoint", "kind", "synthetic", "level"]
_ABSENT = {
    "shots": 0,
    "protocol": 1,
    "search": 1,
    "pool": "none",
    "candidate": "default",
    "draw": 0,
} | dict.fromkeys(("checkpoint", "synthetic", "kind", "level", "error", "outdated", "row_error"), "")
"""The columns that a file may lack, as those of format 1 do, and their values then."""


@dataclass(frozen=True)
class CsvFile:
    path: Path
    text: str | None
    """None if there is no such file."""

    def read(self, texts: Sequence[str], numbers: Sequence[str] = ()) -> pd.DataFrame:
        columns = [*texts, *numbers]
        if self.text is None:
            return pd.DataFrame(columns=columns)
        header, rows = self._table
        absent = {name: _ABSENT[name] for name in columns if name in _ABSENT and name not in header}
        if wrong := [name for name in columns if header.count(name) != 1 and name not in absent]:
            raise InputError(
                f"{self.path}: the header must name these columns once: {', '.join(wrong)}. {FIX}"
            )
        # No type is guessed for text, which would take a name such as NA or 007 for something else.
        present = {name: header.index(name) for name in columns if name in header}
        frame = pd.DataFrame(
            {name: [row[at] for _, row in rows] for name, at in present.items()}, dtype=object
        )
        frame = frame.assign(**absent)
        typed = {name: frame[name].map(as_typed) for name in texts if "'" in self.text}
        return frame.assign(**typed, **{name: self.numbers(frame, name) for name in numbers})

    def optional_numbers(self, frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
        """NaN where a column of text is empty."""
        return frame.assign(**{name: self.numbers(frame[frame[name] != ""], name) for name in columns})

    def numbers(self, frame: pd.DataFrame, column: str) -> pd.Series:
        values = frame[column]
        if values.dtype.kind not in "if":
            values = pd.to_numeric(values.astype(str).str.replace(",", "."), errors="coerce")
        self.refuse(frame, ~np.isfinite(values.astype(float)), column, "is not a finite number")
        return values.astype(float)

    def require(self, frame: pd.DataFrame, **words: Sequence[str]) -> None:
        for column, valid in words.items():
            self.refuse(frame, ~frame[column].isin(valid), column, f"is not one of {', '.join(valid)}")

    def refuse(self, frame: pd.DataFrame, bad: pd.Series, column: str, cause: str) -> None:
        if bad.any():
            row = bad.idxmax()
            line, _ = self._table[1][row]
            raise InputError(
                f"{self.path}, line {line}: {column} {str(frame.at[row, column])!r} {cause}. {FIX}"
            )

    @cached_property
    def _table(self) -> tuple[list[str], list[tuple[int, list[str]]]]:
        """The header and the numbered rows, however a spreadsheet has saved them."""
        text = self.text or ""
        separator = max(",;\t|", key=text[:4000].count)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            rows = [
                (reader.line_num, [cell.strip() for cell in cells])
                for cells in reader
                if "".join(cells).strip()
            ]
        except csv.Error as error:
            raise InputError(f"{self.path}: cannot be read as a CSV file ({error}). {FIX}") from error
        start = next((at for at, (_, cells) in enumerate(rows) if len(list(filter(None, cells))) > 3), 0)
        header = [name.lower() for name in rows[start][1]] if rows else []
        for line, cells in rows[start:]:
            if len(cells) != len(header):
                raise InputError(
                    f"{self.path}, line {line}: {len(cells)} fields, but {len(header)} columns. {FIX}"
                )
        return header, rows[start + 1 :]


@dataclass(frozen=True)
class ResultFiles:
    """Each file is read on first use. An optional file that is absent has no rows."""

    folder: Path
    texts: Mapping[str, str] | None = None
    """By name, in place of the folder's files."""
    scores: ClassVar[str] = "test"

    def __post_init__(self) -> None:
        for name in ("metrics.csv", "runs.csv"):
            if self.texts is None and not (self.folder / name).is_file():
                raise InputError(
                    f"{self.folder / name}: no such file, so there are no results to read. "
                    "Make some with `bench run`, or name the folder that has them."
                )

    @cached_property
    def runs(self) -> pd.DataFrame:
        file = self.file("runs")
        texts = ["run_id", *_NAMES, "stage", "status", "device", "precision", "train_seconds"]
        runs = file.read([*texts, "error", "candidate", "outdated"], ["seed", *_WHOLE])
        file.require(runs, stage=("tune", "final"), status=STATUSES)
        finals = runs[runs.stage == "final"]
        file.refuse(finals, finals.run_id.duplicated(), "run_id", "is listed twice")
        # A run that failed may have no time.
        return runs.assign(train_seconds=file.numbers(runs[runs.status == "ok"], "train_seconds"))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        file, score = self.file("metrics"), ["selection", "classifier", "metric"]
        metrics = file.read(["run_id", *_NAMES, *score, *_CHOSEN], ["seed", *_WHOLE, "value"])
        file.require(metrics, selection=("val", "last", "oracle"), classifier=("native", "calibrated"))
        metrics = self._of_finished_runs(file, metrics)
        repeated = metrics.duplicated([*CELL, "seed", *score])
        file.refuse(metrics, repeated, "run_id", "repeats a score of the same cell and seed")
        return metrics

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._intervals("summary", [""], [])

    @cached_property
    def differences(self) -> pd.DataFrame:
        return self._intervals("differences", ["_a", "_b"], ["comparisons"])

    @cached_property
    def datasets(self) -> pd.DataFrame:
        return self.file("datasets").read(DATASET, list(STATISTICS))

    @cached_property
    def curves(self) -> pd.DataFrame:
        return self.file("curves").read(["run_id", "curve"], ["x", "y"])

    @cached_property
    def validation(self) -> pd.DataFrame:
        texts = ["run_id", *_NAMES, "chosen", "classifier", "metric", *_CHOSEN]
        return self.file("validation").read(texts, ["seed", *_WHOLE, "draw", "value"])

    @cached_property
    def classes(self) -> pd.DataFrame:
        return self.file("classes").read([*_NAMES, "class", "group"], [*_WHOLE, "rows", "accuracy"])

    @cached_property
    def confusions(self) -> pd.DataFrame:
        return self.file("confusions").read([*_NAMES, "class", "taken_for"], [*_WHOLE, "share"])

    @cached_property
    def studies(self) -> pd.DataFrame:
        return self._study_lines("studies")

    def definition(self, study: str) -> Path:
        return self.folder / "studies" / f"{study}.toml"

    def _study_lines(self, name: str) -> pd.DataFrame:
        return self.file(name).read(["study", "row", "setting", "x", "changes", "note", *_NAMES], _WHOLE)

    @cached_property
    def probes(self) -> pd.DataFrame:
        file = self.file("probes")
        probes = file.read(
            ["study", "run_id", "status", "synthetic", "metric", "value", "error", "row_error"]
        )
        file.require(probes, status=STATUSES)
        measured = probes[probes.metric != ""]
        repeated = measured.duplicated(["study", "run_id", "synthetic", "metric"])
        file.refuse(measured, repeated, "run_id", "repeats a measurement of the same study")
        probes = file.optional_numbers(probes, "synthetic", "row_error").assign(
            value=file.numbers(measured, "value")
        )
        return self._of_finished_runs(file, probes.fillna({"synthetic": 0}))

    @cached_property
    def points(self) -> pd.DataFrame:
        file = self.file("points")
        points = file.read(["study", "run_id", "class", "group", "source"], ["x", "y"])
        file.require(points, group=("seen", "unseen"), source=("real", "synthetic"))
        return self._of_finished_runs(file, points)

    def file(self, name: str) -> CsvFile:
        path = self.folder / f"{name}.csv"
        if self.texts is not None:
            return CsvFile(path, self.texts.get(name))
        try:
            return CsvFile(path, path.read_bytes().decode("utf-8-sig") if path.exists() else None)
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"{path}: cannot be read as a CSV file ({error}). {FIX}") from error

    def _intervals(self, name: str, sides: list[str], numbers: list[str]) -> pd.DataFrame:
        file = self.file(name)
        texts, whole = ([column + side for side in sides for column in each] for each in (_NAMES, _WHOLE))
        texts += ["classifier", "metric", "covers", "low", "high"]
        return file.optional_numbers(file.read(texts, [*whole, "mean", "seeds", *numbers]), "low", "high")

    def _of_finished_runs(self, file: CsvFile, frame: pd.DataFrame) -> pd.DataFrame:
        finals = self.runs[self.runs.stage == "final"]
        unknown = ~frame.run_id.isin(finals.run_id.tolist())
        file.refuse(frame, unknown, "run_id", "is not a final run in runs.csv")
        return frame[frame.run_id.isin(finals.run_id[finals.status == "ok"].tolist())]


class ValidationFiles(ResultFiles):
    """The same folder as if its tuning runs were the final ones. No test score is read."""

    scores = "validation"

    @cached_property
    def runs(self) -> pd.DataFrame:
        runs = ResultFiles(self.folder, self.texts).runs
        return runs[(runs.stage == "tune") & (runs.protocol == PROTOCOL)]

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.validation[self.validation.chosen.str.lower() == "true"].assign(selection="val")

    @cached_property
    def studies(self) -> pd.DataFrame:
        lines, drafts = self._study_lines("studies"), self._study_lines("drafts")
        lines = pd.concat([lines[~lines.study.isin(drafts.study.tolist())], drafts])
        return lines[(lines.protocol == PROTOCOL) & (lines.budget != OUTSIDE)]

    def definition(self, study: str) -> Path:
        draft = self.folder / "drafts" / f"{study}.toml"
        return draft if draft.exists() else super().definition(study)

    def file(self, name: str) -> CsvFile:
        is_of_test = name in ("summary", "differences", "probes", "points", "classes", "confusions")
        return CsvFile(self.folder / f"{name}.csv", None) if is_of_test else super().file(name)
