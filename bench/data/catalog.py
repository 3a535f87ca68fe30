"""Finds datasets, and their feature and split files, in a data folder; and puts new ones there whole."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.data import glyphs, xlsa17
from bench.data.dataset import Dataset
from bench.errors import InputError, choose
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


BENCHMARKS = {"CUB": "xlsa17", "SUN": "xlsa17", "AWA2": "xlsa17", "APY": "xlsa17", "FLO": "cvpr18xian"}
"""The archive that holds each."""
SPLITS = ("proposed", "standard")


class Catalog:
    """The datasets under one folder, and the built-in one."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = data_folder(root)
        if (root or os.environ.get("BENCH_DATA")) and not self.root.is_dir():
            raise InputError(f"{self.root}: the data folder does not exist.")
        self.folders = dataset_folders(self.root)

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.folders, glyphs.NAME]))

    def missing(self) -> list[str]:
        present = {name.upper() for name in self.folders}
        return [name for name in BENCHMARKS if name not in present]

    def how_to_get(self, names: list[str]) -> str:
        archives = " and ".join(dict.fromkeys(f"{BENCHMARKS[name]}.zip" for name in names))
        return f"Not in {self.root}: {', '.join(names)}. {self._fetch_command()} downloads {archives}."

    def resolve(self, name: str) -> str:
        if name.upper() in self.missing():
            raise InputError(
                f"{self.how_to_get([name.upper()])} Datasets present: {', '.join(self.names())}."
            )
        return choose("dataset", name, self.names())

    def feature_files(self, name: str) -> dict[str, Path]:
        """By the name that `--features` takes. The built-in dataset has no files."""
        return feature_files(self.folders[name]) if name in self.folders else {}

    def split_files(self, name: str, split: str) -> dict[str, Path]:
        """By the name that `--embedding` takes."""
        if name not in self.folders:
            return {}
        if split == "standard":
            return standard_split_files(self.root, self.folders[name])
        return split_files(self.folders[name])

    def feature_file(self, name: str, features: str | None = None) -> Path:
        """By default res101, or the only one. Fine-tuned features count only if there are no others."""
        folder, files = self.folders[name], self.feature_files(name)
        if not files:
            raise InputError(
                f"{folder}: there is no feature file, such as res101.mat, beside the split file."
            )
        if features:
            return files[choose(f"feature file of {name}", features, files)]
        plain = [stem for stem in files if xlsa17.FINETUNED not in stem] or list(files)
        if len(plain) > 1 and "res101" not in plain:
            raise InputError(f"{folder}: choose a feature file with --features: {', '.join(files)}.")
        return files["res101" if "res101" in plain else plain[0]]

    def load(
        self, name: str, features: str | None = None, embedding: str = "att", split: str = "proposed"
    ) -> Dataset:
        return self.read(name, features, embedding, split).dataset

    def read(
        self, name: str, features: str | None = None, embedding: str = "att", split: str = "proposed"
    ) -> xlsa17.Reading:
        """What `load` returns, with what the loader found on the way."""
        name, split = self.resolve(name), choose("split", split, SPLITS)
        if name not in self.folders:
            choose("feature file of glyphs", features or "pixels", ["pixels"])
            choose("embedding of glyphs", embedding, ["att"])
            choose("split of glyphs", split, ["proposed"])
            return xlsa17.Reading(glyphs.load(), "built in", "a built-in list")
        feature_file = self.feature_file(name, features)
        if not (splits := self.split_files(name, split)):
            if split == "proposed":
                raise InputError(f"{self.folders[name]}: its split file must be called att_splits.mat.")
            raise InputError(
                f"{self.folders[name] / STANDARD / 'att_splits.mat'}: no such file. "
                f"{self._fetch_command()} downloads the benchmarks' standard_split.zip."
            )
        embedding = choose(f"embedding of {name}", embedding, splits)
        return xlsa17.read(name, feature_file, splits[embedding], embedding, split)

    def _fetch_command(self) -> str:
        option = "" if self.root == data_folder(None) else f" --data {shlex.quote(str(self.root))}"
        return f"`bench data fetch{option}`"
