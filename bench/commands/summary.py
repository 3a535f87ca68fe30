"""What `bench run` ends with: the mean scores, and what became of earlier results."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

from tabulate import tabulate

from bench.protocol.choice import Score, best, leader, objective
from bench.results.listing import Listed
from bench.runner.schedule import Repeat, Schedule
from bench.schema import FINE_TUNED, METRICS, Cell, counted, pool_mark
from bench.studies import MAIN

_NAMED = 5
"""Cells, in a message about many."""


def summary(schedule: Schedule) -> str:
    """Of the main study's cells or, without it, all."""
    main = {Cell.of(line) for row in schedule.plan.studies if row["study"] == MAIN for line in row["lines"]}
    rows: list[list[Any]] = []
    for experiment in (each for each in schedule.experiments if each.cell in main or not main):
        seeds = [own for seed in schedule.seeds if (own := _metrics(schedule, (experiment, seed)))]
        means = [
            fmean(own[name] for own in seeds) if seeds and name in seeds[0] else None for name in METRICS
        ]
        tuned = [
            run.tuned for seed in schedule.seeds if (run := schedule.chosen((experiment, seed))) and run.tuned
        ]
        rank = -fmean([objective(leader(each, experiment.task)) for each in tuned] or [0])
        cell = experiment.cell
        board = ", ".join(filter(None, [cell.data.label, pool_mark(cell.pool)]))
        rows.append([rank, board, cell.label, *means, len(seeds)])
    # By validation score, so that the order does not tempt anyone to choose on test.
    rows = [row[1:] for row in sorted(rows, key=lambda row: (row[1], row[0]))]
    header = ["data", "method", *METRICS, "seeds"]
    table = tabulate(rows, header, floatfmt=".1f", missingval="-", disable_numparse=[0, 1]) if rows else ""
    if schedule.final:
        title, advice = (
            "Mean test scores, selected and ordered on validation",
            " `bench report` adds intervals and figures.",
        )
    else:
        fine_tuned = any(each.cell.data.is_fine_tuned for each in schedule.experiments)
        title, advice = (
            "Mean validation scores",
            " `bench report --validation` draws them." + f" {FINE_TUNED}" * fine_tuned,
        )
    return f"\n{title}, calibrated classifier:\n{table}\n\nResults are in {schedule.store.folder}.{advice}"


def _metrics(schedule: Schedule, repeat: Repeat) -> dict[str, float]:
    scores: list[Score] = []
    if run := schedule.chosen(repeat):
        record = schedule.store.read(run.id) or {}
        scores = record.get("selected", {}).get("val", []) if schedule.final else best(run.tuned or [])
    calibrated = [score["metrics"] for score in scores if score["classifier"] == "calibrated"]
    return {name: value for metrics in calibrated for name, value in metrics.items()}


def changes(before: Mapping[Cell, Listed], after: Mapping[Cell, Listed]) -> Iterator[str]:
    """The finished runs that the CSVs no longer list, and those that they list from an earlier version."""
    replaced, kept = [], []
    for cell, old in before.items():
        if (new := after.get(cell)) is None:  # its files were deleted while the grid ran
            continue
        if gone := {run["run_id"] for run in old.scored.finished} - {
            run["run_id"] for run in new.scored.finished
        }:
            replaced.append(f"{cell}: {counted(len(gone), 'seed')}, by {len(new.scored.finished)}")
        elif old.scored.finished and (new.outdated or new.scored is not new.latest):
            kept += [str(cell)] * ((old.outdated, old.latest.request) != (new.outdated, new.latest.request))
    if replaced:
        yield _listed("Replaced in the CSVs, since the code, settings, data or precision changed", replaced)
        yield "The earlier records are kept. Their command lists them again, and trains nothing."
    if kept:
        yield _listed(
            "Still listed from earlier code, data or precision, until a final run replaces them", kept
        )


def _listed(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _NAMED} more"] * (len(lines) > _NAMED)
    return "\n  ".join([f"{heading}:", *lines[:_NAMED], *more])
