"""f-CLSWGAN: Xian, Lorenz, Schiele and Akata, "Feature Generating Networks for Zero-Shot Learning", 2018."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn import functional as F

from bench import Method
from bench.engine import (
    Batch,
    Critic,
    Generator,
    Linear,
    Losses,
    Shape,
    Trainer,
    TrainingSet,
    WganSettings,
    critic_rounds,
    critic_step,
)
from bench.settings import Count, Weight


@dataclass(frozen=True, kw_only=True)
class FClsWganSettings(WganSettings):
    epochs: Count = 56
    class_weight: Weight = 0.01
    """Weight of the frozen classifier's cross-entropy on generated rows."""


class FClsWgan[S: FClsWganSettings](Method[S]):
    """A conditional WGAN-GP whose samples must also satisfy a frozen classifier."""

    name = "f-clswgan"
    defaults = FClsWganSettings()
    training_only: ClassVar[Sequence[str]] = ("critic", "judge")

    def __init__(self, settings: S, shape: Shape) -> None:
        super().__init__(settings, shape)
        noise = settings.noise or shape.embedding
        self.generator = Generator(noise, shape.embedding, settings.hidden, shape.features, "relu")
        self.critic = Critic([shape.features, shape.embedding], settings.hidden)
        self.judge = Linear(shape.features, shape.classes)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings = self.settings
        if settings.start_at_mean:
            self.generator.start_at_mean(data.features)
        judge = trainer.adam(self.judge, lr=1e-3)
        critic = trainer.adam(self.critic, lr=settings.lr)
        generator = trainer.adam(self.generator, lr=settings.lr)

        def judge_step() -> Losses:
            batch = data.sample(256)
            judge.minimise(loss := F.cross_entropy(self.judge(batch.features), batch.labels))
            return {"classification": loss}

        def step() -> Losses:
            for batch, (fake,) in critic_rounds(data, settings, self.forge):
                losses = critic_step(self.critic, critic, batch, fake, settings.penalty)
            generator.minimise(loss := self.generator_loss(batch, self.generate(batch.embeddings)))
            return {**losses, "generator": loss}

        trainer.pretrain(judge_step, length=25 * math.ceil(len(data) / 256))
        trainer.train(step, length=settings.steps(len(data)))

    def forge(self, batch: Batch) -> list[Tensor]:
        return [self.generate(batch.embeddings)]

    def generator_loss(self, batch: Batch, fake: Tensor) -> Tensor:
        classification = F.cross_entropy(self.judge(fake), batch.labels)
        return self.settings.class_weight * classification - self.critic(fake, batch.embeddings).mean()

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.generator.sample(embeddings)
