"""The held-out rows that a transductive method may see, and what it is told of them."""

from dataclasses import dataclass

import numpy as np

from bench.data.dataset import Dataset
from bench.identity import digest


@dataclass(frozen=True)
class Unlabelled:
    rows: np.ndarray
    shares: np.ndarray
    """One for each of `Dataset.classes`."""
    digest: str


def unlabelled(split: Dataset, pool: str) -> Unlabelled:
    seen, rows = len(split.seen_classes), split.test_unseen_rows
    if pool == "unseen":
        shares = np.bincount(split.positions(rows), minlength=len(split.classes)).astype(float)
    else:
        # No size is told. The seen and the unseen classes each get half, shared equally among them.
        rows, unseen = np.append(split.test_seen_rows, rows), len(split.unseen_classes)
        shares = np.repeat([bool(len(split.test_seen_rows)) / seen, 1 / unseen], [seen, unseen])
    # Files list their rows by class. An order by each row's digest says nothing of that.
    rows, shares = rows[split.row_digests[rows].argsort()], (shares / shares.sum()).astype(np.float32)
    return Unlabelled(rows, shares, digest(split.row_digests[rows], shares, split.embeddings[split.classes]))
