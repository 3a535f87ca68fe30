"""The figures of a leaderboard: seen-unseen curves, scores against time, training and search."""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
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
from bench.results.tuning import Tuning
from bench.schema import Cell, counted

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
        "validation. Panels are in rank order, with the other methods in grey; any band is over seeds only. "
        "A curve's end is not T1, for which validation chooses another classifier and checkpoint."
    )
    chart = Chart(
        f"seen-unseen {board.terms.name}",
        "Seen-unseen curves",
        caption,
        Tradeoffs(methods),
    )
    return chart if methods else None


def against_time(board: Board) -> Chart | None:
    styles, metric = _looks(board), board.objective
    cells = [own for own in board.ranked() if own.estimate(metric) and own.seconds]
    series = [Series(own.cell.label, styles[own.cell], [own.estimate(metric)]) for own in cells]
    plot = Costs(metric, series, [fmean(own.seconds) for own in cells])
    caption = f"{board.caption()} Up and to the left is better; any bar is the interval of {metric}."
    title = f"{metric} against training time"
    return Chart(f"time {board.terms.name}", title, caption, plot) if series else None


def training(board: Board, curves: Curves, tuning: Tuning) -> Iterator[Chart]:
    styles = _looks(board)
    for own in board.cells:
        label, look = own.cell.label, styles[own.cell]
        losses = {name: each for name, each in _curves(own, curves).items() if name.startswith(LOSS)}
        if not losses:
            continue
        panels = [_loss(name, losses[name], label, look) for name in sorted(losses)]
        seeds = counted(own.seeds, "seed")
        caption = f"Training of {label}. {own.terms.description}; the mean and the range over {seeds}."
        if scores := tuning.by_checkpoint(own.cell, board.objective):
            x, chosen = sorted(scores), fmean(tuning.checkpoints(own.cell, board.objective))
            series = [
                Series(label, look, [Estimate.of(scores[at]) for at in x], [_ends(scores[at]) for at in x])
            ]
            ticks = [str(Fraction(at)) for at in x]
            panels.append(
                Panel(
                    "Fraction of training (log scale)",
                    f"Validation {board.objective} (%)",
                    x,
                    series,
                    ticks,
                    True,
                    usual=chosen,
                )
            )
            caption += " The dotted line is the mean of the checkpoints that validation chose."
        yield Chart(f"training {label} {board.terms.name}", f"Training of {label}", caption, Bands(panels, 0))


def search(board: Board, tuning: Tuning) -> Chart | None:
    """The best validation score among the first so many candidates."""
    styles, metric, x, series = _looks(board), board.objective, list(range(1, board.terms.search + 1)), []
    for own in board.ranked():
        if by_seed := tuning.by_draw(own.cell, metric):
            best = [
                [max(v for draw, v in each.items() if draw < count) for each in by_seed if min(each) < count]
                for count in x
            ]
            series.append(
                Series(
                    own.cell.method,
                    styles[own.cell],
                    [Estimate.of(b) if b else None for b in best],
                    [_ends(b) for b in best],
                )
            )
    caption = (
        f"{board.terms.description}. The best validation {metric} among the first candidates, as the mean "
        "and the range over seeds. It can only rise, partly by chance, so a draw must beat the preset "
        "clearly to be chosen."
    )
    plot = Bands([Panel("Candidates", f"Best validation {metric} (%)", x, series)], 0)
    return Chart(f"search {board.terms.name}", "Search", caption, plot) if series and len(x) > 1 else None


def _loss(name: str, curves: list[np.ndarray], label: str, look: Look) -> Panel:
    by_step = defaultdict(list)
    for curve in curves:
        for step, loss in curve.tolist():
            by_step[step].append(loss)
    steps = sorted(by_step)
    series = Series(label, look, [Estimate.of(by_step[x]) for x in steps], [_ends(by_step[x]) for x in steps])
    return Panel("Step", name.removeprefix(LOSS), steps, [series])


def _ends(values: list[float]) -> tuple[float, float]:
    return min(values, default=math.nan), max(values, default=math.nan)


def _curves(cell: CellResults, curves: Curves) -> dict[str, list[np.ndarray]]:
    by_name = defaultdict(list)
    for run in cell.runs:
        for name, points in curves.get(run, {}).items():
            by_name[name].append(points)
    return dict(by_name)


def _looks(board: Board) -> dict[Cell, Look]:
    cells = sorted((own.cell for own in board.cells), key=lambda cell: cell.variant != "default")
    return dict(zip(cells, looks(cell.method for cell in cells), strict=True))
