"""GDAN: Huang, Wang, Yu and Wang, "Generative Dual Adversarial Network for Generalized Zero-shot
Learning", 2019. Equation numbers are the paper's."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from bench import Method
from bench.engine import (
    Batch,
    Critic,
    Encoder,
    Generator,
    Losses,
    Mlp,
    Shape,
    Task,
    Trainer,
    TrainingSet,
    squared_error,
)
from bench.errors import InputError
from bench.settings import Count, Positive, TrainingSettings, Weight

BETAS = (0.9, 0.999)


@dataclass(frozen=True, kw_only=True)
class GdanSettings(TrainingSettings):
    scaling: Literal["minmax", "sqrt", "none"] = "none"
    classifier: Literal["own", "softmax", "nearest", "adjusted"] = "nearest"
    """`own` is the regressor's nearest embedding or, without a regressor, the discriminator's score."""
    epochs: Count = 500
    batch: Count = 128
    pretrain_epochs: Count = 670
    """Epochs of the CVAE alone."""
    discriminator_lr: Positive = 1e-5
    """The discriminator's learning rate."""
    latent: Count = 100
    """Width of the latent code."""
    encoder_hidden: Count = 1200
    """Width of the encoder's first hidden layer; the second is half as wide."""
    hidden: Count = 800
    """Hidden units of the generator and of the discriminator."""
    regressor_hidden: Count = 600
    """Hidden units of the regressor."""
    cycle_weight: Weight = 0.1
    """Lambda 1 in eq. 7."""
    supervised_weight: Weight = 0.1
    """Lambda 2 in eq. 7."""
    regressor_adversarial_weight: Weight = 0.1
    """Lambda 3 in eq. 7."""
    noise: Literal["gaussian", "uniform"] = "gaussian"
    """The paper's noise, or its code's."""
    reduction: Literal["sum", "mean"] = "sum"
    """How eq. 2 and 3 combine dimensions: as the paper does, or as its code does."""
    start_at_mean: bool = False
    """Start the generator's output bias at the data's mean."""
    cvae: bool = True
    """Train the encoder and the generator."""
    regressor: bool = True
    """Train the regressor."""
    discriminator: bool = True
    """Train the discriminator."""

    def __post_init__(self) -> None:
        if not (self.regressor or self.discriminator) and (not self.cvae or self.classifier == "own"):
            raise InputError(
                "gdan without regressor and discriminator needs cvae=true and classifier=nearest."
            )
        if not self.cvae and self.classifier != "own":
            raise InputError("gdan with cvae=false generates nothing, so it needs classifier=own.")


class Gdan(Method[GdanSettings]):
    """A CVAE and a regressor, tied by a cycle loss and judged by one least-squares discriminator."""

    name = "gdan"
    defaults = GdanSettings()
    training_only = ("encoder",)
    mean_row: Tensor | float = 0.0
    """Of the training rows. It stays 0 in a saved model that holds none."""

    def __init__(self, settings: GdanSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        wide = settings.encoder_hidden
        self.encoder = Encoder(shape.features, wide, max(1, wide // 2), latent=settings.latent)
        self.generator = Generator(settings.latent, shape.embedding, settings.hidden, shape.features, "relu")
        self.regressor = Mlp(shape.features, settings.regressor_hidden, shape.embedding)
        self.discriminator = Critic([shape.features, shape.embedding], settings.hidden)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings = self.settings
        self.mean_row = data.features.mean(0)
        if settings.start_at_mean:
            self.generator.start_at_mean(data.features)
        model = trainer.adam(self.encoder, self.generator, self.regressor, lr=settings.lr, betas=BETAS)
        discriminator = trainer.adam(self.discriminator, lr=settings.discriminator_lr, betas=BETAS)

        def pretrain_step() -> Losses:
            model.minimise(loss := self.reconstruct(data.sample(settings.batch))[2])
            return {"cvae": loss}

        def step() -> Losses:
            losses = {}
            if settings.discriminator:
                batch = data.sample(settings.batch)
                losses["discriminator"] = self.discriminator_loss(batch, other_embeddings(batch, data))
                discriminator.minimise(losses["discriminator"])
            if settings.cvae or settings.regressor:
                losses["CVAE and regressor"] = loss = self.model_loss(data.sample(settings.batch))
                model.minimise(loss)
            return losses

        if settings.cvae:
            trainer.pretrain(pretrain_step, length=settings.steps(len(data), settings.pretrain_epochs))
        trainer.train(step, length=settings.steps(len(data)))

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.encoder.sample(features, uniform=self.settings.noise == "uniform")

    def regress(self, features: Tensor) -> Tensor:
        """From centred rows: a shared offset makes Adam overshoot, until eq. 3's ReLU passes no gradient."""
        return self.regressor(features - self.mean_row)

    def reconstruct(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The posterior sample, the rows generated from it, and the CVAE loss (eq. 1)."""
        z, kl = self.encode(batch.features)
        fake = self.generator(z, batch.embeddings)
        return z, fake, 0.5 * squared_error(fake, batch.features) + kl

    def discriminator_loss(self, batch: Batch, others: Tensor) -> Tensor:
        """Eq. 4: real pairs towards 1; mismatched, regressed and generated pairs towards 0."""
        v, s = batch.features, batch.embeddings
        with torch.no_grad():
            regressed = [self.regress(v)] if self.settings.regressor else []
            generated = [self.generator(self.encode(v)[0], s)] if self.settings.cvae else []
        real, *wrong = self.discriminator(v, torch.stack([s, others, *regressed]))
        wrong += [self.discriminator(fake, s) for fake in generated]
        return (real - 1).square().mean() + torch.stack(wrong).square().mean(1).sum()

    def model_loss(self, batch: Batch) -> Tensor:
        """Eq. 7, less the terms of any component that is switched off."""
        settings, v, s = self.settings, batch.features, batch.embeddings
        error = squared_error if settings.reduction == "sum" else F.mse_loss
        terms = []
        if settings.cvae:
            z, fake, cvae_loss = self.reconstruct(batch)
            terms.append(cvae_loss)
            if settings.discriminator:
                terms.append((self.discriminator(fake, s) - 1).square().mean())  # eq. 6
        if settings.regressor:
            guess = self.regress(v)
            terms.append(settings.supervised_weight * error(guess, s))  # eq. 2
            if settings.discriminator:
                adversarial = (self.discriminator(v, guess) - 1).square().mean()  # eq. 5
                terms.append(settings.regressor_adversarial_weight * adversarial)
            if settings.cvae:
                cycle = error(self.generator(z, guess), v) + error(self.regress(fake), s)  # eq. 3
                terms.append(settings.cycle_weight * cycle)
        return torch.stack(terms).sum()

    @classmethod
    def generates(cls, settings: GdanSettings) -> bool:
        return settings.cvae

    def generate(self, embeddings: Tensor) -> Tensor:
        noise = self.generator.noise(embeddings)
        return self.generator(noise.uniform_() if self.settings.noise == "uniform" else noise, embeddings)

    def classify(self, features: Tensor, task: Task) -> Tensor:
        """A single component as the classifier (section 4.4)."""
        if self.settings.regressor:
            return -torch.cdist(self.regress(features), task.embeddings)
        return torch.cat([self.discriminator(rows[:, None], task.embeddings) for rows in features.split(32)])


def other_embeddings(batch: Batch, data: TrainingSet) -> Tensor:
    """For each row, the embedding of a training class other than its own."""
    classes = len(data.embeddings)
    return data.embeddings[(batch.labels + torch.randint_like(batch.labels, 1, classes)) % classes]
