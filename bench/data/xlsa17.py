"""Reads the layout of Xian et al.'s benchmark: a feature file and a split file in MATLAB format."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from bench.data.cache import cached_rows
from bench.data.dataset import SPLIT_SEED, Dataset
from bench.errors import InputError
from bench.identity import digest

Variables = dict[str, np.ndarray]


def read(name: str, feature_file: Path, split_file: Path, embedding: str, split: str) -> Dataset:
    stat = feature_file.stat()
    key = digest(str(feature_file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    cached, digests, labels = cached_rows(key, lambda: _features(feature_file))
    variables = _load(split_file, "att", "trainval_loc", "test_unseen_loc")
    embeddings = _matrix(split_file, variables, "att").T
    if labels.max() >= len(embeddings):
        raise InputError(
            f"{split_file}: att has {len(embeddings)} classes but labels go up to {labels.max() + 1}."
        )

    def rows(key: str) -> np.ndarray:
        return _indices(split_file, key, variables.get(key, np.zeros(0)), len(labels))

    train, test_seen, test_unseen = rows("trainval_loc"), rows("test_seen_loc"), rows("test_unseen_loc")
    _check_split(split_file, labels, train, test_seen, test_unseen)
    # Version 1's train_loc and val_loc hold the test rows too, so val_loc only names classes.
    validation = np.unique(labels[np.intersect1d(rows("val_loc"), train)])
    seen = np.unique(labels[train])
    if not len(validation):
        validation = _listed_classes(split_file.parent, variables, seen)
    if not len(validation):
        count = max(2, len(seen) // 4)
        validation = np.sort(np.random.default_rng(SPLIT_SEED).permutation(seen)[:count])
    if len(seen) - len(validation) < 2:
        raise InputError(
            f"{split_file}: {len(validation)} of the {len(seen)} training classes are for validation, "
            "and tuning needs two others."
        )
    names = (name, feature_file.stem, embedding, split)
    return Dataset(*names, cached, digests, labels, embeddings, train, test_seen, test_unseen, validation)


def _load(path: Path, *required: str) -> Variables:
    try:
        variables = loadmat(path)
    except NotImplementedError as error:
        raise InputError(f"{path}: MATLAB v7.3 files are not supported. Save it with -v7.") from error
    except Exception as error:  # SciPy raises half a dozen types for damaged files
        raise InputError(f"{path}: not a whole MATLAB file ({error}). Download or save it again.") from error
    if missing := [key for key in required if key not in variables]:
        found = ", ".join(key for key in variables if not key.startswith("__"))
        raise InputError(f"{path}: no variable {missing[0]}. It has: {found or 'none'}.")
    return variables


def _features(path: Path) -> tuple[np.ndarray, np.ndarray]:
    variables = _load(path, "features", "labels")
    labels, features = _indices(path, "labels", variables["labels"]), _matrix(path, variables, "features")
    if features.shape[1] != len(labels) or not len(labels):
        raise InputError(
            f"{path}: features is {features.shape}, but must have a column for each of {len(labels)} labels."
        )
    return np.ascontiguousarray(features.T), labels


def _matrix(path: Path, variables: Variables, key: str) -> np.ndarray:
    values = variables.pop(key)
    if not isinstance(values, np.ndarray) or values.ndim != 2 or values.dtype.kind not in "fiub":
        raise InputError(f"{path}: {key} must be a dense matrix of numbers.")
    values = values.astype(np.float32, copy=False)
    if not (finite := np.isfinite(values).all(0)).all():
        raise InputError(f"{path}: column {finite.argmin() + 1} of {key} has NaN or infinite values.")
    return values


def _indices(path: Path, key: str, values: np.ndarray, limit: float = np.inf) -> np.ndarray:
    """MATLAB's indices, from 1 and often of a type that overflows, as int64 from 0."""
    values = values.ravel()
    if values.dtype.kind not in "fiu":
        raise InputError(f"{path}: {key} must hold numbers.")
    if (wrong := ~np.isfinite(values) | (values < 1) | (values > limit) | (values != values.round())).any():
        span = "from 1" if limit == np.inf else f"from 1 to {limit}"
        raise InputError(f"{path}: {key} holds {values[wrong][0]}, but must hold whole numbers {span}.")
    return values.astype(np.int64) - 1


def _check_split(
    path: Path, labels: np.ndarray, train: np.ndarray, seen: np.ndarray, unseen: np.ndarray
) -> None:
    if not len(train) or not len(unseen):
        raise InputError(f"{path}: {'test_unseen_loc' if len(train) else 'trainval_loc'} is empty.")
    if len(shared := np.intersect1d(train, np.concatenate([seen, unseen]))):
        raise InputError(
            f"{path}: {len(shared)} test rows are also in trainval_loc, such as row {shared[0] + 1}."
        )
    if len(shared := np.intersect1d(labels[train], labels[unseen])):
        raise InputError(f"{path}: class {shared[0] + 1} is in both trainval_loc and test_unseen_loc.")
    if len(strays := np.setdiff1d(labels[seen], labels[train])):
        raise InputError(f"{path}: class {strays[0] + 1} is in test_seen_loc but not in trainval_loc.")


def _listed_classes(folder: Path, variables: Variables, seen: np.ndarray) -> np.ndarray:
    """The classes in valclasses1.txt; none if that file is absent or belongs to another split."""
    listing, everything = folder / "valclasses1.txt", folder / "allclasses.txt"
    if not listing.exists():
        return seen[:0]
    if "allclasses_names" in variables:
        names = [str(np.squeeze(name)).strip().casefold() for name in variables["allclasses_names"].ravel()]
    elif everything.exists():
        names = _lines(everything)
    else:
        return seen[:0]
    wanted = _lines(listing)
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"{listing}: {unknown[0]!r} is not the name of a class.")
    classes = np.flatnonzero(np.isin(names, wanted))
    return classes if np.isin(classes, seen).all() else seen[:0]


def _lines(path: Path) -> list[str]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return [line.strip().casefold() for line in text.splitlines() if line.strip()]
