"""t-SNE maps. Points are rasterised, or a PDF of 72 classes would take megabytes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.data import names
from bench.report.document import Chart, Item, Items, Part
from bench.report.drawing.canvas import WIDTHS, Look, canvas, look_of, wrap
from bench.results.trials import Arm, Place, Trial

REAL: dict[str, Any] = {"marker": "o", "linestyle": "", "markeredgewidth": 0}
SYNTHETIC: dict[str, Any] = {"marker": "x", "linestyle": "", "markeredgewidth": 0.5}
SEEN_ROW: dict[str, Any] = REAL | {"marker": "^"}
SEEN, DARK, FAINT = "0.72", "0.2", "0.88"
# Without seaborn's grey, which would pass for a seen class, and its faint yellow.
COLOURS = [*np.delete(sns.color_palette("colorblind"), [7, 8], axis=0), "#882255", "#332288"]
NAMED = 24
"""With more classes than this, names do not fit in a legend."""
LABEL = 0.22
"""The room for a class's number, in inches."""
BACKDROP = 700
"""The grey points behind each class of an atlas."""


@dataclass(frozen=True)
class Cloud:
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
    clouds: Sequence[Cloud]


@dataclass(frozen=True)
class Maps:
    """Whole t-SNE maps, side by side."""

    maps: Sequence[Map]

    def draw(self) -> Figure:
        classes = {cloud.number: cloud for each in self.maps for cloud in each.clouds}
        legend = [
            ("real", {**REAL, "color": DARK, "alpha": 0.5}),
            ("synthetic", {**SYNTHETIC, "color": DARK}),
        ]
        if any(cloud.seen for cloud in classes.values()):
            legend.append(("real, of a seen class", {**SEEN_ROW, "color": SEEN}))
        if len(classes) <= NAMED:
            legend += [
                (
                    wrap(_name(cloud), 28, 1),
                    {**REAL, "marker": "^" if cloud.seen else "s", "color": _colour(cloud)},
                )
                for _, cloud in sorted(classes.items())
            ]
        fit = "page" if len(self.maps) > 1 or len(classes) > NAMED else "column"
        side = WIDTHS[fit] / min(len(self.maps), 2)
        figure, grid = canvas(fit, len(self.maps), 2, 0.95 * side, legend)
        for axes, each in zip(grid, self.maps, strict=True):
            size = _marker_size(each, side)
            for cloud in sorted(each.clouds, key=lambda cloud: not cloud.seen):
                _scatter(axes, cloud.synthetic, SYNTHETIC, _colour(cloud), size, alpha=0.6)
                rim = {} if cloud.seen else {"markeredgecolor": DARK, "markeredgewidth": 0.15}
                _scatter(
                    axes,
                    cloud.real,
                    (SEEN_ROW if cloud.seen else REAL) | rim,
                    _colour(cloud),
                    size,
                    zorder=2.1,
                )
            _label(axes, each.clouds, side)
            axes.set_title(wrap(each.label, 40) * (len(self.maps) > 1))
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color=SEEN)
        return figure


