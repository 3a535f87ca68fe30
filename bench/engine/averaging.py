"""A running average of the weights, which removes the noise that a high learning rate leaves in them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from torch import Tensor

_SAMPLES = 256  # more would cost time and change little
_POWER = 3


class Average:
    """Polynomial-decay averaging (Shamir and Zhang 2013): step t counts about as t cubed."""

    def __init__(self, weights: Iterable[Tensor], length: int) -> None:
        self._weights = [weight.detach() for weight in weights]
        self._every = max(1, length // _SAMPLES)
        self.means = [weight.clone() for weight in self._weights]

    def update(self, done: int) -> None:
        if not done % self._every:
            for mean, weight in zip(self.means, self._weights, strict=True):
                mean.lerp_(weight, (_POWER + 1) / (done // self._every + _POWER))

    @contextmanager
    def in_place(self, for_good: bool) -> Iterator[None]:
        """Inside, the weights are their averages."""
        self._swap()
        yield
        if not for_good:
            self._swap()

    def _swap(self) -> None:
        for mean, weight in zip(self.means, self._weights, strict=True):
            kept = weight.clone()
            weight.copy_(mean)
            mean.copy_(kept)
