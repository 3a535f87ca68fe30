"""The final classifiers, trained on real seen and generated unseen rows."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.engine.adam import Adam
from bench.engine.device import Compute
from bench.engine.graphs import repetitions
from bench.engine.inputs import Task, TrainingSet
from bench.engine.layers import Linear, Mlp
from bench.engine.linalg import gram, ridge_solve
from bench.engine.products import matmul

type Level = float | None
"""A classifier's one choice: its length of training, or its shrinkage. None if it has no choice."""

BATCH = 256
_BETAS = (0.5, 0.999)


class FinalClassifier(nn.Module):
    """Scores rows of a method's own feature space."""

    default: ClassVar[Level] = None
    """The level where nothing has chosen one."""

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__()
        self.sizes = (classes, width, rows)

    @classmethod
    def levels(cls, rows: int) -> Sequence[Level]:
        """The candidates for so many training rows, in ascending order."""
        return [cls.default]

    @classmethod
    def at_levels(cls, task: Task, features: Tensor, labels: Tensor, levels: Sequence[Level]) -> list[Self]:
        """A classifier at each of the ascending `levels`. They share one training."""
        classifier = cls(len(task.embeddings), features.shape[1], len(features)).to(features.device)
        pauses = enumerate(classifier.fit(task, features, labels, levels), 1)
        return [classifier if count == len(levels) else copy.deepcopy(classifier) for count, _ in pauses]

    @classmethod
    def trained(cls, task: Task, features: Tensor, labels: Tensor, level: Level = None) -> Self:
        (classifier,) = cls.at_levels(task, features, labels, [level or cls.default])
        return classifier

    def fit(self, task: Task, features: Tensor, labels: Tensor, levels: Sequence[Level]) -> Iterator[None]:
        """Pause at each level."""
        raise NotImplementedError


def _batches(order: Tensor, batch: int = BATCH) -> Sequence[Tensor]:
    return order.tensor_split(math.ceil(len(order) / batch))


class Softmax(FinalClassifier):
    """The papers' linear softmax, with Adam at 1e-3. Its level is its epochs."""

    default, lr = 25, 1e-3

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__(classes, width, rows)
        self.layer = Linear(width, classes)

    @classmethod
    def levels(cls, rows: int) -> Sequence[Level]:
        """Up to 50 epochs and, where an epoch is a few steps, on to 1,000 steps."""
        epochs = (1, 2, 3, 4, 6, 8, 12, 18, 25, 35, 50, 70, 100, 140, 200, 280, 400)
        return [each for each in epochs if each <= max(50, 1000 / math.ceil(rows / BATCH))]

    def rounds(self, labels: Tensor) -> Iterator[tuple[int, Tensor]]:
        """Without end: the level that a round reaches, and its rows in order. All have as many rows."""
        for epoch in itertools.count(1):
            yield epoch, torch.randperm(len(labels), device=labels.device)

    @torch.no_grad()
    def fit(self, task: Task, features: Tensor, labels: Tensor, levels: Sequence[Level]) -> Iterator[None]:
        adam = Adam([self], replace(task.compute, reference=False), self.lr, _BETAS)
        (weight,), bias = self.layer.fast, self.layer.bias
        features, order = features.to(task.compute.dtype), labels.new_empty(0)

        def one_round() -> None:
            answers, less = labels.index_select(0, order)[:, None], bias.new_full((BATCH, 1), -1)
            for rows, targets in zip(_batches(order), _batches(answers), strict=True):
                # Cross-entropy's gradient by hand: a step is so small that autograd would double it.
                batch = features.index_select(0, rows)
                error = weight.multiply(batch, transpose=True).add_(bias).softmax(1)
                error.scatter_add_(1, targets, less).div_(len(rows))
                weight.factors, bias.grad = [(error.to(batch.dtype), batch)], error.sum(0)
                adam.step()
            weight.factors = bias.grad = None

        reached, rounds, training = 0, self.rounds(labels), repetitions(one_round, features.device)
        for level in levels:
            while reached < (level or 0):
                reached, drawn = next(rounds)
                order.resize_as_(drawn).copy_(drawn)
                next(training)
            yield

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, self.layer.weights[0], self.layer.bias)


class Standardiser(nn.Module):
    """Centres rows, and gives them a mean squared length of `length`². It keeps their shape."""

    centre: Tensor
    unit: Tensor

    def __init__(self, width: int, length: float = 1.0) -> None:
        super().__init__()
        self.length = length
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("unit", torch.ones(()))

    def fit(self, rows: Tensor) -> Tensor:
        variance, mean = torch.var_mean(rows, 0, correction=0)
        self.centre.copy_(mean)
        self.unit.copy_(torch.where(variance.any(), variance.sum().sqrt() / self.length, 1))
        return self(rows)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.centre).div_(self.unit)


class Balanced(Softmax):
    """A softmax on centred, rescaled rows, whose batches draw every class equally. Its level is its steps."""

    default, lr = 200, 5e-3

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__(classes, width, rows)
        self.standardiser = Standardiser(width, length=10)
        nn.init.zeros_(self.layer.weights[0])

    @classmethod
    def levels(cls, rows: int) -> Sequence[Level]:
        return (50, 100, 200, 400)

    def rounds(self, labels: Tensor) -> Iterator[tuple[int, Tensor]]:
        by_class, sizes, steps = labels.argsort(stable=True), labels.bincount(), 50
        for reached in itertools.count(steps, steps):
            classes = torch.randint(len(sizes), (steps * BATCH,), device=labels.device)
            places = torch.randint_like(classes, 1 << 40) % sizes[classes]
            yield reached, by_class[(sizes.cumsum(0) - sizes)[classes] + places]

    def fit(self, task: Task, features: Tensor, labels: Tensor, levels: Sequence[Level]) -> Iterator[None]:
        return super().fit(task, self.standardiser.fit(features), labels, levels)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(self.standardiser(features))


