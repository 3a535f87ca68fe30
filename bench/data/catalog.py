"""Finds datasets, and their feature and split files, in a data folder; and puts new ones there whole."""

import logging
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.data import glyphs, matlab, presplit, soundness, xlsa17
from bench.data.dataset import Dataset
from bench.data.xlsa17 import feature_files
from bench.errors import InputError, choose
from bench.files import atomic_file

STANDARD = "standard_split"
_UNPACKED = ("xlsa17", "cvpr18xian")

log = logging.getLogger(__name__)


def data_folder(given: Path | None) -> Path:
    default = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "zslbench"
    return given or Path(os.environ.get("BENCH_DATA") or default)


def split_files(folder: Path) -> dict[str, Path]:
    found = {path.name.removesuffix("_splits.mat"): path for path in sorted(folder.glob("[!.]*_splits.mat"))}
    return {"att": folder / presplit.FILE} | found if presplit.holds(folder) else found


def split_folders(folder: Path) -> list[Path]:
    """Further splits of the features in `folder`, such as split_1 and split_2."""
    inner = [each for each in folder.glob("[!.]*/") if each.name != STANDARD] if feature_files(folder) else []
    found = [each for each in inner if split_files(each) and not feature_files(each)]
    return sorted(found, key=lambda each: (len(each.name), each.name))


def dataset_folders(root: Path) -> dict[str, Path]:
    """The datasets in or at `root`, or in the archives unpacked there. Of two of one name, the nearer."""
    if _is_dataset(root):
        inner = sorted(set(root.glob("[!.]*")) - set(split_folders(root)))
        candidates = [root.resolve() if root.name in ("", "..") else root, *inner]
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
    own = any(path.name != "ImageNet_splits.mat" for path in folder.glob("[!.]*_splits*.mat"))
    return own or presplit.holds(folder) or bool(split_folders(folder))


def _above_archive(folder: Path) -> Path:
    """The folder that holds xlsa17, if `folder` is xlsa17 or xlsa17/data. Otherwise `folder`."""
    real = folder.resolve()
    archive = real.parent if real.name == "data" else real
    return archive.parent if archive.name in _UNPACKED else folder


BENCHMARKS = {"CUB": "xlsa17", "SUN": "xlsa17", "AWA2": "xlsa17", "APY": "xlsa17", "FLO": "cvpr18xian"}
"""The archive that holds each."""
_ALIASES = {("FLO", "sent"): "att"}
"""FLO's att holds sentences."""


