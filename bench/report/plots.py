"""What a figure shows, as the seeds' own numbers. Making one draws nothing, so checking a report is quick."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass

import numpy as np

from bench.report.palette import Look


@dataclass(frozen=True)
class Series:
    label: str
    look: Look
    values: Sequence[Sequence[float]]
    """The seeds' values at each position. An empty one is a gap."""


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


@dataclass(frozen=True)
class Bars:
    """A panel for each measure, and a bar for each series."""

    measures: Sequence[str]
    series: Sequence[Series]


@dataclass(frozen=True)
class Costs:
    """Each series has the seeds' training times, then their scores."""

    metric: str
    series: Sequence[Series]


@dataclass(frozen=True)
class Tradeoff:
    chosen: Series
    """The seeds' U, then their S, at the bias chosen on validation."""
    curves: Sequence[np.ndarray]
    """One array of (U, S) points for each seed."""


@dataclass(frozen=True)
class Tradeoffs:
    methods: Sequence[Tradeoff]


@dataclass(frozen=True)
class Cluster:
    """One class's points in a t-SNE map."""

    number: int
    name: str
    seen: bool
    real: np.ndarray
    synthetic: np.ndarray


@dataclass(frozen=True)
class Map:
    label: str
    look: Look
    clusters: Sequence[Cluster]


@dataclass(frozen=True)
class Maps:
    """Whole t-SNE maps, side by side."""

    maps: Sequence[Map]


@dataclass(frozen=True)
class Atlas:
    """One t-SNE map, repeated for each unseen class."""

    map: Map


Plot = Bands | Bars | Costs | Tradeoffs | Maps | Atlas


@dataclass(frozen=True)
class Chart:
    name: str
    """Its files are named after this."""
    title: str
    caption: str
    heading: str
    """Printed in the figure, to say which data it shows."""
    plot: Plot

    @property
    def digest(self) -> str:
        """Changes with what the figure shows, but not with the version of a library."""
        return hashlib.sha256(b"\0".join(_content((self.heading, self.plot)))).hexdigest()[:16]


def _content(item: object) -> Iterator[bytes]:
    if is_dataclass(item):
        item = [getattr(item, field.name) for field in fields(item)]
    if isinstance(item, np.ndarray | float):
        # Single precision hides the last digit, in which parsers of decimals may differ.
        yield np.asarray(item, dtype="<f4").tobytes()
    elif isinstance(item, list | tuple):
        yield f"{len(item)} items".encode()
        for each in item:
            yield from _content(each)
    else:
        yield str(item).encode()
