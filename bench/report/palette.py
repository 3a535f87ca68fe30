"""One look for each method, the same in every figure of a report."""

from collections.abc import Iterable
from typing import Any

from bench.report.cells import Entry

# Okabe and Ito's colours without the faint yellow, then some of Tol's muted ones.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#888888", "#117733"),
)
# The three lengths share no factor, so a colour that comes round again has another marker and dash.
MARKERS = "os^DvPX<>p*"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)))

Look = dict[str, Any]


def looks(entries: Iterable[Entry]) -> dict[Entry, Look]:
    """Matplotlib's line properties. A method's variants share its colour."""
    ordered = sorted(set(entries))
    methods = sorted({entry.method for entry in ordered})
    return {
        entry: {
            "color": COLOURS[methods.index(entry.method) % len(COLOURS)],
            "marker": MARKERS[index % len(MARKERS)],
            "linestyle": DASHES[index % len(DASHES)],
        }
        for index, entry in enumerate(ordered)
    }
