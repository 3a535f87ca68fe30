"""`bench report` and `bench check`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import Results, own_folder


def report(
    results: Results = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder for README.md and the figures.")
    ] = None,
) -> None:
    """Write the leaderboards, the papers' tables and the figures from stored results."""
    from bench.report.build import write_report

    print(f"Wrote {write_report(own_folder(results, 'results'), own_folder(out, 'reports'))}")
