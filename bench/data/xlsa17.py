"""The layout of Xian et al.'s benchmark: a feature file and a split file in MATLAB format."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import limits
from bench.data import arrays, matlab, names, presplit, soundness, splits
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
ADDED = "added_from"
"""The variable that marks a file from `bench data add` or `embed`, which is never the default."""
CLASS_NUMBERS = "class_numbers"
"""The variable in which an import keeps the numbers that the user's files gave the classes."""
USUAL_FEATURES = "res101"
PARTS = ("trainval_loc", "test_seen_loc", "test_unseen_loc")
_OPTIONAL = ("test_seen_loc", "train_loc", "val_loc", "allclasses_names", "att_names", CLASS_NUMBERS)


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


def feature_files(folder: Path) -> dict[str, Path]:
    others = [presplit.LABEL_FILE] * presplit.holds(folder)
    paths = sorted(folder.glob("[!.]*.mat"))
    return {path.stem: path for path in paths if "_splits" not in path.name and path.name not in others}


def split_variables(path: Path, embedding: str = "att") -> Variables:
    """`embedding` is the variable to return as `att`."""
    if presplit.is_file(path):
        return {name: values for name, values in presplit.split(path).items() if name != "labels"}
    found = matlab.read(path, (embedding, "trainval_loc", "test_unseen_loc"), _OPTIONAL)
    if embedding != "att":
        found.pop("att_names", None)
    return found | {"att": found[embedding]}


