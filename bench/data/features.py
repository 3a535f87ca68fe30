"""Reads a user's features. An id, a file name or a code of the labels is never one."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from bench import limits
from bench.data import arrays, names, table
from bench.data.sheet import is_fraction, is_number
from bench.data.table import Table
from bench.errors import InputError

_USUAL = ("features", "feature", "feats", "x")
_ENOUGH = 10
"""With fewer rows, a feature could rise from each to the next by chance."""


def read_features(source: Path, apart: Collection[str] = (), keep: Collection[str] = ()) -> Table:
    """The columns headed as in `apart` are not features, and those in `keep` are."""
    apart_keys, kept = set(map(names.key, apart)), set(map(names.key, keep))

    def is_text(heading: str, place: int, cells: list[str]) -> bool:
        if names.key(heading) in kept or any(map(is_fraction, cells)):
            return False
        if not any(map(is_number, cells)) or (str(place + 1) in apart and not all(map(is_number, cells))):
            return bool(apart_keys & {names.key(heading), str(place + 1)})
        is_apart = names.key(heading) in apart_keys and not heading.isdecimal()
        return is_apart or names.heads_ids(heading) or names.heads_classes(heading)

    found = table.read(source, _USUAL, is_text)
    found.texts |= arrays.row_ids(source, found.values.shape)
    return found


def remove_ids(features: Table, keep: Collection[str] = ()) -> None:
    """Those that their values give away, once it is settled what a row is."""
    whole, count = features.whole_columns(), len(features.values)

    def is_id(place: int) -> bool:
        name, numbers = features.columns[place], features.whole(place)
        if name in keep or count < 5 or len(distinct := np.unique(numbers)) < 0.9 * count:
            return False
        is_odd_one = whole == [0] and table.is_unnamed(name) and len(features.columns) > 2
        is_ordered = (np.diff(numbers) > 0).all() or (len(distinct) == count and table.is_run(distinct))
        return names.heads_numbers(name) or (is_ordered and count >= _ENOUGH) or is_odd_one

    features.set_apart(list(filter(is_id, whole)))
    if not features.columns:
        raise InputError(f"{features.path}: no feature is left beside {names.some(list(features.texts))}.")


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
        features.order = features.columns
    limits.require(features.path, "values in a row", len(features.columns))


def remove_labels(features: Table, labels: list[str]) -> None:
    """Refuse a column that equals the labels, and set apart one that is another code of them."""
    keys = [names.key(label) for label in labels]
    _, first, classes = np.unique(keys, return_index=True, return_inverse=True)

    def is_code(column: np.ndarray) -> bool:
        return len(set(column[first])) == len(first) and np.array_equal(column[first][classes], column)

    def marks_one_class(column: np.ndarray) -> bool:
        return column[first].sum() == 1 == column.max() and np.array_equal(column[first][classes], column)

    if len(keys) >= 2 * len(first) > 4:
        is_steady = (features.values[first[classes[-64:]]] == features.values[-64:]).all(0)
        steady = {at: features.values[:, at] for at in np.flatnonzero(is_steady).tolist()}
        one_hot = [at for at in steady if marks_one_class(steady[at])]
        features.set_apart(
            [at for at in steady if is_code(steady[at])] + one_hot * (len(one_hot) >= len(first) - 1)
        )
    for name, cells in features.texts.items():
        spelt = [names.key(cell) for cell in cells]
        if spelt != keys and set(spelt) == set(keys) and not names.is_whole(keys[0]):
            row = next(row for row, key in enumerate(keys) if key != spelt[row])
            raise InputError(
                f"{features.path}: row {row + 1} has {cells[row]} in {name}, but the label {labels[row]}."
            )
        if spelt == keys:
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
    columns = [name for name in features.texts if name not in arrays.ROW_IDS or features.headed]
    return [f"Left out of {features.path}, as not features: {names.some(columns, 20)}."] * bool(columns)
