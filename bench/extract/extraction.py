"""Writes the features of a folder of images: for import, or fine-tuned for an existing dataset."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.data import matlab, names, xlsa17
from bench.data.catalog import Catalog
from bench.data.dataset import Dataset
from bench.engine.device import Compute
from bench.errors import InputError
from bench.extract import images
from bench.extract.backbone import Backbone
from bench.extract.finetune import finetune
from bench.files import atomic_file


@dataclass(frozen=True)
class Extractor:
    """Each method returns a line that says what it wrote."""

    backbone: str
    size: int | None
    batch_size: int
    compute: Compute
    overwrite: bool

    def for_import(self, folder: Path, out: Path) -> str:
        if out.suffix != ".npz":
            raise InputError(f"{out}: --out must end in .npz.")
        found, others = images.find(folder)
        if loose := [str(path) for path in found if len(path.parts) == 1]:
            raise InputError(f"{folder}: {names.some(loose)} in no subfolder. Make one subfolder a class.")
        paths, labels = [folder / path for path in found], [path.parts[0] for path in found]
        features = self._start(paths, out).features(paths, self.batch_size)
        with atomic_file(out) as scratch, scratch.open("wb") as file:
            np.savez(file, features=features, labels=labels, image_files=[path.as_posix() for path in found])
        skipped = f" Skipped, as not images: {names.some([*map(str, others)])}." if others else ""
        return (
            f"Wrote {out}: {_shape(features)} from {self.backbone}, in {len(set(labels))} classes.{skipped}"
        )

    def finetuned(
        self, folder: Path, catalog: Catalog, dataset: Dataset, epochs: int, lr: float, seed: int
    ) -> str:
        if dataset.name not in catalog.folders:
            raise InputError(f"{dataset.name} is built in, and has no image files to fine-tune on.")
        source = catalog.feature_file(dataset.name, dataset.feature_name)
        if not (listed := matlab.read(source, (), ["image_files"])):
            raise InputError(
                f"{source}: no image_files to tell which image each row is. Make the dataset from the output "
                "of `bench data extract`."
            )
        recorded = matlab.strings(listed["image_files"])
        if len(recorded) != len(dataset.labels):
            raise InputError(f"{source}: {len(recorded):,} image_files for {len(dataset.labels):,} rows.")
        split = "" if dataset.split_name == "proposed" else f"_{dataset.split_name}"
        out = source.with_stem(f"{source.stem}{split}_finetuned")
        paths, rows = images.locate(folder, recorded, source), dataset.train_rows
        backbone = self._start(paths, out)
        with self.compute.seeded(seed):
            finetune(
                backbone, [paths[row] for row in rows], dataset.labels[rows], epochs, lr, self.batch_size
            )
        features = backbone.features(paths, self.batch_size)
        extras: matlab.Contents = {
            xlsa17.TUNED_ROWS: rows + 1,
            "image_files": recorded,
            "backbone": [self.backbone],
        }
        xlsa17.write_features(out, features, dataset.labels, extras)
        return (
            f"Wrote {out}: {_shape(features)} from {self.backbone}, fine-tuned on {len(rows):,} "
            f"training rows. Use it with --features {out.stem}."
        )

    def _start(self, paths: list[Path], out: Path) -> Backbone:
        """Everything that can be refused is, before the long work."""
        if out.is_dir() or (out.exists() and not self.overwrite):
            raise InputError(f"{out}: it exists. Move it, or pass --overwrite to replace a file.")
        out.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(out.parent, os.W_OK):
            raise InputError(f"{out.parent}: the folder is not writable.")
        images.require_readable(paths)
        return Backbone(self.backbone, self.size, self.compute.device)


def _shape(features: np.ndarray) -> str:
    return f"{len(features):,} rows × {features.shape[1]:,}"
