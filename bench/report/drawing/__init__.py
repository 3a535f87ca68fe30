"""Draws charts as PNG and PDF. Only this package imports matplotlib and seaborn."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import seaborn as sns
from matplotlib import rc_context
from matplotlib.figure import Figure

from bench.files import atomic_file
from bench.report import plots
from bench.report.drawing import bands, maps, points, tradeoffs

PAINTERS: dict[type, Callable[[Any, str], Figure]] = {
    plots.Bands: bands.draw,
    plots.Bars: points.draw_bars,
    plots.Costs: points.draw_costs,
    plots.Tradeoffs: tradeoffs.draw,
    plots.Maps: maps.draw_maps,
    plots.Atlas: maps.draw_atlas,
}
STYLE = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper", font_scale=0.9),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "0.5",
    "grid.color": "0.92",
    "font.family": "DejaVu Sans",
    # Names are never mathematics, and publishers refuse Type 3 fonts.
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
}
DPI = 150


def save(chart: plots.Chart, stamps: dict[Path, str]) -> None:
    """Write the chart to each path, with that path's stamp in the file's metadata."""
    with rc_context(STYLE):
        figure = PAINTERS[type(chart.plot)](chart.plot, chart.heading)
        # Laying out is the slow part, so do it once for both formats.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        for path, stamp in stamps.items():
            varying = ["CreationDate", "Creator", "Producer"] if path.suffix == ".pdf" else ["Software"]
            metadata = {"Keywords": stamp, **dict.fromkeys(varying)}
            with atomic_file(path) as scratch:
                figure.savefig(scratch, format=path.suffix[1:], dpi=DPI, metadata=metadata)
