"""The layout of Xian et al.'s benchmark: a feature file and a split file in MATLAB format."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.data import arrays, matlab, splits
from bench.data.cache import cached_rows
from bench.data.dataset import Dataset
from bench.data.matlab import Variables
from bench.errors import InputError
from bench.files import listed
from bench.identity import digest

FINETUNED = "finetune"
"""In the name of a feature file from a fine-tuned backbone."""
TUNED_ROWS = "finetuned_loc"
"""The variable in which such a file records the rows that the backbone was tuned on."""
_REQUIRED = ("att", "trainval_loc", "test_unseen_loc")
_OPTIONAL = ("test_seen_loc", "train_loc", "val_loc", "allclasses_names")


@dataclass(frozen=True)
class Reading:
    """A dataset, and what the loader found on the way to it."""

    dataset: Dataset
    version: str
    """v1, no-val, v2 or standard."""
    validation_source: str
    leaked_rows: int = 0
    """Test rows in train_loc or val_loc, which the loader keeps out of training and tuning."""
    tuned_rows: int = 0


def read(name: str, feature_file: Path, split_file: Path, embedding: str, split: str) -> Reading:
    variables = matlab.read(split_file, _REQUIRED, _OPTIONAL)
    recorded = matlab.read(feature_file, (), [TUNED_ROWS])
    stat = feature_file.stat()
    key = digest(str(feature_file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    cached, digests, labels = cached_rows(key, lambda: _features(feature_file))
    class_names = _class_names(split_file, variables, feature_file.parent)
    embeddings = _embeddings(split_file, variables["att"], labels, class_names)

    def rows(key: str) -> np.ndarray:
        return _indices(split_file, key, variables.get(key, np.zeros(0)), len(labels))

    train, test_seen, test_unseen = rows("trainval_loc"), rows("test_seen_loc"), rows("test_unseen_loc")
    is_proposed = split == "proposed" and "test_seen_loc" in variables
    for key in ("trainval_loc", "test_unseen_loc", *(["test_seen_loc"] if is_proposed else [])):
        if not variables[key].size:
            raise InputError(f"{split_file}: {key} is empty.")
    _check_split(split_file, labels, train, test_seen, test_unseen)
    test = np.concatenate([test_seen, test_unseen])
    tuned = _indices(feature_file, TUNED_ROWS, recorded.get(TUNED_ROWS, np.zeros(0)), len(labels))
    unseen = np.flatnonzero(np.isin(labels, labels[test_unseen]))
    if len(shared := np.intersect1d(tuned, np.concatenate([test_seen, unseen]))):
        raise InputError(
            f"{feature_file}: the backbone was fine-tuned on {len(shared)} rows that are test rows, or of "
            f"unseen classes, in {split_file}. Fine-tune it for this split, or choose other --features."
        )
    # Version 1's train_loc and val_loc hold the test rows too, so val_loc only names classes.
    marked = np.unique(labels[np.intersect1d(rows("val_loc"), train)])
    held_out, source = splits.choose_classes(split_file, np.unique(labels[train]), marked, class_names)
    leaked = np.isin(test, np.concatenate([rows("train_loc"), rows("val_loc")])).sum()
    version = "standard" if not is_proposed else "v1" if leaked else "v2" if len(marked) else "no-val"
    identity = (name, feature_file.stem, embedding, split)
    parts = (train, test_seen, test_unseen, held_out)
    dataset = Dataset(*identity, cached, digests, labels, embeddings, *parts, tuple(class_names))
    return Reading(dataset, version, source, int(leaked), len(tuned))


def write_features(path: Path, features: np.ndarray, labels: np.ndarray, extras: matlab.Contents) -> None:
    """`features` is rows × width, and `labels` count from 0."""
    if features.nbytes > matlab.LARGEST_VARIABLE:
        raise InputError(
            f"{path.name}: {len(features):,} × {features.shape[1]:,} features pass the 4 GB that this MATLAB "
            "format holds. Use fewer rows, or save features and labels yourself as a v7.3 file."
        )
    matlab.write(path, {**extras, "features": features.T, "labels": labels + 1})


def _features(path: Path) -> tuple[np.ndarray, np.ndarray]:
    variables = matlab.read(path, ("features", "labels"))
    labels, features = _indices(path, "labels", variables["labels"]), variables["features"]
    if features.ndim == 2 and len(labels) not in features.shape:
        raise InputError(
            f"{path}: features is {features.shape}, but must have a column for each of {len(labels)} labels."
        )
    return _by_rows(path, "features", features, len(labels)), labels


def _by_rows(path: Path, key: str, values: np.ndarray, count: int) -> np.ndarray:
    """`count` rows, from the file's columns unless only its rows are that many."""
    if values.shape[-1:] == (count,):
        return arrays.finite_rows(path, key, values.T, "column")
    return arrays.finite_rows(path, key, values)


def _class_names(split_file: Path, variables: Variables, dataset_folder: Path) -> list[str]:
    if "allclasses_names" in variables:
        source, class_names = split_file, matlab.strings(variables["allclasses_names"])
    else:
        listings = (folder / "allclasses.txt" for folder in (split_file.parent, dataset_folder))
        source = next(filter(Path.exists, listings), split_file)
        class_names = listed(source) if source != split_file else []
    if class_names and variables["att"].ndim == 2 and len(class_names) not in variables["att"].shape:
        raise InputError(
            f"{source}: it names {len(class_names)} classes, but att has {variables['att'].shape[1]}. "
            "Each class needs a name and an embedding."
        )
    return class_names


def _embeddings(path: Path, att: np.ndarray, labels: np.ndarray, class_names: list[str]) -> np.ndarray:
    last = int(labels.max()) + 1
    count = len(class_names) or last
    if att.ndim == 2 and (count < last or count not in att.shape):
        classes = len(class_names) or att.shape[1]
        fix = "Each class needs an embedding." if classes < last else "Name them all in allclasses_names."
        raise InputError(f"{path}: att has {classes} classes but labels go up to {last}. {fix}")
    embeddings = _by_rows(path, "att", att, count)
    if len(blank := np.intersect1d(labels, np.flatnonzero(~embeddings.any(1)))):
        name = f" ({class_names[blank[0]]})" if class_names else ""
        raise InputError(f"{path}: class {blank[0] + 1}{name} has no embedding: its values in att are all 0.")
    return embeddings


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
    if len(shared := np.intersect1d(train, np.concatenate([seen, unseen]))):
        raise InputError(
            f"{path}: {len(shared)} test rows are also in trainval_loc, such as row {shared[0] + 1}."
        )
    if len(shared := np.intersect1d(labels[train], labels[unseen])):
        raise InputError(f"{path}: class {shared[0] + 1} is in both trainval_loc and test_unseen_loc.")
    if len(strays := np.setdiff1d(labels[seen], labels[train])):
        raise InputError(f"{path}: class {strays[0] + 1} is in test_seen_loc but not in trainval_loc.")
