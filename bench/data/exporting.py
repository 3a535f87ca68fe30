"""Writes a dataset as plain arrays, for other code to train on."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bench.data.catalog import install, staging
from bench.data.dataset import Dataset
from bench.data.splits import fold
from bench.errors import InputError


def export(dataset: Dataset, out: Path, seeds: Iterable[int]) -> None:
    """docs/outside.md describes the files."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Export into a new folder.")
    whole = {name: getattr(dataset, name) for name in ("features", "labels", "embeddings")}
    whole["class_names"] = np.array(dataset.names_of(np.arange(len(dataset.embeddings))))
    with staging(out.parent) as scratch:
        (staged := scratch / "export").mkdir()
        for name, values in whole.items():
            np.save(staged / f"{name}.npy", values)
        _save_split(staged / "split.npz", dataset)
        for seed in seeds:
            _save_split(staged / f"fold-{seed}.npz", fold(dataset, seed))
        install(staged, out)


def _save_split(path: Path, split: Dataset) -> None:
    parts = ("train_rows", "test_seen_rows", "test_unseen_rows", "seen_classes", "unseen_classes")
    np.savez(path, **{name: getattr(split, name) for name in parts})
