"""TF-VAEGAN: Narayan, Gupta, Khan, Snoek and Shao, "Latent Embedding Feedback and Discriminative
Features for Zero-Shot Classification", 2020."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from bench.engine import (
    Adam,
    Batch,
    Losses,
    Mlp,
    Shape,
    Trainer,
    TrainingSet,
    adapt_penalty,
    critic_step,
    weighted_error,
)
from bench.engine.layers import LEAK
from bench.settings import Positive, Weight
from methods.vaegan import VaeGan, VaeGanSettings


@dataclass(frozen=True, kw_only=True)
class TfVaeGanSettings(VaeGanSettings):
    critic_sees: Literal["prior", "posterior"] = "posterior"
    decoder_weight: Weight = 0.01
    """Weight of the embedding decoder's loss, on real and generated rows alike."""
    decoder_lr: Positive = 1e-4
    """The embedding decoder's learning rate."""
    freeze_decoder: bool = False
    """The generator's step leaves the decoder alone."""
    feedback_lr: Positive = 1e-5
    """The feedback network's learning rate."""
    train_feedback: Weight = 1.0
    """Strength of the feedback in training."""
    synthesis_feedback: Weight = 1.0
    """Strength of the feedback when generating."""


class Optimisers(NamedTuple):
    critic: Adam
    encoder: Adam
    generator: Adam
    decoder: Adam
    feedback: Adam


class TfVaeGan[S: TfVaeGanSettings](VaeGan[S]):
    """f-VAEGAN with an embedding decoder, whose hidden layer feeds back into the generator."""

    name = "tf-vaegan"
    defaults = TfVaeGanSettings()
    after_training = ("synthesis_feedback",)
    penalty_weight: Tensor

    def __init__(self, settings: S, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.decoder = Mlp(shape.features, settings.hidden, shape.embedding)
        self.feedback = Mlp(settings.hidden, settings.hidden, settings.hidden)
        self.register_buffer("penalty_weight", torch.tensor(settings.penalty))

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        adams = self.optimisers(data, trainer)

        def step(strength: float) -> Losses:
            batch, losses = self.train_critic(data, adams, strength)
            adapt_penalty(self.penalty_weight, losses["penalty"])
            return losses | self.train_generator(self.generator_loss(batch, strength), adams, strength)

        self.train_in_passes(step, data, trainer)

    def optimisers(self, data: TrainingSet, trainer: Trainer) -> Optimisers:
        return Optimisers(
            *self.prepare(data, trainer),
            trainer.adam(self.decoder, lr=self.settings.decoder_lr),
            trainer.adam(self.feedback, lr=self.settings.feedback_lr),
        )

    def train_in_passes(self, step: Callable[[float], Losses], data: TrainingSet, trainer: Trainer) -> None:
        """An epoch is two passes over the data: without feedback, then with it."""
        passes = partial(step, 0.0), partial(step, self.settings.train_feedback)
        length, epoch = 2 * self.settings.steps(len(data)), self.settings.steps(len(data), 1)
        # In a short run the turns are shorter, or the first checkpoints would hold an untrained feedback.
        trainer.train(*passes, length=length, turn=min(epoch, max(1, length // 32)))

    def train_critic(
        self, data: TrainingSet, adams: Optimisers, strength: float
    ) -> tuple[Batch, dict[str, Tensor]]:
        """And the decoder, on real rows. Returns the last batch, and the losses with the mean penalty."""
        settings, penalties = self.settings, []
        for _ in range(settings.critic_steps):
            batch = data.sample(settings.batch)
            adams.decoder.minimise(decoding := self.decoder_loss(batch.features, batch.embeddings))
            with torch.no_grad():
                fake = self.synthesise(self.critic_code(batch), batch.embeddings, strength)
            gan = critic_step(
                self.critic, adams.critic, batch, fake, self.penalty_weight, settings.gan_weight
            )
            penalties.append(gan["penalty"].detach())
        return batch, gan | {"penalty": torch.stack(penalties).mean(), "decoder": decoding}

    def train_generator(self, loss: Tensor, adams: Optimisers, strength: float) -> dict[str, Tensor]:
        others = [adams.feedback] * bool(strength) + [adams.decoder] * (not self.settings.freeze_decoder)
        adams.generator.minimise(loss, adams.encoder, *others)
        return {"generator": loss}

    def generator_loss(self, batch: Batch, strength: float) -> Tensor:
        loss, fake = self.vaegan_loss(batch, partial(self.synthesise, strength=strength))
        return loss + self.decoder_loss(fake, batch.embeddings)

    def decoder_loss(self, features: Tensor, embeddings: Tensor) -> Tensor:
        error = weighted_error(F.normalize(self.decoder(features)), F.normalize(embeddings))
        return self.settings.decoder_weight * error

    def synthesise(self, z: Tensor, embeddings: Tensor, strength: float) -> Tensor:
        hidden = self.generator.hidden(z, embeddings)
        if strength:
            with torch.no_grad():
                decoded = self.decoder.hidden(self.generator.output(hidden))
            hidden = hidden + strength * F.leaky_relu(self.feedback(decoded), LEAK)
        return self.generator.output(hidden)

    def sample(self, embeddings: Tensor, strength: float) -> Tensor:
        return self.synthesise(self.generator.noise(embeddings), embeddings, strength)

    def transform(self, features: Tensor) -> Tensor:
        hidden = self.decoder.hidden(features)
        return torch.cat([features, F.normalize(self.decoder.output(hidden)), hidden], dim=1)

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.transform(self.sample(embeddings, self.settings.synthesis_feedback))
