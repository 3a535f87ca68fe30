"""The figures of a leaderboard: seen-unseen curves, scores against time, and training losses."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np
import pandas as pd

from bench.report.document import Chart
from bench.report.drawing.bands import Bands, Panel
from bench.report.drawing.canvas import Look, Series, looks
from bench.report.drawing.points import Costs
from bench.report.drawing.tradeoffs import Tradeoff, Tradeoffs
from bench.results.cells import Board, CellResults
from bench.results.statistics import Estimate
from bench.schema import Cell

SEEN_UNSEEN, LOSS = "seen-unseen", "loss:"
Curves = dict[str, dict[str, np.ndarray]]
"""(x, y) points in ascending x, by run and then by curve."""


def curves_by_run(frame: pd.DataFrame) -> Curves:
    curves: Curves = defaultdict(dict)
    points = frame[["x", "y"]].to_numpy()
    for (run, name), rows in frame.groupby(["run_id", "curve"]).indices.items():
        own = points[rows]
        curves[run][name] = own[np.lexsort((-own[:, 1], own[:, 0]))]
    return dict(curves)


def seen_unseen(board: Board, curves: Curves) -> Chart | None:
    styles = _looks(board)
    methods = [
        Tradeoff(Series(cell.cell.label, styles[cell.cell], [cell.estimate(m) for m in "US"]), own)
        for cell in board.ranked()
        if (own := _curves(cell, curves).get(SEEN_UNSEEN))
    ]
    caption = (
        f"{board.caption()} The bias on seen classes traces each curve, and its marker is the bias chosen on "
        "validation. Panels are in rank order, with the other methods in grey; any band is over seeds only."
    )
    chart = Chart(
        f"seen-unseen {board.terms.name}",
        "Seen-unseen curves",
        caption,
        board.terms.title,
        Tradeoffs(methods),
    )
    return chart if methods else None


def against_time(board: Board) -> Chart | None:
    styles, metric = _looks(board), board.objective
    cells = [own for own in board.ranked() if own.estimate(metric)]
    series = [Series(own.cell.label, styles[own.cell], [own.estimate(metric)]) for own in cells]
    plot = Costs(metric, series, [fmean(own.seconds) for own in cells])
    caption = f"{board.caption()} Up and to the left is better; any bar is the interval of {metric}."
    title = f"{metric} against training time"
    return Chart(f"time {board.terms.name}", title, caption, board.terms.title, plot) if series else None


def training(board: Board, curves: Curves) -> Iterator[Chart]:
    styles = _looks(board)
    for cell in board.cells:
        label = cell.cell.label
        losses = {name: own for name, own in _curves(cell, curves).items() if name.startswith(LOSS)}
        panels = [_loss(name, losses[name], label, styles[cell.cell]) for name in sorted(losses)]
        if panels:
            ends = (panel.series[0].estimates[-1] for panel in panels)
            rules = "the whole main stage, before any selection"
            caption = f"Losses of {label}. {board.terms.caption(rules, ends)}"
            plot = Bands(panels, len(panels) if len(panels) <= 4 else 3)
            yield Chart(
                f"training {label} {board.terms.name}", f"Losses of {label}", caption, board.terms.title, plot
            )


def _loss(name: str, curves: list[np.ndarray], label: str, look: Look) -> Panel:
    by_step = defaultdict(list)
    for curve in curves:
        for step, loss in curve.tolist():
            by_step[step].append(loss)
    steps = sorted(by_step)
    return Panel(
        "Step",
        name.removeprefix(LOSS),
        steps,
        [Series(label, look, [Estimate.of(by_step[x]) for x in steps])],
    )


def _curves(cell: CellResults, curves: Curves) -> dict[str, list[np.ndarray]]:
    by_name = defaultdict(list)
    for run in cell.runs:
        for name, points in curves.get(run, {}).items():
            by_name[name].append(points)
    return dict(by_name)


def _looks(board: Board) -> dict[Cell, Look]:
    cells = sorted((own.cell for own in board.cells), key=lambda cell: cell.variant != "default")
    return dict(zip(cells, looks(cell.method for cell in cells), strict=True))
