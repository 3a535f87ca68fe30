"""A dataset with one split."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.identity import digest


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
    feature_columns: tuple[str, ...] = ()
    """The names of the features' values, if an imported table had them."""
    embedding_columns: tuple[str, ...] = ()
    shots: int = 0
    """Training rows of each unseen class: 0, except in a few-shot split."""

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """The columns that name it in the results."""
        return self.name, self.feature_name, self.embedding_name, self.split_name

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
