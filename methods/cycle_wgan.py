"""cycle-WGAN: Felix, Kumar, Reid and Carneiro, "Multi-modal Cycle-consistent Generalized Zero-Shot
Learning", 2018."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F

from bench import Method
from bench.engine import (
    Critic,
    Generator,
    Linear,
    Losses,
    Shape,
    Trainer,
    TrainingSet,
    WganSettings,
    critic_rounds,
    critic_terms,
)
from bench.settings import Count, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class CycleWganSettings(WganSettings):
    epochs: Count = 926
    critic_steps: Count = 1
    critic_lr: Positive = 1e-3
    """The critic's learning rate."""
    momentum: Weight = 0.9
    """Adam's first beta."""
    decay: Weight = 0.0
    """At epoch e, the generator's learning rate is divided by 1 + decay * e."""
    critic_decay: Weight = 0.0
    """The same, for the critic."""
    cycle_weight: Weight = 0.01
    """Weight of the frozen regressor's error on generated rows."""
    regressor_lr: Positive = 1e-4
    """The regressor's learning rate."""
    pretrain_epochs: Count = 40
    """Epochs of the regressor."""


class CycleWgan(Method[CycleWganSettings]):
    """A conditional WGAN-GP whose samples a frozen linear regressor must take back to their embeddings."""

    name = "cycle-wgan"
    defaults = CycleWganSettings()
    training_only = ("critic", "regressor")

    def __init__(self, settings: CycleWganSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        noise = settings.noise or shape.embedding
        self.generator = Generator(noise, shape.embedding, settings.hidden, shape.features, "relu")
        self.critic = Critic([shape.features, shape.embedding], settings.hidden)
        self.regressor = Linear(shape.features, shape.embedding)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings, betas = self.settings, (self.settings.momentum, 0.999)
        if settings.start_at_mean:
            self.generator.start_at_mean(data.features)
        regressor = trainer.adam(self.regressor, lr=settings.regressor_lr, betas=betas)
        critic = trainer.adam(self.critic, lr=settings.critic_lr, betas=betas)
        generator = trainer.adam(self.generator, lr=settings.lr, betas=betas)

        def regressor_step() -> Losses:
            batch = data.sample(settings.batch)
            regressor.minimise(loss := F.mse_loss(self.regressor(batch.features), batch.embeddings))
            return {"regression": loss}

        def step() -> Losses:
            epoch = (trainer.progress * settings.epochs).floor()
            generator.lr = settings.lr / (1 + settings.decay * epoch)
            critic.lr = settings.critic_lr / (1 + settings.critic_decay * epoch)
            for batch, (fake,) in critic_rounds(data, settings, lambda own: [self.generate(own.embeddings)]):
                distance, steepness = critic_terms(
                    self.critic, batch.features, fake, batch.embeddings, elementwise=True
                )
                critic.minimise(settings.penalty * steepness - distance)
            fake = self.generate(batch.embeddings)
            cycle = F.mse_loss(self.regressor(fake), batch.embeddings)
            loss = settings.cycle_weight * cycle - self.critic(fake, batch.embeddings).mean()
            generator.minimise(loss)
            return {"wasserstein": distance, "penalty": steepness, "cycle": cycle, "generator": loss}

        trainer.pretrain(regressor_step, length=settings.steps(len(data), settings.pretrain_epochs))
        trainer.train(step, length=settings.steps(len(data)))

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.generator.sample(embeddings)
