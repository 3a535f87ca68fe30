"""Reads the result CSVs, and refuses those that a report would misrepresent."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from bench.errors import InputError
from bench.naming import CELL, DATASET, NAMES, STATISTICS
from bench.report.csvfile import CsvFile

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
