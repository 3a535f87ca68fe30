"""`bench report`, `bench errors` and `bench check`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.options import Methods, Results
from bench.commands.folders import REPORTS, RESULTS, front_page, own_results
from bench.errors import InputError


def report(
    results: Results = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Folder for the report. Default: reports; reports/local in a clone."
        ),
    ] = None,
    validation: Annotated[
        bool, typer.Option("--validation", help="Show validation scores only, in the subfolder validation.")
    ] = False,
    verify: Annotated[
        bool,
        typer.Option(
            "--check", help="Write nothing; exit 1 if the report is out of date. Reads results and reports."
        ),
    ] = False,
) -> None:
    """Write the leaderboards, the papers' tables and the figures from stored results."""
    if not verify:
        from bench.commands import reporting

        print(f"Wrote {reporting.report(results, out, validation=validation)}")
        return
    from bench.report.folder import differences
    from bench.results.folder import open_results, problems

    results, out = results or Path(RESULTS), out or Path(REPORTS)
    if found := problems(results) + differences(open_results(results, update=False), out, front_page(out)):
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
    fresh, scope = own_results(results), Scope(methods or [], datasets or [], studies or [])
    verdict = against_baseline(fresh, baseline, scope) if baseline else against_published(fresh, scope)
    print(verdict.describe())
    raise typer.Exit(0 if verdict.passed else 1)


def errors(
    method: Annotated[str, typer.Argument(metavar="METHOD", help="As the report labels it.")],
    other: Annotated[
        str | None, typer.Argument(metavar="[OTHER]", help="A method to compare it with.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all.")] = None,
    count: Annotated[int, typer.Option(min=1, help="Rows of each table.")] = 10,
    results: Results = None,
) -> None:
    """Show a method's worst classes and confusions, or the classes on which two methods differ most."""
    from bench.report import markdown, mistakes
    from bench.results.folder import open_results

    print(markdown.plain(mistakes.asked(open_results(own_results(results)), method, other, dataset, count)))
