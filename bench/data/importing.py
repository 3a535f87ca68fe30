"""Makes a dataset in the benchmark's layout from a user's features, labels and class embeddings."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.data import arrays, glyphs, matlab, names, tables, xlsa17
from bench.data.catalog import (
    STANDARD,
    dataset_folders,
    feature_files,
    install,
    split_files,
    staging,
    standard_split_files,
)
from bench.data.splits import FEWEST_SEEN, hold_out
from bench.errors import InputError


@dataclass(frozen=True)
class Examples:
    """Labels count from 0. Classes are sorted by name, so the order of the user's table does not matter."""

    features: np.ndarray
    labels: np.ndarray
    class_names: list[str]
    embeddings: np.ndarray
    image_files: list[str]
    unused_classes: list[str]
    """Those with an embedding and no row."""


def destination(root: Path, name: str, feature_name: str, overwrite: bool) -> Path:
    """The feature file to write, once it is sure that the names are safe and that nothing is lost."""
    for text in (name, feature_name):
        if not re.fullmatch(r"\w([\w .+-]{0,78}[\w+-])?", text):
            raise InputError(f"{text!r} cannot name a file. Use up to 80 letters, digits, spaces and . _ + -")
    if name.casefold() in (glyphs.NAME, STANDARD) or "_splits" in feature_name:
        raise InputError(
            f"{feature_name if '_splits' in feature_name else name!r} is reserved. Choose another name."
        )
    existing = {known.casefold(): folder for known, folder in dataset_folders(root).items()}
    folder = existing.get(name.casefold(), root / name)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: a file is in the way. Choose another name.")
    path = folder / f"{feature_name}.mat"
    present = [*feature_files(folder).values(), *split_files(folder).values()]
    if present and not overwrite:
        raise InputError(f"{folder}: the dataset exists. Choose another name, or pass --overwrite.")
    present += standard_split_files(root, folder).values() if present else []
    if stale := [str(old) for old in present if old not in (path, folder / "att_splits.mat")]:
        raise InputError(f"{names.some(stale)}: made for the old rows of {name}. Move or delete first.")
    return path


def join(feature_file: Path, label_file: Path | None, embedding_file: Path) -> Examples:
    table, embeddings = tables.read_embeddings(embedding_file)
    known = {names.key(name): row for row, name in enumerate(table)}
    if label_file is None and feature_file.suffix.lower() != ".npz":
        raise InputError(f"{feature_file}: only a .npz file holds labels too. Pass --labels.")
    label_file = label_file or feature_file
    given, features = tables.read_classes(label_file, known), tables.read_features(feature_file)
    keys = [names.key(label) for label in given]
    if len(keys) == len(features) + 1 and keys[0] not in known and keys.count(keys[0]) == 1:
        given, keys = given[1:], keys[1:]  # a header that read_classes does not know
    if strays := [label for label in dict.fromkeys(given) if names.key(label) not in known]:
        hint = _suggestion(strays[0], table)
        if all(key.isdigit() for key in keys):
            hint = "Classes are never matched by row: start each row of that table with its number."
        raise InputError(
            f"{label_file}: no embedding in {embedding_file} for {names.some([*map(repr, strays)])}. {hint}"
        )
    if len(keys) != len(features):
        raise InputError(
            f"{label_file}: {len(keys):,} labels, but {feature_file} has {len(features):,} rows of "
            f"{features.shape[1]:,} values. Give one label a row."
        )
    used, labels = np.unique(keys, return_inverse=True)
    rows = [known[key] for key in used]
    image_files = arrays.optional(feature_file, "image_files")
    if image_files is not None and image_files.shape != labels.shape:
        raise InputError(f"{feature_file}: image_files must have a name for each of {len(labels):,} rows.")
    return Examples(
        features,
        labels,
        [table[row] for row in rows],
        embeddings[rows],
        [] if image_files is None else image_files.astype(str).tolist(),
        [table[row] for row in np.setdiff1d(range(len(table)), rows)],
    )


def named_classes(examples: Examples, entries: list[str]) -> np.ndarray:
    """Each entry is a class, a file that lists classes, or classes between commas."""
    known = {names.key(name): label for label, name in enumerate(examples.class_names)}
    classes = []
    for entry in entries:
        if names.key(entry) in known:
            listed = [entry]
        elif os.path.isfile(entry):  # noqa: PTH113 Path raises on a list longer than a file name can be
            listed = tables.read_classes(Path(entry), known)
        else:
            listed = list(filter(str.strip, entry.split(",")))
        for name in listed:
            if names.key(name) not in known:
                cause = "is neither a file nor" if name == entry else "is not"
                hint = _suggestion(name, examples.class_names)
                raise InputError(f"--unseen {entry}: {name!r} {cause} a class with rows. {hint}")
            classes.append(known[names.key(name)])
    return np.unique(classes).astype(np.int64)


def drawn_classes(examples: Examples, fraction: float, seed: int) -> np.ndarray:
    if not 0 < fraction < 1:
        raise InputError(f"--unseen-fraction must be between 0 and 1, such as 0.25, not {fraction:g}.")
    count = len(examples.class_names)
    return np.sort(np.random.default_rng(seed).permutation(count)[: round(fraction * count)])


def write(root: Path, feature_file: Path, examples: Examples, unseen: np.ndarray) -> None:
    seen = len(examples.class_names) - len(unseen)
    if not len(unseen) or seen < FEWEST_SEEN:
        raise InputError(
            f"The split has {seen} seen and {len(unseen)} unseen classes. It needs an unseen class, and "
            f"{FEWEST_SEEN} seen ones: two to train on and two to validate on."
        )
    is_unseen = np.isin(examples.labels, unseen)
    train, test_seen = hold_out(np.flatnonzero(~is_unseen), examples.labels)
    if np.bincount(examples.labels[train]).max() < 2:
        raise InputError("Seen classes need three rows: one to train on, one to tune on and one to test on.")
    split: matlab.Contents = {
        "att": examples.embeddings.T,
        "allclasses_names": examples.class_names,
        "trainval_loc": train + 1,
        "test_seen_loc": test_seen + 1,
        "test_unseen_loc": np.flatnonzero(is_unseen) + 1,
    }
    extras = {"image_files": examples.image_files} if examples.image_files else {}
    with staging(root) as scratch:
        staged = scratch / "dataset"
        xlsa17.write_features(staged / feature_file.name, examples.features, examples.labels, extras)
        matlab.write(staged / "att_splits.mat", split)
        install(staged, feature_file.parent)


def _suggestion(name: str, class_names: list[str]) -> str:
    close = difflib.get_close_matches(name, class_names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The classes are {names.some(class_names)}."
