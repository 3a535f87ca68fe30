"""CVAE-ZSL: Mishra, Reddy, Mittal and Murthy, "A Generative Model for Zero Shot Learning Using
Conditional Variational Autoencoders", 2018."""

from dataclasses import dataclass

from torch import Tensor

from bench import Method
from bench.engine import Batch, Encoder, Generator, Losses, Shape, Trainer, TrainingSet, squared_error
from bench.settings import Count, Positive, TrainingSettings, Weight


@dataclass(frozen=True, kw_only=True)
class CvaeSettings(TrainingSettings):
    epochs: Count = 25
    batch: Count = 50
    lr: Positive = 1e-3
    encoder_hidden: Count = 512
    """Width of the encoder's two hidden layers."""
    hidden: Count = 1024
    """Width of the decoder's hidden layer."""
    latent: Count = 50
    """Width of the latent code."""
    kl_weight: Weight = 1.0
    """Weight of the KL term beside the summed squared error."""


class Cvae(Method[CvaeSettings]):
    """A variational autoencoder conditioned on the class embedding."""

    name = "cvae"
    defaults = CvaeSettings()
    training_only = ("encoder",)

    def __init__(self, settings: CvaeSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        hidden = settings.encoder_hidden
        self.encoder = Encoder([shape.features, shape.embedding], hidden, hidden, latent=settings.latent)
        self.generator = Generator(
            settings.latent, shape.embedding, settings.hidden, shape.features, "linear"
        )

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        adam = trainer.adam(self, lr=self.settings.lr, betas=(0.9, 0.999))

        def step() -> Losses:
            losses = self.losses(data.sample(self.settings.batch))
            adam.minimise(losses["reconstruction"] + self.settings.kl_weight * losses["kl"])
            return losses

        trainer.train(step, length=self.settings.steps(len(data)))

    def losses(self, batch: Batch) -> Losses:
        z, kl = self.encoder.sample(batch.features, batch.embeddings)
        return {
            "reconstruction": squared_error(self.generator(z, batch.embeddings), batch.features),
            "kl": kl,
        }

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.generator.sample(embeddings)
