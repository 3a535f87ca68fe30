"""Finds datasets, and their feature and split files, in a data folder."""

import os
from pathlib import Path

from bench.data import glyphs, xlsa17
from bench.data.dataset import Dataset
from bench.errors import InputError, choose

ARCHIVES = "https://datasets.d2.mpi-inf.mpg.de/xian/"
BENCHMARKS = {
    "CUB": "xlsa17.zip",
    "SUN": "xlsa17.zip",
    "AWA2": "xlsa17.zip",
    "APY": "xlsa17.zip",
    "FLO": "cvpr18xian.zip",
}
SPLITS = ("proposed", "standard")


class Catalog:
    """The datasets under one folder, and the built-in one."""

    def __init__(self, root: Path | None = None) -> None:
        if root is None and os.environ.get("BENCH_DATA"):
            root = Path(os.environ["BENCH_DATA"])
        if root is not None and not root.is_dir():
            raise InputError(f"{root}: the data folder does not exist.")
        self.root = root or Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "zslbench"
        self.folders = {path.parent.name: path.parent for path in sorted(self.root.glob("*/*_splits*.mat"))}

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.folders, glyphs.NAME]))

    def missing(self) -> list[str]:
        present = {name.upper() for name in self.folders}
        return [name for name in BENCHMARKS if name not in present]

    def how_to_get(self, names: list[str]) -> str:
        archives = " and ".join(dict.fromkeys(ARCHIVES + BENCHMARKS[name] for name in names))
        return (
            f"Not in {self.root}: {', '.join(names)}. Unpack {archives} and pass its data folder as --data."
        )

    def resolve(self, name: str) -> str:
        if name.upper() in self.missing():
            raise InputError(
                f"{self.how_to_get([name.upper()])} Datasets present: {', '.join(self.names())}."
            )
        return choose("dataset", name, self.names())

    def feature_files(self, name: str) -> dict[str, Path]:
        """By the name that `--features` takes. The built-in dataset has no files."""
        paths = self.folders[name].glob("[!.]*.mat") if name in self.folders else []
        return {path.stem: path for path in sorted(paths) if "_splits" not in path.name}

    def split_files(self, name: str, split: str) -> dict[str, Path]:
        """By the name that `--embedding` takes."""
        if name not in self.folders:
            return {}
        places = [self.folders[name]]
        if split == "standard":
            places = [self.folders[name] / "standard_split", self.root / "standard_split" / name]
        paths = (path for place in places for path in sorted(place.glob("[!.]*_splits.mat")))
        return {path.name.removesuffix("_splits.mat"): path for path in paths}

    def load(
        self, name: str, features: str | None = None, embedding: str = "att", split: str = "proposed"
    ) -> Dataset:
        name, split = self.resolve(name), choose("split", split, SPLITS)
        if name not in self.folders:
            choose("feature file of glyphs", features or "pixels", ["pixels"])
            choose("embedding of glyphs", embedding, ["att"])
            choose("split of glyphs", split, ["proposed"])
            return glyphs.load()
        folder, files = self.folders[name], self.feature_files(name)
        if not files:
            raise InputError(
                f"{folder}: there is no feature file, such as res101.mat, beside the split file."
            )
        if features is None and len(files) > 1 and "res101" not in files:
            raise InputError(f"{folder}: choose a feature file with --features: {', '.join(sorted(files))}.")
        features = choose(
            f"feature file of {name}", features or ("res101" if len(files) > 1 else min(files)), files
        )
        if not (splits := self.split_files(name, split)):
            raise InputError(
                f"{folder / 'standard_split/att_splits.mat'}: no such file. It is in {ARCHIVES}standard_split.zip."
            )
        embedding = choose(f"embedding of {name}", embedding, splits)
        return xlsa17.read(name, files[features], splits[embedding], embedding, split)
