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
        assert self.settings.ridge
        self.regress(self.describe(data), self.settings.ridge)

    def describe(self, data: TrainingSet) -> Tensor:
        """Keep the training classes' means, and return the covariance within classes."""
        prototypes = data.prototypes()
        self.embeddings, self.centre = data.embeddings, prototypes.mean(0)
        self.means = prototypes - self.centre
        return gram(data.features - prototypes[data.labels]) / len(data)

    def regress(self, within: Tensor, ridge: Tensor | float) -> None:
        self.inverse = torch.cholesky_inverse(ridge_factor(self.kernel(self.embeddings), ridge))
        # Kernel ridge's leave-one-out errors, in closed form: how wrong an unseen class's mean will be.
        errors = self.inverse @ self.means / self.inverse.diagonal()[:, None]
        self.share(within, self.settings.error_weight * gram(errors) / len(errors))

    def share(self, within: Tensor, more: Tensor | float = 0) -> None:
        """Give every class this covariance, shrunk."""
        assert self.settings.shrinkage
        # The floor is for classes of one row, which have no variance of their own.
        variance = within.diagonal().mean().clamp_min(1e-2 * self.means.square().mean() + 1e-8)
        self.factor = ridge_factor(within + more, self.settings.shrinkage * variance)

    def place(self, embeddings: Tensor) -> Tensor:
        """In the space where the kernel measures distance."""
        return embeddings

    def kernel(self, embeddings: Tensor) -> Tensor:
        assert self.settings.sharpness
        distances = torch.cdist(self.place(embeddings), self.place(self.embeddings))
        return torch.exp(-self.settings.sharpness * distances.square())

    def mixture(self, embeddings: Tensor, unseen: Tensor) -> Tensor:
        """Each class as weights on the training classes. The seen ones come first, and each is itself."""
        itself = torch.eye(len(embeddings), len(self.means), device=embeddings.device)
        return torch.where(unseen[:, None], self.kernel(embeddings) @ self.inverse, itself)

    def class_means(self, embeddings: Tensor, unseen: Tensor) -> Tensor:
        """Less the centre."""
        return self.mixture(embeddings, unseen) @ self.means

    def likelihood(self, features: Tensor, means: Tensor) -> Tensor:
        """Log likelihoods, less the term that all classes share."""
        directions = torch.cholesky_solve(means.T, self.factor)
        return (features - self.centre) @ directions - (means.T * directions).sum(0) / 2

    def classify(self, features: Tensor, task: Task) -> Tensor:
        return self.likelihood(features, self.class_means(task.embeddings, task.unseen))

    def generate(self, embeddings: Tensor) -> Tensor:
        means = self.centre + self.class_means(
            embeddings, embeddings.new_ones(len(embeddings), dtype=torch.bool)
        )
        return means + torch.randn_like(means) @ self.factor.T
