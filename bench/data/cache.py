"""Keeps parsed features on disk, so that a large file is read once and then mapped by every run."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.errors import InputError
from bench.files import atomic_file
from bench.identity import row_digests


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "zslbench"
    return Path(os.environ.get("BENCH_CACHE") or default).absolute()


def cached_rows(
    key: str, parse: Callable[[], tuple[np.ndarray, np.ndarray]]
) -> tuple[Path, np.ndarray, np.ndarray]:
    """The feature file, row digests and labels stored under `key`, calling `parse` if there are none."""
    feature_file, index_file = cache_folder() / f"{key}.npy", cache_folder() / f"{key}.npz"
    if not (feature_file.exists() and index_file.exists()):
        features, labels = parse()
        try:
            with atomic_file(feature_file) as scratch, scratch.open("wb") as file:
                np.save(file, features)
            with atomic_file(index_file) as scratch, scratch.open("wb") as file:
                np.savez(file, digests=row_digests(features), labels=labels)
        except OSError as error:
            raise InputError(
                f"{cache_folder()}: cannot write the cache ({error.strerror}). Set BENCH_CACHE."
            ) from error
    with np.load(index_file) as index:
        return feature_file, index["digests"], index["labels"]
