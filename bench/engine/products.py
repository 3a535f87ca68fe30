"""Fast products with a weight matrix.

A weight's gradient is a sum of outer products, `left.T @ right`. Inside `Adam.minimise` the backward pass
records only those two thin factors, and the optimiser multiplies them out a block at a time, while the block
is in cache. Anywhere else a weight gets its `.grad`, as in plain PyTorch.
"""

import copy
import platform
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from bench.engine.device import has_bf16
from bench.engine.internals import copy_each, edits, onednn_matmul

_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
# PyTorch does not document this key. Without it, products are only slower.
_INTEL = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_CPU_BF16 = has_bf16("cpu")
_ONEDNN_MIN_WORK = 1 << 24  # multiplications; below this, oneDNN's set-up costs more than it saves


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for matrices, outside autograd, by the fastest kernel. bf16 operands give float32."""
    if left.dtype == torch.bfloat16:
        if left.is_cuda:
            return torch.mm(left, right, out_dtype=torch.float32)
        if left.is_cpu and not _CPU_BF16:  # round as the hardware does, without the emulator
            return matmul(left.float(), right.float()).bfloat16().float()
        return (left @ right).float()
    if _ONEDNN and left.is_cpu and left.dtype == torch.float32 and _onednn_is_faster(left, right):
        return onednn_matmul(left, right)
    return left @ right


def _onednn_is_faster(left: Tensor, right: Tensor) -> bool:
    """Than MKL, by up to two times on AMD's CPUs.

    But not on Intel's or on one AVX2 thread, and a strided `right` is 600 times slower.
    """
    return (
        not _INTEL
        and left.numel() * right.shape[1] >= _ONEDNN_MIN_WORK
        and (_AVX512 or torch.get_num_threads() > 1)
        and (right.is_contiguous() or right.T.is_contiguous())
    )


class Weight(nn.Parameter):
    """A layer's matrix. A change through `.data` leaves a trace, so that its working copy can follow."""

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, values: Tensor) -> None:
        Tensor.data.__set__(self, values)  # type: ignore[attr-defined]
        torch.autograd.graph.increment_version(self)


_minimised: Container[Tensor] | None = None  # not a thread's own: CUDA runs the backward pass on another


@contextmanager
def factoring(weights: Sequence["FastWeight"], minimised: Container[Tensor]) -> Iterator[None]:
    """Inside, `weights` collect the factors of their gradients. Of others, only the `minimised` get one."""
    global _minimised
    _minimised = minimised
    for weight in weights:
        weight.factors = []
    try:
        yield
    finally:
        _minimised = None
        for weight in weights:
            weight.factors = None


class FastWeight:
    """A master weight, its working copy in the products' type, and the factors of its gradient."""

    def __init__(self, master: Tensor, dtype: torch.dtype) -> None:
        self.master = master
        self.working = master.detach().to(dtype)  # the master itself, where the types agree
        self.factors: list[tuple[Tensor, Tensor]] | None = None  # a list while an optimiser wants them
        self.mark_fresh()

    def __deepcopy__(self, memo: dict[int, Any]) -> "FastWeight":
        return FastWeight(copy.deepcopy(self.master, memo), self.working.dtype)

    def mark_fresh(self) -> None:
        """Note that the working copy matches the master."""
        self._edits = edits(self.master)

    @property
    def is_stale(self) -> bool:
        """Whether the master was changed outside the optimiser: clipped, or loaded."""
        return edits(self.master) != self._edits

    def times(self, rows: Tensor, transpose: bool) -> Tensor:
        """`rows @ master.T` or `rows @ master`, differentiable to any order."""
        if self.is_stale:
            refresh([self])
        flat = rows if rows.dim() == 2 else rows.reshape(-1, rows.shape[-1])
        if torch.is_grad_enabled():
            result = _Product.apply(flat, self.master, self, transpose)
        else:
            result = self.multiply(flat.to(self.working.dtype), transpose)
        return result if rows.dim() == 2 else result.reshape(*rows.shape[:-1], -1)

    def multiply(self, rows: Tensor, transpose: bool) -> Tensor:
        return matmul(rows, self.working.T if transpose else self.working).to(self.master.dtype)


def refresh(weights: Sequence[FastWeight]) -> None:
    """Bring the working copies up to date."""
    if apart := [weight for weight in weights if weight.working.data_ptr() != weight.master.data_ptr()]:
        copy_each([weight.working for weight in apart], [weight.master.detach() for weight in apart])
    for weight in weights:
        weight.mark_fresh()


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, master: Tensor, weight: FastWeight, transpose: bool) -> Tensor:
        ctx.rows, ctx.weight, ctx.transpose = rows.detach().to(weight.working.dtype), weight, transpose
        ctx.save_for_backward(rows)
        return weight.multiply(ctx.rows, transpose)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        weight, to_master = ctx.weight, None
        is_wanted = ctx.needs_input_grad[1] and (_minimised is None or weight.master in _minimised)
        if is_wanted and weight.factors is None:
            rows, own = (each.to(weight.master.dtype) for each in (*ctx.saved_tensors, gradient))
            to_master = own.T @ rows if ctx.transpose else rows.T @ own
        gradient = gradient.to(ctx.rows.dtype)
        if weight.factors is not None:
            weight.factors.append((gradient, ctx.rows) if ctx.transpose else (ctx.rows, gradient))
        to_rows = weight.times(gradient, not ctx.transpose) if ctx.needs_input_grad[0] else None
        return to_rows, to_master, None, None
