"""The final classifiers, trained on real seen and generated unseen rows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.engine.adam import Adam
from bench.engine.inputs import Task
from bench.engine.layers import Linear, Mlp, accelerate
from bench.engine.products import matmul

_BATCH = 256
_BETAS = (0.5, 0.999)


class FinalClassifier(nn.Module):
    """Scores rows of a method's own feature space."""

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__()
        self.sizes = (classes, width, rows)

    @classmethod
    def trained(cls, task: Task, features: Tensor, labels: Tensor) -> Self:
        classifier = cls(len(task.embeddings), features.shape[1], len(features)).to(features.device)
        classifier.fit(task, features, labels)
        accelerate(classifier, features.dtype)
        return classifier

    def fit(self, task: Task, features: Tensor, labels: Tensor) -> None:
        raise NotImplementedError


def _batches(rows: int, epochs: int, device: torch.device) -> Iterator[Tensor]:
    for _ in range(epochs):
        yield from torch.randperm(rows, device=device).tensor_split(math.ceil(rows / _BATCH))


class Softmax(FinalClassifier):
    """Linear softmax: Adam at 1e-3 for 25 epochs."""

    epochs = 25

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__(classes, width, rows)
        self.layer = Linear(width, classes)

    @torch.no_grad()
    def fit(self, task: Task, features: Tensor, labels: Tensor) -> None:
        adam = Adam([self], replace(task.compute, reference=False), 1e-3, _BETAS)
        (weight,), bias = self.layer.fast, self.layer.bias
        features = features.to(task.compute.dtype)
        targets = torch.eye(len(task.embeddings), device=features.device)
        for rows in _batches(len(features), self.epochs, features.device):
            # Cross-entropy's gradient by hand: a step is so small that autograd would cost as much again.
            batch, target = (
                features.index_select(0, rows),
                targets.index_select(0, labels.index_select(0, rows)),
            )
            error = weight.multiply(batch, transpose=True).add_(bias).softmax(1).sub_(target).div_(len(rows))
            adam.descend([matmul(error.to(batch.dtype).T, batch).to(bias.dtype), error.sum(0)])

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(features)


class Nearest(FinalClassifier):
    """Euclidean 1-NN. A class's score is minus the squared distance to its nearest row."""

    bank: Tensor
    counts: Tensor

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__(classes, width, rows)
        self.register_buffer("bank", torch.empty(rows, width))
        self.register_buffer("counts", torch.empty(classes, dtype=torch.long))

    def fit(self, task: Task, features: Tensor, labels: Tensor) -> None:
        torch.index_select(features, 0, labels.argsort(stable=True), out=self.bank)
        self.counts.copy_(labels.bincount(minlength=len(self.counts)))

    def forward(self, features: Tensor) -> Tensor:
        halves, counts = self.bank.norm(dim=1).square()[:, None] / 2, self.counts.tolist()
        scores = []
        for rows in features.split(256):
            closeness = matmul(self.bank, rows.T).sub_(halves)
            best = torch.stack([members.amax(0) for members in closeness.split(counts)], dim=1)
            scores.append(2 * best - rows.square().sum(1, keepdim=True))
        return torch.cat(scores)


class Adjusted(FinalClassifier):
    """Zero-shot logit adjustment (Chen et al. 2022): cosine logits against prototypes made from embeddings.

    Training adds each class's log prior to its logit, with the seen classes `seen_odds` times as likely
    together as the unseen ones. Scoring leaves the prior out, which undoes the bias towards seen classes.
    """

    epochs, hidden, temperature, seen_odds, synthetic = 30, 1024, 0.04, 100.0, 10
    prototypes: Tensor

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__(classes, width, rows)
        self.register_buffer("prototypes", torch.empty(classes, width))

    @torch.enable_grad()
    def fit(self, task: Task, features: Tensor, labels: Tensor) -> None:
        embeddings = F.normalize(task.embeddings - task.embeddings.mean(0))
        network = Mlp(embeddings.shape[1], self.hidden, features.shape[1]).to(features.device)
        adam = Adam([network], task.compute, 1e-3, _BETAS)
        prior = self.log_prior(labels.bincount(minlength=len(embeddings)), task.unseen)
        for rows in _batches(len(features), self.epochs, features.device):
            logits = F.normalize(features[rows]) @ F.normalize(network(embeddings)).T / self.temperature
            adam.minimise(F.cross_entropy(logits + prior, labels[rows]))
        self.prototypes.copy_(F.normalize(network(embeddings)).detach())

    def log_prior(self, counts: Tensor, unseen: Tensor) -> Tensor:
        group = torch.where(unseen, counts[unseen].sum(), counts[~unseen].sum() / self.seen_odds)
        return (counts / group).log()

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features) @ self.prototypes.T / self.temperature


CLASSIFIERS: dict[str, type[FinalClassifier]] = {"softmax": Softmax, "nearest": Nearest, "adjusted": Adjusted}
