"""f-VAEGAN, inductive: Xian, Sharma, Schiele and Akata, "f-VAEGAN-D2", 2019."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor

from bench import Method
from bench.engine import (
    Adam,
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


type Decode = Callable[[Tensor, Tensor], Tensor]
"""From codes and embeddings to rows."""


class VaeGan[S: VaeGanSettings](Method[S]):
    """A conditional VAE whose decoder is also a WGAN-GP's generator."""

    name = "vaegan"
    defaults = VaeGanSettings()
    training_only: ClassVar[Sequence[str]] = ("encoder", "critic")

    def __init__(self, settings: S, shape: Shape) -> None:
        super().__init__(settings, shape)
        noise = settings.noise or shape.embedding
        self.encoder = Encoder([shape.features, shape.embedding], settings.hidden, 2 * noise, latent=noise)
        self.generator = Generator(noise, shape.embedding, settings.hidden, shape.features, "sigmoid")
        self.critic = Critic([shape.features, shape.embedding], settings.hidden)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings, (critic, encoder, generator) = self.settings, self.prepare(data, trainer)

        def step() -> Losses:
            for batch, (fake,) in critic_rounds(data, settings, self.forge):
                losses = critic_step(self.critic, critic, batch, fake, settings.penalty, settings.gan_weight)
            loss, _ = self.vaegan_loss(batch, self.generator)
            generator.minimise(loss, encoder)
            return {**losses, "generator": loss}

        trainer.train(step, length=settings.steps(len(data)))

    def prepare(self, data: TrainingSet, trainer: Trainer) -> tuple[Adam, Adam, Adam]:
        """The optimisers of the critic, the encoder and the generator."""
        lr = self.settings.lr
        if self.settings.start_at_mean:
            self.generator.start_at_mean(data.features)
        encoder = trainer.adam(self.encoder, lr=lr, betas=(0.9, 0.999))
        return trainer.adam(self.critic, lr=lr), encoder, trainer.adam(self.generator, lr=lr)

    def forge(self, batch: Batch) -> list[Tensor]:
        return [self.generator(self.critic_code(batch), batch.embeddings)]

    def critic_code(self, batch: Batch) -> Tensor:
        if self.settings.critic_sees == "prior":
            return self.generator.noise(batch.embeddings)
        return self.encoder.sample(batch.features, batch.embeddings)[0]

    def vaegan_loss(self, batch: Batch, decode: Decode) -> tuple[Tensor, Tensor]:
        """With the fakes that the critic judged."""
        z, kl = self.encoder.sample(batch.features, batch.embeddings)
        fake = rebuilt = decode(z, batch.embeddings)
        if self.settings.critic_sees == "prior":
            fake = decode(self.generator.noise(batch.embeddings), batch.embeddings)
        adversarial = -self.critic(fake, batch.embeddings).mean()
        vae = kl + cross_entropy_error(rebuilt, batch.features)
        return vae + self.settings.gan_weight * adversarial, fake

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.generator.sample(embeddings)
