"""Finds datasets, and their feature and split files, in a data folder."""

import os
import shlex
from pathlib import Path

from bench.data import glyphs, layout, xlsa17
from bench.data.dataset import Dataset
from bench.errors import InputError, choose

BENCHMARKS = {"CUB": "xlsa17", "SUN": "xlsa17", "AWA2": "xlsa17", "APY": "xlsa17", "FLO": "cvpr18xian"}
"""The archive that holds each."""
SPLITS = ("proposed", "standard")


class Catalog:
    """The datasets under one folder, and the built-in one."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = layout.data_folder(root)
        if (root or os.environ.get("BENCH_DATA")) and not self.root.is_dir():
            raise InputError(f"{self.root}: the data folder does not exist.")
        self.folders = layout.dataset_folders(self.root)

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
        return layout.feature_files(self.folders[name]) if name in self.folders else {}

    def split_files(self, name: str, split: str) -> dict[str, Path]:
        """By the name that `--embedding` takes."""
        if name not in self.folders:
            return {}
        if split == "standard":
            return layout.standard_split_files(self.root, self.folders[name])
        return layout.split_files(self.folders[name])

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
                f"{self.folders[name] / layout.STANDARD / 'att_splits.mat'}: no such file. "
                f"{self._fetch_command()} downloads the benchmarks' standard_split.zip."
            )
        embedding = choose(f"embedding of {name}", embedding, splits)
        return xlsa17.read(name, feature_file, splits[embedding], embedding, split)

    def _fetch_command(self) -> str:
        option = "" if self.root == layout.data_folder(None) else f" --data {shlex.quote(str(self.root))}"
        return f"`bench data fetch{option}`"
