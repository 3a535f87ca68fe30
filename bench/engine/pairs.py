"""One hidden layer over every pair of a row and a column, without holding all their activations."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from bench.engine.layers import LEAK

_CPU_BLOCK, _CUDA_BLOCK = 1 << 18, 1 << 26  # activations held at once; the first fits a CPU's cache


class PairScores(torch.autograd.Function):
    """`leaky_relu(rows[:, None] + columns) @ weight`."""

    @staticmethod
    def forward(context: Any, rows: Tensor, columns: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(rows, columns, weight)
        return torch.cat([F.leaky_relu_(sums, LEAK) @ weight for _, sums in _blocks(rows, columns)])

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, columns, weight = context.saved_tensors
        by_row, by_column = torch.empty_like(rows), torch.zeros_like(columns)
        for part, sums in _blocks(rows, columns):
            slopes = sums.gt_(0).clamp_min_(LEAK).mul_(gradient[part, :, None])
            by_row[part] = slopes.sum(1)
            by_column += slopes.sum(0)
        # An activation is its slope times its row's and its column's parts.
        return by_row * weight, by_column * weight, (by_row * rows).sum(0) + (by_column * columns).sum(0)


def _blocks(rows: Tensor, columns: Tensor) -> Iterator[tuple[slice, Tensor]]:
    size = max(1, (_CPU_BLOCK if rows.is_cpu else _CUDA_BLOCK) // columns.numel())
    for start in range(0, len(rows), size):
        yield slice(start, start + size), rows[start : start + size, None] + columns
