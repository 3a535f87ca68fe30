"""Random features of CUB's shape, for timing a step when no benchmark is at hand. Never for results."""

import numpy as np

from bench.data.cache import cached_rows
from bench.data.dataset import Dataset

_ROWS, _FEATURES, _EMBEDDING, _SEEN = 3000, 2048, 312, 150


def load() -> Dataset:
    random, rows = np.random.default_rng(0), np.arange(_ROWS)
    embeddings = random.random((_SEEN, _EMBEDDING), dtype=np.float32)
    stored = cached_rows(
        "stand-in", lambda: (random.random((_ROWS, _FEATURES), dtype=np.float32), rows % _SEEN)
    )
    return Dataset(
        "CUB", "random", "random", "proposed", *stored, embeddings, rows, rows[:0], rows[:0], rows[:0]
    )
