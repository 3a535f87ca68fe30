"""Writes a chart as PNG and PDF."""

from pathlib import Path

import numpy as np
import seaborn as sns
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from bench.files import atomic_file
from bench.report.document import Chart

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


def save(chart: Chart, stamps: dict[Path, str]) -> None:
    """Write the chart to each path, with that path's stamp in the file's metadata."""
    with rc_context(STYLE):
        figure = chart.plot.draw(chart.heading)
        for path, stamp in stamps.items():
            with atomic_file(path) as scratch:
                (_save_pdf if path.suffix == ".pdf" else _save_png)(figure, scratch, stamp)
            # Laying out is slow, so the first format's layout serves the next.
            figure.set_layout_engine(None)


def _save_pdf(figure: Figure, path: Path, stamp: str) -> None:
    varying = dict.fromkeys(["CreationDate", "Creator", "Producer"])
    figure.savefig(path, format="pdf", dpi=DPI, metadata={"Keywords": stamp, **varying})


def _save_png(figure: Figure, path: Path, stamp: str) -> None:
    """With a palette, which makes the file a third of the size."""
    figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    info = PngInfo()
    info.add_text("Keywords", stamp)
    _with_palette(image).save(path, "png", pnginfo=info, dpi=(DPI, DPI))


def _with_palette(image: Image.Image) -> Image.Image:
    """Pillow's palette would tint the greys, so each entry becomes the mean of the pixels that use it."""
    indexed = image.quantize(method=Image.Quantize.MAXCOVERAGE)
    entries = np.asarray(indexed).ravel()
    sums = np.transpose([np.bincount(entries, np.asarray(band).ravel()) for band in image.split()])
    means = sums / np.maximum(np.bincount(entries), 1)[:, None]
    indexed.putpalette(means.round().astype(np.uint8).tobytes())
    return indexed
