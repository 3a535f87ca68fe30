"""The WGAN-GP critic, with its gradient penalty in closed form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.engine.adam import Adam
from bench.engine.inputs import Batch, TrainingSet
from bench.engine.layers import LEAK, Linear
from bench.engine.pairs import PairScores
from bench.settings import Count, TrainingSettings, Weight


@dataclass(frozen=True, kw_only=True)
class WganSettings(TrainingSettings):
    """The recipe that the WGAN family shares."""

    hidden: Count = 4096
    """Hidden units of each network."""
    noise: Count | None = None
    """Width of the generator's noise. None is the embedding's width."""
    critic_steps: Count = 5
    """Critic updates before each generator update."""
    penalty: Weight = 10.0
    """Weight of the gradient penalty."""
    start_at_mean: bool = False
    """Start the generator's output bias at the data's mean."""


class Critic(nn.Module):
    """`D(features, *conditions) = w . lrelu(W [features, conditions] + b) + c`: one score a row."""

    def __init__(self, inputs: Sequence[int], hidden: int) -> None:
        super().__init__()
        self.layer = Linear(inputs, hidden)
        self.weight = nn.Parameter(0.02 * torch.randn(hidden))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor, *conditions: Tensor) -> Tensor:
        return self.score(self.layer(features, *conditions))

    def every_pair(self, features: Tensor, conditions: Tensor) -> Tensor:
        """A score for each row with each condition, such as each class's embedding."""
        rows, columns = self.layer.times(0, features), self.layer.times(1, conditions) + self.layer.bias
        return PairScores.apply(rows, columns, self.weight) + self.bias

    def score(self, preactivation: Tensor) -> Tensor:
        return F.leaky_relu(preactivation, LEAK) @ self.weight + self.bias


def critic_terms(
    critic: nn.Module, real: Tensor, fake: Tensor, *conditions: Tensor, elementwise: bool = False
) -> tuple[Tensor, Tensor]:
    """The two terms of WGAN-GP: `E[D(real)] - E[D(fake)]`, and `E[(|grad D(mix)| - 1)^2]`.

    The gradient is with respect to the features alone. Any module can be the critic; a `Critic` on
    the fast path needs no second backward pass. With `elementwise`, each value is mixed by its own share.
    """
    real, fake = real.detach(), fake.detach()
    share = torch.rand(len(real), real.shape[1] if elementwise else 1, device=real.device)
    if type(critic) is Critic and critic.layer.fast:
        both = critic.layer(torch.stack([real, fake]), *conditions)
        real_score, fake_score = critic.score(both).mean(1)
        with torch.no_grad():  # the layer is affine, so the mix's preactivation follows from the other two
            if elementwise:
                mixed = both[1] + critic.layer.times(0, share * (real - fake))
            else:
                mixed = torch.lerp(both[1], both[0], share)
        slope = mixed.gt_(0).clamp_min_(LEAK)
        gradient = critic.layer.times(0, slope * critic.weight, transpose=False)
    else:
        real_score, fake_score = critic(real, *conditions).mean(), critic(fake, *conditions).mean()
        mixed = torch.lerp(fake, real, share).requires_grad_()
        (gradient,) = torch.autograd.grad(critic(mixed, *conditions).sum(), mixed, create_graph=True)
    return real_score - fake_score, (gradient.norm(dim=1) - 1).square().mean()


def critic_step(
    critic: nn.Module, adam: Adam, batch: Batch, fake: Tensor, penalty: Tensor | float, weight: float = 1.0
) -> dict[str, Tensor]:
    """One WGAN-GP update of a critic of features and embeddings. Returns the two terms, unweighted."""
    distance, steepness = critic_terms(critic, batch.features, fake, batch.embeddings)
    adam.minimise(weight * (penalty * steepness - distance))
    return {"wasserstein": distance, "penalty": steepness}


def adapt_penalty(weight: Tensor, penalty: Tensor) -> None:
    """TF-VAEGAN's rule for the gradient penalty's `weight`, which it changes in place."""
    factor = torch.where(penalty > 1.05, 1.1, torch.where(penalty < 1.001, 1 / 1.1, 1.0))
    # The floor keeps a long run of divisions from reaching 0, which no multiplication leaves.
    weight.mul_(factor).clamp_min_(1e-30)


def critic_rounds(
    data: TrainingSet, settings: WganSettings, forge: Callable[[Batch], Sequence[Tensor]]
) -> Iterator[tuple[Batch, Sequence[Tensor]]]:
    """A fresh batch for each critic step, with the fakes that `forge` makes for it.

    The generator does not change between critic steps, so all their fakes are made at once.
    """
    rounds = settings.critic_steps
    batch = data.sample(rounds * settings.batch)
    with torch.no_grad():
        fakes = forge(batch)
    for index in range(rounds):
        rows = slice(index * settings.batch, (index + 1) * settings.batch)
        yield Batch(*(part[rows] for part in batch)), [fake[rows] for fake in fakes]
