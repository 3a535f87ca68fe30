"""The networks that the papers share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.engine.internals import SEVERAL_WEIGHTS, explain_absent_weight
from bench.engine.products import FastWeight, Weight

LEAK = 0.2
_LONGEST_LOGIT = 15


class Linear(nn.Module):
    """A linear layer over one input, or over several as if they were joined side by side.

    Each input has its own block of weights, so nothing is concatenated, no gradient is computed for
    an input that needs none, and an input shared by stacked others is multiplied once, then broadcast.
    """

    def __init__(self, inputs: int | Sequence[int], outputs: int) -> None:
        super().__init__()
        widths = [inputs] if isinstance(inputs, int) else inputs
        self.blocks = len(widths)
        self.names = ["weight"] if self.blocks == 1 else [f"weight{index}" for index in range(self.blocks)]
        for name, width in zip(self.names, widths, strict=True):
            self.register_parameter(name, Weight(0.02 * torch.randn(outputs, width)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.fast: list[FastWeight] = []
        if self.blocks > 1:
            explain_absent_weight(self)

    @property
    def weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self.names]

    def extra_repr(self) -> str:
        """PyTorch prints this when it finds no `weight` to normalise."""
        return SEVERAL_WEIGHTS * (self.blocks > 1)

    def times(self, block: int, rows: Tensor, transpose: bool = True) -> Tensor:
        """`rows` times one input's block of weights: transposed as in `forward`, or as it stands."""
        weight = getattr(self, self.names[block])
        if self.fast and weight is self.fast[block].master:
            return self.fast[block].times(rows, transpose)
        return rows @ (weight.T if transpose else weight)

    def forward(self, *inputs: Tensor) -> Tensor:
        if len(inputs) != self.blocks:
            raise TypeError(f"this layer takes {self.blocks} inputs, not {len(inputs)}")
        total: Tensor = self.bias
        for block, rows in enumerate(inputs):
            total = self.times(block, rows) + total
        return total


def accelerate(network: nn.Module, dtype: torch.dtype) -> list[FastWeight]:
    """Put every `Linear` of `network` on the fast path, but for a normed one, which computes its weights."""
    layers = [layer for layer in network.modules() if isinstance(layer, Linear)]
    layers = [
        layer for layer in layers if dict(layer.named_parameters(recurse=False)).keys() >= set(layer.names)
    ]
    for layer in layers:
        if not layer.fast or layer.fast[0].working.dtype != dtype:
            layer.fast = [FastWeight(weight, dtype) for weight in layer.weights]
    return [weight for layer in layers for weight in layer.fast]


class Mlp(nn.Module):
    """Linear layers of the given widths, with leaky ReLUs between them."""

    def __init__(self, inputs: int | Sequence[int], *widths: int, leak: float = LEAK) -> None:
        super().__init__()
        self.first = Linear(inputs, widths[0])
        self.rest = nn.ModuleList(Linear(before, after) for before, after in pairwise(widths))
        self.leak = leak

    def hidden(self, *inputs: Tensor) -> Tensor:
        """The first hidden layer's activations."""
        return F.leaky_relu(self.first(*inputs), self.leak)

    def output(self, hidden: Tensor) -> Tensor:
        """The output for given activations of the first hidden layer."""
        *middle, last = self.rest
        for layer in middle:
            hidden = F.leaky_relu(layer(hidden), self.leak)
        return last(hidden)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.output(self.hidden(*inputs))


class Generator(Mlp):
    """`[code, embedding] -> hidden -> features`. The code is Gaussian noise unless one is given."""

    def __init__(
        self,
        code: int,
        embedding: int,
        hidden: int | Sequence[int],
        features: int,
        ending: Literal["relu", "sigmoid", "linear"],
    ) -> None:
        super().__init__([code, embedding], *([hidden] if isinstance(hidden, int) else hidden), features)
        self.code, self.ending = code, ending

    def noise(self, embeddings: Tensor) -> Tensor:
        return torch.randn(len(embeddings), self.code, device=embeddings.device)

    def sample(self, embeddings: Tensor) -> Tensor:
        return self(self.noise(embeddings), embeddings)

    def output(self, hidden: Tensor) -> Tensor:
        rows = super().output(hidden)
        if self.ending != "sigmoid":
            return rows.relu() if self.ending == "relu" else rows
        # Unseen by autograd, so that an output never rounds to 0 or 1, where it would lose its gradient.
        rows.detach().clamp_(-_LONGEST_LOGIT, _LONGEST_LOGIT)
        return rows.sigmoid()

    @torch.no_grad()
    def start_at_mean(self, features: Tensor) -> None:
        """Set the output bias to the data's mean, which a short training has no time to learn."""
        mean = features.mean(0)
        self.rest[-1].get_parameter("bias").copy_(mean.logit(1e-3) if self.ending == "sigmoid" else mean)


class Encoder(Mlp):
    """A diagonal Gaussian posterior over `latent` dimensions."""

    def __init__(self, inputs: int | Sequence[int], *hidden: int, latent: int, leak: float = LEAK) -> None:
        super().__init__(inputs, *hidden, 2 * latent, leak=leak)

    def posterior(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log variance."""
        mean, log_variance = self(*inputs).chunk(2, dim=-1)
        return mean, log_variance

    def sample(self, *inputs: Tensor, uniform: bool = False) -> tuple[Tensor, Tensor]:
        """A reparameterised sample, and the posterior's KL divergence from the unit Gaussian."""
        return self.draw(*self.posterior(*inputs), uniform=uniform)

    @staticmethod
    def draw(mean: Tensor, log_variance: Tensor, uniform: bool = False) -> tuple[Tensor, Tensor]:
        noise = torch.rand_like(mean) if uniform else torch.randn_like(mean)
        kl = 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum() / len(mean)
        return mean + noise * (0.5 * log_variance).exp(), kl


def squared_error(guess: Tensor, target: Tensor) -> Tensor:
    """Summed over dimensions, averaged over rows."""
    return F.mse_loss(guess, target, reduction="sum") / len(target)


def weighted_error(guess: Tensor, target: Tensor) -> Tensor:
    """TF-VAEGAN's weighted L1: each |difference| weighs its square over the length of the row's."""
    gaps = (guess - target).abs()
    return (gaps.pow(3).sum(1) / gaps.norm(dim=1).clamp_min(1e-12)).mean()


def cross_entropy_error(guess: Tensor, target: Tensor) -> Tensor:
    """Binary cross-entropy, summed over dimensions and averaged over rows."""
    # Written out, because PyTorch's own raises on NaN, which must surface as divergence instead.
    guess = guess.clamp(1e-7, 1 - 1e-7)
    return -torch.lerp(torch.log1p(-guess), guess.log(), target).sum() / len(target)
