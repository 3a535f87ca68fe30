"""Reads the files of `bench predict`, with their columns in the model's order."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.data import classes, features, names
from bench.errors import InputError

log = logging.getLogger(__name__)


def rows(source: Path, columns: Sequence[str], width: int) -> np.ndarray:
    """`columns` are the model's, if they have names."""
    found = features.read_features(source, keep=frozenset(map(names.key, columns)))
    if found.doubtful:
        raise found.doubt()
    for note in features.left_out(found):
        log.warning(note)
    if columns and found.headed and not all(map(names.is_whole, found.columns)):
        return found.values[:, names.places(found.columns, columns, source)]
    features.turn(found, rows=found.values.shape[1] if len(found.values) == width else -1)
    return _as_wide(source, found.values, width)


def embeddings(source: Path, columns: Sequence[str], width: int) -> dict[str, np.ndarray]:
    """By class name."""
    options = [each for each in classes.readings(source) if each.is_named]
    if not options:
        raise InputError(f"{source}: no column names the classes. Start each row with its class.")
    wanted = set(map(names.key, columns))
    table = max(
        options, key=lambda x: (len(wanted & set(map(names.key, x.columns))), x.embeddings.shape[1] == width)
    )
    values = classes.checked(table, source).embeddings
    if columns and table.columns:
        values = values[:, names.places(table.columns, columns, source)]
    return dict(zip(table.names, _as_wide(source, values, width), strict=True))


def _as_wide(source: Path, values: np.ndarray, width: int) -> np.ndarray:
    if values.shape[1] != width:
        raise InputError(
            f"{source}: its rows have {values.shape[1]} values, but the model was trained on {width}."
        )
    return values
