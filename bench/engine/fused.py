"""One CUDA kernel for a weight's gradient, Adam update and bf16 copy. The gradient is never stored.

Triton comes with PyTorch's CUDA builds for Linux. Import this module only where `adam.can_fuse` holds.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_TALL, _WIDE, _DEEP = 64, 64, 64


@triton.jit(do_not_specialize=["depth"])
def _kernel(
    left: tl.tensor,
    right: tl.tensor,
    weights: tl.tensor,
    working: tl.tensor,
    means: tl.tensor,
    squares: tl.tensor,
    count: tl.tensor,
    lr: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    depth: tl.tensor,
    beta1: tl.tensor,
    beta2: tl.tensor,
    log_beta1: tl.tensor,
    log_beta2: tl.tensor,
    eps: tl.tensor,
    lr_is_tensor: tl.constexpr,
    tall: tl.constexpr,
    wide: tl.constexpr,
    deep: tl.constexpr,
) -> None:
    rows = tl.program_id(1) * tall + tl.arange(0, tall)[:, None]
    columns = tl.program_id(0) * wide + tl.arange(0, wide)[None, :]
    gradient = tl.zeros((tall, wide), tl.float32)
    for start in range(0, depth, deep):
        uses = start + tl.arange(0, deep)
        first = tl.load(left + uses[None, :] * height + rows, (uses[None, :] < depth) & (rows < height), 0)
        second = tl.load(
            right + uses[:, None] * width + columns, (uses[:, None] < depth) & (columns < width), 0
        )
        gradient = tl.dot(first, second, gradient)

    at, inside, step = rows * width + columns, (rows < height) & (columns < width), tl.load(count)
    mean = beta1 * tl.load(means + at, inside) + (1 - beta1) * gradient
    square = beta2 * tl.load(squares + at, inside) + (1 - beta2) * gradient * gradient
    if lr_is_tensor:
        lr = tl.load(lr)
    spread = tl.sqrt(square / (1 - tl.exp(step * log_beta2))) + eps
    weight = tl.load(weights + at, inside) - lr / (1 - tl.exp(step * log_beta1)) * mean / spread
    tl.store(means + at, mean, inside)
    tl.store(squares + at, square, inside)
    tl.store(weights + at, weight, inside)
    tl.store(working + at, weight, inside)


def update(
    factors: tuple[Tensor, Tensor],
    weight: Tensor,
    working: Tensor,
    *state: Tensor,
    options: Mapping[str, Any],
) -> None:
    """A plain Adam step down `left.T @ right`. `state` is the two moments and the count."""
    (height, width), lr, betas = weight.shape, options["lr"], options["betas"]
    on_device = isinstance(lr, Tensor) and lr.device == weight.device
    with torch.cuda.device_of(weight):
        _kernel[triton.cdiv(width, _WIDE), triton.cdiv(height, _TALL)](
            *(factor.contiguous() for factor in factors),
            weight,
            working,
            *state,
            lr if on_device else float(lr),
            height,
            width,
            len(factors[0]),
            *map(float, betas),
            *(math.log(max(beta, 1e-30)) for beta in betas),
            float(options["eps"]),
            on_device,
            _TALL,
            _WIDE,
            _DEEP,
            enable_fp_fusion=True,
        )
