"""f-VAEGAN-D2, transductive: Xian, Sharma, Schiele and Akata, 2019."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from bench.engine import (
    Adam,
    Critic,
    Losses,
    Pool,
    Shape,
    Trainer,
    TrainingSet,
    critic_rounds,
    critic_step,
    critic_terms,
)
from bench.settings import PoolSettings
from methods.vaegan import VaeGan, VaeGanSettings


@dataclass(frozen=True, kw_only=True)
class VaeGanD2Settings(VaeGanSettings, PoolSettings):
    pass


class VaeGanD2(VaeGan[VaeGanD2Settings]):
    """f-VAEGAN with a second critic, which sees no embedding and holds generated rows to the pool."""

    name = "vaegan-d2"
    defaults = VaeGanD2Settings()
    training_only = ("encoder", "critic", "pool_critic")

    def __init__(self, settings: VaeGanD2Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.pool_critic = Critic([shape.features], settings.hidden)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings, pool, (critic, encoder, generator) = self.settings, data.pool, self.prepare(data, trainer)
        second = trainer.adam(self.pool_critic, lr=settings.lr)
        assert pool

        def step() -> Losses:
            for batch, (fake,) in critic_rounds(data, settings, self.forge):
                losses = critic_step(self.critic, critic, batch, fake, settings.penalty, settings.gan_weight)
            losses |= train_pool_critic(
                self.pool_critic, second, pool, self.generate, settings, settings.penalty
            )
            loss, _ = self.vaegan_loss(batch, self.generator)
            novel = self.generate(pool.sample_embeddings(settings.batch))
            generator.minimise(loss := loss - settings.gan_weight * self.pool_critic(novel).mean(), encoder)
            return {**losses, "generator": loss}

        trainer.train(step, length=settings.steps(len(data)))


def train_pool_critic(
    critic: Critic,
    adam: Adam,
    pool: Pool,
    forge: Callable[[Tensor], Tensor],
    settings: VaeGanSettings,
    penalty: Tensor | float,
) -> dict[str, Tensor]:
    """D2's updates: WGAN-GP between the pool and what `forge` makes. Returns their mean penalty."""
    with torch.no_grad():
        fakes = forge(pool.sample_embeddings(settings.critic_steps * settings.batch))
    penalties = []
    for fake in fakes.split(settings.batch):
        distance, steepness = critic_terms(critic, pool.sample(settings.batch), fake)
        adam.minimise(settings.gan_weight * (penalty * steepness - distance))
        penalties.append(steepness.detach())
    return {"pool wasserstein": distance, "pool penalty": torch.stack(penalties).mean()}
