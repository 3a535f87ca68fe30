"""f-VAEGAN, inductive: Xian, Sharma, Schiele and Akata, "f-VAEGAN-D2", 2019."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from bench import Method
from bench.engine import (
    Batch,
    Critic,
    Encoder,
    Generator,
    Losses,
    Shape,
    Trainer,
    TrainingSet,
    WganSettings,
    critic_rounds,
    critic_step,
    cross_entropy_error,
)
from bench.settings import Count, Weight


@dataclass(frozen=True, kw_only=True)
class VaeGanSettings(WganSettings):
    epochs: Count = 300
    gan_weight: Weight = 10.0
    """Weight of the WGAN term beside the VAE's."""
    critic_sees: Literal["prior", "posterior"] = "prior"
    """The critic's fakes: samples from noise, or reconstructions of the real rows."""


class VaeGan(Method[VaeGanSettings]):
    """A conditional VAE whose decoder is also a WGAN-GP's generator."""

    name = "vaegan"
    defaults = VaeGanSettings()
    training_only = ("encoder", "critic")

    def __init__(self, settings: VaeGanSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        noise = settings.noise or shape.embedding
        self.encoder = Encoder([shape.features, shape.embedding], settings.hidden, latent=noise)
        self.generator = Generator(noise, shape.embedding, settings.hidden, shape.features, "sigmoid")
        self.critic = Critic([shape.features, shape.embedding], settings.hidden)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings = self.settings
        if settings.start_at_mean:
            self.generator.start_at_mean(data.features)
        critic = trainer.adam(self.critic, lr=settings.lr)
        generator = trainer.adam(self.encoder, self.generator, lr=settings.lr)

        def step() -> Losses:
            for batch, (fake,) in critic_rounds(data, settings, self.forge):
                losses = critic_step(self.critic, critic, batch, fake, settings.penalty, settings.gan_weight)
            generator.minimise(loss := self.generator_loss(batch))
            return {**losses, "generator": loss}

        trainer.train(step, length=settings.steps(len(data)))

    def forge(self, batch: Batch) -> list[Tensor]:
        if self.settings.critic_sees == "prior":
            return [self.generate(batch.embeddings)]
        z, _ = self.encoder.sample(batch.features, batch.embeddings)
        return [self.generator(z, batch.embeddings)]

    def generator_loss(self, batch: Batch) -> Tensor:
        z, kl = self.encoder.sample(batch.features, batch.embeddings)
        rebuilt = self.generator(z, batch.embeddings)
        fake = self.generate(batch.embeddings) if self.settings.critic_sees == "prior" else rebuilt
        adversarial = -self.critic(fake, batch.embeddings).mean()
        return kl + cross_entropy_error(rebuilt, batch.features) + self.settings.gan_weight * adversarial

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.generator.sample(embeddings)
