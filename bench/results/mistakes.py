"""Which classes a cell gets wrong, and what it takes them for, over all its seeds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench.protocol.predictions import Predictions

PAIRS = 20
"""The confusions kept for each cell."""


@dataclass
class Mistakes:
    counts: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Rows, by their class and their predicted class."""
    names: list[str] = field(default_factory=list)
    unseen: set[int] = field(default_factory=set)
    seeds: int = 0

    def add(self, predictions: Predictions, names: list[str]) -> None:
        self.counts.update(zip(predictions.labels.tolist(), predictions.guesses.tolist(), strict=True))
        self.unseen.update(np.unique(predictions.labels[predictions.is_unseen]).tolist())
        self.names, self.seeds = names, self.seeds + 1

    def classes(self) -> Iterator[dict[str, Any]]:
        for label, size in sorted(self._sizes().items()):
            yield {
                "class": self.names[label],
                "group": "unseen" if label in self.unseen else "seen",
                "rows": size // self.seeds,
                "accuracy": round(100 * self.counts[label, label] / size, 2),
            }

    def confusions(self) -> Iterator[dict[str, Any]]:
        """The pairs with the most rows. A share is of the first class's rows, in percent."""
        sizes, wrong = self._sizes(), sorted(pair for pair in self.counts if pair[0] != pair[1])
        for label, guess in sorted(wrong, key=lambda pair: -self.counts[pair])[:PAIRS]:
            share = round(100 * self.counts[label, guess] / sizes[label], 2)
            yield {"class": self.names[label], "taken_for": self.names[guess], "share": share}

    def _sizes(self) -> Counter[int]:
        sizes: Counter[int] = Counter()
        for (label, _), count in self.counts.items():
            sizes[label] += count
        return sizes
