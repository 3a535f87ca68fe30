"""DGZ: Chen, Shen, Zhang and Torr, "Deconstructed Generation-Based Zero-Shot Model", 2023."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from bench import Method
from bench.engine import (
    Batch,
    Critic,
    Generator,
    Losses,
    Shape,
    Task,
    Trainer,
    TrainingSet,
    WganSettings,
    critic_rounds,
    critic_step,
)
from bench.engine.classifiers import cosine_logits, learn_prototypes
from bench.settings import Count, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class DgzSettings(WganSettings):
    epochs: Count = 2000
    batch: Count = 512
    synthetic: Count | None = 50
    length: Positive = 5.0
    """Every row is scaled to this Euclidean length."""
    augmentation: Weight = 0.08
    """Deviation of the noise on the generator's embeddings, in training."""
    unseen_weight: Weight = 2.0
    """In the classifier's loss on a seen row, the weight of an unseen class that has the top logit."""
    classifier_centres: bool = False
    """Subtract the training rows' mean before the cosine, so that a large common part does not flatten it."""
    classifier_hidden: Count = 1024
    """Hidden units of the network that makes the classifier's prototypes."""
    classifier_epochs: Count = 60
    """The learning rate falls tenfold after 5/12 of them, and again after 10/12."""
    classifier_lr: Positive = 1e-4
    """The classifier's first learning rate."""


class Dgz(Method[DgzSettings]):
    """A WGAN-GP on jittered embeddings, and a classifier whose seen rows spare the unseen classes."""

    name = "dgz"
    defaults = DgzSettings()
    training_only = ("critic",)
    after_training = (
        "unseen_weight",
        "classifier_centres",
        "classifier_hidden",
        "classifier_epochs",
        "classifier_lr",
    )

    def __init__(self, settings: DgzSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        noise, hidden = settings.noise or shape.embedding, (settings.hidden, settings.hidden // 2 or 1)
        self.generator = Generator(noise, shape.embedding, hidden, shape.features, "relu")
        self.critic = Critic([shape.features, shape.embedding], settings.hidden)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        self.embeddings = data.embeddings
        self.rows, self.labels = data.balanced(16 * len(data.embeddings))
        settings, data = self.settings, replace(data, features=self.transform(data.features))
        if settings.start_at_mean:
            self.generator.start_at_mean(data.features)
        critic = trainer.adam(self.critic, lr=settings.lr)
        generator = trainer.adam(self.generator, lr=settings.lr)

        def step() -> Losses:
            for batch, (fake,) in critic_rounds(data, settings, self.forge):
                losses = critic_step(self.critic, critic, batch, fake, settings.penalty)
            generator.minimise(loss := -self.critic(*self.forge(batch), batch.embeddings).mean())
            return {**losses, "generator": loss}

        trainer.train(step, length=settings.steps(len(data)))

    def forge(self, batch: Batch) -> list[Tensor]:
        return [
            self.generate(batch.embeddings + self.settings.augmentation * torch.randn_like(batch.embeddings))
        ]

    def transform(self, features: Tensor) -> Tensor:
        return self.settings.length * F.normalize(features)

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.generator.sample(embeddings)

    def classify(self, features: Tensor, task: Task) -> Tensor:
        if not task.real:  # the prototypes' network needs real rows, so the seen classes come along
            seen = len(self.embeddings)
            embeddings, unseen = torch.cat([self.embeddings, task.embeddings]), F.pad(task.unseen, (seen, 0))
            whole = replace(task, embeddings=embeddings, unseen=unseen, real=(self.rows, self.labels))
            return self.classify(features, whole)[:, seen:]
        settings, epochs = self.settings, self.settings.classifier_epochs
        rows, labels = task.rows(self)
        centre = rows.mean(0) * settings.classifier_centres
        prototypes = learn_prototypes(
            TrainingSet(rows - centre, labels, task.embeddings),
            partial(self.log_weights, task.unseen),
            [settings.classifier_lr * 0.1 ** (12 * epoch // (5 * epochs)) for epoch in range(epochs)],
            settings.classifier_hidden,
            min(512, len(rows) // 10 + 1),  # on small data, an epoch still takes ten steps
            task.compute,
        )
        return cosine_logits(self.transform(features) - centre, prototypes)

    def log_weights(self, unseen: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        """The log of m in the revised loss, log sum_c m_c exp(l_c - l_y)."""
        is_top = logits == logits.amax(1, keepdim=True)
        return torch.where(unseen & ~unseen[labels, None], self.settings.unseen_weight * is_top, 1.0).log()
