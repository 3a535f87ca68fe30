"""Linear algebra for closed-form methods."""

import torch
from torch import Tensor

from bench.engine.products import matmul


def gram(rows: Tensor) -> Tensor:
    """`rows.T @ rows`."""
    return matmul(rows.T, rows)


def ridge_factor(matrix: Tensor, ridge: Tensor | float) -> Tensor:
    """The Cholesky factor of `matrix + ridge I`."""
    shifted = matrix.clone()
    shifted.diagonal().add_(ridge)
    return torch.linalg.cholesky(shifted)


def ridge_solve(matrix: Tensor, ridge: Tensor | float, right: Tensor) -> Tensor:
    """`(matrix + ridge I)^-1 right`, for a positive semi-definite `matrix`."""
    return torch.cholesky_solve(right, ridge_factor(matrix, ridge))
