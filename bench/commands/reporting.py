"""`bench report`, and the results as DataFrames."""

import io
from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from bench.commands.folders import REPORTS, front_page, own_folder, own_results
from bench.files import as_typed
from bench.results.cells import Results
from bench.results.folder import open_files
from bench.results.read import ValidationFiles

_TEXTS = (
    "method",
    "variant",
    "dataset",
    "features",
    "embedding",
    "split",
    "run_id",
    "study",
    "class",
    "taken_for",
)


def report(
    results: str | Path | None = None, out: str | Path | None = None, *, validation: bool = False
) -> Path:
    """Write the tables and figures, as `bench report` does, and return the path of their index.

    With `validation`, or if there are no final runs, they show validation scores, in a subfolder.
    """
    from bench.report.folder import write_report

    files, out = open_files(own_results(results)), own_folder(out, REPORTS)
    if not validation and (tested := Results.of(files)).has_runs:
        return write_report(tested, out, front_page(out))
    return write_report(
        Results.of(ValidationFiles(files.folder, files.texts)).require_runs(), out / "validation"
    )


@dataclass(frozen=True)
class Frames:
    """The CSVs of a results folder. docs/running.md has their columns."""

    summary: pd.DataFrame
    differences: pd.DataFrame
    metrics: pd.DataFrame
    validation: pd.DataFrame
    runs: pd.DataFrame
    classes: pd.DataFrame
    confusions: pd.DataFrame
    curves: pd.DataFrame

    def __repr__(self) -> str:
        return f"Frames({', '.join(f'{name}: {len(frame):,} rows' for name, frame in vars(self).items())})"


def results(folder: str | Path | None = None) -> Frames:
    """Everything that `bench run` and `bench score` have stored there."""
    files = open_files(own_results(folder))

    def frame(name: str) -> pd.DataFrame:
        text = files.file(name).text
        # Left to guess, pandas would take a name such as NA or 007 for something else.
        texts = {name + side: as_typed for name in _TEXTS for side in ("", "_a", "_b")}
        return pd.read_csv(io.StringIO(text), converters=texts) if text else pd.DataFrame()

    return Frames(*(frame(each.name) for each in fields(Frames)))
