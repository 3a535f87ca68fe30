"""What a classifier says of each held-out row. Every metric is a function of this. Imports no PyTorch."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bench.data.dataset import Dataset

ZSL, GZSL = "zsl", "gzsl"
"""The tasks: telling apart the unseen classes alone, or all classes."""


def rows_of(split: Dataset, task: str) -> np.ndarray:
    return split.test_unseen_rows if task == ZSL else np.append(split.test_seen_rows, split.test_unseen_rows)


def tasks_of(split: Dataset) -> list[str]:
    return [ZSL, GZSL] if len(split.test_seen_rows) else [ZSL]


@dataclass(frozen=True)
class Predictions:
    """One entry for each of a task's rows. Classes are the dataset's labels."""

    labels: np.ndarray
    is_unseen: np.ndarray
    unseen: np.ndarray
    """The best unseen class."""
    seen: np.ndarray | None = None
    """The best seen class. None in conventional ZSL, as is the margin."""
    margin: np.ndarray | None = None
    """The best seen score less the best unseen one. Below 0, the prediction is the unseen class."""

    @classmethod
    def of(cls, scores: np.ndarray, split: Dataset, task: str) -> Self:
        """From a score for each of the task's rows and classes."""
        labels, count = split.labels[rows_of(split, task)], len(split.seen_classes) * (task == GZSL)
        seen, unseen = scores[:, :count], scores[:, count:]
        common = labels, np.isin(labels, split.unseen_classes), split.unseen_classes[unseen.argmax(1)]
        if task == ZSL:
            return cls(*common)
        return cls(*common, split.seen_classes[seen.argmax(1)], (seen.max(1) - unseen.max(1)).astype("f4"))

    @property
    def guesses(self) -> np.ndarray:
        if self.margin is None or self.seen is None:
            return self.unseen
        return np.where(self.margin < 0, self.unseen, self.seen)

    def less(self, bias: float) -> Self:
        """With `bias` taken from the seen classes' scores."""
        return self if self.margin is None else replace(self, margin=self.margin - np.float32(bias))


type ByClassifier = Mapping[tuple[str, str], Predictions]
"""By classifier and task."""


def packed(predictions: ByClassifier, dataset: Dataset) -> bytes:
    """As the .npz file that docs/running.md describes."""
    rows = rows_of(dataset, GZSL)
    arrays = {
        "rows": rows.astype("i4"),
        "labels": dataset.labels[rows].astype("i4"),
        "is_unseen": np.isin(dataset.labels[rows], dataset.unseen_classes),
        "classes": np.array(dataset.names_of(np.arange(len(dataset.embeddings)))),
    }
    for (classifier, task), each in predictions.items():
        arrays[f"{classifier}_{'conventional' if task == ZSL else 'unseen'}"] = each.unseen.astype("i4")
        if each.seen is not None and each.margin is not None:
            arrays |= {f"{classifier}_seen": each.seen.astype("i4"), f"{classifier}_margin": each.margin}
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def unpacked(content: bytes) -> tuple[ByClassifier, list[str]]:
    """With the classes' names. The last predictions are those that a leaderboard goes by."""
    arrays, found = dict(np.load(io.BytesIO(content), allow_pickle=False)), {}
    labels, is_unseen = arrays["labels"], arrays["is_unseen"]
    for classifier in (each for each in ("native", "calibrated") if f"{each}_conventional" in arrays):
        conventional = arrays[f"{classifier}_conventional"]
        found[classifier, ZSL] = Predictions(labels[is_unseen], is_unseen[is_unseen], conventional)
        if not is_unseen.all():
            parts = (arrays[f"{classifier}_{part}"] for part in ("unseen", "seen", "margin"))
            found[classifier, GZSL] = Predictions(labels, is_unseen, *parts)
    return found, arrays["classes"].tolist()
