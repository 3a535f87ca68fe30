"""A dataset with one split, and the tuning split inside it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.errors import InputError
from bench.identity import digest

SPLIT_SEED = 0
HELD_OUT = 0.2


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labels count from 0 and index `embeddings`. The features stay in a file, which workers share."""

    name: str
    feature_name: str
    embedding_name: str
    split_name: str
    feature_file: Path
    row_digests: np.ndarray
    labels: np.ndarray
    embeddings: np.ndarray
    train_rows: np.ndarray
    test_seen_rows: np.ndarray
    test_unseen_rows: np.ndarray
    validation_classes: np.ndarray

    @property
    def features(self) -> np.ndarray:
        return np.load(self.feature_file, mmap_mode="r")

    @cached_property
    def feature_values(self) -> int:
        return self.features.size

    @cached_property
    def seen_classes(self) -> np.ndarray:
        return np.unique(self.labels[self.train_rows])

    @cached_property
    def unseen_classes(self) -> np.ndarray:
        return np.unique(self.labels[self.test_unseen_rows])

    @cached_property
    def digest(self) -> str:
        """Identifies everything that a run on this split reads, and nothing else."""
        parts = (self.train_rows, self.test_seen_rows, self.test_unseen_rows)
        return digest(
            *(column[rows] for rows in parts for column in (self.row_digests, self.labels)),
            self.embeddings[self.seen_classes],
            self.embeddings[self.unseen_classes],
        )

    @cached_property
    def tuning(self) -> "Dataset":
        """The training rows alone, split again: the validation classes play the unseen ones."""
        is_validation = np.isin(self.labels[self.train_rows], self.validation_classes)
        kept, held = hold_out(self.train_rows[~is_validation], self.labels)
        if not len(held):
            raise InputError(f"{self.name}: tuning needs a training class with at least two rows.")
        return replace(
            self, train_rows=kept, test_seen_rows=held, test_unseen_rows=self.train_rows[is_validation]
        )

    def statistics(self) -> dict[str, int]:
        return {
            "rows": len(self.labels),
            "feature_width": self.features.shape[1],
            "embedding_width": self.embeddings.shape[1],
            "seen_classes": len(self.seen_classes),
            "unseen_classes": len(self.unseen_classes),
            "validation_classes": len(self.validation_classes),
            "train_rows": len(self.train_rows),
            "test_seen_rows": len(self.test_seen_rows),
            "test_unseen_rows": len(self.test_unseen_rows),
        }


def hold_out(rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split `rows` into the kept ones and a seeded fifth of each class. A class of one row keeps it."""
    random, held = np.random.default_rng(SPLIT_SEED), np.zeros(len(rows), dtype=bool)
    classes = labels[rows]
    for label in np.unique(classes):
        members = random.permutation(np.flatnonzero(classes == label))
        held[members[: min(len(members) - 1, max(1, round(HELD_OUT * len(members))))]] = True
    return rows[~held], rows[held]
