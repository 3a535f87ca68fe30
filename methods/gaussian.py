"""Our closed-form baseline: a Gaussian for each class, with means regressed from the embeddings."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from bench import Method
from bench.engine import Task, Trainer, TrainingSet
from bench.engine.linalg import gram, ridge_factor
from bench.settings import Positive, Settings, Weight


@dataclass(frozen=True, kw_only=True)
class GaussianSettings(Settings):
    scaling: Literal["minmax", "sqrt", "none"] = "sqrt"
    centre_embeddings: bool = True
    sharpness: Positive | None = None
    """Gamma of the embeddings' RBF kernel. None, here and below, chooses it on validation."""
    ridge: Positive | None = None
    """Ridge weight of the regression from embeddings to class means."""
    shrinkage: Positive | None = None
    """Added to the covariance's diagonal, in units of the mean within-class variance."""
    error_weight: Weight = 1.0
    """Weight of the regression's leave-one-class-out errors in the covariance."""


class Gaussian[S: GaussianSettings](Method[S]):
    """Gaussians with one shared covariance, whose means are a kernel ridge regression on the embeddings."""

    name = "gaussian"
    defaults = GaussianSettings()

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings, prototypes = self.settings, data.prototypes()
        assert settings.ridge and settings.shrinkage
        self.embeddings, self.centre = data.embeddings, prototypes.mean(0)
        self.means = prototypes - self.centre
        self.inverse = torch.cholesky_inverse(ridge_factor(self.kernel(data.embeddings), settings.ridge))
        # Kernel ridge's leave-one-out errors, in closed form: how wrong an unseen class's mean will be.
        errors = self.inverse @ self.means / self.inverse.diagonal()[:, None]
        within = gram(data.features - prototypes[data.labels]) / len(data)
        covariance = within + settings.error_weight * gram(errors) / len(errors)
        self.factor = ridge_factor(covariance, settings.shrinkage * within.diagonal().mean().clamp_min(1e-8))

    def kernel(self, embeddings: Tensor) -> Tensor:
        assert self.settings.sharpness
        return torch.exp(-self.settings.sharpness * torch.cdist(embeddings, self.embeddings).square())

    def mixture(self, task: Task) -> Tensor:
        """Each of the task's classes as weights on the training classes. A training class is itself."""
        weights = self.kernel(task.embeddings) @ self.inverse
        seen = int((~task.unseen).sum())
        weights[:seen] = torch.eye(seen, len(self.means), device=weights.device)
        return weights

    def likelihood(self, features: Tensor, means: Tensor) -> Tensor:
        """Log likelihoods, less the term that all classes share."""
        directions = torch.cholesky_solve(means.T, self.factor)
        return (features - self.centre) @ directions - (means.T * directions).sum(0) / 2

    def classify(self, features: Tensor, task: Task) -> Tensor:
        return self.likelihood(features, self.mixture(task) @ self.means)

    def generate(self, embeddings: Tensor) -> Tensor:
        means = self.centre + self.kernel(embeddings) @ self.inverse @ self.means
        return means + torch.randn_like(means) @ self.factor.T
