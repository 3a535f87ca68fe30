"""What all figures share: the look of each method, the grid of panels and the legend."""

import hashlib
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bench.results.statistics import Estimate

# Okabe and Ito's colours without the faint yellow, then some of Tol's muted ones. The methods that share
# the studies' figures have the pairs that are easiest to tell apart.
BUILT_IN = {
    "sa-vaegan": ("#0072B2", "o"),
    "vaegan": ("#E69F00", "s"),
    "sa-wgan": ("#56B4E9", "^"),
    "gdan": ("#D55E00", "D"),
    "tf-vaegan": ("#009E73", "v"),
    "f-clswgan": ("#CC79A7", "P"),
    "cada-vae": ("#882255", "X"),
    "cvae": ("#999933", "<"),
    "gaussian": ("#332288", ">"),
    "eszsl": ("#8C510A", "p"),
    "blend": ("#000000", "*"),
    # Relatives share a colour, and differ in marker.
    "vaegan-d2": ("#E69F00", "X"),
    "tf-vaegan-d2": ("#009E73", "p"),
    "gaussian-em": ("#332288", "D"),
    "lisgan": ("#CC79A7", "o"),
    "cycle-wgan": ("#CC79A7", "^"),
    "free": ("#009E73", "s"),
    "ce-gzsl": ("#EE3377", "v"),
    "dgz": ("#666666", "P"),
    "ale": ("#8C510A", "^"),
    "sae": ("#8C510A", "<"),
}
OTHER_COLOURS = ("#117733", "#44AA99", "#AA4499", "#CC6677", "#661100", "#6699CC", "#997700")
MARKERS = "os^DvPX<>p*"
# The two counts share no factor, so a marker that comes round again has another dash.
DASHES = ((), (4, 1.5), (1, 1), (5, 1.5, 1, 1.5), (8, 2))


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Series:
    label: str
    look: Look
    estimates: Sequence[Estimate | None]
    """At each position. None is a gap."""
    ranges: Sequence[tuple[float, float]] = ()
    """The least and the greatest seed at each position, to draw in place of the interval."""


def look_of(method: str) -> Look:
    if method in BUILT_IN:
        return Look(*BUILT_IN[method])
    number = int.from_bytes(hashlib.sha256(method.encode()).digest()[:4])
    return Look(OTHER_COLOURS[number % len(OTHER_COLOURS)], MARKERS[number % len(MARKERS)])


def looks(methods: Iterable[str]) -> list[Look]:
    """For the lines of one figure. Those that would look alike, such as a method's variants, differ."""
    result: list[Look] = []
    for colour, marker, _ in map(look_of, methods):
        markers = (MARKERS[(MARKERS.index(marker) + at) % len(MARKERS)] for at in range(60))
        options = [Look(colour, own, DASHES[at % len(DASHES)]) for at, own in enumerate(markers)]
        result.append(min(options, key=result.count))
    return result


CONTEXT = "0.8"
"""The grey of whatever is there for comparison only."""
BAND_ALPHA = 0.18
WIDTHS = {"column": 3.25, "page": 6.85}
"""Of a two-column paper, in inches."""
LETTER, LINE = 0.056, 0.16
"""The width of a letter and the height of a line of a legend, in inches."""
Legend = Sequence[tuple[str, dict[str, Any]]]
"""Labels, and the properties of their lines."""


def line(look: Look, **changes: Any) -> dict[str, Any]:
    """Matplotlib's properties of a line."""
    dashes = (0, look.dashes) if look.dashes else "-"
    size = 6.5 if look.marker == "*" else 4
    properties = {"color": look.colour, "marker": look.marker, "linestyle": dashes, "markersize": size}
    return {**properties, "markeredgewidth": 0, **changes}


def wrap(text: str, width: int, lines: int = 2) -> str:
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:
        parts[lines - 1 :] = [" ".join(parts[lines - 1 :])[: width - 1] + "…"]
    return "\n".join(parts)


def canvas(
    fit: str, count: int, columns: int, height: float, legend: Legend = ()
) -> tuple[Figure, list[Axes]]:
    """`count` panels, each so many inches high, filled row by row over a legend. `fit` is one of WIDTHS."""
    columns, legend = min(columns, count), legend if len(legend) > 1 else ()
    rows, width = math.ceil(count / columns), WIDTHS[fit]
    labels = [wrap(label, min(60, int((width - 0.7) / LETTER)), 3) for label, _ in legend]
    longest = max((len(part) for label in labels for part in label.splitlines()), default=0)
    across = max(1, int(width / (longest * LETTER + 0.5)))
    depth = math.ceil(sum(label.count("\n") + 1 for label in labels) / across)
    figure = Figure(figsize=(width, rows * height + depth * LINE), layout="constrained")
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
