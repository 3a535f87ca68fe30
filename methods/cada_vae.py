"""CADA-VAE: Schönfeld, Ebrahimi, Sinha, Darrell and Akata, "Generalized Zero- and Few-Shot Learning via
Aligned Variational Autoencoders", 2019."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from bench import Method
from bench.engine import Batch, Encoder, Losses, Mlp, Shape, Trainer, TrainingSet
from bench.settings import Count, Positive, TrainingSettings, Weight


@dataclass(frozen=True, kw_only=True)
class CadaVaeSettings(TrainingSettings):
    batch: Count = 50
    lr: Positive = 1.5e-4
    latent: Count = 64
    """Width of the shared latent space."""
    feature_encoder: Count = 1560
    """Hidden units of the feature encoder."""
    feature_decoder: Count = 1660
    """Hidden units of the feature decoder."""
    embedding_encoder: Count = 1450
    """Hidden units of the embedding encoder."""
    embedding_decoder: Count = 665
    """Hidden units of the embedding decoder."""
    kl_weight: Weight = 0.25
    """Final weight of the KL terms, reached over the first 93% of training."""
    cross_weight: Weight = 2.37
    """Final weight of cross-reconstruction, reached between 21% and 75% of training."""
    alignment_weight: Weight = 8.13
    """Final weight of the posteriors' 2-Wasserstein distance, reached between 6% and 22% of training."""
    seen_samples: Count = 200
    """Posterior samples per seen class for the final classifier."""


def ramp(progress: Tensor, start: float, end: float) -> Tensor:
    return ((progress - start) / (end - start)).clamp(0, 1)


def absolute_error(guess: Tensor, target: Tensor) -> Tensor:
    return F.l1_loss(guess, target, reduction="sum") / len(target)


class CadaVae(Method[CadaVaeSettings]):
    """Two VAEs, of features and of embeddings, aligned in one latent space where the classifier works."""

    name = "cada-vae"
    defaults = CadaVaeSettings()
    training_only = ("feature_decoder", "embedding_decoder")
    after_training = ("seen_samples",)

    def __init__(self, settings: CadaVaeSettings, shape: Shape) -> None:
        super().__init__(settings, shape)
        latent = settings.latent
        self.feature_encoder = Encoder(shape.features, settings.feature_encoder, latent=latent, leak=0)
        self.embedding_encoder = Encoder(shape.embedding, settings.embedding_encoder, latent=latent, leak=0)
        self.feature_decoder = Mlp(latent, settings.feature_decoder, shape.features, leak=0)
        self.embedding_decoder = Mlp(latent, settings.embedding_decoder, shape.embedding, leak=0)

    def fit(self, data: TrainingSet, trainer: Trainer) -> None:
        settings = self.settings
        adam = trainer.adam(self, lr=settings.lr, betas=(0.9, 0.999), amsgrad=True)

        def step() -> Losses:
            losses = self.losses(data.sample(settings.batch))
            adam.minimise(self.objective(losses, trainer.progress))
            return losses

        trainer.train(step, length=settings.steps(len(data)))

    def losses(self, batch: Batch) -> Losses:
        x, a = batch.features, batch.embeddings
        mean_x, log_variance_x = self.feature_encoder.posterior(x)
        mean_a, log_variance_a = self.embedding_encoder.posterior(a)
        z_x, kl_x = Encoder.draw(mean_x, log_variance_x)
        z_a, kl_a = Encoder.draw(mean_a, log_variance_a)
        z = torch.stack([z_x, z_a])
        (x_from_x, x_from_a), (a_from_x, a_from_a) = self.feature_decoder(z), self.embedding_decoder(z)
        gap = torch.cat([mean_x - mean_a, (log_variance_x / 2).exp() - (log_variance_a / 2).exp()], dim=1)
        return {
            "reconstruction": absolute_error(x_from_x, x) + absolute_error(a_from_a, a),
            "kl": kl_x + kl_a,
            "cross": absolute_error(x_from_a, x) + absolute_error(a_from_x, a),
            "alignment": gap.norm(dim=1).mean(),
        }

    def objective(self, losses: Losses, progress: Tensor) -> Tensor:
        return (
            losses["reconstruction"]
            + self.settings.kl_weight * ramp(progress, 0, 0.93) * losses["kl"]
            + self.settings.cross_weight * ramp(progress, 0.21, 0.75) * losses["cross"]
            + self.settings.alignment_weight * ramp(progress, 0.06, 0.22) * losses["alignment"]
        )

    def transform(self, features: Tensor) -> Tensor:
        return self.feature_encoder.posterior(features)[0]

    def real_rows(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The same number of posterior samples from each class, cycling through its rows."""
        counts = labels.unique(return_counts=True)[1][:, None]
        offsets = torch.arange(self.settings.seen_samples, device=labels.device) % counts
        shuffled = torch.randperm(len(labels), device=labels.device)
        by_class = shuffled[labels[shuffled].argsort(stable=True)]
        rows = by_class[(counts.cumsum(0) - counts + offsets).flatten()]
        mean, log_variance = self.feature_encoder.posterior(features)
        return Encoder.draw(mean[rows], log_variance[rows])[0], labels[rows]

    def generate(self, embeddings: Tensor) -> Tensor:
        return self.embedding_encoder.sample(embeddings)[0]
