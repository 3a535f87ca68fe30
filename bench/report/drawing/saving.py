"""Writes a chart as PNG and PDF."""

import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import seaborn as sns
from matplotlib import font_manager, rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from bench.files import atomic_file
from bench.report.document import Chart, letters_of

STYLE = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper", font_scale=0.8),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "0.5",
    "grid.color": "0.92",
    # Names are never mathematics, and publishers refuse Type 3 fonts.
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
}
DPI, FONT = 200, "DejaVu Sans"


def save(chart: Chart, stamps: dict[Path, str]) -> str:
    """Write the chart to each path, with its stamp in the metadata. Returns the letters that no font has."""
    families, missing = fonts_for(letters_of(chart.plot))
    with rc_context(STYLE | {"font.family": families}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = chart.plot.draw()
        for path, stamp in stamps.items():
            with atomic_file(path) as scratch:
                (_save_pdf if path.suffix == ".pdf" else _save_png)(figure, scratch, stamp)
            # Laying out is slow, so the first format's layout serves the next.
            figure.set_layout_engine(None)
    return missing


def fonts_for(letters: set[str]) -> tuple[list[str], str]:
    """Our font, then any installed ones that have the letters it lacks. And the letters that none has."""

    def lacks(path: str, wanted: set[str]) -> set[str]:
        font = font_manager.get_font(path)
        return {letter for letter in wanted if not font.get_char_index(ord(letter))}

    families = [FONT]
    missing = lacks(font_manager.findfont(FONT), {each for each in letters if each.isprintable()})
    # Matplotlib's own list is cached, and would miss a font that was installed since.
    for path in (
        sorted(font_manager.findSystemFonts(), key=lambda path: ("regular" not in path.lower(), path))
        if missing
        else []
    ):
        with suppress(RuntimeError, OSError):  # a font that FreeType cannot scale
            if missing and (left := lacks(path, missing)) != missing:
                font_manager.fontManager.addfont(path)
                families, missing = [*families, font_manager.get_font(path).family_name], left
    return families, "".join(sorted(missing))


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
