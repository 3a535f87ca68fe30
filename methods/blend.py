"""Our strongest method: the Gaussian model, blended with a kernel classifier of the training rows."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from bench.engine import Task, Trainer, TrainingSet
from bench.engine.inputs import CHUNK_ROWS
from bench.engine.linalg import ridge_solve
from bench.engine.products import matmul
from bench.settings import Count, Positive, Weight
from methods.gaussian import Gaussian, GaussianSettings


@dataclass(frozen=True, kw_only=True)
class BlendSettings(GaussianSettings):
    sharpness: Positive | None = 0.1
    kernel_weight: Weight = 2.0
    """Weight of the kernel classifier's scores, beside likelihoods of unit spread."""
    row_sharpness: Positive = 2.0
    """The rows' kernel is exp(row_sharpness * (cosine - 1)), after whitening."""
    row_ridge: Positive = 0.1
    """Ridge weight of the kernel classifier."""
    max_rows: Count = 6000
    """The most rows that the kernel classifier keeps, since its cost is cubic in them."""


class Blend(Gaussian[BlendSettings]):
    """The Gaussian model plus kernel ridge class scores, carried to unseen classes by the same regression."""

    name = "blend"
    defaults = BlendSettings()

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        super().fit(data, trainer)
        self.spread = self.likelihood(data.features, self.means).std(1).mean()
        kept = balanced_order(data.labels)[: self.settings.max_rows]
        self.anchors = self.direction(data.features[kept])
        targets = F.one_hot(data.labels[kept], len(self.means)).to(self.anchors.dtype)
        self.dual = ridge_solve(self.similarity(self.anchors), self.settings.row_ridge, targets)

    def direction(self, features: Tensor) -> Tensor:
        whitened = torch.linalg.solve_triangular(
            self.factor.T, features - self.centre, upper=True, left=False
        )
        return F.normalize(whitened).contiguous()

    def similarity(self, directions: Tensor) -> Tensor:
        return matmul(directions, self.anchors.T).sub_(1).mul_(self.settings.row_sharpness).exp_()

    def classify(self, features: Tensor, task: Task) -> Tensor:
        votes = torch.cat(
            [self.similarity(self.direction(rows)) @ self.dual for rows in features.split(CHUNK_ROWS)]
        )
        gaussian = super().classify(features, task) / self.spread
        return gaussian + self.settings.kernel_weight * votes @ self.mixture(task).T


def balanced_order(labels: Tensor) -> Tensor:
    """Every class's first row, then every class's second, and so on."""
    by_class, counts = labels.argsort(stable=True), labels.bincount()
    ranks = torch.arange(len(labels), device=labels.device) - (counts.cumsum(0) - counts)[labels[by_class]]
    return by_class[ranks.argsort(stable=True)]
