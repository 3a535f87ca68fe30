"""Random features of CUB's shape, for timing a step when no benchmark is at hand. Never for results."""

import numpy as np

from bench.data.cache import cached_rows
from bench.data.dataset import Dataset

_ROWS, _FEATURES, _EMBEDDING, _CLASSES, _SEEN = 4000, 2048, 312, 200, 150


def load() -> Dataset:
    random, labels = np.random.default_rng(0), np.arange(_ROWS) % _CLASSES
    embeddings = random.random((_CLASSES, _EMBEDDING), dtype=np.float32)
    stored = cached_rows(
        f"stand-in-{_ROWS}", lambda: (random.random((_ROWS, _FEATURES), dtype=np.float32), labels)
    )
    seen, unseen = np.flatnonzero(labels < _SEEN), np.flatnonzero(labels >= _SEEN)  # the latter are the pool
    return Dataset(
        "CUB", "random", "random", "proposed", *stored, embeddings, seen, seen[:0], unseen, seen[:0]
    )
