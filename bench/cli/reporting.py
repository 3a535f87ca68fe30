"""`bench report` and `bench check`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import PUBLISHED_MARKER, Methods, Results, own_folder
from bench.errors import InputError

RESULTS, REPORTS = "results", "reports"


def report(
    results: Results = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Folder for the report. Default: reports; reports/local in a clone."
        ),
    ] = None,
    verify: Annotated[
        bool,
        typer.Option(
            "--check", help="Write nothing; exit 1 if the report is out of date. Reads results and reports."
        ),
    ] = False,
) -> None:
    """Write the leaderboards, the papers' tables and the figures from stored results."""
    from bench.report.folder import differences, write_report
    from bench.results.folder import open_results, problems

    if not verify:
        out = own_folder(out, REPORTS)
        print(f"Wrote {write_report(open_results(_own_results(results)), out, _front_page(out))}")
        return
    results, out = results or Path(RESULTS), out or Path(REPORTS)
    if found := problems(results) + differences(open_results(results, update=False), out, _front_page(out)):
        print(*found, f"To update the report: bench report --results {results} --out {out}", sep="\n")
        raise typer.Exit(1)
    print(f"{out} matches {results}.")


def check(
    baseline: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder of the results to compare with.")
    ] = None,
    results: Results = None,
    published: Annotated[
        bool,
        typer.Option("--published", help="Compare results on the official data with the papers instead."),
    ] = False,
    methods: Methods = None,
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", metavar="NAME", help="Repeatable. Default: all.")
    ] = None,
    studies: Annotated[
        list[str] | None, typer.Option("--study", metavar="NAME", help="Repeatable. Default: all.")
    ] = None,
) -> None:
    """Compare fresh results with a baseline, and exit 1 if a score moved or is missing."""
    from bench.results.check import Scope, against_baseline, against_published

    if published == (baseline is not None):
        raise InputError(
            "Pass either --baseline DIR or --published, to say what to compare the results with."
        )
    fresh, scope = _own_results(results), Scope(methods or [], datasets or [], studies or [])
    verdict = against_baseline(fresh, baseline, scope) if baseline else against_published(fresh, scope)
    print(verdict.describe())
    raise typer.Exit(0 if verdict.passed else 1)


def _own_results(given: Path | None) -> Path:
    folder = own_folder(given, RESULTS)
    if (
        given is None
        and folder != Path(RESULTS)
        and not any((folder / name).exists() for name in ("metrics.csv", "records"))
    ):
        raise InputError(
            f"{folder}: you have no results of your own yet. Make some with `bench run`. "
            f"The published report is {REPORTS}/README.md; to use the published results, pass "
            f"--results {RESULTS}."
        )
    return folder


def _front_page(out: Path) -> Path | None:
    """The README whose leaderboard goes with `out`. Only a published report has one."""
    return out.resolve().parent / "README.md" if (out / PUBLISHED_MARKER).exists() else None
