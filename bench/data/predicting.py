"""Reads the files of `bench predict`, with their columns in the model's order."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.data import classes, features, names, table
from bench.errors import InputError

log = logging.getLogger(__name__)


def rows(source: Path, columns: Sequence[str], width: int) -> np.ndarray:
    """`columns` are the model's, if they have names."""
    found = features.read_features(source, keep=columns)
    if found.doubtful:
        raise found.doubt()
    features.turn(found, rows=found.values.shape[1] if len(found.values) == width else -1)
    if len(found.columns) > width:
        features.remove_ids(found, keep=columns)
    for note in features.left_out(found):
        log.warning(note)
    is_numbered = found.headed and all(map(names.is_whole, found.columns))
    if columns and found.headed and (not is_numbered or set(columns) <= set(found.columns)):
        return found.values[:, names.places(found.columns, columns, source)]
    if is_numbered and table.is_run(sorted(numbers := [int(names.key(name)) for name in found.columns])):
        return _as_wide(source, found.values[:, np.argsort(numbers)], width)
    return _as_wide(source, found.values, width)


def embeddings(source: Path, columns: Sequence[str], width: int) -> dict[str, np.ndarray]:
    """By class name."""
    options = [each for each in classes.readings(source) if each.is_named]
    if not options:
        raise InputError(f"{source}: no column names the classes. Start each row with its class.")
    wanted = set(map(names.key, columns))
    chosen = max(
        options, key=lambda x: (len(wanted & set(map(names.key, x.columns))), x.embeddings.shape[1] == width)
    )
    values = classes.checked(chosen, source).embeddings
    if columns and chosen.columns:
        values = values[:, names.places(chosen.columns, columns, source)]
    return dict(zip(chosen.names, _as_wide(source, values, width), strict=True))


def _as_wide(source: Path, values: np.ndarray, width: int) -> np.ndarray:
    if values.shape[1] != width:
        raise InputError(
            f"{source}: its rows have {values.shape[1]} values, but the model was trained on {width}."
        )
    return values
