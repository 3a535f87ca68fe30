"""What a method is given: its sizes, its training rows, and the classes to tell apart."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from bench.engine.device import Compute

CHUNK_ROWS = 2048
"""Rows passed through a network at once after training, which bounds the memory of its hidden layers."""
GENERATOR_WORTH = 8
"""In a few-shot class, all the generated rows together weigh as much as this many real ones."""


class Shape(NamedTuple):
    features: int
    embedding: int
    classes: int
    """The number of training classes."""


class Batch(NamedTuple):
    features: Tensor
    labels: Tensor
    embeddings: Tensor
    """Each row's class embedding."""
    rows: Tensor
    """Each row's index in the training set."""


@dataclass(frozen=True)
class Pool:
    """What only a transductive method gets: rows without labels, and every class's embedding."""

    features: Tensor
    embeddings: Tensor
    """The seen classes', then the unseen ones'."""
    unseen: Tensor
    shares: Tensor
    """Each class's share of the rows, as far as the method is told. They add up to 1."""

    def sample(self, size: int) -> Tensor:
        """Rows drawn uniformly, with replacement."""
        rows = torch.randint(len(self.features), (size,), device=self.features.device)
        return self.features.index_select(0, rows)

    def sample_embeddings(self, size: int) -> Tensor:
        """Of classes drawn by their shares."""
        bounds = self.shares.cumsum(0)[:-1]
        classes = torch.bucketize(torch.rand(size, device=bounds.device), bounds, right=True)
        return self.embeddings.index_select(0, classes)


@dataclass(frozen=True)
class TrainingSet:
    """The training rows, on the device. Labels count from 0 and index `embeddings`."""

    features: Tensor
    labels: Tensor
    embeddings: Tensor
    pool: Pool | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def sample(self, size: int) -> Batch:
        """Rows drawn uniformly, with replacement."""
        rows = torch.randint(len(self), (size,), device=self.labels.device)
        labels = self.labels.index_select(0, rows)
        return Batch(
            self.features.index_select(0, rows), labels, self.embeddings.index_select(0, labels), rows
        )

    def balanced(self, size: int) -> tuple[Tensor, Tensor]:
        """At most `size` rows and their labels: each class's first, then each one's second, and so on."""
        by_class, counts = self.labels.argsort(stable=True), self.labels.bincount()
        starts = (counts.cumsum(0) - counts)[self.labels[by_class]]
        rows = by_class[(torch.arange(len(self), device=starts.device) - starts).argsort(stable=True)][:size]
        return self.features[rows], self.labels[rows]

    def prototypes(self) -> Tensor:
        """Each class's mean row."""
        # A product, because a scattered sum on CUDA adds in a different order each time.
        members = torch.arange(len(self.embeddings), device=self.labels.device)[:, None] == self.labels
        return members.to(self.features.dtype) @ self.features / members.sum(1, keepdim=True)


class RowSource(Protocol):
    def generate(self, embeddings: Tensor) -> Tensor: ...

    def real_rows(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]: ...


@dataclass(frozen=True)
class Task:
    """The classes to tell apart. In generalized ZSL the training classes come first, in their own order."""

    embeddings: Tensor
    unseen: Tensor
    """True for each class that has no training rows or, in a few-shot split, only a few."""
    real: tuple[Tensor, Tensor] | None
    """The training rows of these classes, with labels that index `embeddings`."""
    synthetic: int
    compute: Compute

    @torch.no_grad()
    def rows(self, method: RowSource) -> tuple[Tensor, Tensor]:
        """A final classifier's training rows and labels: the real ones, then the generated ones."""
        parts = [method.real_rows(*self.real)] if self.real else []
        counts = self.unseen * self.synthetic
        if self.real and (shots := self.real[1].bincount(minlength=len(counts)) * self.unseen).any():
            counts = (counts * GENERATOR_WORTH / (shots + GENERATOR_WORTH)).ceil().long()
            parts = [_repeated(*parts[0], torch.maximum(self.unseen * self.synthetic - counts, shots))]
        wanted = torch.repeat_interleave(counts)
        parts += [(method.generate(self.embeddings[labels]), labels) for labels in wanted.split(CHUNK_ROWS)]
        return torch.cat([rows for rows, _ in parts]), torch.cat([labels for _, labels in parts])


def _repeated(rows: Tensor, labels: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Cycles through each class's rows until it has its count. A count of 0 leaves the class as it is."""
    sizes = labels.bincount(minlength=len(counts))
    counts = torch.where(counts > 0, counts, sizes)
    classes = torch.repeat_interleave(counts)
    places = torch.arange(len(classes), device=labels.device) - (counts.cumsum(0) - counts)[classes]
    picked = labels.argsort(stable=True)[(sizes.cumsum(0) - sizes)[classes] + places % sizes[classes]]
    return rows[picked], classes
