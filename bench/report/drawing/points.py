"""Single means with their intervals: bars, and scores against training time."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from bench.report.drawing.canvas import Series, canvas, line, wrap

SHORTEST = 0.001
"""Seconds. A logarithmic axis has no zero."""
HOLLOW = {"linestyle": "", "markerfacecolor": "none", "markeredgewidth": 0.9, "markersize": 5.5}
"""So that a marker never hides another."""


@dataclass(frozen=True)
class Bars:
    """A panel for each measure, and a bar for each series."""

    measures: Sequence[str]
    series: Sequence[Series]

    def draw(self) -> Figure:
        rows = range(len(self.series))
        columns = min(len(self.measures), 3)
        figure, grid = canvas(
            "page" if columns > 2 else "column", len(self.measures), columns, 0.5 + 0.3 * len(rows)
        )
        for index, (axes, measure) in enumerate(zip(grid, self.measures, strict=True)):
            for row, series in enumerate(self.series):
                if estimate := series.estimates[index]:
                    axes.barh(
                        row, estimate.mean, 0.6, xerr=estimate.margin, color=series.look.colour, capsize=3
                    )
            axes.set_yticks(
                rows,
                [
                    wrap(s.label, 14 if columns == 2 else 22, 3) if index % columns == 0 else ""
                    for s in self.series
                ],
            )
            axes.set(xlabel=wrap(measure, 30 // min(columns, 2)), ylim=(len(rows) - 0.5, -0.5))
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axes.grid(False, axis="y")
        return figure


@dataclass(frozen=True)
class Costs:
    metric: str
    series: Sequence[Series]
    """Each has one estimate."""
    seconds: Sequence[float]

    def draw(self) -> Figure:
        legend = [(series.label, line(series.look, **HOLLOW)) for series in self.series]
        figure, (axes,) = canvas("column", 1, 1, 2.4, legend)
        times = [max(seconds, SHORTEST) for seconds in self.seconds]
        for series, seconds in zip(self.series, times, strict=True):
            (score,) = filter(None, series.estimates)
            axes.errorbar(
                seconds, score.mean, score.margin, ecolor=series.look.colour, elinewidth=0.6, fmt="none"
            )
            axes.plot(seconds, score.mean, **line(series.look, **HOLLOW))
        bottom, top = axes.get_ylim()
        # At least a decade wide, so that the axis always has a scale.
        room = max(1.5, (10.5 * min(times) / max(times)) ** 0.5)
        axes.set(
            xscale="log", xlim=(min(times) / room, max(times) * room), ylim=(max(bottom, -1), min(top, 101))
        )
        axes.set(xlabel="Training time (s, log scale)", ylabel=f"{self.metric} (%)")
        if len(self.series) == 1:  # which gets no legend
            axes.set_title(wrap(self.series[0].label, 45), fontsize="medium")
        if max(times) * room**2 < 100 * min(times):  # which may hold only one power of ten
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        return figure
