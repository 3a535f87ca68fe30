"""CE-GZSL: Han, Fu, Chen and Yang, "Contrastive Embedding for Generalized Zero-Shot Learning", 2021."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from bench import Method
from bench.engine import (
    Batch,
    Critic,
    Generator,
    Linear,
    Losses,
    Shape,
    Trainer,
    TrainingSet,
    WganSettings,
    critic_rounds,
    critic_step,
)
from bench.settings import Count, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class CeGzslSettings(WganSettings):
    epochs: Count = 450
    batch: Count = 2048
    latent: Count = 2048
    """Width of h, the space in which it classifies."""
    projection: Count = 512
    """Width of z, the space in which it contrasts rows."""
    comparator_hidden: Count = 2048
    """Hidden units of the network that compares h with an embedding."""
    temperature: Positive = 0.1
    """Of both contrastive losses."""
    contrast_weight: Weight = 0.001
    """Their weight in the generator's loss."""
    decay_epochs: Count = 100
    """Every so many epochs, the learning rate falls by 1%."""


class CeGzsl(Method[CeGzslSettings]):
    """A conditional WGAN-GP, and a space trained to contrast rows with each other and with classes."""

    name = "ce-gzsl"
    defaults = CeGzslSettings()
    training_only = ("critic", "projector", "comparator")

    def __init__(self, settings: CeGzslSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        noise = settings.noise or shape.embedding
        self.generator = Generator(noise, shape.embedding, settings.hidden, shape.features, "relu")
        self.critic = Critic([shape.features, shape.embedding], settings.hidden)
        self.mapping = Linear(shape.features, settings.latent)
        self.projector = Linear(settings.latent, settings.projection)
        self.comparator = Critic([settings.latent, shape.embedding], settings.comparator_hidden)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings = self.settings
        if settings.start_at_mean:
            self.generator.start_at_mean(data.features)
        critic = trainer.adam(self.critic, lr=settings.lr)
        space = trainer.adam(self.mapping, self.projector, self.comparator, lr=settings.lr)
        generator = trainer.adam(self.generator, lr=settings.lr)

        def step() -> Losses:
            falls = (trainer.progress * settings.epochs / settings.decay_epochs).floor()
            critic.lr = space.lr = generator.lr = settings.lr * 0.99**falls
            for batch, (fake,) in critic_rounds(data, settings, self.forge):
                losses = critic_step(self.critic, critic, batch, fake, settings.penalty)
                real = self.transform(batch.features)
                contrast = self.instance_loss(real, batch.labels) + self.class_loss(real, batch.labels, data)
                space.minimise(contrast)
            fake = self.generator.sample(batch.embeddings)
            both = self.transform(torch.cat([fake, batch.features]))
            own = self.instance_loss(both, batch.labels.repeat(2))
            own = own + self.class_loss(both[: len(fake)], batch.labels, data)
            generator.minimise(
                loss := settings.contrast_weight * own - self.critic(fake, batch.embeddings).mean()
            )
            return {**losses, "contrast": contrast, "generator": loss}

        trainer.train(step, length=settings.steps(len(data)))

    def forge(self, batch: Batch) -> list[Tensor]:
        return [self.generator.sample(batch.embeddings)]

    def instance_loss(self, h: Tensor, labels: Tensor) -> Tensor:
        """Each row against the others, with those of its class as the answers. A row with none is skipped."""
        z, itself = F.normalize(self.projector(h)), torch.eye(len(h), dtype=torch.bool, device=h.device)
        chances = (z @ z.T / self.settings.temperature).masked_fill(itself, -1e9).log_softmax(1)
        partners = (labels[:, None] == labels) & ~itself
        by_anchor = (chances * partners).sum(1) / partners.sum(1).clamp_min(1)
        return -by_anchor.sum() / partners.any(1).sum().clamp_min(1)

    def class_loss(self, h: Tensor, labels: Tensor, data: TrainingSet) -> Tensor:
        logits = self.comparator.every_pair(h, data.embeddings)
        return F.cross_entropy(logits / self.settings.temperature, labels)

    def transform(self, features: Tensor) -> Tensor:
        return self.mapping(features).relu()

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.transform(self.generator.sample(embeddings))
