"""Adam, fused with the last product of the backward pass."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from bench.engine.device import Compute
from bench.engine.internals import fused_adam, increment
from bench.engine.layers import accelerate
from bench.engine.products import FastWeight, matmul

_BLOCK = 1 << 19  # weights updated at once on a CPU: the block's gradient then never leaves the cache


class Adam:
    """Adam over some networks. Off the reference path, it moves their `Linear` layers to the fast one."""

    def __init__(
        self,
        networks: Sequence[nn.Module],
        compute: Compute,
        lr: float,
        betas: tuple[float, float],
        amsgrad: bool = False,
    ) -> None:
        self.lr, self.betas = lr, betas
        together = nn.ModuleList(networks)
        self.weights: list[Tensor] = [weight for weight in together.parameters() if weight.requires_grad]
        self.fast: dict[Tensor, FastWeight] = {}
        self.stock = None
        if compute.reference:
            self.stock = torch.optim.Adam(self.weights, lr=lr, betas=betas, amsgrad=amsgrad)
        else:
            self.fast = {weight.master: weight for weight in accelerate(together, compute.dtype)}
        self.counts = {
            weight: torch.zeros((), dtype=torch.float32, device=weight.device) for weight in self.weights
        }
        self.moments = {
            weight: [torch.zeros_like(weight) for _ in range(3 if amsgrad else 2)] for weight in self.weights
        }
        self._counts, self._moments = (
            list(self.counts.values()),
            list(zip(*self.moments.values(), strict=True)),
        )

    def state(self) -> list[Tensor]:
        return [tensor for weight in self.weights for tensor in (self.counts[weight], *self.moments[weight])]

    def minimise(self, loss: Tensor, *others: "Adam") -> None:
        """One step down the gradient of `loss`, by this optimiser and any `others`. Nothing else moves."""
        optimisers = (self, *others)
        for optimiser in optimisers:
            optimiser.clear()
        loss.backward(inputs=[weight for optimiser in optimisers for weight in optimiser.weights])
        for optimiser in optimisers:
            optimiser.step()

    def clear(self) -> None:
        for weight in self.weights:
            weight.grad = None
        for fast in self.fast.values():
            fast.factors = []

    @torch.no_grad()
    def step(self) -> None:
        if self.stock:
            self.stock.step()
            return
        factored = {weight for weight, fast in self.fast.items() if fast.factors}
        moved = [weight for weight in self.weights if weight in factored or weight.grad is not None]
        if moved:
            increment([self.counts[weight] for weight in moved])
        whole: list[tuple[Any, ...]] = []
        for weight in moved:
            gradient = weight.grad
            if weight in factored:
                left, right = _stacked(self.fast[weight].factors or [])
                if weight.is_cpu and weight.numel() > _BLOCK and gradient is None:
                    self._update_in_blocks(weight, left, right)
                    continue
                product = matmul(left.T, right).to(weight.dtype)
                gradient = product if gradient is None else product.add_(gradient)
            whole.append((weight, gradient, self.counts[weight], *self.moments[weight]))
        if whole:
            self._update(*zip(*whole, strict=True))
        for updated, *_ in whole:
            if updated in self.fast:
                self.fast[updated].refresh()
        for fast in self.fast.values():
            fast.factors = None

    def descend(self, gradients: Sequence[Tensor]) -> None:
        """One step down gradients worked out by hand, in the order of `weights`."""
        increment(self._counts)
        self._update(self.weights, gradients, self._counts, *self._moments)
        for fast in self.fast.values():
            fast.refresh()

    def _update_in_blocks(self, weight: Tensor, left: Tensor, right: Tensor) -> None:
        size = max(32, _BLOCK // weight.shape[1] // 32 * 32)
        matrices = (left.T, weight, self.fast[weight].working, *self.moments[weight])
        for factor, block, working, *moments in zip(
            *(matrix.split(size) for matrix in matrices), strict=True
        ):
            gradient = matmul(factor, right).to(weight.dtype)
            self._update([block], [gradient], [self.counts[weight]], *([moment] for moment in moments))
            working.copy_(block)
        self.fast[weight].mark_fresh()

    def _update(self, *tensors: Sequence[Tensor]) -> None:
        fused_adam(*tensors, lr=self.lr, betas=self.betas)


def _stacked(factors: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Several uses of a weight as one pair of factors, so that its gradient takes one product."""
    if len(factors) == 1:
        return factors[0]
    return torch.cat([left for left, _ in factors]), torch.cat([right for _, right in factors])