def read(
    name: str, feature_file: Path, split_file: Path, variable: str, embedding: str, split: str
) -> Reading:
    variables, labels = split_variables(split_file, variable), _labels(feature_file)
    limits.require(feature_file, "classes", int(labels.max()) + 1)
    recorded = matlab.read(feature_file, (), [TUNED_ROWS, "feature_names"])
    class_names = _class_names(split_file, variables, feature_file.parent)
    embeddings = _embeddings(split_file, variables["att"], labels, class_names)
    stat = feature_file.stat()
    version = str(feature_file.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    key = digest(version, labels, class_names)
    cached, digests, _ = cached_rows(key, lambda: (_features(feature_file, labels, class_names), labels))

    def rows(key: str) -> np.ndarray:
        return _indices(split_file, key, variables.get(key, np.zeros(0)), len(labels))

    parts = {key: rows(key) for key in PARTS}
    train, test_seen, test_unseen = parts.values()
    is_proposed = split != "standard" and "test_seen_loc" in variables
    for key in (key for key in PARTS if not len(parts[key]) and (is_proposed or key != "test_seen_loc")):
        raise InputError(f"{split_file}: {key} is empty.")
    soundness.require_split(split_file, labels, parts)
    test = np.concatenate([test_seen, test_unseen])
    tuned = _indices(feature_file, TUNED_ROWS, recorded.get(TUNED_ROWS, np.zeros(0)), len(labels))
    unseen = np.flatnonzero(np.isin(labels, labels[test_unseen]))
    if len(shared := np.intersect1d(tuned, np.concatenate([test_seen, unseen]))):
        raise InputError(
            f"{feature_file}: the backbone was fine-tuned on {len(shared)} rows that are test rows, or of "
            f"unseen classes, in {split_file}. Fine-tune it for this split, or choose other --features."
        )
    # Version 1's train_loc and val_loc hold the test rows too, so val_loc only names classes.
    marked, seen = np.unique(labels[np.intersect1d(rows("val_loc"), train)]), np.unique(labels[train])
    held_out, source = splits.choose_classes(split_file, seen, marked, class_names, is_proposed)
    leaked = np.isin(test, np.concatenate([rows("train_loc"), rows("val_loc")])).sum()
    kind = "standard" if not is_proposed else "v1" if leaked else "v2" if len(marked) else "no-val"
    dataset = Dataset(
        *(name, feature_file.stem, embedding, split),
        *(cached, digests, labels, embeddings),
        *(train, test_seen, test_unseen, held_out),
        tuple(class_names),
        tuple(matlab.strings(recorded.get("feature_names", np.zeros(0)))),
        tuple(matlab.strings(variables.get("att_names", np.zeros(0)))),
    )
    return Reading(dataset, kind, source, int(leaked), len(tuned))


def write_features(path: Path, features: np.ndarray, labels: np.ndarray, extras: matlab.Contents) -> None:
    """`features` is rows × width, and `labels` count from 0."""
    if features.nbytes > matlab.LARGEST_VARIABLE:
        raise InputError(
            f"{path.name}: {len(features):,} × {features.shape[1]:,} features pass the 4 GB that this MATLAB "
            "format holds. Use fewer rows, or save features and labels yourself as a v7.3 file."
        )
    matlab.write(path, {**extras, "features": features.T, "labels": labels + 1})


def _labels(path: Path) -> np.ndarray:
    """The file's own or, if it has none, those of the folder's other feature files. They must all agree."""
    if presplit.is_file(path):
        return _indices(path.with_name(presplit.LABEL_FILE), "the labels", presplit.split(path)["labels"])
    found, others = matlab.read(path, (), ["labels"]), {}
    # The benchmark's own file is right, and so is one whose image_files can be held to the class names.
    if not found or (path.stem != USUAL_FEATURES and "image_files" not in matlab.shapes(path)):
        for other in (other for other in feature_files(path.parent).values() if other != path):
            with suppress(InputError):
                others[other] = _indices(other, "labels", matlab.read(other, ["labels"])["labels"])
    if not found and not others:
        matlab.read(path, ["labels"])
    usual = others.get(path.with_stem(USUAL_FEATURES), next(iter(others.values()), None))
    labels = _indices(path, "labels", found["labels"]) if found or usual is None else usual
    if not len(labels):
        raise InputError(f"{path}: labels is empty.")
    if others and not any(len(own) != len(labels) or np.array_equal(own, labels) for own in others.values()):
        other, own = next(iter(others.items()))
        row = (own != labels).argmax()
        raise InputError(
            f"{path}: row {row + 1} has label {labels[row] + 1}, but {own[row] + 1} in {other.name}. The "
            "feature files of a dataset must have the same rows and classes, in one order. "
            "`bench data add` checks that."
        )
    return labels


def _features(path: Path, labels: np.ndarray, class_names: list[str]) -> np.ndarray:
    if presplit.is_file(path):
        variables = {"features": presplit.features(path)}
    else:
        variables = matlab.read(path, ["features"], ["image_files"])
    if variables["features"].ndim == 2 and len(labels) not in (shape := variables["features"].shape):
        raise InputError(
            f"{path}: features is {shape}, but must have a column for each of {len(labels)} labels."
        )
    image_files = matlab.strings(variables.get("image_files", np.zeros(0)))
    soundness.require_named_images(path, image_files, labels, class_names)
    return _by_rows(path, "features", variables["features"], len(labels))


def _by_rows(path: Path, key: str, values: np.ndarray, count: int) -> np.ndarray:
    """`count` rows, from the file's columns unless only its rows are that many."""
    by_columns = values.shape[-1:] == (count,)
    rows = arrays.finite_rows(
        path, key, values.T if by_columns else values, "column" if by_columns else "row"
    )
    limits.require(path, "values in a row", rows.shape[1])
    soundness.require_magnitude(path, key, rows)
    return rows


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
    for name in names.repeated(class_names)[:1]:
        raise InputError(f"{source}: two classes are named {name!r}. Give each its own name.")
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
    if (
        wrong := ~np.isfinite(values)
        | (values < 1)
        | (values > min(limit, 2**53))
        | (values != values.round())
    ).any():
        span = "from 1" if limit == np.inf else f"from 1 to {limit}"
        raise InputError(f"{path}: {key} holds {values[wrong][0]}, but must hold whole numbers {span}.")
    return values.astype(np.int64) - 1
