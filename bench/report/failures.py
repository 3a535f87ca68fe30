"""The runs and probes that did not finish."""

import textwrap

from bench.report.cells import Failure
from bench.report.plans import Plans
from bench.report.table import MISSING, Block, Column, Row, Table

LONGEST_ERROR = 200


def failures(plans: Plans) -> Table | None:
    probes = plans.results.probes
    failed: dict[str, list[tuple[str, str, str]]] = {}
    for probe in probes[probes.status != "ok"].itertuples():
        failed.setdefault(probe.run_id, []).append((probe.study, probe.status, probe.error))
    rows: list[Row] = []
    for key, cell in plans.cells.items():
        probed = [
            Failure(f"probe of {study}", seed, status, error)
            for run, seed in cell.runs.items()
            for study, status, error in sorted(failed.get(run, []))
        ]
        for stage, seed, status, error in cell.failures + probed:
            cause = textwrap.shorten(error, LONGEST_ERROR, placeholder=" ...") or MISSING
            rows.append([key.title, key.entry.label, stage, str(seed), status, cause])
    labels = ("Data", "Method", "Stage", "Seed", "Status", "Error")
    caption = "These runs are in no mean, which flatters a method that lost some of its seeds."
    columns = [Column(label, numeric=False) for label in labels]
    return Table("failures", caption, columns, [Block(rows)]) if rows else None
