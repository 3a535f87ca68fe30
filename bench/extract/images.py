"""Finds and opens a user's images."""

import os
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import ExifTags, Image

from bench.data import names
from bench.data.progress import bars
from bench.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_WHITES = (1, 255, 4095, 65535)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation."""


def find(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images and the other files at any depth, relative to `folder`. Hidden ones are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder.")
    paths: list[Path] = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        inside = Path(parent).relative_to(folder)
        if any((folder / above).samefile(parent) for above in inside.parents):
            raise InputError(f"{parent}: a link to a folder above it. Remove the link.")
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        paths += (inside / name for name in files if not name.startswith("."))
    if not (found := sorted(path for path in paths if path.suffix.lower() in SUFFIXES)):
        raise InputError(f"{folder}: no images in it. These are read: {' '.join(SUFFIXES)}")
    return found, sorted(set(paths) - set(found))


def locate(folder: Path, recorded: list[str], source: Path) -> list[Path]:
    """The images that a feature file lists. Only the ends of the paths can match on another machine."""
    whole = {path.parts: path for path in find(folder)[0]}
    by_ending = defaultdict(list)
    for parts, path in whole.items():
        for start in range(len(parts)):
            by_ending[parts[start:]].append(path)
    located, absent = [], []
    for entry in recorded:
        parts = PureWindowsPath(entry).parts  # takes either slash
        endings = (parts[start:] for start in range(len(parts)))
        matches = [whole[ending] for ending in endings if ending in whole][:1] or by_ending[parts]
        if len(matches) > 1:
            raise InputError(
                f"{folder}: {entry} may be {matches[0]} or {matches[1]}. Pass a narrower folder."
            )
        located += matches
        absent += [] if matches else [entry]
    if absent:
        raise InputError(
            f"{folder}: {len(absent):,} of the {len(recorded):,} images in {source} are not in it, such as "
            f"{absent[0]}. Pass the dataset's images, under their original names."
        )
    if repeated := [path for path, count in Counter(located).items() if count > 1]:
        raise InputError(
            f"{source}: several rows come from {repeated[0]}, as crops do, so whole images cannot stand for "
            "them. Save the crops as images, and extract and import those."
        )
    return [folder / path for path in located]


def require_readable(paths: list[Path]) -> None:
    """A quick pass, so that a broken image does not end an hour's work."""

    def is_broken(path: Path) -> bool:
        try:
            open_rgb(path, draft=True)
        except InputError:
            return True
        return False

    with ThreadPoolExecutor() as pool, bars() as progress:
        checked = progress.track(pool.map(is_broken, paths), len(paths), description="checking")
        broken = [str(path) for path, bad in zip(paths, checked, strict=True) if bad]
    if broken:
        raise InputError(f"{names.some(broken, 20)}: cannot be read as an image. Replace or delete.")


def open_rgb(path: Path, draft: bool = False) -> Image.Image:
    """Upright, on white where it is transparent. A `draft` of a JPEG is small and quick."""
    try:
        with Image.open(path) as opened:
            if draft:
                opened.draft(None, (1, 1))
            opened.load()  # which turns a TIFF upright already
            # ImageOps.exif_transpose also rewrites the tags, and fails on a mistyped one.
            turn = _TURNS.get(opened.getexif().get(ExifTags.Base.Orientation, 1))
            image = opened.copy() if turn is None else opened.transpose(turn)
            if image.mode[0] in "IF":
                image = _eight_bit(np.asarray(image, dtype=float))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return image.convert("RGB")
    except Exception as error:  # Pillow's decoders raise half a dozen types
        raise InputError(f"{path}: cannot be read as an image ({error}). Replace or delete it.") from error


def _eight_bit(grey: np.ndarray) -> Image.Image:
    """Pillow would clip it. White is the first usual value that no pixel exceeds, or else the largest."""
    if not np.isfinite(grey).all():
        raise ValueError("it has NaN or infinite pixels")
    grey = grey - min(grey.min(), 0)
    white = next((each for each in _WHITES if grey.max() <= each), grey.max())
    return Image.fromarray((grey * 255 / white).round().astype(np.uint8))
