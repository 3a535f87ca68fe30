"""Our strongest method: the Gaussian model with a learned kernel, blended with a classifier of the rows."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from bench.engine import Task, Trainer, TrainingSet
from bench.engine.inputs import CHUNK_ROWS
from bench.engine.linalg import ridge_factor, ridge_solve
from bench.engine.products import matmul
from bench.settings import Count, Positive, Weight
from methods.gaussian import Gaussian, GaussianSettings


@dataclass(frozen=True, kw_only=True)
class BlendSettings(GaussianSettings):
    sharpness: Positive | None = 0.2
    ridge: Positive | None = 0.1
    error_weight: Weight = 0.5
    learned: bool = True
    """Learn the embeddings' kernel, and score by cosine. Otherwise keep gaussian's kernel and likelihood."""
    dimension_penalty: Weight = 2.0
    """Weight of the mean square of the embedding dimensions' log weights."""
    likeness_penalty: Weight = 0.4
    """An unseen class's score loses this much of its embedding's highest cosine with a training class's."""
    kernel_weight: Weight = 3.0
    """Weight of the kernel classifier's votes, beside the means' scores of unit spread."""
    row_sharpness: Positive = 2.0
    """The rows' kernel is exp(row_sharpness * (cosine - 1)), after whitening."""
    row_ridge: Positive = 0.1
    """Ridge weight of the kernel classifier."""
    max_rows: Count = 6000
    """The most rows that the two kernels learn from, since the cost is cubic in them."""


class Blend(Gaussian[BlendSettings]):
    """Class means regressed through a learned kernel, plus the votes of a kernel ridge classifier."""

    name = "blend"
    defaults = BlendSettings()

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings, within = self.settings, self.describe(data)
        assert settings.ridge
        features, labels = data.balanced(settings.max_rows)
        self.share(within)
        self.regress(within, self.learn(features, labels, trainer) if settings.learned else settings.ridge)
        self.anchors = self.direction(features)
        self.spread = self.closeness(features, self.anchors, self.means).std(1).mean()
        targets = F.one_hot(labels, len(self.means)).to(features.dtype)
        self.dual = ridge_solve(self.similarity(self.anchors), settings.row_ridge, targets)

    def learn(self, features: Tensor, labels: Tensor, trainer: Trainer) -> Tensor:
        """Classify the rows by means that were each regressed without their own class. Returns the ridge."""
        settings, means = self.settings, self.whiten(self.means)
        products, overlaps = self.direction(features) @ means.T, means @ means.T
        unit, itself = means.norm(dim=1).mean().clamp_min(1e-8), torch.eye(len(means), device=means.device)
        logs = means.new_tensor([1, settings.ridge, 30]).log().requires_grad_()
        weights, cost = (means.new_zeros(shape).requires_grad_() for shape in (self.embeddings.shape[1], ()))
        lr = 0.1 if len(means) >= 20 else 0.0  # from fewer classes it learns their accidents
        adam = trainer.adam(logs, weights, cost, lr=lr, betas=(0.9, 0.999))
        for _ in range(60):
            sharper, ridge, temperature = logs.exp()
            self.stretch, self.length_cost = sharper.sqrt() * weights.exp(), 0.1 * cost / unit
            inverse = torch.cholesky_inverse(ridge_factor(self.kernel(self.embeddings), ridge))
            others = itself - inverse / inverse.diagonal()[:, None]
            lengths = (others @ overlaps * others).sum(1).clamp_min(1e-12).sqrt()
            scores = products @ others.T / lengths - self.length_cost * lengths
            loss = F.cross_entropy(temperature * scores, labels)
            adam.minimise(loss + settings.dimension_penalty * weights.square().mean())
        self.stretch, self.length_cost = self.stretch.detach(), self.length_cost.detach()
        return ridge.detach()

    def place(self, embeddings: Tensor) -> Tensor:
        return embeddings * self.stretch if self.settings.learned else embeddings

    def whiten(self, rows: Tensor) -> Tensor:
        return torch.linalg.solve_triangular(self.factor.T, rows, upper=True, left=False)

    def direction(self, features: Tensor) -> Tensor:
        return F.normalize(self.whiten(features - self.centre)).contiguous()

    def similarity(self, directions: Tensor) -> Tensor:
        return matmul(directions, self.anchors.T).sub_(1).mul_(self.settings.row_sharpness).exp_()

    def closeness(self, features: Tensor, directions: Tensor, means: Tensor) -> Tensor:
        if not self.settings.learned:
            return self.likelihood(features, means)
        means = self.whiten(means)
        return directions @ F.normalize(means).T - self.length_cost * means.norm(dim=1)

    def classify(self, features: Tensor, task: Task) -> Tensor:
        settings, directions = self.settings, self.direction(features)
        mixture = self.mixture(task.embeddings, task.unseen)
        votes = torch.cat([self.similarity(rows) @ self.dual for rows in directions.split(CHUNK_ROWS)])
        likeness = (F.normalize(task.embeddings) @ F.normalize(self.embeddings).T).amax(1) * task.unseen
        return (
            self.closeness(features, directions, mixture @ self.means) / self.spread
            + settings.kernel_weight * votes @ mixture.T
            - settings.likeness_penalty * likeness
        )
