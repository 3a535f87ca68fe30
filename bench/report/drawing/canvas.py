"""What all figures share: the grid of panels, the heading and the legend."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bench.report.palette import Look

CONTEXT = "0.8"
"""The grey of whatever is there for comparison only."""
BAND_ALPHA = 0.18
LETTER, LINE = 0.062, 0.17
"""The width of a letter and the height of a line of a legend, in inches."""
Legend = Sequence[tuple[str, dict[str, Any]]]
"""Labels, and the properties of their lines."""


def line(look: Look, **changes: Any) -> dict[str, Any]:
    """Matplotlib's properties of a line."""
    dashes = (0, look.dashes) if look.dashes else "-"
    size = 7.5 if look.marker == "*" else 5
    properties = {"color": look.colour, "marker": look.marker, "linestyle": dashes, "markersize": size}
    return {**properties, "markeredgewidth": 0, **changes}


def wrap(text: str, width: int, lines: int = 2) -> str:
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:
        parts[lines - 1 :] = [" ".join(parts[lines - 1 :])[: width - 1] + "…"]
    return "\n".join(parts)


def canvas(
    heading: str, count: int, columns: int, panel: tuple[float, float], legend: Legend = ()
) -> tuple[Figure, list[Axes]]:
    """`count` panels of the given size in inches, filled row by row, over a legend."""
    columns = min(columns, count)
    rows, width = math.ceil(count / columns), max(columns * panel[0], 3.4)
    labels = [wrap(label, min(60, int((width - 0.7) / LETTER)), 3) for label, _ in legend]
    longest = max((len(part) for label in labels for part in label.splitlines()), default=0)
    across = max(1, int(width / (longest * LETTER + 0.5)))
    depth = math.ceil(sum(label.count("\n") + 1 for label in labels) / across)
    figure = Figure(figsize=(width, rows * panel[1] + 0.25 + depth * LINE), layout="constrained")
    figure.suptitle(wrap(heading, int(width / 0.08)), fontsize="medium")
    grid = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(grid[index]) for index in range(count)]
    if legend:
        handles = [Line2D([], [], **properties) for _, properties in legend]
        options: dict[str, Any] = {"loc": "outside lower center", "frameon": False, "columnspacing": 1.2}
        box = figure.legend(handles, ["x"] * len(labels), ncols=across, handlelength=2.4, **options)
        # Set afterwards, because legend() may drop a label that starts with an underscore.
        for text, label in zip(box.get_texts(), labels, strict=True):
            text.set_text(label)
    return figure, panels
