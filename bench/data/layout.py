"""Where datasets lie in a data folder, and how new ones get there whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.files import atomic_file

STANDARD = "standard_split"
_UNPACKED = ("xlsa17", "cvpr18xian")


def data_folder(given: Path | None) -> Path:
    default = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "zslbench"
    return given or Path(os.environ.get("BENCH_DATA") or default)


def split_files(folder: Path) -> dict[str, Path]:
    return {path.name.removesuffix("_splits.mat"): path for path in sorted(folder.glob("[!.]*_splits.mat"))}


def feature_files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("[!.]*.mat")) if "_splits" not in path.name}


def dataset_folders(root: Path) -> dict[str, Path]:
    """The datasets in or at `root`, or in the archives unpacked there. Of two of one name, the nearer."""
    if _is_dataset(root):
        candidates = [root.resolve() if root.name in ("", "..") else root, *sorted(root.glob("[!.]*"))]
    else:
        top = _above_archive(root)
        shelves = [root, root / "data", *(top / archive / "data" for archive in _UNPACKED)]
        candidates = [folder for shelf in shelves for folder in sorted(shelf.glob("[!.]*"))]
    found: dict[str, Path] = {}
    for folder in candidates:
        if folder.name != STANDARD and _is_dataset(folder):
            found.setdefault(folder.name.casefold(), folder)
    return {folder.name: folder for _, folder in sorted(found.items())}


def standard_split_files(root: Path, folder: Path) -> dict[str, Path]:
    """Inside the dataset's folder or, as the archive has them, beside it or beside xlsa17."""
    shelves = (folder.parent, root, _above_archive(folder.parent))
    places = (folder / STANDARD, *(shelf / STANDARD / folder.name for shelf in shelves))
    return next(filter(None, map(split_files, places)), {})


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """A folder that no catalog lists, on the same disk as the datasets, and removed afterwards."""
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=root) as folder:
        yield Path(folder)


def install(staged: Path, target: Path) -> None:
    """Move the files of `staged` into `target`, over those of the same names."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(target)
        return
    # Split files make a folder a dataset: they leave first and arrive last, so old and new are never paired.
    splits = list(split_files(staged).values())
    for path in splits:
        (target / path.name).unlink(missing_ok=True)
    for path in sorted(staged.iterdir(), key=splits.__contains__):
        # The target may be a link to another disk, where a rename would fail.
        with atomic_file(target / path.name) as scratch:
            shutil.move(path, scratch)


def _is_dataset(folder: Path) -> bool:
    # xlsa17 has a split of ImageNet, in another format and without features.
    return any(path.name != "ImageNet_splits.mat" for path in folder.glob("[!.]*_splits*.mat"))


def _above_archive(folder: Path) -> Path:
    """The folder that holds xlsa17, if `folder` is xlsa17 or xlsa17/data. Otherwise `folder`."""
    real = folder.resolve()
    archive = real.parent if real.name == "data" else real
    return archive.parent if archive.name in _UNPACKED else folder
