"""FREE: Chen, Wang, Xia, Peng, You, Zheng and Shao, "Feature Refinement for Generalized Zero-Shot
Learning", 2021."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.engine import (
    Batch,
    Encoder,
    Losses,
    Shape,
    Trainer,
    TrainingSet,
    adapt_penalty,
    critic_rounds,
    critic_step,
    weighted_error,
)
from bench.settings import Count, Positive, Weight
from methods.vaegan import VaeGan, VaeGanSettings


@dataclass(frozen=True, kw_only=True)
class FreeSettings(VaeGanSettings):
    epochs: Count = 501
    critic_steps: Count = 1
    critic_sees: Literal["prior", "posterior"] = "posterior"
    refiner_lr: Positive = 1e-4
    """The refiner's learning rate."""
    freeze_refiner: bool = False
    """The generator's step leaves the refiner alone."""
    margin: Weight = 200.0
    """The margin of the centre loss."""
    balance: Weight = 0.8
    """In that loss, the weight of the pull to a row's own centre. The push from another's has the rest."""
    other_centre: Literal["random", "nearest"] = "random"
    """Which wrong class's centre pushes."""
    cycle_weight: Weight = 0.001
    """Weight of the refiner's error in the embedding, on real and generated rows."""


class Free(VaeGan[FreeSettings]):
    """f-VAEGAN with a refiner, which clusters each class and decodes its embedding for the classifier."""

    name = "free"
    defaults = FreeSettings()
    training_only = ("encoder", "critic", "centres", "penalty_weight")
    penalty_weight: Tensor

    def __init__(self, settings: FreeSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.refiner = Encoder(shape.features, settings.hidden, latent=shape.embedding)
        self.centres = nn.Parameter(torch.randn(shape.classes, shape.embedding))
        self.register_buffer("penalty_weight", torch.tensor(settings.penalty))

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings, (critic, encoder, generator) = self.settings, self.prepare(data, trainer)
        refiner = trainer.adam(self.refiner, lr=settings.refiner_lr)
        centres = trainer.adam(self.centres, lr=settings.lr)

        def step() -> Losses:
            penalties = []
            for batch, (fake,) in critic_rounds(data, settings, self.forge):
                mean, cycle = self.refine(batch.features, batch.embeddings)
                refiner.minimise(refining := 0.5 * self.centre_loss(mean, batch) + cycle, centres)
                gan = critic_step(self.critic, critic, batch, fake, self.penalty_weight, settings.gan_weight)
                penalties.append(gan["penalty"].detach())
            adapt_penalty(self.penalty_weight, torch.stack(penalties).mean())
            loss, fake = self.vaegan_loss(batch, self.generator)
            loss = loss + self.refine(fake, batch.embeddings)[1]
            generator.minimise(loss, encoder, *[refiner] * (not settings.freeze_refiner))
            return {**gan, "refiner": refining, "generator": loss}

        trainer.train(step, length=2 * settings.steps(len(data)))  # an epoch is two passes

    def refine(self, features: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The refiner's mean, and the weighted error of the embedding that it samples."""
        mean, spread = self.refiner.posterior(features)
        decoded = (mean + spread.sigmoid() * torch.randn_like(mean)).sigmoid()
        return mean, self.settings.cycle_weight * weighted_error(decoded, F.normalize(embeddings))

    def centre_loss(self, mean: Tensor, batch: Batch) -> Tensor:
        settings, centres, labels = self.settings, self.centres, batch.labels[:, None]
        distances = mean.square().sum(1, keepdim=True) - 2 * mean @ centres.T + centres.square().sum(1)
        if settings.other_centre == "nearest":
            others = distances.scatter(1, labels, torch.inf).argmin(1, keepdim=True)
        else:
            others = (labels + torch.randint_like(labels, 1, len(centres))) % len(centres)
        own, other = distances.gather(1, labels), distances.gather(1, others)
        return (settings.margin + settings.balance * own - (1 - settings.balance) * other).relu().mean()

    def transform(self, features: Tensor) -> Tensor:
        hidden = self.refiner.hidden(features)
        mean, _ = self.refiner.output(hidden).chunk(2, dim=1)
        return torch.cat([features, hidden, mean.sigmoid()], dim=1)

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.transform(self.generator.sample(embeddings))
