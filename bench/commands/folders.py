"""Where results and reports go unless the user says."""

from pathlib import Path

from bench.errors import InputError

RESULTS, REPORTS = "results", "reports"
PUBLISHED_MARKER = ".published"
"""A file in a folder of published results or reports. Default output goes to `local` inside that folder."""


def own_folder(given: str | Path | None, default: str) -> Path:
    """The folder that the user named or else the default, which is never one of published results."""
    if given:
        return Path(given)
    return Path(default, "local") if Path(default, PUBLISHED_MARKER).exists() else Path(default)


def own_results(given: str | Path | None) -> Path:
    """To read."""
    folder = own_folder(given, RESULTS)
    is_empty = not any((folder / name).exists() for name in ("metrics.csv", "records"))
    if given is None and folder != Path(RESULTS) and is_empty:
        raise InputError(
            f"{folder}: you have no results of your own yet. Make some with `bench run`. "
            f"The published report is {REPORTS}/README.md; to use the published results, pass "
            f"--results {RESULTS}."
        )
    return folder


def front_page(out: Path) -> Path | None:
    """The README whose leaderboard goes with `out`. Only a published report has one."""
    return out.resolve().parent / "README.md" if (out / PUBLISHED_MARKER).exists() else None
