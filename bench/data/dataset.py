"""A dataset with one split, and the tuning split inside it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.errors import InputError
from bench.identity import digest

SPLIT_SEED = 0
HELD_OUT = 0.2
_RESERVED_PART = 3  # a few-shot split tests on one row in three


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
    class_names: tuple[str, ...] = ()
    """One for each row of `embeddings`, or none."""
    shots: int = 0
    """Training rows of each unseen class: 0, except in a few-shot split."""

    @property
    def features(self) -> np.ndarray:
        return np.load(self.feature_file, mmap_mode="r")

    @cached_property
    def feature_values(self) -> int:
        return self.features.size

    @cached_property
    def seen_classes(self) -> np.ndarray:
        return np.setdiff1d(self.labels[self.train_rows], self.unseen_classes)

    @cached_property
    def unseen_classes(self) -> np.ndarray:
        return np.unique(self.labels[self.test_unseen_rows])

    @cached_property
    def classes(self) -> np.ndarray:
        """The order of a generalized classifier's scores: seen, then unseen."""
        return np.concatenate([self.seen_classes, self.unseen_classes])

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """The index in `classes` of each row's class."""
        position = np.zeros(len(self.embeddings), dtype=np.int64)
        position[self.classes] = np.arange(len(self.classes))
        return position[self.labels[rows]]

    def names_of(self, classes: np.ndarray) -> list[str]:
        """The classes' names or, if they have none, their numbers in the files."""
        return [self.class_names[label] if self.class_names else str(label + 1) for label in classes]

    @cached_property
    def training_digest(self) -> str:
        """Identifies what `fit` reads, and nothing else."""
        labels = self.labels[self.train_rows]
        return digest(self.row_digests[self.train_rows], labels, self.embeddings[np.unique(labels)])

    @cached_property
    def digest(self) -> str:
        """Identifies everything that a run on this split reads, and nothing else."""
        parts = (self.test_seen_rows, self.test_unseen_rows)
        return digest(
            self.training_digest,
            *(column[rows] for rows in parts for column in (self.row_digests, self.labels)),
            self.embeddings[self.unseen_classes],
        )

    @cached_property
    def tuning(self) -> "Dataset":
        """The seen classes' training rows alone, split again: the validation classes play the unseen ones."""
        rows = self.train_rows[np.isin(self.labels[self.train_rows], self.seen_classes)]
        is_validation = np.isin(self.labels[rows], self.validation_classes)
        kept, held = hold_out(rows[~is_validation], self.labels)
        if not len(held):
            raise InputError(f"{self.name}: tuning needs a training class with at least two rows.")
        novel = rows[is_validation]
        is_shot = _ranks(self.labels[novel]) < self.shots
        return replace(
            self,
            train_rows=np.concatenate([kept, novel[is_shot]]),
            test_seen_rows=held,
            test_unseen_rows=novel[~is_shot],
        )

    def most_shots(self) -> int:
        """The largest count that every unseen class, and every validation class, has the rows for."""
        unseen = np.bincount(self.labels[self.test_unseen_rows])[self.unseen_classes]
        validation = np.bincount(self.labels[self.train_rows])[self.validation_classes]
        return int(min((unseen - np.ceil(unseen / _RESERVED_PART)).min(), validation.min() - 1))

    def few_shot(self, shots: int) -> "Dataset":
        """Moves `shots` rows of each unseen class into training. The test rows are the same for any count."""
        if shots > self.most_shots():
            raise InputError(
                f"the classes of {self.name} are too small for more than {self.most_shots()} shots"
            )
        rows, labels = self.test_unseen_rows, self.labels[self.test_unseen_rows]
        past_reserve = _ranks(labels) - np.ceil(np.bincount(labels) / _RESERVED_PART)[labels]
        train = np.concatenate([self.train_rows, rows[(past_reserve >= 0) & (past_reserve < shots)]])
        return replace(self, train_rows=train, test_unseen_rows=rows[past_reserve < 0], shots=shots)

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
    sizes = np.bincount(labels[rows])[labels[rows]]
    held = _ranks(labels[rows]) < np.minimum(sizes - 1, np.maximum(1, np.round(HELD_OUT * sizes)))
    return rows[~held], rows[held]


def _ranks(labels: np.ndarray) -> np.ndarray:
    """Each row's place in a seeded shuffle of its class."""
    random, ranks = np.random.default_rng(SPLIT_SEED), np.empty_like(labels)
    for label in np.unique(labels):
        members = random.permutation(np.flatnonzero(labels == label))
        ranks[members] = np.arange(len(members))
    return ranks
