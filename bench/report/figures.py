"""Draws one board's figures, as PNG and PDF."""

import hashlib
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import seaborn as sns
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from bench.files import atomic_file
from bench.report.cells import Board, Cell, Entry
from bench.report.palette import Look
from bench.report.statistics import Estimate

FILE_NAME = re.compile(r"(seen-unseen|time)-[a-z0-9-]*[0-9a-f]{8}\.(png|pdf)")
# Names are never mathematics, and publishers refuse Type 3 fonts.
STYLE = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42, "font.family": "DejaVu Sans"}
SHORTEST = 0.001
"""Seconds. A logarithmic axis has no zero."""


@dataclass(frozen=True)
class Picture:
    name: str
    """The file name without its suffix."""
    title: str
    caption: str


def draw(board: Board, looks: dict[Entry, Look], folder: Path) -> list[Picture]:
    pictures = []
    style = {**sns.axes_style("whitegrid"), **sns.plotting_context("paper", font_scale=1.15), **STYLE}
    with rc_context(style):
        for figure, picture in _figures(board, looks):
            for suffix, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
                with atomic_file(folder / f"{picture.name}.{suffix}") as path:
                    figure.savefig(path, format=suffix, dpi=130, metadata=metadata, bbox_inches="tight")
            pictures.append(picture)
    return pictures


def remove_stale(folder: Path, pictures: list[Picture]) -> None:
    """Delete an earlier report's figures that this one does not show, and no other file."""
    current = {picture.name for picture in pictures}
    for path in folder.glob("*"):
        if FILE_NAME.fullmatch(path.name) and path.stem not in current:
            path.unlink()


def mean_curve(curves: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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


def _figures(board: Board, looks: dict[Entry, Look]) -> Iterator[tuple[Figure, Picture]]:
    objective = board.objective
    if cells := [cell for cell in board.ranked() if cell.curves]:
        figure, axes = _canvas(board, cells, looks, lines=True)
        _seen_unseen(axes, cells, looks)
        text = (
            "Each curve is traced by the bias on seen classes; its marker is the bias chosen on validation."
        )
        text += " Bands are the intervals." if any(len(cell.curves) > 1 for cell in cells) else ""
        yield figure, Picture(_name("seen-unseen", board), "Seen-unseen curves", f"{board.caption()} {text}")
    if cells := [cell for cell in board.ranked() if cell.estimate(objective)]:
        figure, axes = _canvas(board, cells, looks, lines=False)
        _against_time(axes, cells, looks, objective)
        text = "Up and to the left is better."
        text += f" Bars are the intervals of {objective}." if any(cell.seeds > 1 for cell in cells) else ""
        title = f"{objective} against training time"
        yield figure, Picture(_name("time", board), title, f"{board.caption()} {text}")


def _seen_unseen(axes: Axes, cells: list[Cell], looks: dict[Entry, Look]) -> None:
    for cell in reversed(cells):
        look = looks[cell.entry]
        mean, inner, outer = mean_curve(cell.curves)
        if len(cell.curves) > 1:
            axes.fill(*np.vstack([inner, outer[::-1]]).T, color=look["color"], alpha=0.13, linewidth=0)
        axes.plot(*mean.T, **{**look, "marker": ""})
        unseen, seen = cell.estimate("U"), cell.estimate("S")
        if unseen and seen:
            axes.plot(unseen.mean, seen.mean, **look, markersize=7, markeredgewidth=0, zorder=3)
    axes.set(xlabel="U: unseen accuracy (%)", ylabel="S: seen accuracy (%)")
    axes.set(xlim=(0, min(100, axes.get_xlim()[1])), ylim=(0, min(100, axes.get_ylim()[1])))


def _against_time(axes: Axes, cells: list[Cell], looks: dict[Entry, Look], objective: str) -> None:
    times = [max(Estimate.of(cell.seconds).mean, SHORTEST) for cell in cells]
    for cell, seconds in zip(cells, times, strict=True):
        if score := cell.estimate(objective):
            look: Look = {**looks[cell.entry], "linestyle": ""}
            axes.errorbar(seconds, score.mean, yerr=score.margin, markersize=7, capsize=3, **look)
    bottom, top = axes.get_ylim()
    # At least a decade wide, so that the axis always has a labelled tick.
    axes.set(xscale="log", xlim=(min(times) / 3.2, max(times) * 3.2), ylim=(max(bottom, -1), min(top, 101)))
    axes.set(xlabel="Training time (s)", ylabel=f"{objective} (%)")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _canvas(board: Board, cells: list[Cell], looks: dict[Entry, Look], lines: bool) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.4, 4.2))
    axes = figure.subplots()
    axes.set_title(textwrap.fill(board.title, 55))
    handles = [Line2D([], [], **looks[cell.entry]) for cell in cells]
    legend = axes.legend(
        handles, ["x"] * len(cells), loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, handlelength=3
    )
    # Set afterwards, because legend() may drop a label that starts with an underscore.
    for text, line, cell in zip(legend.get_texts(), legend.get_lines(), cells, strict=True):
        text.set_text(textwrap.fill(cell.entry.label, 36))
        if not lines:
            line.set_linestyle("")
    sns.despine(ax=axes)
    return figure, axes


def _name(kind: str, board: Board) -> str:
    """Readable, safe on every file system, and distinct for boards whose names read alike."""
    words = re.findall(r"[a-z0-9]+", f"{board.task.label} {board.budget}".lower())
    digest = hashlib.sha256(repr((*board.task, board.budget)).encode()).hexdigest()[:8]
    return f"{kind}-{'-'.join(words)[:60]}-{digest}"
