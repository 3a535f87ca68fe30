"""Lines with their intervals as bands: sweeps, shots, synthetic counts and losses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from bench.report.drawing.canvas import BAND_ALPHA, CONTEXT, LETTER, WIDTHS, Series, canvas, line, wrap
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
    usual: float | None = None
    """An x to mark."""


@dataclass(frozen=True)
class Bands:
    """Means as lines, and intervals as bands."""

    panels: Sequence[Panel]
    metrics: int
    """The panels show so many metrics in turn, each on one scale. 0 if each has its own."""
    width: str = ""

    def draw(self) -> Figure:
        marked = any(panel.ticks for panel in self.panels)
        legend = {
            series.label: line(series.look) if marked else line(series.look, marker="")
            for panel in self.panels
            for series in panel.series
        }
        count, (fit, columns) = len(self.panels), self._layout()
        figure, grid = canvas(fit, count, columns, 2.1 if columns == 1 else 1.5, list(legend.items()))
        for axes, panel in zip(grid, self.panels, strict=True):
            _panel(axes, panel, WIDTHS[fit] / columns)
        for metric in range(self.metrics):
            _share_scores(grid[metric :: self.metrics])
        return figure

    def _layout(self) -> tuple[str, int]:
        """The figure's width, and its panels in a row."""
        count = len(self.panels)
        if self.width == "column" or (not self.width and count <= 4):
            columns = min(count, 2)
            cramped = any(_ticks_collide(panel, WIDTHS["column"] / columns) for panel in self.panels)
            return self.width or ("page" if cramped else "column"), columns
        if self.metrics > 2:
            return "page", min(count, self.metrics)
        return "page", 3 if count in (5, 6) and self.metrics != 2 else min(count, 4)


def _share_scores(column: list[Axes]) -> None:
    """One scale for a metric, wide enough that noise does not look like a trend."""
    limits = [axes.get_ylim() for axes in column if np.isfinite(axes.dataLim.intervaly).all()]
    bottom, top = np.min(limits), np.max(limits)
    room = max(0, LEAST_RANGE - (top - bottom)) / 2
    for axes in column:
        axes.set_ylim(max(bottom - room, -1), min(top + room, 101))


def _panel(axes: Axes, panel: Panel, width: float) -> None:
    axes.set_xscale("log" if panel.logarithmic else "linear")
    axes.update_datalim([(x, 0) for x in panel.x], updatey=False)  # room for values with no score yet
    for series in panel.context:
        axes.plot(panel.x, _band(series)[0], color=CONTEXT, linewidth=0.8)
    for series in panel.series:
        mean, margin = _band(series)
        colour, edges = (
            series.look.colour,
            np.transpose(series.ranges) if series.ranges else (mean - margin, mean + margin),
        )
        axes.fill_between(panel.x, *edges, color=colour, alpha=BAND_ALPHA, linewidth=0)
        if len(panel.series) > 1:
            # Where bands overlap, their edges say whose is whose.
            axes.plot(panel.x, np.transpose(edges), **line(series.look, marker="", linewidth=0.4, alpha=0.7))
        if panel.ticks:
            # A value between two gaps has no band.
            axes.vlines(panel.x, *edges, color=colour, alpha=0.35, linewidth=0.8)
        axes.plot(panel.x, mean, **line(series.look, marker=series.look.marker if panel.ticks else ""))
    if panel.usual is not None:
        axes.axvline(panel.usual, color="0.35", linestyle=":", linewidth=0.8)
    axes.set(xlabel=wrap(panel.x_label, int(13 * width)), ylabel=wrap(panel.y_label, 16 if width < 3 else 30))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if not panel.ticks:
        axes.xaxis.set_major_locator(
            MaxNLocator(max(3, int(2 * width)), steps=[1, 2, 2.5, 5, 10], integer=True)
        )
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if max(panel.x) >= 10_000 else "{x:g}")
        return
    axes.minorticks_off()
    axes.set_xticks(panel.x, [wrap(tick, 10) for tick in panel.ticks])
    if _ticks_collide(panel, width):
        axes.tick_params("x", labelrotation=90)


def _ticks_collide(panel: Panel, width: float) -> bool:
    if not panel.ticks:
        return False
    x = np.log(panel.x) if panel.logarithmic else np.array(panel.x)
    lengths = 1.15 * LETTER * np.array([min(len(tick), 10) + 1 for tick in panel.ticks])
    # The y axis takes about 0.65 inches, and the margins a tenth of the rest.
    return bool(np.any(np.diff(x) * (width - 0.65) * 0.9 < np.ptp(x) * (lengths[1:] + lengths[:-1]) / 2))


def _band(series: Series) -> tuple[np.ndarray, np.ndarray]:
    estimates = [each or Estimate(math.nan, 0, 0) for each in series.estimates]
    return np.array([each.mean for each in estimates]), np.array([each.margin or 0 for each in estimates])
