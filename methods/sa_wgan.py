"""SA-WGAN: Zhang et al., "Structure-Aware Feature Generation for Zero-Shot Learning", 2021.
Equation numbers are the paper's."""

import math
from dataclasses import dataclass, fields, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench import Method
from bench.engine import (
    Batch,
    Critic,
    Generator,
    Linear,
    Losses,
    MinMax,
    Shape,
    Trainer,
    TrainingSet,
    WganSettings,
    critic_rounds,
    critic_terms,
    squared_error,
)
from bench.settings import Count, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class MappingSettings:
    latent: Count = 1024
    """Width of the mapped space."""
    distance: Literal["l2", "l1", "cosine"] = "l2"
    """The sample-prototype distance that eq. 3 preserves."""
    class_weight: Weight = 1.0
    """Weight of eq. 1."""
    centre_weight: Weight = 0.01
    """Gamma c in eq. 4."""
    structure_weight: Weight = 1.0
    """Gamma s in eq. 4."""
    mapping_epochs: Count = 100
    """Passes over the data that train the mapping."""
    mapping_batch: Count = 256
    """Rows in a step of the mapping."""
    mapping_lr: Positive = 1e-4
    """The mapping's learning rate."""
    mapping_steps: Count | None = None
    """A cap on the mapping's steps, for large datasets."""


@dataclass(frozen=True, kw_only=True)
class SaWganSettings(MappingSettings, WganSettings):
    epochs: Count = 1000
    mapping: bool = True
    """SP-Map: generate and classify in a learned space, not the original one."""
    prototype_critic: bool = True
    """mWGAN: the critics also see the class prototype."""
    reconstruction_gan: bool = True
    """rWGAN: a second GAN restores the original features from the generated ones."""
    gan_weight: Weight = 1.0
    """Gamma m in eq. 8."""
    reconstruction_weight: Weight = 0.1
    """Gamma r in eq. 8."""


class Mapping(nn.Module):
    """Stage 1, the structure-preserving mapping (section III-B)."""

    def __init__(self, settings: MappingSettings, shape: Shape) -> None:
        super().__init__()
        # Its own settings alone, so that the variants which agree on them can share one training.
        self.settings = MappingSettings(
            **{key.name: getattr(settings, key.name) for key in fields(MappingSettings)}
        )
        self.layer = Linear(shape.features, settings.latent)
        self.classifier = Linear(settings.latent, shape.classes)
        self.centres = nn.Parameter(torch.zeros(shape.classes, settings.latent))
        self.scaler = MinMax(settings.latent)

    def project(self, features: Tensor) -> Tensor:
        return self.layer(features).relu()

    def forward(self, features: Tensor) -> Tensor:
        return self.scaler(self.project(features))

    def distance(self, rows: Tensor, prototypes: Tensor) -> Tensor:
        if self.settings.distance == "cosine":
            return 1 - F.cosine_similarity(rows, prototypes)
        return (rows - prototypes).norm(p=1 if self.settings.distance == "l1" else 2, dim=1)

    def loss(self, batch: Batch, prototypes: Tensor) -> Tensor:
        settings, labels, mapped = self.settings, batch.labels, self.project(batch.features)
        classification = F.cross_entropy(self.classifier(mapped), labels)  # eq. 1
        centre = squared_error(mapped, F.embedding(labels, self.centres))  # eq. 2
        before = self.distance(batch.features, F.embedding(labels, prototypes))
        after = self.distance(mapped, F.embedding(labels, self.project(prototypes)))
        structure = F.mse_loss(after, before)  # eq. 3
        return (  # eq. 4
            settings.class_weight * classification
            + settings.centre_weight * centre
            + settings.structure_weight * structure
        )

    def fit(self, data: TrainingSet, prototypes: Tensor, trainer: Trainer) -> None:
        settings = self.settings
        adam = trainer.adam(self, lr=settings.mapping_lr)

        def step() -> Losses:
            adam.minimise(loss := self.loss(data.sample(settings.mapping_batch), prototypes))
            return {"mapping": loss}

        length = settings.mapping_epochs * math.ceil(len(data) / settings.mapping_batch)
        length = min(length, settings.mapping_steps or length)
        trainer.pretrain_shared(step, self, length=length, settings=settings)
        with torch.no_grad():
            self.scaler.fit(self.project(data.features))


