"""ALE: Akata, Perronnin, Harchaoui and Schmid, "Label-Embedding for Image Classification", 2016."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from bench import Method
from bench.engine import Batch, Linear, Losses, Shape, Task, Trainer, TrainingSet
from bench.settings import Positive, TrainingSettings


@dataclass(frozen=True, kw_only=True)
class AleSettings(TrainingSettings):
    scaling: Literal["minmax", "sqrt", "none"] = "none"
    lr: Positive = 0.01


class Ale(Method[AleSettings]):
    """A bilinear compatibility, trained to rank each row's own class above the others."""

    name = "ale"
    defaults = AleSettings()

    def __init__(self, settings: AleSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.compatibility = Linear(shape.features, shape.embedding)
        self.compatibility.bias.requires_grad_(False)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        adam = trainer.adam(self.compatibility, lr=self.settings.lr, betas=(0.9, 0.999))

        def step() -> Losses:
            adam.minimise(loss := self.ranking_loss(data.sample(self.settings.batch), data.embeddings))
            return {"ranking": loss}

        trainer.train(step, length=self.settings.steps(len(data)))

    def ranking_loss(self, batch: Batch, embeddings: Tensor) -> Tensor:
        """For a row with r classes inside its margin: their mean hinge, times 1 + 1/2 + ... + 1/r."""
        scores, labels = self.project(batch.features) @ embeddings.T, batch.labels[:, None]
        hinges = (1 + scores - scores.gather(1, labels)).relu().scatter(1, labels, 0)
        ranks = (hinges > 0).sum(1).clamp_min(1)
        harmonic = torch.arange(1, len(embeddings) + 1, device=ranks.device).reciprocal().cumsum(0)
        return (harmonic[ranks - 1] / ranks * hinges.sum(1)).mean()

    def project(self, features: Tensor) -> Tensor:
        return self.compatibility(F.normalize(features))

    def classify(self, features: Tensor, task: Task) -> Tensor:
        return F.normalize(self.project(features)) @ F.normalize(task.embeddings).T
