"""The figures of a leaderboard: seen-unseen curves, scores against time, and training losses."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.report.document import Chart
from bench.report.drawing.bands import Bands, Panel
from bench.report.drawing.canvas import Look, Series, looks
from bench.report.drawing.points import Costs
from bench.report.drawing.tradeoffs import Tradeoff, Tradeoffs
from bench.results.cells import Board, Cell, Entry, caption_of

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
        Tradeoff(Series(cell.entry.label, styles[cell.entry], [_scores(cell, m) for m in "US"]), own)
        for cell in board.ranked()
        if (own := _curves(cell, curves).get(SEEN_UNSEEN))
    ]
    caption = (
        f"{board.caption()} The bias on seen classes traces each curve, and its marker is the bias chosen on "
        "validation. Panels are in rank order, with the other methods in grey; any band is the interval."
    )
    chart = Chart(f"seen-unseen {board.name}", "Seen-unseen curves", caption, board.title, Tradeoffs(methods))
    return chart if methods else None


def against_time(board: Board) -> Chart | None:
    styles, metric = _looks(board), board.objective
    series = [
        Series(cell.entry.label, styles[cell.entry], [cell.seconds, scores])
        for cell in board.ranked()
        if (scores := _scores(cell, metric))
    ]
    caption = f"{board.caption()} Up and to the left is better; any bar is the interval of {metric}."
    title = f"{metric} against training time"
    return Chart(f"time {board.name}", title, caption, board.title, Costs(metric, series)) if series else None


def training(board: Board, curves: Curves) -> Iterator[Chart]:
    styles = _looks(board)
    for cell in board.cells:
        label = cell.entry.label
        losses = {name: own for name, own in _curves(cell, curves).items() if name.startswith(LOSS)}
        panels = [_loss(name, losses[name], label, styles[cell.entry]) for name in sorted(losses)]
        rules = "the whole main stage, before any selection"
        caption = (
            f"Losses of {label}. {caption_of(board.data, board.budget, rules, map(len, losses.values()))}"
        )
        if panels:
            plot = Bands(panels, len(panels) if len(panels) <= 4 else 3)
            yield Chart(f"training {label} {board.name}", f"Losses of {label}", caption, board.title, plot)


def _loss(name: str, curves: list[np.ndarray], label: str, look: Look) -> Panel:
    by_step = defaultdict(list)
    for curve in curves:
        for step, loss in curve.tolist():
            by_step[step].append(loss)
    steps = sorted(by_step)
    return Panel("Step", name.removeprefix(LOSS), steps, [Series(label, look, [by_step[x] for x in steps])])


def _curves(cell: Cell, curves: Curves) -> dict[str, list[np.ndarray]]:
    by_name = defaultdict(list)
    for run in cell.runs:
        for name, points in curves.get(run, {}).items():
            by_name[name].append(points)
    return dict(by_name)


def _scores(cell: Cell, metric: str) -> list[float]:
    return list(cell.by_seed(metric).values())


def _looks(board: Board) -> dict[Entry, Look]:
    entries = sorted((cell.entry for cell in board.cells), key=lambda entry: entry.variant != "default")
    return dict(zip(entries, looks(entry.method for entry in entries), strict=True))
