"""LisGAN, without its cascade: Li, Jing, Lu, Ding, Zhu and Huang, "Leveraging the Invariant Side of
Generative Zero-Shot Learning", 2019."""

from dataclasses import dataclass

import numpy as np
import scipy
import torch
from torch import Tensor

from bench.engine import Batch, Trainer, TrainingSet
from bench.settings import Count, Weight
from methods.f_clswgan import FClsWgan, FClsWganSettings


@dataclass(frozen=True, kw_only=True)
class LisGanSettings(FClsWganSettings):
    souls: Count = 3
    """The k-means centres of each seen class."""
    mean_weight: Weight = 0.01
    """Weight of the distance from a class's generated mean to its nearest soul."""
    row_weight: Weight = 0.001
    """Weight of the distance from a generated row to its class's nearest soul."""
    mean_rows: Count = 20
    """Generated rows in such a mean."""
    mean_classes: Count | None = None
    """Classes drawn for that term in each step. None takes them all."""


class LisGan(FClsWgan[LisGanSettings]):
    """f-CLSWGAN whose samples are drawn towards a few "soul samples" of their class."""

    name = "lisgan"
    defaults = LisGanSettings()
    training_only = ("critic", "judge", "souls", "embeddings")

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        self.souls, self.embeddings = souls_of(data, self.settings.souls), data.embeddings
        super().fit(data, trainer)

    def generator_loss(self, batch: Batch, fake: Tensor) -> Tensor:
        settings, count, device = self.settings, len(self.souls), fake.device
        classes = (
            torch.randint(count, (settings.mean_classes,), device=device)
            if settings.mean_classes
            else torch.arange(count, device=device)
        )
        rows = self.generate(self.embeddings[classes].repeat(settings.mean_rows, 1))
        means = rows.unflatten(0, (settings.mean_rows, -1)).mean(0)
        return (
            super().generator_loss(batch, fake)
            + settings.mean_weight * self.soul_distance(means, classes)
            + settings.row_weight * self.soul_distance(fake, batch.labels)
        )

    def soul_distance(self, rows: Tensor, labels: Tensor) -> Tensor:
        return (rows[:, None] - self.souls[labels]).square().sum(2).amin(1).mean()


def souls_of(data: TrainingSet, count: int) -> Tensor:
    """Each class's k-means centres. A class with too few different rows repeats them."""
    features, labels, souls = data.features.cpu().numpy(), data.labels.cpu().numpy(), []
    for rows in (features[labels == label] for label in range(len(data.embeddings))):
        distinct = np.unique(rows, axis=0)
        centres = (
            scipy.cluster.vq.kmeans2(rows, count, minit="++", rng=0)[0] if len(distinct) > count else distinct
        )
        souls.append(np.resize(centres, (count, rows.shape[1])))
    return torch.as_tensor(np.stack(souls)).to(data.features)
