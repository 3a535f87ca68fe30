"""ESZSL: Romera-Paredes and Torr, "An Embarrassingly Simple Approach to Zero-Shot Learning", 2015."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from bench import Method
from bench.engine import Shape, Task, Trainer, TrainingSet
from bench.engine.linalg import gram, ridge_solve
from bench.settings import Positive, Settings


@dataclass(frozen=True, kw_only=True)
class EszslSettings(Settings):
    scaling: Literal["minmax", "sqrt", "none"] = "none"
    feature_ridge: Positive | None = None
    """Gamma, relative to the mean diagonal of the features' Gram matrix. None chooses it on validation."""
    embedding_ridge: Positive | None = None
    """Lambda, relative to the embeddings' squared length. None chooses it on validation."""


class Eszsl(Method[EszslSettings]):
    """A bilinear compatibility between features and embeddings, in closed form."""

    name = "eszsl"
    defaults = EszslSettings()
    compatibility: Tensor

    def __init__(self, settings: EszslSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.register_buffer("compatibility", torch.zeros(shape.features, shape.embedding))

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        """V = (X'X + gamma I)^-1 X'Y S (S'S + lambda I)^-1, with one-hot Y."""
        settings, embeddings = self.settings, data.embeddings
        assert settings.feature_ridge and settings.embedding_ridge
        moments = gram(data.features)
        class_sums = data.prototypes() * data.labels.bincount()[:, None]
        left = ridge_solve(moments, settings.feature_ridge * moments.diagonal().mean(), class_sums.T)
        # S (S'S + lambda I)^-1 = (SS' + lambda I)^-1 S, which is only classes x classes.
        ridge = settings.embedding_ridge * settings.embedding_length**2
        self.compatibility.copy_(left @ ridge_solve(gram(embeddings.T), ridge, embeddings))

    def classify(self, features: Tensor, task: Task) -> Tensor:
        return features @ (self.compatibility @ task.embeddings.T)
