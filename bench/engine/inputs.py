"""What a method is given: its sizes, its training rows, and the classes to tell apart."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from bench.engine.device import Compute

CHUNK_ROWS = 2048
"""Rows passed through a network at once after training, which bounds the memory of its hidden layers."""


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
class TrainingSet:
    """The training rows, on the device. Labels count from 0 and index `embeddings`."""

    features: Tensor
    labels: Tensor
    embeddings: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def sample(self, size: int) -> Batch:
        """Rows drawn uniformly, with replacement."""
        rows = torch.randint(len(self), (size,), device=self.labels.device)
        labels = self.labels.index_select(0, rows)
        return Batch(
            self.features.index_select(0, rows), labels, self.embeddings.index_select(0, labels), rows
        )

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
        wanted = self.unseen.nonzero()[:, 0].repeat_interleave(self.synthetic)
        parts += [(method.generate(self.embeddings[labels]), labels) for labels in wanted.split(CHUNK_ROWS)]
        return torch.cat([rows for rows, _ in parts]), torch.cat([labels for _, labels in parts])