class Catalog:
    """The datasets under one folder, any that are `given`, and the built-in one."""

    def __init__(self, root: Path | None = None, given: Iterable[Dataset] = ()) -> None:
        self.root, self.given = data_folder(root), {dataset.name: dataset for dataset in given}
        if (root or os.environ.get("BENCH_DATA")) and not self.root.is_dir():
            raise InputError(f"{self.root}: the data folder does not exist.")
        self.folders = {
            name: path for name, path in dataset_folders(self.root).items() if name not in self.given
        }

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.folders, *self.given, glyphs.NAME]))

    def missing(self) -> list[str]:
        present = {name.upper() for name in self.names()}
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

    def splits(self, name: str) -> dict[str, dict[str, Path]]:
        """The split files, by the names that `--split` and `--embedding` take."""
        if not (folder := self.folders.get(name)):
            return {}
        found = {"proposed": split_files(folder)} | {
            each.name: split_files(each) for each in split_folders(folder)
        }
        found["standard"] = standard_split_files(self.root, folder)
        return {split: files for split, files in found.items() if files}

    def embeddings(self, name: str, split: str) -> dict[str, tuple[Path, str]]:
        """Each one's file and variable. A split file may hold further embeddings beside `att`."""
        files = self.splits(name).get(split, {})
        found = {embedding: (path, "att") for embedding, path in files.items()}
        if (path := files.get("att")) and not presplit.is_file(path):
            shapes = matlab.shapes(path)
            for variable, shape in shapes.items():
                if len(shape) == 2 and min(shape) > 1 and set(shape) & set(shapes.get("att", ())):
                    found |= (
                        {variable: (path, variable)}
                        if variable not in found and "name" not in variable
                        else {}
                    )
        return found

    def has_embedding(self, name: str, embedding: str) -> bool:
        present = {each.casefold() for split in self.splits(name) for each in self.embeddings(name, split)}
        return embedding.casefold() in present or (name.upper(), embedding) in _ALIASES

    def feature_file(self, name: str, features: str | None = None) -> Path:
        """By default res101, or the only one. Added and fine-tuned ones count only if there are no others."""
        folder, files = self.folders[name], self.feature_files(name)
        if not files:
            archive = BENCHMARKS.get(name.upper())
            fix = f" {self._fetch_command(name.upper())} gets it from {archive}.zip." if archive else ""
            raise InputError(
                f"{folder}: there is no feature file, such as res101.mat, beside the split file.{fix}"
            )
        if features:
            return files[choose(f"feature file of {name}", features, files)]
        if xlsa17.USUAL_FEATURES in files or len(files) == 1:
            return files.get(xlsa17.USUAL_FEATURES, next(iter(files.values())))
        plain = [path for stem, path in files.items() if xlsa17.FINETUNED not in stem] or list(files.values())
        if len(own := [path for path in plain if _is_own(path, "labels")] or plain) > 1:
            raise InputError(f"{folder}: choose a feature file with --features: {', '.join(files)}.")
        return own[0]

    def load(
        self, name: str, features: str | None = None, embedding: str = "att", split: str = "proposed"
    ) -> Dataset:
        dataset = self.read(name, features, embedding, split).dataset
        for doubt in soundness.doubts(dataset):
            log.warning("%s: %s", dataset.name, doubt)
        return dataset

    def read(
        self, name: str, features: str | None = None, embedding: str = "att", split: str = "proposed"
    ) -> xlsa17.Reading:
        """What `load` returns, with what the loader found on the way."""
        if (name := self.resolve(name)) in self.given:
            return xlsa17.Reading(self.given[name], "from arrays", "its own list")
        if name not in self.folders:
            choose("feature file of glyphs", features or "pixels", ["pixels"])
            choose("embedding of glyphs", embedding, ["att"])
            choose("split of glyphs", split, ["proposed"])
            return xlsa17.Reading(glyphs.load(), "built in", "a built-in list")
        feature_file, split = self.feature_file(name, features), self._split(name, split)
        embeddings = self.embeddings(name, split)
        own = [
            each for each, (path, _) in embeddings.items() if "att" not in embeddings and _is_own(path, "att")
        ]
        if embedding == "att" and len(own) == 1:
            embedding = own[0]
        if embedding not in embeddings:
            embedding = _ALIASES.get((name.upper(), embedding), embedding)
        embedding = choose(f"embedding of {name}", embedding, embeddings)
        return xlsa17.read(name, feature_file, *embeddings[embedding], embedding, split)

    def read_any(self, name: str) -> Dataset:
        """With its default files or, where there are several to choose from, the first."""
        name = self.resolve(name)
        embeddings = next(iter(self.splits(name).values()), {"att": None})
        try:
            features = self.feature_file(name).stem if name in self.folders else None
        except InputError:
            features = next(iter(self.feature_files(name)), None)
        own = [each for each, path in embeddings.items() if not path or _is_own(path, "att")] or list(
            embeddings
        )
        return self.read(name, features, "att" if "att" in own else own[0]).dataset

    def _split(self, name: str, split: str) -> str:
        """Without a proposed split, the first of the numbered ones stands for it."""
        splits = self.splits(name)
        split = choose(f"split of {name}", split, {"proposed", "standard", *splits})
        if split == "proposed" and (found := [each for each in splits if each != "standard"]):
            return found[0]
        if split == "proposed":
            raise InputError(f"{self.folders[name]}: its split file must be called att_splits.mat.")
        if split not in splits:
            raise InputError(
                f"{self.folders[name] / STANDARD / 'att_splits.mat'}: no such file. "
                f"{self._fetch_command()} downloads the benchmarks' standard_split.zip."
            )
        return split

    def _fetch_command(self, *names: str) -> str:
        options = [] if self.root == data_folder(None) else ["--data", str(self.root)]
        return f"`{shlex.join(['bench', 'data', 'fetch', *names, *options])}`"


def _is_own(path: Path, variable: str) -> bool:
    """Whether the dataset was made with this file."""
    return presplit.is_file(path) or (
        variable in (present := matlab.shapes(path)) and xlsa17.ADDED not in present
    )
