"""Adam, fused with the last product of the backward pass."""

import os
import shutil
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bench.engine.device import Compute
from bench.engine.internals import fused_adam, increment
from bench.engine.layers import accelerate
from bench.engine.products import FastWeight, Weight, factoring, matmul, refresh

_BLOCK = 1 << 19  # weights updated at once on a CPU: the block's gradient then never leaves the cache
_THIN = 1024  # rows in a gradient's factors; an untimed guess at where cuBLAS overtakes our kernel
_ONE_GROUP = "trainer.adam has one group of weights. Call it once for each group, or use torch.optim.Adam."

type Trainable = nn.Module | Tensor | Iterable[Tensor]


class Adam(torch.optim.Optimizer):
    """Works as `torch.optim.Adam` does, with one group of weights. `minimise` is its fast way to take a step.

    Off the reference path, it moves the `Linear` layers of its networks to the fast one.
    """

    def __init__(
        self,
        trained: Sequence[Trainable],
        compute: Compute,
        lr: float,
        betas: tuple[float, float],
        **options: Any,
    ) -> None:
        # Not Optimizer's set-up: it imports the compiler, and its profiling defeats our CUDA graphs.
        usual = {"eps": 1e-8, "weight_decay": 0.0, "amsgrad": False, "decoupled_weight_decay": False}
        if unknown := options.keys() - usual.keys():
            raise TypeError(f"trainer.adam takes no {unknown.pop()}. For that, use torch.optim.Adam.")
        self.weights = [weight for weight in dict.fromkeys(_parameters(trained)) if weight.requires_grad]
        self.defaults = {"lr": lr, "betas": betas, **usual, **options}
        self.param_groups = [{"params": self.weights, **self.defaults}]
        self.fast: dict[Tensor, FastWeight] = {}
        self.stock = torch.optim.Adam(self.weights, **self.defaults) if compute.reference else None
        if not compute.reference:
            networks = nn.ModuleList(each for each in trained if isinstance(each, nn.Module))
            self.fast = {weight.master: weight for weight in accelerate(networks, compute.dtype)}
        self.counts = {
            weight: torch.zeros((), dtype=torch.float32, device=weight.device) for weight in self.weights
        }
        moments = range(3 if self.defaults["amsgrad"] else 2)
        self.moments = {weight: [torch.zeros_like(weight) for _ in moments] for weight in self.weights}

    @property
    def lr(self) -> float | Tensor:
        return self.param_groups[0]["lr"]

    @lr.setter
    def lr(self, value: float | Tensor) -> None:
        self.param_groups[0]["lr"] = value

    def tensors(self) -> list[Tensor]:
        return [tensor for weight in self.weights for tensor in (self.counts[weight], *self.moments[weight])]

    def state_dict(self) -> dict[str, Any]:
        return {"options": self._options(), "tensors": self.tensors()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.param_groups[0].update(state_dict["options"])
        for own, saved in zip(self.tensors(), state_dict["tensors"], strict=True):
            own.copy_(saved)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        raise TypeError(_ONE_GROUP)

    def minimise(self, loss: Tensor, *others: "Adam") -> None:
        """One step down the gradient of `loss`, by this optimiser and any `others`. Nothing else moves."""
        optimisers = (self, *others)
        for optimiser in optimisers:
            optimiser.zero_grad()
        weights = dict.fromkeys(w for optimiser in optimisers for w in optimiser.weights if w.requires_grad)
        with factoring([fast for optimiser in optimisers for fast in optimiser.fast.values()], weights):
            loss.backward(inputs=list(weights))
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()  # or the biases alone would seem to have a gradient

    def zero_grad(self, set_to_none: bool = True) -> None:
        for weight in self.weights:
            weight.grad = None if set_to_none or weight.grad is None else weight.grad.zero_()

    clear = zero_grad

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        if self.stock:
            self.stock.param_groups[0].update(self._options())
            self.stock.step()
        else:
            self._step()
        return loss

    @torch.no_grad()
    def _step(self) -> None:
        factored = {weight for weight, fast in self.fast.items() if fast.factors and weight.requires_grad}
        moved = [weight for weight in self.weights if weight in factored or weight.grad is not None]
        if moved:
            increment([self.counts[weight] for weight in moved])
        whole: list[tuple[Any, ...]] = []
        for weight in moved:
            gradient = weight.grad
            if weight in factored:
                left, right = _stacked(self.fast[weight].factors or [])
                if gradient is None and self._update_from_factors(weight, left, right):
                    continue
                product = matmul(left.T, right).to(weight.dtype)
                gradient = product if gradient is None else product.add_(gradient)
            whole.append((weight, gradient, self.counts[weight], *self.moments[weight]))
        if whole:
            self._update(*zip(*whole, strict=True))
        refresh([self.fast[updated] for updated, *_ in whole if updated in self.fast])
        for updated, *_ in whole:
            # The kernel leaves no trace, and a layer may have a working copy.
            if isinstance(updated, Weight) and updated not in self.fast:
                torch.autograd.graph.increment_version(updated)

    def _update_from_factors(self, weight: Tensor, left: Tensor, right: Tensor) -> bool:
        """Whether there is a way that never stores the whole gradient. If so, it is taken."""
        options, fast = self.param_groups[0], self.fast[weight]
        is_plain = not (options["amsgrad"] or options["weight_decay"]) and weight.is_contiguous()
        if weight.is_cpu and weight.numel() > _BLOCK:
            self._update_in_blocks(weight, left, right)
        elif (
            weight.is_cuda and left.dtype == torch.bfloat16 and len(left) <= _THIN and is_plain and can_fuse()
        ):
            from bench.engine import fused

            state = *self.moments[weight], self.counts[weight]
            fused.update((left, right), weight, fast.working, *state, options=options)
        else:
            return False
        fast.mark_fresh()
        return True

    def _update_in_blocks(self, weight: Tensor, left: Tensor, right: Tensor) -> None:
        size = max(32, _BLOCK // weight.shape[1] // 32 * 32)
        matrices = (left.T, weight, self.fast[weight].working, *self.moments[weight])
        for factor, block, working, *moments in zip(
            *(matrix.split(size) for matrix in matrices), strict=True
        ):
            gradient = matmul(factor, right).to(weight.dtype)
            self._update([block], [gradient], [self.counts[weight]], *([moment] for moment in moments))
            working.copy_(block)

    def _update(self, *tensors: Sequence[Tensor]) -> None:
        fused_adam(*tensors, options=self.param_groups[0])

    def _options(self) -> dict[str, Any]:
        return {name: value for name, value in self.param_groups[0].items() if name != "params"}


@cache
def can_fuse() -> bool:
    """Triton builds its launcher on first use, with a C compiler and Python's headers."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return bool(find_spec("triton") and compiler and Path(sysconfig.get_path("include"), "Python.h").exists())


def _parameters(trained: Sequence[Trainable]) -> Iterator[Tensor]:
    for each in trained:
        if isinstance(each, dict):
            raise TypeError(_ONE_GROUP)
        if isinstance(each, Tensor):
            yield each
        else:
            yield from each.parameters() if isinstance(each, nn.Module) else _parameters(list(each))


def _stacked(factors: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Several uses of a weight as one pair of factors, so that its gradient takes one product."""
    if len(factors) == 1:
        return factors[0]
    return torch.cat([left for left, _ in factors]), torch.cat([right for _, right in factors])