class SaWgan[S: SaWganSettings](Method[S]):
    """A WGAN in a structure-preserving mapped space, whose critics see the class prototypes."""

    name = "sa-wgan"
    defaults = SaWganSettings()
    training_only = ("encoder", "critic", "restorer", "restorer_critic", "originals", "mapped_prototypes")

    def __init__(self, settings: S, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.width = settings.latent if settings.mapping else shape.features
        self.mapping = Mapping(settings, shape) if settings.mapping else None

        def critic(width: int) -> Critic:
            return Critic([width, shape.embedding] + [width] * settings.prototype_critic, settings.hidden)

        noise = settings.noise or shape.embedding
        self.generator = Generator(noise, shape.embedding, settings.hidden, self.width, "sigmoid")
        self.critic = critic(self.width)
        if settings.reconstruction_gan:
            self.restorer = Generator(self.width, shape.embedding, settings.hidden, shape.features, "sigmoid")
            self.restorer_critic = critic(shape.features)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        """Stage 2, structure-aware generation (section III-C). Batches hold mapped features."""
        settings = self.settings
        self.originals, self.prototypes = data.features, data.prototypes()
        if self.mapping:
            self.mapping.fit(data, self.prototypes, trainer)
        with torch.no_grad():
            data = replace(data, features=self.transform(data.features))
            self.mapped_prototypes = self.transform(self.prototypes)
        if settings.start_at_mean:
            self.generator.start_at_mean(data.features)
            if settings.reconstruction_gan:
                self.restorer.start_at_mean(self.originals)
        networks = [network for network in self.children() if network is not self.mapping]
        critics = trainer.adam(*(net for net in networks if isinstance(net, Critic)), lr=settings.lr)
        generators = trainer.adam(*(net for net in networks if not isinstance(net, Critic)), lr=settings.lr)

        def step() -> Losses:
            for batch, fakes in critic_rounds(data, settings, self.forge):
                critics.minimise(critic_loss := self.critic_loss(batch, *fakes))
            generators.minimise(loss := self.generator_loss(batch))
            return {"critic": critic_loss, "generator": loss}

        trainer.train(step, length=settings.steps(len(data)))

    def conditions(self, batch: Batch, prototypes: Tensor) -> list[Tensor]:
        return (
            [batch.embeddings, prototypes[batch.labels]]
            if self.settings.prototype_critic
            else [batch.embeddings]
        )

    def forge(self, batch: Batch) -> list[Tensor]:
        """Generated mapped features and, with the reconstruction GAN, their restored originals."""
        fake = self.generate(batch.embeddings)
        return [fake, self.restorer(fake, batch.embeddings)] if self.settings.reconstruction_gan else [fake]

    def critic_loss(self, batch: Batch, fake: Tensor, restored: Tensor | None = None) -> Tensor:
        settings, conditions = self.settings, self.conditions(batch, self.mapped_prototypes)
        distance, penalty = critic_terms(self.critic, batch.features, fake, *conditions)
        loss = settings.gan_weight * (settings.penalty * penalty - distance)  # eq. 5
        if restored is not None:
            real, conditions = self.originals[batch.rows], self.conditions(batch, self.prototypes)
            distance, penalty = critic_terms(self.restorer_critic, real, restored, *conditions)
            loss = loss + settings.reconstruction_weight * (settings.penalty * penalty - distance)  # eq. 6
        return loss

    def generator_loss(self, batch: Batch) -> Tensor:
        """The generators' side of the last two terms of eq. 8."""
        fake, *restored = self.forge(batch)
        score = self.settings.gan_weight * self.critic(fake, *self.conditions(batch, self.mapped_prototypes))
        if restored:
            restored_score = self.restorer_critic(*restored, *self.conditions(batch, self.prototypes))
            score = score + self.settings.reconstruction_weight * restored_score
        return -score.mean()

    def diagnose(self, data: TrainingSet) -> dict[str, float]:
        """Fig. 1: how far the mapping moves the Euclidean distances from rows to their prototypes."""
        rows, prototypes = data.features, self.prototypes
        project = self.mapping.project if self.mapping else self.transform
        before = (rows - prototypes[data.labels]).norm(dim=1)
        after = (project(rows) - project(prototypes)[data.labels]).norm(dim=1)
        return {
            "L2": F.l1_loss(after, before).item(),
            "Wasserstein": F.l1_loss(after.sort().values, before.sort().values).item(),
        }

    def transform(self, features: Tensor) -> Tensor:
        return self.mapping(features) if self.mapping else features

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.generator.sample(embeddings)
