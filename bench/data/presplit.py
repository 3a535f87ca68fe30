"""The layout in which LisGAN's authors share FLO: data.mat and label.mat, with the rows already split."""

from pathlib import Path

import numpy as np

from bench.data import arrays, matlab
from bench.data.matlab import Variables

FILE, LABEL_FILE = "data.mat", "label.mat"
_PARTS = {
    "trainval_loc": ("train_fea", "train_idx"),
    "test_seen_loc": ("test_seen_fea", "test_seen_idex"),
    "test_unseen_loc": ("test_unseen_fea", "test_unseen_idex"),
}


def holds(folder: Path) -> bool:
    return (folder / FILE).is_file() and (folder / LABEL_FILE).is_file()


def is_file(path: Path) -> bool:
    return path.name == FILE and holds(path.parent)


def split(path: Path) -> Variables:
    """What a split file would hold, and the labels."""
    labels = matlab.read(path.with_name(LABEL_FILE), [name for _, name in _PARTS.values()])
    parts = [labels[name].ravel() for _, name in _PARTS.values()]
    rows = np.split(np.arange(1, sum(map(len, parts)) + 1), np.cumsum([len(part) for part in parts[:-1]]))
    attributes = matlab.read(path, ["attribute"])["attribute"]
    return dict(zip(_PARTS, rows, strict=True)) | {"att": attributes.T, "labels": np.concatenate(parts)}


def features(path: Path) -> np.ndarray:
    """Width × rows, as in a feature file."""
    found = matlab.read(path, [name for name, _ in _PARTS.values()])
    return np.concatenate([arrays.finite_rows(path, name, found[name]) for name, _ in _PARTS.values()]).T
