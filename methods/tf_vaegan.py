"""TF-VAEGAN: Narayan, Gupta, Khan, Snoek and Shao, "Latent Embedding Feedback and Discriminative
Features for Zero-Shot Classification", 2020."""

from dataclasses import dataclass
from functools import partial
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
    Trainer,
    TrainingSet,
    critic_step,
    cross_entropy_error,
)
from bench.engine.layers import LEAK
from bench.settings import Positive, Weight
from methods.vaegan import VaeGanSettings


@dataclass(frozen=True, kw_only=True)
class TfVaeGanSettings(VaeGanSettings):
    critic_sees: Literal["prior", "posterior"] = "posterior"
    decoder_weight: Weight = 0.01
    """Weight of the embedding decoder's L1 loss on generated rows."""
    decoder_lr: Positive = 1e-4
    """The embedding decoder's learning rate."""
    feedback_lr: Positive = 1e-5
    """The feedback network's learning rate."""
    train_feedback: Weight = 1.0
    """Strength of the feedback in training."""
    synthesis_feedback: Weight = 1.0
    """Strength of the feedback when generating."""


class TfVaeGan(Method[TfVaeGanSettings]):
    """f-VAEGAN with an embedding decoder, whose hidden layer feeds back into the generator."""

    name = "tf-vaegan"
    defaults = TfVaeGanSettings()
    training_only = ("encoder", "critic")
    after_training = ("synthesis_feedback",)
    penalty_weight: Tensor

    def __init__(self, settings: TfVaeGanSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        noise, hidden = settings.noise or shape.embedding, settings.hidden
        self.encoder = Encoder([shape.features, shape.embedding], hidden, latent=noise)
        self.generator = Generator(noise, shape.embedding, hidden, shape.features, "sigmoid")
        self.critic = Critic([shape.features, shape.embedding], hidden)
        self.decoder = Mlp(shape.features, hidden, shape.embedding)
        self.feedback = Mlp(hidden, hidden, hidden)
        self.register_buffer("penalty_weight", torch.tensor(settings.penalty))

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings = self.settings
        if settings.start_at_mean:
            self.generator.start_at_mean(data.features)
        critic = trainer.adam(self.critic, lr=settings.lr)
        decoder = trainer.adam(self.decoder, lr=settings.decoder_lr)
        generator = trainer.adam(self.encoder, self.generator, lr=settings.lr)
        feedback = trainer.adam(self.feedback, lr=settings.feedback_lr)

        def step(strength: float) -> Losses:
            penalties = []
            for _ in range(settings.critic_steps):
                batch = data.sample(settings.batch)
                decoder.minimise(decoding := self.decoder_loss(batch.features, batch.embeddings))
                with torch.no_grad():
                    fake = self.synthesise(self.critic_code(batch), batch.embeddings, strength)
                gan = critic_step(self.critic, critic, batch, fake, self.penalty_weight, settings.gan_weight)
                penalties.append(gan["penalty"].detach())
            self.adapt_penalty(torch.stack(penalties).mean())
            loss = self.generator_loss(batch, strength)
            generator.minimise(loss, *([feedback] if strength else []), decoder)
            return {**gan, "decoder": decoding, "generator": loss}

        # An epoch is two passes over the data: without feedback, then with it.
        passes = partial(step, 0.0), partial(step, settings.train_feedback)
        length = 2 * settings.steps(len(data))
        # In a short run the turns are shorter, or the first checkpoints would hold an untrained feedback.
        trainer.train(*passes, length=length, turn=min(settings.steps(len(data), 1), max(1, length // 32)))

    def adapt_penalty(self, penalty: Tensor) -> None:
        factor = torch.where(penalty > 1.05, 1.1, torch.where(penalty < 1.001, 1 / 1.1, 1.0))
        # The floor keeps a long run of divisions from reaching 0, which no multiplication leaves.
        self.penalty_weight.mul_(factor).clamp_min_(1e-30)

    def critic_code(self, batch: Batch) -> Tensor:
        if self.settings.critic_sees == "prior":
            return self.generator.noise(batch.embeddings)
        return self.encoder.sample(batch.features, batch.embeddings)[0]

    def synthesise(self, z: Tensor, embeddings: Tensor, strength: float) -> Tensor:
        hidden = self.generator.hidden(z, embeddings)
        if strength:
            with torch.no_grad():
                decoded = self.decoder.hidden(self.generator.output(hidden))
            hidden = hidden + strength * F.leaky_relu(self.feedback(decoded), LEAK)
        return self.generator.output(hidden)

    def decoder_loss(self, features: Tensor, embeddings: Tensor) -> Tensor:
        return (F.normalize(self.decoder(features)) - F.normalize(embeddings)).abs().sum(1).mean()

    def generator_loss(self, batch: Batch, strength: float) -> Tensor:
        settings, embeddings = self.settings, batch.embeddings
        z, kl = self.encoder.sample(batch.features, embeddings)
        fake = rebuilt = self.synthesise(z, embeddings, strength)
        if settings.critic_sees == "prior":
            fake = self.synthesise(self.generator.noise(embeddings), embeddings, strength)
        return (
            kl
            + cross_entropy_error(rebuilt, batch.features)
            - settings.gan_weight * self.critic(fake, embeddings).mean()
            + settings.decoder_weight * self.decoder_loss(fake, embeddings)
        )

    def transform(self, features: Tensor) -> Tensor:
        hidden = self.decoder.hidden(features)
        return torch.cat([features, F.normalize(self.decoder.output(hidden)), hidden], dim=1)

    def generate(self, embeddings: Tensor) -> Tensor:
        noise = self.generator.noise(embeddings)
        return self.transform(self.synthesise(noise, embeddings, self.settings.synthesis_feedback))
