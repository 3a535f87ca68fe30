"""Reads a user's features. An id, a file name or a code of the labels is never one."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from bench import limits
from bench.data import arrays, names, table
from bench.data.table import Table
from bench.errors import InputError, choose

_USUAL = ("features", "feature", "feats", "x")
_ENOUGH = 10
"""With fewer rows, a feature could rise from each to the next by chance."""


def read_features(source: Path, label_column: str = "", keep: frozenset[str] = frozenset()) -> Table:
    """`label_column` is a heading, or a place from 1. The columns with the keys in `keep` are features."""

    def is_text(heading: str, place: int, cells: list[str]) -> bool:
        if names.key(label_column) in (names.key(heading), str(place + 1)):
            return True
        if names.key(heading) in keep or not all(map(names.is_whole, cells)):
            return False
        rising = len(cells) >= _ENOUGH and all(a < b for a, b in pairwise(int(names.key(x)) for x in cells))
        unheaded_first = (
            place == 0 and heading == "column 1" and table.is_run([int(names.key(x)) for x in cells])
        )
        return (
            rising
            or names.heads_ids(heading)
            or names.heads_classes(heading)
            or (unheaded_first and len(cells) > 4)
        )

    found = table.read(source, _USUAL, is_text)
    if arrays.holds_arrays(source) and label_column:
        found.set_apart([found.columns.index(choose("column", f"column {label_column}", found.columns))])
    if len(found.values) >= _ENOUGH and not keep:
        found.set_apart([at for at in found.whole_columns() if table.is_run(np.sort(found.values[:, at]))])
    if image_files := arrays.optional(source, "image_files"):
        if len(image_files) not in found.values.shape:
            raise InputError(
                f"{source}: image_files must have a name for each of {len(found.values):,} rows."
            )
        found.texts["image_files"] = image_files
    if not found.columns:
        raise InputError(f"{source}: no column of features is left beside {names.some(list(found.texts))}.")
    return found


def fit_rows(features: Table, count: int, counted_header: bool = False) -> None:
    """Let the expected number of rows settle a doubtful header, and which way a MATLAB or HDF5 matrix lies.

    With `counted_header`, `count` may itself include a header.
    """
    if features.doubtful and len(features.values) == count + 1:
        features.drop_header()
    elif features.doubtful and counted_header:
        raise features.doubt()
    turn(features, count)


def turn(features: Table, rows: int) -> None:
    """MATLAB and HDF5 files often have a column for each row. A square MATLAB matrix is taken to."""
    height, width = features.values.shape
    suffix = arrays.split(features.path)[0].suffix.lower()
    if width == rows and (suffix == ".mat" or (suffix in arrays.HDF5 and height != rows)):
        features.values, features.columns = np.ascontiguousarray(features.values.T), table.numbered(height)
    limits.require(features.path, "values in a row", len(features.columns))


def remove_labels(features: Table, labels: list[str]) -> None:
    """Refuse a column that equals the labels, and set apart one that is another code of them."""
    keys = [names.key(label) for label in labels]
    _, first, classes = np.unique(keys, return_index=True, return_inverse=True)

    def is_code(column: np.ndarray) -> bool:
        return len(set(column[first])) == len(first) and np.array_equal(column[first][classes], column)

    if len(keys) >= 2 * len(first) > 4:
        features.set_apart([at for at in features.whole_columns() if is_code(features.values[:, at])])
    for name, cells in features.texts.items():
        if all(names.key(cell) == key for cell, key in zip(cells, keys, strict=True)):
            option, column = (
                name.removeprefix("column "),
                name if table.is_unnamed(name) else f"the column {name}",
            )
            raise InputError(
                f"{features.path}: {column} equals the labels, "
                f"so it is not a feature. Remove it, or pass --label-column {option} in place of --labels."
            )
    if not features.columns:
        raise InputError(f"{features.path}: every column is only a code of the labels.")


def left_out(features: Table) -> list[str]:
    columns = [name for name in features.texts if name != "image_files"]
    return [f"Left out of {features.path}, as not features: {names.some(columns, 20)}."] * bool(columns)
