"""Lines with their intervals as bands: sweeps, shots, synthetic counts and losses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from bench.report.drawing.canvas import BAND_ALPHA, CONTEXT, LETTER, Series, canvas, line, wrap
from bench.results.statistics import Estimate

LEAST_RANGE = 6
"""Points."""


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    x: Sequence[float]
    series: Sequence[Series]
    ticks: Sequence[str] = ()
    """A label for each x. Without them the line is a dense one, with no markers."""
    logarithmic: bool = False
    context: Sequence[Series] = ()
    """Drawn in grey."""


@dataclass(frozen=True)
class Bands:
    """Means as lines, and intervals as bands."""

    panels: Sequence[Panel]
    columns: int

    def draw(self, heading: str) -> Figure:
        marked = any(panel.ticks for panel in self.panels)
        legend = {
            series.label: line(series.look) if marked else line(series.look, marker="")
            for panel in self.panels
            for series in panel.series
        }
        size = (2.1, 1.8) if self.columns > 2 else (3.1, 2.3)
        figure, grid = canvas(heading, len(self.panels), self.columns, size, list(legend.items()))
        for axes, panel in zip(grid, self.panels, strict=True):
            _panel(axes, panel, size[0])
        for column in range(self.columns) if marked else []:
            _share_scores(grid[column :: self.columns])
        return figure


def _share_scores(column: list[Axes]) -> None:
    """One scale for a metric, wide enough that noise does not look like a trend."""
    limits = [axes.get_ylim() for axes in column if np.isfinite(axes.dataLim.intervaly).all()]
    bottom, top = np.min(limits), np.max(limits)
    room = max(0, LEAST_RANGE - (top - bottom)) / 2
    for axes in column:
        axes.set_ylim(max(bottom - room, -1), min(top + room, 101))


def _panel(axes: Axes, panel: Panel, width: float) -> None:
    for series in panel.context:
        axes.plot(panel.x, _band(series)[0], color=CONTEXT, linewidth=0.8)
    for series in panel.series:
        mean, margin = _band(series)
        colour, edges = series.look.colour, (mean - margin, mean + margin)
        axes.fill_between(panel.x, *edges, color=colour, alpha=BAND_ALPHA, linewidth=0)
        if len(panel.series) > 1:
            # Where bands overlap, their edges say whose is whose.
            axes.plot(panel.x, np.transpose(edges), **line(series.look, marker="", linewidth=0.4, alpha=0.7))
        if panel.ticks:
            # A value between two gaps has no band.
            axes.vlines(panel.x, *edges, color=colour, alpha=0.35, linewidth=0.8)
        axes.plot(panel.x, mean, **line(series.look, marker=series.look.marker if panel.ticks else ""))
    axes.set(xlabel=wrap(panel.x_label, 28), ylabel=wrap(panel.y_label, 22))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if not panel.ticks:
        axes.xaxis.set_major_locator(MaxNLocator(int(2 * width), steps=[1, 2, 2.5, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if max(panel.x) >= 10_000 else "{x:g}")
        return
    if panel.logarithmic:
        axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(panel.x, [wrap(tick, 10) for tick in panel.ticks])
    if _ticks_collide(panel, width):
        axes.tick_params("x", labelrotation=90)


def _ticks_collide(panel: Panel, width: float) -> bool:
    x = np.log(panel.x) if panel.logarithmic else np.array(panel.x)
    lengths = LETTER * np.array([min(len(tick), 10) + 1 for tick in panel.ticks])
    # About two thirds of a panel's width lie between its first and last tick.
    return bool(np.any(np.diff(x) * width * 2 / 3 < np.ptp(x) * (lengths[1:] + lengths[:-1]) / 2))


def _band(series: Series) -> tuple[np.ndarray, np.ndarray]:
    estimates = [each or Estimate(math.nan, 0, 0) for each in series.estimates]
    return np.array([each.mean for each in estimates]), np.array([each.margin or 0 for each in estimates])
