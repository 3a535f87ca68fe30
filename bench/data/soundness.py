"""What would make a dataset's scores meaningless. A sure fault is refused, and a likely one is a warning."""

import re
from collections import Counter
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy import sparse

from bench import limits
from bench.data import names
from bench.data.dataset import Dataset
from bench.errors import InputError


def require_magnitude(path: Path, name: str, values: np.ndarray) -> None:
    least, most = limits.MAGNITUDES
    if (largest := max(float(values.max()), -float(values.min()))) and not least <= largest <= most:
        raise InputError(
            f"{path}: the largest value of {name} is {largest:.0e}, and must be from {least:.0e} to "
            f"{most:.0e}, or float32 cannot hold its square. Multiply them all by one number."
        )


def require_split(path: Path, labels: np.ndarray, parts: dict[str, np.ndarray]) -> None:
    train, seen, unseen = parts.values()
    for name, rows in parts.items():
        if len(twice := np.flatnonzero(np.bincount(rows) > 1)):
            raise InputError(f"{path}: {name} lists {len(twice)} rows twice, such as row {twice[0] + 1}.")
    if len(shared := np.intersect1d(train, np.concatenate([seen, unseen]))):
        raise InputError(
            f"{path}: {len(shared)} test rows are also in trainval_loc, such as row {shared[0] + 1}."
        )
    if len(shared := np.intersect1d(labels[train], labels[unseen])):
        raise InputError(f"{path}: class {shared[0] + 1} is in both trainval_loc and test_unseen_loc.")
    if len(strays := np.setdiff1d(labels[seen], labels[train])):
        raise InputError(f"{path}: class {strays[0] + 1} is in test_seen_loc but not in trainval_loc.")


def require_named_images(
    path: Path, image_files: list[str], labels: np.ndarray, class_names: list[str]
) -> None:
    """Refuse a class whose images are mostly in another class's folder."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    words = [letters(names.spoken(name)) for name in class_names]
    known = {word: label for label, word in enumerate(words) if word and not word.isdigit()}
    if not known or len(image_files) != len(labels):
        return
    strays: Counter[tuple[int, str]] = Counter()
    for (label, parent), count in Counter(
        zip(labels.tolist(), map(_parent, image_files), strict=True)
    ).items():
        # SUN's bakery/kitchen is the class bakery_kitchen, although kitchen is a class too.
        folders = PureWindowsPath(parent).parts
        endings = {letters("".join(map(names.spoken, folders[-depth:]))) for depth in (1, 2, 3)}
        if folders and words[label] not in endings and endings & known.keys():
            strays[label, folders[-1]] += count
    sizes = np.bincount(labels)
    for label, folder in (key for key, count in strays.items() if count > sizes[key[0]] / 2):
        raise InputError(
            f"{path}: rows whose image_files are in {folder}/ have label {label + 1}, which is the class "
            f"{class_names[label]}. Number the labels in the order of the class names."
        )


def _parent(image_file: str) -> str:
    return image_file.replace("\\", "/").rpartition("/")[0]


def doubts(dataset: Dataset) -> list[str]:
    """Warnings."""
    used, digests = dataset.embeddings[dataset.classes], dataset.row_digests
    _, groups, sizes = np.unique(used, axis=0, return_inverse=True, return_counts=True)
    twins = dataset.names_of(dataset.classes[groups.ravel() == sizes.argmax()])
    test = np.concatenate([dataset.test_seen_rows, dataset.test_unseen_rows])
    copies = np.isin(digests[test], digests[dataset.train_rows]).sum()
    found = {
        "All rows have the same features, so no method can tell classes apart.": (
            digests == digests[0]
        ).all(),
        f"{names.some(twins)} have the same embedding, so no method can tell them apart.": len(twins) > 1,
        "There is one unseen class, so T1 is always 100.": len(dataset.unseen_classes) == 1,
        f"{copies:,} test rows are copies of training rows, which flatters every method.": copies
        > len(test) / 100,
    }
    return [text for text, holds in found.items() if holds]


def follows_labels(features: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the classes' means differ by more than they would with the rows in a random order."""
    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[:20_000])
    values = np.array(features[rows][:, :: 1 + features.shape[1] // 512], dtype=float)
    values = (values - values.mean(0))[:, values.std(0) > 0]
    _, own, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    sums = sparse.csr_array((np.ones(len(own)), (own, np.arange(len(own))))) @ values
    explained = (sums**2 / sizes[:, None]).sum(0) / (values**2).sum(0)
    freedom = max(1, len(sizes) - 1)  # chance explains a chi-squared share; this is three deviations above it
    return bool(values.size) and explained.mean() * (len(own) - 1) > freedom + 3 * (2 * freedom) ** 0.5
