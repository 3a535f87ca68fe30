"""Scalers for features and embeddings, fitted on training rows and classes alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.engine.inputs import Shape
from bench.settings import Settings


class MinMax(nn.Module):
    """Takes each dimension of the fitted rows to [0, 1], and a constant one to 0."""

    low: Tensor
    span: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("low", torch.zeros(width))
        self.register_buffer("span", torch.ones(width))

    def fit(self, rows: Tensor) -> None:
        low, high = rows.amin(0), rows.amax(0)
        self.low.copy_(low)
        self.span.copy_(torch.where(high > low, high - low, 1))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.low).div_(self.span)


class Scaler(nn.Module):
    """What the harness applies to a method's inputs."""

    centre: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__()
        self.settings = settings
        self.minmax = MinMax(shape.features)
        self.register_buffer("centre", torch.zeros(shape.embedding))

    def fit(self, features: Tensor, embeddings: Tensor) -> None:
        self.minmax.fit(features)
        if self.settings.centre_embeddings:
            self.centre.copy_(F.normalize(embeddings).mean(0))

    def features(self, rows: Tensor) -> Tensor:
        if self.settings.scaling == "sqrt":
            return F.normalize(rows.abs().sqrt_().copysign_(rows))
        return self.minmax(rows) if self.settings.scaling == "minmax" else rows

    def embeddings(self, rows: Tensor) -> Tensor:
        return self.settings.embedding_length * F.normalize(F.normalize(rows) - self.centre)
