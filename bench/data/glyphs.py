"""The built-in dataset: accented letters, where unseen classes are new pairs of seen letters and marks."""

import unicodedata
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bench.data.cache import cached_rows
from bench.data.dataset import Dataset
from bench.data.splits import hold_out
from bench.identity import digest

NAME = "glyphs"
WIDTH, HEIGHT, OVERSAMPLING = 15, 18, 4
BASES = "acegilnorstuyz"
MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030c\u0327\u0328"
FACES = [
    *(
        f"DejaVu{family}{style}"
        for family in ("Sans", "SansMono")
        for style in ("", "-Bold", "-Oblique", "-BoldOblique")
    ),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic", "-BoldItalic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic", "BolIta")),
]
# Letters that some face lacks, or draws with another mark (an apostrophe for a caron, a comma for a cedilla).
LEFT_OUT = "ǎǐǒǔǧǹȧȯȩǫḡẏẑẽṅṙṡṫỹȳľťģǵẗ"
UNSEEN = "àćêěğīńõŗŝüųýż"
VALIDATION = "áăčëġĩļňôřşùŷ"


def letters() -> list[str]:
    pairs = (unicodedata.normalize("NFC", base + mark) for base in BASES for mark in MARKS)
    return [letter for letter in pairs if len(letter) == 1 and letter not in LEFT_OUT]


def load() -> Dataset:
    key = digest(Path(__file__).read_text(encoding="utf-8"), version("matplotlib"), version("pillow"))
    feature_file, digests, labels = cached_rows(key, _draw)
    classes = letters()
    parts = [[part in unicodedata.normalize("NFD", letter) for part in BASES + MARKS] for letter in classes]
    is_unseen = np.isin(labels, [classes.index(letter) for letter in UNSEEN])
    train, test_seen = hold_out(np.flatnonzero(~is_unseen), labels, digests)
    return Dataset(
        *(NAME, "pixels", "att", "proposed"),
        feature_file,
        digests,
        labels,
        np.array(parts, dtype=np.float32),
        train,
        test_seen,
        np.flatnonzero(is_unseen),
        np.array(sorted(classes.index(letter) for letter in VALIDATION)),
        tuple(classes),
    )


def _draw() -> tuple[np.ndarray, np.ndarray]:
    import matplotlib
    from PIL import Image, ImageDraw, ImageFont

    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    width, height = WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING
    fonts = [
        ImageFont.truetype(folder / f"{face}.ttf", 0.8 * height, layout_engine=ImageFont.Layout.BASIC)
        for face in FACES
    ]
    random, rows, labels = np.random.default_rng(0), [], []
    for label, letter in enumerate(letters()):
        canvases = [Image.new("L", (width, height)) for _ in fonts]
        for canvas, font in zip(canvases, fonts, strict=True):
            ImageDraw.Draw(canvas).text((width / 2, 0.76 * height), letter, fill=255, font=font, anchor="ms")
        # Unequal class sizes, so that per-class and per-sample accuracy differ.
        for face in np.resize(random.permutation(len(fonts)), random.integers(32, 129)):
            angle, shift = random.normal(0, 3), tuple(random.normal(0, 0.4 * OVERSAMPLING, 2))
            jittered = canvases[face].rotate(
                angle,
                Image.Resampling.BILINEAR,
                translate=shift,  # type: ignore[arg-type]  # Pillow takes fractions of a pixel too
            )
            rows.append(np.asarray(jittered.reduce(OVERSAMPLING), dtype=np.float32).ravel() / 255)
            labels.append(label)
    return np.stack(rows), np.array(labels, dtype=np.int64)
