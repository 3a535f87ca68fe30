"""TF-VAEGAN, transductive: Narayan, Gupta, Khan, Snoek and Shao, 2020."""

from dataclasses import dataclass
from functools import partial

from bench.engine import Critic, Losses, Shape, Trainer, TrainingSet, adapt_penalty
from bench.settings import PoolSettings
from methods.tf_vaegan import TfVaeGan, TfVaeGanSettings
from methods.vaegan_d2 import train_pool_critic


@dataclass(frozen=True, kw_only=True)
class TfVaeGanD2Settings(TfVaeGanSettings, PoolSettings):
    pass


class TfVaeGanD2(TfVaeGan[TfVaeGanD2Settings]):
    """TF-VAEGAN with f-VAEGAN-D2's second critic, and the decoder's loss on the pool's classes."""

    name = "tf-vaegan-d2"
    defaults = TfVaeGanD2Settings()
    training_only = ("encoder", "critic", "pool_critic")

    def __init__(self, settings: TfVaeGanD2Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.pool_critic = Critic([shape.features], settings.hidden)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings, pool, adams = self.settings, data.pool, self.optimisers(data, trainer)
        second = trainer.adam(self.pool_critic, lr=settings.lr)
        assert pool

        def step(strength: float) -> Losses:
            forge = partial(self.sample, strength=strength)
            batch, losses = self.train_critic(data, adams, strength)
            losses |= train_pool_critic(self.pool_critic, second, pool, forge, settings, self.penalty_weight)
            adapt_penalty(self.penalty_weight, (losses["penalty"] + losses["pool penalty"]) / 2)
            novel = forge(embeddings := pool.sample_embeddings(settings.batch))
            loss = (
                self.generator_loss(batch, strength)
                - settings.gan_weight * self.pool_critic(novel).mean()
                + self.decoder_loss(novel, embeddings)
            )
            return losses | self.train_generator(loss, adams, strength)

        self.train_in_passes(step, data, trainer)
