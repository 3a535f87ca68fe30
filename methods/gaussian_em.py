"""Our transductive baseline: the Gaussian model, with its means moved to the pool's rows by EM."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from bench.engine import Trainer, TrainingSet
from bench.settings import Count, PoolSettings, Positive, Weight
from methods.gaussian import Gaussian, GaussianSettings


@dataclass(frozen=True, kw_only=True)
class GaussianEmSettings(GaussianSettings, PoolSettings):
    ridge: Positive | None = 0.05
    rounds: Count = 10
    """Rounds of EM."""
    unseen_boost: Weight | None = None
    """Added to the unseen classes' scores in EM, in units of the scores' spread."""
    start_rows: Positive | None = None
    """An unseen class's regressed mean counts as this many rows. None chooses it on validation."""


class GaussianEm(Gaussian[GaussianEmSettings]):
    """The Gaussian model, whose means move to the pooled rows that they explain. The covariance stays."""

    name = "gaussian-em"
    defaults = GaussianEmSettings()

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        super().fit(data, trainer)
        settings, pool = self.settings, data.pool
        assert pool and settings.start_rows and settings.unseen_boost is not None
        means = start = super().class_means(pool.embeddings, pool.unseen)
        counts = torch.where(pool.unseen, settings.start_rows, data.labels.bincount(minlength=len(start)))
        spread = self.likelihood(data.features, self.means).std(1).mean()
        prior = pool.shares.log() + settings.unseen_boost * spread * pool.unseen
        for _ in range(settings.rounds):
            posterior = (self.likelihood(pool.features, means) + prior).softmax(1)
            posterior = F.threshold(posterior, 1e-20, 0)  # subnormal numbers are slow to multiply
            sums = counts[:, None] * start + posterior.T @ (pool.features - self.centre)
            means = sums / (counts + posterior.sum(0))[:, None]
        self.pool_embeddings, self.pool_unseen, self.moves = pool.embeddings, pool.unseen, means - start

    def class_means(self, embeddings: Tensor, unseen: Tensor) -> Tensor:
        """An unseen class is known by its embedding. One that the pool lacked stays where it is regressed."""
        same = F.normalize(embeddings) @ F.normalize(self.pool_embeddings).T > 1 - 1e-5
        itself = torch.eye(*same.shape, device=same.device)
        weights = torch.where(unseen[:, None], same & self.pool_unseen, itself)
        return super().class_means(embeddings, unseen) + F.normalize(weights, p=1) @ self.moves
