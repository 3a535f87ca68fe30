"""t-SNE maps. Points are rasterised, or a PDF of 72 classes would take megabytes."""

import math
import re
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.report.drawing.canvas import canvas, wrap
from bench.report.plots import Atlas, Cluster, Map, Maps

REAL: dict[str, Any] = {"marker": "o", "linestyle": "", "markeredgewidth": 0}
SYNTHETIC: dict[str, Any] = {"marker": "x", "linestyle": "", "markeredgewidth": 0.5}
SEEN, DARK, FAINT = "0.72", "0.2", "0.88"
# Without seaborn's grey, which would pass for a seen class, and its faint yellow.
COLOURS = [*np.delete(sns.color_palette("colorblind"), [7, 8], axis=0), "#882255", "#332288"]
NAMED = 24
"""With more classes than this, names do not fit in a legend."""
BACKDROP = 700
"""The grey points behind each class of an atlas."""


def draw_maps(plot: Maps, heading: str) -> Figure:
    classes = {cluster.number: cluster for each in plot.maps for cluster in each.clusters}
    legend = [("real", {**REAL, "color": DARK, "alpha": 0.5}), ("synthetic", {**SYNTHETIC, "color": DARK})]
    if any(cluster.seen for cluster in classes.values()):
        legend.append(("seen class", {**REAL, "color": SEEN}))
    if len(classes) <= NAMED:
        legend += [
            (wrap(_name(cluster), 28, 1), {**REAL, "marker": "s", "color": _colour(cluster)})
            for _, cluster in sorted(classes.items())
        ]
    side = 3.6 if len(plot.maps) > 1 else 6.0
    figure, grid = canvas(heading, len(plot.maps), 2, (side, 0.9 * side), legend)
    for axes, each in zip(grid, plot.maps, strict=True):
        size = _marker_size(each, side)
        for cluster in sorted(each.clusters, key=lambda cluster: not cluster.seen):
            _scatter(axes, cluster.real, REAL, _colour(cluster), size, alpha=0.9 if cluster.seen else 0.4)
            _scatter(axes, cluster.synthetic, SYNTHETIC, _colour(cluster), size, zorder=2.1)
            _label(axes, cluster)
        axes.set_title(wrap(each.label, 40))
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=SEEN)
    return figure


def draw_atlas(plot: Atlas, heading: str) -> Figure:
    """One pair of axes holds every tile, since 72 of them would take several seconds to lay out."""
    clusters = [cluster for cluster in plot.map.clusters if not cluster.seen]
    columns = min(9, math.ceil(math.sqrt(1.4 * len(clusters))))
    rows, pitch = math.ceil(len(clusters) / columns), 1.3
    colour, tile = plot.map.look.colour, 7.2 / columns
    font = min(8, 7 * tile)
    legend = [("real", {**REAL, "color": DARK}), ("synthetic", {**REAL, "color": colour})]
    legend.append(("all classes", {**REAL, "color": FAINT}))
    figure, (axes,) = canvas(f"{heading}: {plot.map.label}", 1, 1, (7.2, rows * pitch * tile), legend)
    everything = np.vstack([points for c in plot.map.clusters for points in (c.real, c.synthetic)])
    low, extent = everything.min(axis=0), np.maximum(np.ptp(everything, axis=0), 1e-9)
    backdrop = everything[:: math.ceil(len(everything) / BACKDROP)]
    for index, cluster in enumerate(clusters):
        corner = np.array([index % columns, -pitch * (index // columns)])
        layers = ((backdrop, FAINT, 2.6), (cluster.synthetic, colour, 2.2), (cluster.real, DARK, 1.2))
        for points, shade, size in layers:
            _scatter(axes, corner + 0.06 + 0.88 * (points - low) / extent, REAL, shade, size * tile**0.5)
        name = wrap(_name(cluster), int(115 * tile / font))
        axes.text(corner[0] + 0.5, corner[1] + 0.98, name, ha="center", va="bottom", fontsize=font)
    axes.set(xlim=(0, columns), ylim=(-pitch * (rows - 1), pitch))
    axes.set_rasterization_zorder(2.5)
    axes.set_axis_off()
    return figure


def _name(cluster: Cluster) -> str:
    """Without the source's own number, as in 002.Laysan_Albatross, which would be taken for ours."""
    name = re.sub(r"^\d+\.(?=\D)", "", cluster.name).replace("_", " ")
    return f"{cluster.number}: {name}"


def _colour(cluster: Cluster) -> Any:
    return SEEN if cluster.seen else COLOURS[(cluster.number - 1) % len(COLOURS)]


def _marker_size(each: Map, side: float) -> float:
    count = sum(len(cluster.real) + len(cluster.synthetic) for cluster in each.clusters)
    return float(np.clip(32 * side / math.sqrt(count), 1.6, 3.5))


def _scatter(
    axes: Axes, points: np.ndarray, kind: dict[str, Any], colour: Any, size: float, **more: Any
) -> None:
    axes.plot(*points.T, **kind, color=colour, markersize=size, rasterized=True, **more)


def _label(axes: Axes, cluster: Cluster) -> None:
    """The class's number on its real points, and a line from there to its synthetic ones."""
    medians = [np.median(points, axis=0) for points in (cluster.real, cluster.synthetic) if len(points)]
    axes.plot(*np.transpose(medians), color=DARK, linewidth=0.4, zorder=2.5)
    edge = SEEN if cluster.seen else _colour(cluster)
    box = {
        "boxstyle": "round,pad=0.15",
        "facecolor": "white",
        "edgecolor": edge,
        "linewidth": 0.6,
        "alpha": 0.85,
    }
    x, y = medians[0]
    axes.text(x, y, str(cluster.number), ha="center", va="center", fontsize=6, bbox=box, in_layout=False)