@dataclass(frozen=True)
class Atlas:
    """One t-SNE map, repeated for each unseen class."""

    map: Map

    def draw(self) -> Figure:
        """One pair of axes holds every tile, since 72 of them would take several seconds to lay out."""
        clouds = [cloud for cloud in self.map.clouds if not cloud.seen]
        columns = min(9, math.ceil(math.sqrt(1.4 * len(clouds))))
        rows, pitch = math.ceil(len(clouds) / columns), 1.4
        colour, tile = self.map.look.colour, WIDTHS["page"] / columns
        font = min(8, 7 * tile)
        legend = [("real", {**REAL, "color": DARK}), ("synthetic", {**REAL, "color": colour})]
        legend.append(("all classes", {**REAL, "color": FAINT}))
        figure, (axes,) = canvas("page", 1, 1, rows * pitch * tile, legend)
        everything = np.vstack([points for c in self.map.clouds for points in (c.real, c.synthetic)])
        low, extent = everything.min(axis=0), np.maximum(np.ptp(everything, axis=0), 1e-9)
        backdrop = everything[:: math.ceil(len(everything) / BACKDROP)]
        for index, cloud in enumerate(clouds):
            corner = np.array([index % columns, -pitch * (index // columns)])
            layers = ((backdrop, FAINT, 2.6), (cloud.synthetic, colour, 2.2), (cloud.real, DARK, 1.2))
            for points, shade, size in layers:
                _scatter(axes, corner + 0.06 + 0.88 * (points - low) / extent, REAL, shade, size * tile**0.5)
            name = wrap(_name(cloud), int(115 * tile / font), 3)
            axes.text(corner[0] + 0.5, corner[1] + 0.98, name, ha="center", va="bottom", fontsize=font)
        axes.set(xlim=(0, columns), ylim=(-pitch * (rows - 1), pitch))
        axes.set_rasterization_zorder(2.5)
        axes.set_axis_off()
        return figure


def _name(cloud: Cloud) -> str:
    """Without the source's own number, as in 002.Laysan_Albatross, which would be taken for ours."""
    return f"class {cloud.name}" if cloud.name.isdecimal() else f"{cloud.number}: {names.spoken(cloud.name)}"


def _colour(cloud: Cloud) -> Any:
    return SEEN if cloud.seen else COLOURS[(cloud.number - 1) % len(COLOURS)]


def _marker_size(each: Map, side: float) -> float:
    count = sum(len(cloud.real) + len(cloud.synthetic) for cloud in each.clouds)
    return float(np.clip(32 * side / math.sqrt(count), 1.6, 3.5))


def _scatter(
    axes: Axes, points: np.ndarray, kind: dict[str, Any], colour: Any, size: float, **more: Any
) -> None:
    axes.plot(*points.T, **kind, color=colour, markersize=size, rasterized=True, **more)


def _label(axes: Axes, clouds: Sequence[Cloud], side: float) -> None:
    """Each class's number in the emptiest place near its real points, with a line to them."""
    points = np.vstack([each for cloud in clouds for each in (cloud.real, cloud.synthetic)])
    low, extent = points.min(axis=0), np.maximum(np.ptp(points, axis=0), 1e-9)
    # One label fits in each square of this grid, so no two can overlap.
    count = max(int(side / LABEL), math.ceil(math.sqrt(len(clouds))))
    crowd = np.histogramdd((points - low) / extent, bins=count, range=[(0, 1)] * 2)[0].ravel()
    places = (np.indices((count, count)).reshape(2, -1).T + 0.5) / count
    cost = np.minimum(crowd, 12) / 4
    for cloud in clouds:
        centre = np.median(cloud.real if len(cloud.real) else cloud.synthetic, axis=0)
        at = np.argmin(cost + count * np.linalg.norm(places - (centre - low) / extent, axis=1))
        cost[at], place = np.inf, low + extent * places[at]
        axes.plot(*np.transpose([place, centre]), color=DARK, linewidth=0.35, zorder=2.5)
        box = {
            "boxstyle": "round,pad=0.12",
            "facecolor": "white",
            "edgecolor": _colour(cloud),
            "linewidth": 0.6,
        }
        text = cloud.name if cloud.name.isdecimal() else str(cloud.number)
        axes.text(place[0], place[1], text, ha="center", va="center", fontsize=5.5, bbox=box, in_layout=False)


DISTINCT = 10
"""With more unseen classes than this, colours repeat, so each class also gets a tile of its own."""


def parts(trial: Trial, points: pd.DataFrame) -> Iterator[Part]:
    points = points[points.study == trial.study.name]
    mapped = set(points.run_id.tolist())
    found, absent = [], []
    for arm in trial.arms:
        outcome = arm.at(Place())
        runs = outcome.results.runs if outcome.results else {}
        if run := next((run for run in runs if run in mapped), None):
            found.append((arm, runs[run], points[points.run_id == run]))
        else:
            absent.append(
                Item(f"{arm.label}: {outcome.absence}{f' ({outcome.remark})' * bool(outcome.remark)}.")
            )
    if absent:
        yield Items(absent)
    if not found:
        return
    # Unseen classes are numbered first, and a class has one number in every map.
    classes = sorted(
        {(g == "seen", name) for *_, own in found for g, name in _classes(own)},
        key=lambda each: (each[0], each[1].isdecimal() and len(each[1]), each[1]),
    )
    maps = [_map(arm, own, classes) for arm, _, own in found]
    seeds = " and ".join(map(str, sorted({seed for _, seed, _ in found})))
    source = f"{trial.terms.description}, val selection; one run, of seed {seeds}."
    caption = (
        f"{source} A line leads from each number to the median of its class's real points. "
        "Distances between t-SNE clusters mean little."
    )
    yield Chart(trial.name, trial.study.title, caption, Maps(maps))
    for each in maps:
        if sum(not cloud.seen for cloud in each.clouds) > DISTINCT:
            title, caption = (
                f"{each.label}, class by class",
                f"The map of {each.label}, once for each unseen class.",
            )
            yield Chart(f"{trial.name} {each.label}", title, f"{caption} {source}", Atlas(each))


def _classes(points: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(points.group.tolist(), points["class"].tolist(), strict=True))


def _map(arm: Arm, points: pd.DataFrame, classes: list[tuple[bool, str]]) -> Map:
    points = points.sort_values(["x", "y"])
    rows = points.groupby(["group", "class", "source"]).indices
    coordinates, none = points[["x", "y"]].to_numpy(), np.empty(0, int)
    clouds = []
    for number, (seen, name) in enumerate(classes, 1):
        group = "seen" if seen else "unseen"
        real, synthetic = (coordinates[rows.get((group, name, each), none)] for each in ("real", "synthetic"))
        if len(real) or len(synthetic):
            clouds.append(Cloud(number, name, seen, real, synthetic))
    return Map(arm.label, look_of(arm.method), clouds)
