"""SA-VAEGAN: SA-WGAN with the VAE objective of the same paper (eq. 7)."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from bench.engine import Batch, Encoder, Shape, cross_entropy_error, squared_error
from methods.sa_wgan import SaWgan, SaWganSettings


@dataclass(frozen=True, kw_only=True)
class SaVaeGanSettings(SaWganSettings):
    reconstruction_loss: Literal["squared", "cross-entropy"] = "squared"
    """The error in eq. 7, summed over dimensions. The paper's is squared."""


class SaVaeGan(SaWgan[SaVaeGanSettings]):
    """SA-WGAN whose generator is also the decoder of a VAE."""

    name = "sa-vaegan"
    defaults = SaVaeGanSettings()

    def __init__(self, settings: SaVaeGanSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.encoder = Encoder([self.width, shape.embedding], settings.hidden, latent=self.generator.code)

    def vae_loss(self, batch: Batch) -> Tensor:
        """Eq. 7."""
        error = squared_error if self.settings.reconstruction_loss == "squared" else cross_entropy_error
        z, kl = self.encoder.sample(batch.features, batch.embeddings)
        rebuilt = self.generator(z, batch.embeddings)
        loss = kl + error(rebuilt, batch.features)
        if self.settings.reconstruction_gan:
            loss = loss + error(self.restorer(rebuilt, batch.embeddings), self.originals[batch.rows])
        return loss

    def generator_loss(self, batch: Batch) -> Tensor:
        return self.vae_loss(batch) + super().generator_loss(batch)  # eq. 8
