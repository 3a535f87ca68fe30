"""Every use of a private part of PyTorch. Look here first when a new release breaks the engine."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode as DispatchMode
from torch.utils._pytree import tree_leaves

__all__ = ["DispatchMode", "tree_leaves"]

SEVERAL_WEIGHTS = "it has a weight for each input: pass name='weight0' and so on, or use nn.Linear"
HOST_READ = torch.ops.aten._local_scalar_dense.default
"""The operation behind `Tensor.item`."""


def cpu_has_bf16() -> bool:
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def onednn_matmul(left: Tensor, right: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")


def edits(tensor: Tensor) -> int:
    """Goes up whenever the tensor is changed in place."""
    return tensor._version


def unsaved_buffers(module: nn.Module) -> dict[str, Tensor]:
    """The module's own buffers that its `state_dict` leaves out."""
    return {name: module.get_buffer(name) for name in module._non_persistent_buffers_set}


def increment(counts: list[Tensor]) -> None:
    torch._foreach_add_(counts, 1)


def copy_each(targets: list[Tensor], sources: list[Tensor]) -> None:
    torch._foreach_copy_(targets, sources)


def fused_adam(
    weights: Sequence[Tensor],
    gradients: Sequence[Tensor],
    counts: Sequence[Tensor],
    means: Sequence[Tensor],
    squares: Sequence[Tensor],
    peaks: Sequence[Tensor] = (),
    *,
    options: Mapping[str, Any],
) -> None:
    """The kernel of `Adam(fused=True)`, which no public call runs on part of a weight. `peaks` is AMSGrad."""
    (torch._fused_adamw_ if options["decoupled_weight_decay"] else torch._fused_adam_)(
        *map(list, (weights, gradients, means, squares, peaks, counts)),
        lr=options["lr"],
        beta1=options["betas"][0],
        beta2=options["betas"][1],
        weight_decay=options["weight_decay"],
        eps=options["eps"],
        amsgrad=bool(peaks),
        maximize=False,
    )


class _SeveralWeights(dict):
    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"{name}: {SEVERAL_WEIGHTS}")


def explain_absent_weight(module: nn.Module) -> None:
    """To PyTorch's older `spectral_norm`, which looks the weight up here."""
    module._parameters = _SeveralWeights(module._parameters)