class Discriminant(FinalClassifier):
    """Linear discriminant. Its level is added to the covariance's diagonal, in mean variances."""

    default = 1
    directions: Tensor
    offsets: Tensor

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__(classes, width, rows)
        self.standardiser = Standardiser(width)
        self.register_buffer("directions", torch.empty(width, classes))
        self.register_buffer("offsets", torch.empty(classes))

    @classmethod
    def levels(cls, rows: int) -> Sequence[Level]:
        return (0.1, 0.3, 1, 3, 10)

    def fit(self, task: Task, features: Tensor, labels: Tensor, levels: Sequence[Level]) -> Iterator[None]:
        rows = self.standardiser.fit(features)
        means = TrainingSet(rows, labels, task.embeddings).prototypes()
        covariance = gram(rows.sub_(means[labels])) / len(rows)
        variance = covariance.diagonal().mean().clamp_min(1e-6 / rows.shape[1])
        for level in levels:
            self.directions.copy_(ridge_solve(covariance, (level or 0) * variance, means.T))
            self.offsets.copy_(-(means.T * self.directions).sum(0) / 2)
            yield

    def forward(self, features: Tensor) -> Tensor:
        return self.standardiser(features) @ self.directions + self.offsets


class Nearest(FinalClassifier):
    """Euclidean 1-NN. A class's score is minus the squared distance to its nearest row."""

    bank: Tensor
    counts: Tensor

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__(classes, width, rows)
        self.register_buffer("bank", torch.empty(rows, width))
        self.register_buffer("counts", torch.empty(classes, dtype=torch.long))

    def fit(self, task: Task, features: Tensor, labels: Tensor, levels: Sequence[Level]) -> Iterator[None]:
        torch.index_select(features, 0, labels.argsort(stable=True), out=self.bank)
        self.counts.copy_(labels.bincount(minlength=len(self.counts)))
        yield

    def forward(self, features: Tensor) -> Tensor:
        halves, counts = self.bank.norm(dim=1).square()[:, None] / 2, self.counts.tolist()
        scores = []
        for rows in features.split(256):
            closeness = matmul(self.bank, rows.T).sub_(halves)
            best = torch.stack([members.amax(0) for members in closeness.split(counts)], dim=1)
            scores.append(2 * best - rows.square().sum(1, keepdim=True))
        return torch.cat(scores)


def cosine_logits(features: Tensor, prototypes: Tensor) -> Tensor:
    """The prototypes have unit length."""
    return F.normalize(features) @ prototypes.T / 0.04


@torch.enable_grad()
def learn_prototypes(
    data: TrainingSet,
    offsets: Callable[[Tensor, Tensor], Tensor],
    rates: Sequence[float],
    hidden: int,
    batch: int,
    compute: Compute,
) -> Tensor:
    """Train an MLP from embeddings to prototypes, for an epoch at each of the learning `rates`.

    The loss is the cross-entropy of the cosine logits plus `offsets(logits, labels)`, a replayable function.
    """
    features, labels, embeddings = data.features, data.labels, data.embeddings
    network = Mlp(embeddings.shape[1], hidden, features.shape[1]).to(features.device)
    rate, order = features.new_zeros(()), torch.empty_like(labels)
    adam = Adam([network], replace(compute, reference=False), rates[0], _BETAS)
    adam.lr = rate

    def epoch() -> None:
        for rows in _batches(order, batch):
            logits = cosine_logits(features[rows], F.normalize(network(embeddings)))
            adam.minimise(F.cross_entropy(logits + offsets(logits.detach(), labels[rows]), labels[rows]))

    training = repetitions(epoch, features.device)
    for value in rates:
        rate.fill_(value)
        torch.randperm(len(order), out=order)
        next(training)
    return F.normalize(network(embeddings)).detach()


class Adjusted(FinalClassifier):
    """Zero-shot logit adjustment (Chen et al. 2022): cosine logits against prototypes made from embeddings.

    Training adds each class's log prior to its logit, with the seen classes `seen_odds` times as likely
    together as the unseen ones. Scoring leaves the prior out, which undoes the bias towards seen classes.
    """

    epochs, hidden, seen_odds, synthetic = 30, 1024, 100.0, 10
    prototypes: Tensor

    def __init__(self, classes: int, width: int, rows: int) -> None:
        super().__init__(classes, width, rows)
        self.register_buffer("prototypes", torch.empty(classes, width))

    def fit(self, task: Task, features: Tensor, labels: Tensor, levels: Sequence[Level]) -> Iterator[None]:
        data = TrainingSet(features, labels, F.normalize(task.embeddings - task.embeddings.mean(0)))
        prior = self.log_prior(labels.bincount(minlength=len(task.embeddings)), task.unseen)
        rates = [1e-3] * self.epochs
        self.prototypes.copy_(
            learn_prototypes(data, lambda *_: prior, rates, self.hidden, BATCH, task.compute)
        )
        yield

    def log_prior(self, counts: Tensor, unseen: Tensor) -> Tensor:
        group = torch.where(unseen, counts[unseen].sum(), counts[~unseen].sum() / self.seen_odds)
        return (counts / group).log()

    def forward(self, features: Tensor) -> Tensor:
        return cosine_logits(features, self.prototypes)


CLASSIFIERS: dict[str, type[FinalClassifier]] = {
    "softmax": Softmax,
    "balanced": Balanced,
    "discriminant": Discriminant,
    "nearest": Nearest,
    "adjusted": Adjusted,
}
