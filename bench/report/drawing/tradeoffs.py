"""Seen-unseen curves. They overlap closely, so each method has a panel, with the others behind it in grey."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.report.drawing.canvas import BAND_ALPHA, CONTEXT, Series, canvas, line, wrap
from bench.results.statistics import Estimate

COLUMNS = 3


@dataclass(frozen=True)
class Tradeoff:
    chosen: Series
    """U, then S, at the bias chosen on validation."""
    curves: Sequence[np.ndarray]
    """One array of (U, S) points for each seed."""


@dataclass(frozen=True)
class Tradeoffs:
    methods: Sequence[Tradeoff]

    def draw(self) -> Figure:
        count = len(self.methods)
        fit, columns = ("column", COLUMNS) if count <= 4 * COLUMNS else ("page", 2 * COLUMNS)
        figure, grid = canvas(fit, count, columns, {1: 2.8, 2: 1.8}.get(count, 1.25))
        bands = [mean_curve(method.curves) for method in self.methods]
        reach: np.ndarray = np.max([outer.max(axis=0) for _, _, outer in bands], axis=0)
        right, top = np.clip(1.05 * reach, 1, 101)
        for index, (axes, method, (mean, inner, outer)) in enumerate(
            zip(grid, self.methods, bands, strict=True)
        ):
            look = method.chosen.look
            axes.add_collection(
                LineCollection([band[0] for band in bands], colors=CONTEXT, linewidths=0.6, zorder=1)
            )
            axes.fill(
                *np.vstack([inner, outer[::-1]]).T, color=look.colour, alpha=1.5 * BAND_ALPHA, linewidth=0
            )
            axes.plot(*mean.T, color=look.colour)
            if len(point := [each.mean for each in method.chosen.estimates if each]) == 2:
                axes.plot(*point, **line(look))
            axes.set_title(wrap(method.chosen.label, 45 // min(count, COLUMNS), 3), fontsize="medium")
            axes.set(xlim=(0, right), ylim=(0, top))
            left, bottom = index % columns == 0, index + columns >= count
            axes.set(xlabel="U: unseen (%)" if bottom else "", ylabel="S: seen (%)" if left else "")
            axes.tick_params(labelleft=left)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(
                    MaxNLocator(3 if count > 2 else 5, steps=[1, 2, 2.5, 5, 10], integer=True)
                )
        return figure


def mean_curve(curves: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (U, S) points of the mean curve, and of its interval's inner and outer edges.

    Seeds' curves end at different U, but each crosses every ray from the origin once, so average along rays.
    """
    angles = np.linspace(0, np.pi / 2, 91)
    estimates = [Estimate.of(radii) for radii in np.transpose([_radii(curve, angles) for curve in curves])]
    mean = np.array([estimate.mean for estimate in estimates])[:, None]
    margin = np.array([estimate.margin or 0 for estimate in estimates])[:, None]
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    return rays * mean, rays * np.maximum(mean - margin, 0), rays * (mean + margin)


def _radii(curve: np.ndarray, angles: np.ndarray) -> np.ndarray:
    curve = curve[np.lexsort((curve[:, 1], -curve[:, 0]))]
    # Subdivide first, so that straight segments stay straight.
    steps = np.linspace(0, len(curve) - 1, 32 * (len(curve) - 1) + 1)
    unseen, seen = (np.interp(steps, np.arange(len(curve)), values) for values in curve.T)
    return np.interp(angles, np.arctan2(seen, unseen), np.hypot(unseen, seen))
