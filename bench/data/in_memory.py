"""A dataset from arrays."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bench import limits
from bench.data import arrays, classes, names, soundness, splits
from bench.data.cache import cached_rows
from bench.data.classes import Classes
from bench.data.dataset import Dataset
from bench.errors import InputError
from bench.identity import digest


def make_dataset(
    name: str,
    features: ArrayLike,
    labels: ArrayLike,
    embeddings: ArrayLike | Mapping[Any, ArrayLike],
    unseen: Iterable[object],
    *,
    feature_name: str = "features",
    embedding_name: str = "att",
) -> Dataset:
    """Split as `bench data import` would split it.

    `embeddings` is a mapping or a DataFrame by class, or a matrix whose rows the labels number from 0.
    """
    source, given = Path(name), arrays.strings(Path(name), np.asarray(labels))
    if isinstance(embeddings, Mapping):
        frame = pd.DataFrame(_numbers(source, "embeddings", list(embeddings.values())), list(embeddings))
    else:
        frame = pd.DataFrame(
            _numbers(source, "embeddings", embeddings), getattr(embeddings, "axes", [None])[0]
        )
    table = Classes([names.tidy(str(each)) for each in frame.index], [], frame.to_numpy())
    table = classes.choose([table], dict.fromkeys(given), Path("the embeddings"), name)
    table = table.take(table.in_label_order(table.places[names.key(each)] for each in set(given)))
    rows, numbered = (
        _numbers(source, "features", features),
        np.array([table.places[names.key(x)] for x in given]),
    )
    if len(rows) != len(given):
        raise InputError(f"{name}: {len(given):,} labels, but {len(rows):,} rows of features.")
    file, digests, _ = cached_rows(digest(rows), lambda: (rows, numbered))
    parts = splits.proposed(
        numbered,
        digests,
        classes.named(table, [str(each) for each in ([unseen] if isinstance(unseen, str) else unseen)]),
    )
    columns = [each for each in getattr(features, "columns", ()) if isinstance(each, str)]
    return Dataset(
        *(name, feature_name, embedding_name, "proposed"),
        *(file, digests, numbered, table.embeddings),
        *parts,
        splits.drawn_classes(np.unique(numbered[parts[0]])),
        tuple(table.names),
        tuple(columns) if len(columns) == rows.shape[1] else (),
    )


def _numbers(source: Path, what: str, values: Any) -> np.ndarray:
    try:
        matrix = np.asarray(values, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: the {what} are not a table of numbers ({error}).") from error
    limits.require_shape(source, matrix.shape)
    soundness.require_magnitude(source, what, matrix := arrays.finite_rows(source, what, matrix))
    return matrix
