"""Scalers for features and embeddings, fitted on training rows and classes alone."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.engine.inputs import Shape
from bench.settings import Settings

_SPREADS = (0.4, 1.0)
"""The columns' typical deviation in ResNet features, which the papers' unscaled recipes were made for."""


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
    """What the harness applies to a method's inputs. `endings` are those of the method's generators."""

    centre: Tensor
    origin: Tensor
    unit: Tensor

    def __init__(self, settings: Settings, shape: Shape, endings: Collection[str] = ()) -> None:
        super().__init__()
        self.settings, self.endings = settings, endings
        self.minmax = MinMax(shape.features)
        self.register_buffer("centre", torch.zeros(shape.embedding))
        self.register_buffer("origin", torch.zeros(shape.features))
        self.register_buffer("unit", torch.ones(shape.features))

    def fit(self, features: Tensor, embeddings: Tensor) -> None:
        self.minmax.fit(features)
        if self.settings.centre_embeddings:
            self.centre.copy_(F.normalize(embeddings).mean(0))
        if self.endings and self.settings.scaling != "minmax":
            self._bring_within_reach(self.features(features))

    def _bring_within_reach(self, rows: Tensor) -> None:
        """Shift the rows and change their unit, so that a generator can make them. They keep their shape."""
        low = rows.amin(0)
        if "sigmoid" in self.endings:
            unit = (rows.amax(0) - low).max()
        else:
            spread = rows.var(0, correction=0).mean().sqrt()
            unit = spread / spread.clamp(*_SPREADS)
        self.origin.copy_(low)
        self.unit.copy_(torch.where(unit > 0, unit, 1))

    def features(self, rows: Tensor) -> Tensor:
        if self.settings.scaling == "minmax":
            return self.minmax(rows)
        if self.settings.scaling == "sqrt":
            rows = F.normalize(rows.abs().sqrt_().copysign_(rows))
        return (rows - self.origin).div_(self.unit)

    def embeddings(self, rows: Tensor) -> Tensor:
        return self.settings.embedding_length * F.normalize(F.normalize(rows) - self.centre)
