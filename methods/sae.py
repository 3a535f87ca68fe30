"""SAE: Kodirov, Xiang and Gong, "Semantic Autoencoder for Zero-Shot Learning", 2017."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from bench import Method
from bench.engine import Task, Trainer, TrainingSet
from bench.engine.linalg import gram
from bench.settings import Positive, Settings


@dataclass(frozen=True, kw_only=True)
class SaeSettings(Settings):
    scaling: Literal["minmax", "sqrt", "none"] = "none"
    encoder_weight: Positive | None = None
    """Lambda: the weight of the encoder's error beside the decoder's. None chooses it on validation."""


class Sae(Method[SaeSettings]):
    """A linear autoencoder with tied weights, whose code is the class's embedding."""

    name = "sae"
    defaults = SaeSettings()

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        """Solve A'A W + lambda W X'X = (1 + lambda) A'X, which the two eigenbases make diagonal."""
        weight, x, a = self.settings.encoder_weight, F.normalize(data.features), data.embeddings[data.labels]
        assert weight
        (left, u), (right, v) = (torch.linalg.eigh(gram(rows.double())) for rows in (a, x))
        sums = left[:, None] + weight * right
        # Where both matrices are singular any value solves it, so take 0.
        scale = torch.where(sums > 1e-10 * sums.max(), (1 + weight) / sums, 0)
        self.encoder = F.normalize(u @ (u.T @ (a.double().T @ x.double()) @ v * scale) @ v.T).to(x.dtype)

    def classify(self, features: Tensor, task: Task) -> Tensor:
        return F.normalize(features) @ F.normalize(task.embeddings @ self.encoder).T
