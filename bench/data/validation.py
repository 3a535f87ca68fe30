"""Decides which seen classes play the unseen ones during tuning."""

from pathlib import Path

import numpy as np

from bench.data import names
from bench.data.dataset import SPLIT_SEED
from bench.data.sources import listed
from bench.errors import InputError

FEWEST_SEEN = 4
"""Two classes to validate on, and two to train on."""


def choose_classes(
    split_file: Path, seen: np.ndarray, marked: np.ndarray, class_names: list[str]
) -> tuple[np.ndarray, str]:
    """The validation classes and where they came from. `marked` are the classes of val_loc."""
    classes, source = marked, "val_loc"
    if not len(classes):
        source = "valclasses1.txt"
        classes = _listed_classes(split_file.with_name(source), class_names, seen)
    if not len(classes):
        source = "a fixed random draw"
        classes = np.sort(np.random.default_rng(SPLIT_SEED).permutation(seen)[: max(2, len(seen) // 4)])
    if len(seen) - len(classes) < 2:
        raise InputError(
            f"{split_file}: {len(classes)} of the {len(seen)} training classes are for validation, "
            "and tuning needs two others."
        )
    return classes, source


def _listed_classes(listing: Path, class_names: list[str], seen: np.ndarray) -> np.ndarray:
    """None if the list is absent or belongs to another split."""
    if not listing.exists() or not class_names:
        return seen[:0]
    keys, wanted = [names.key(name) for name in class_names], listed(listing)
    if unknown := [name for name in wanted if names.key(name) not in keys]:
        raise InputError(f"{listing}: {unknown[0]!r} is not the name of a class.")
    classes = np.flatnonzero(np.isin(keys, [names.key(name) for name in wanted]))
    return classes if np.isin(classes, seen).all() else seen[:0]
