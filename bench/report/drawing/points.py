"""Single means with their intervals: bars, and scores against training time."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.report.drawing.canvas import canvas, line, wrap
from bench.report.plots import Bars, Costs
from bench.report.statistics import Estimate

SHORTEST = 0.001
"""Seconds. A logarithmic axis has no zero."""


def draw_bars(plot: Bars, heading: str) -> Figure:
    rows = range(len(plot.series))
    columns = min(len(plot.measures), 3)
    figure, grid = canvas(heading, len(plot.measures), columns, (2.3 + 1.4 / columns, 0.7 + 0.35 * len(rows)))
    for index, (axes, measure) in enumerate(zip(grid, plot.measures, strict=True)):
        for row, series in enumerate(plot.series):
            if values := series.values[index]:
                estimate = Estimate.of(values)
                axes.barh(row, estimate.mean, 0.6, xerr=estimate.margin, color=series.look.colour, capsize=3)
        axes.set_yticks(rows, [wrap(s.label, 22) if index % columns == 0 else "" for s in plot.series])
        axes.set(xlabel=wrap(measure, 30), ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(False, axis="y")
    return figure


def draw_costs(plot: Costs, heading: str) -> Figure:
    legend = [(series.label, line(series.look, linestyle="")) for series in plot.series]
    figure, (axes,) = canvas(heading, 1, 1, (5.2, 3.2), legend)
    times = [max(Estimate.of(series.values[0]).mean, SHORTEST) for series in plot.series]
    for series, seconds in zip(plot.series, times, strict=True):
        score = Estimate.of(series.values[1])
        axes.errorbar(
            seconds, score.mean, score.margin, ecolor=series.look.colour, elinewidth=0.9, fmt="none"
        )
        properties = line(series.look)
        axes.plot(seconds, score.mean, **{**properties, "markersize": 1.4 * properties["markersize"]})
    bottom, top = axes.get_ylim()
    # At least a decade wide, so that the axis always has a labelled tick.
    room = max(1.5, (10.5 * min(times) / max(times)) ** 0.5)
    axes.set(xscale="log", xlim=(min(times) / room, max(times) * room), ylim=(max(bottom, -1), min(top, 101)))
    axes.set(xlabel="Training time (s)", ylabel=f"{plot.metric} (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    return figure
