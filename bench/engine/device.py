"""Where a run computes, and in which precision."""

import ctypes
import logging
import platform
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Self

import torch

from bench.engine.internals import cpu_has_bf16
from bench.errors import InputError, choose

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Compute:
    """A device and a precision. `reference` is plain PyTorch: float32, eager autograd, stock Adam."""

    device: str = "cpu"
    precision: str = "fp32"
    reference: bool = False

    @classmethod
    def resolve(cls, device: str = "auto", precision: str = "auto") -> Self:
        """Check the choices against this machine, and settle `auto`."""
        cards, trouble = ([], "") if device.lower() == "cpu" else working_cards()
        if device.lower().startswith("cuda") and not cards:
            raise InputError(
                f"Device {device}: {trouble or f'PyTorch {torch.__version__} sees no CUDA GPU.'} Use cpu."
            )
        if trouble and device.lower() in ("auto", "cuda"):
            log.warning("%s Using %s.", trouble, ", ".join(cards) or "the CPU")
        device = choose("device", device, ["auto", "cpu", *(["cuda", *cards] if cards else [])])
        if device == "auto":
            device = "cuda" if cards else "cpu"
        if device == "cuda" and "cuda:0" not in cards:  # to PyTorch, plain `cuda` is the first card
            device = cards[0]
        precision = choose("precision", precision, ["auto", "fp32", "bf16"])
        used = cards if device == "cuda" else [device]
        if precision == "auto":
            precision = "bf16" if all(map(has_bf16, used)) else "fp32"
        elif precision == "bf16" and device != "cpu" and not all(map(has_bf16, used)):
            raise InputError(f"Device {device} has no bf16 arithmetic. Use --precision fp32.")
        return cls(device, precision)

    @property
    def dtype(self) -> torch.dtype:
        """The type of the operands of large products."""
        return torch.bfloat16 if self.precision == "bf16" else torch.get_default_dtype()

    @property
    def cuda(self) -> bool:
        return self.device.startswith("cuda")

    def synchronise(self) -> None:
        if self.cuda:
            torch.cuda.synchronize(self.device)

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seed PyTorch's generators inside the block, and leave the caller's as they were."""
        with torch.random.fork_rng([self.device] if self.cuda else []):
            torch.default_generator.manual_seed(seed)
            if self.cuda:
                with torch.cuda.device(self.device):
                    torch.cuda.manual_seed(seed)
                    yield
            else:
                yield


def working_cards() -> tuple[list[str], str]:
    """The cards that this PyTorch can run on, and what is wrong with any others."""
    if (count := torch.cuda.device_count()) and not torch.cuda.is_available():  # counting needs no CUDA
        return [], f"PyTorch {torch.__version__} cannot start CUDA. The GPU's driver may be too old for it."
    cards = {f"cuda:{index}": _has_kernels(torch.cuda.get_device_capability(index)) for index in range(count)}
    lacking = ", ".join(card for card in cards if not cards[card])
    return [
        card for card in cards if cards[card]
    ], lacking and f"PyTorch {torch.__version__} was not built for {lacking}."


def _has_kernels(capability: tuple[int, int]) -> bool:
    """A binary serves later cards of its own generation, and PTX (`compute`) serves all later ones."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(  # AMD's builds name their cards otherwise
        (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in built
    )


def allows_one_process() -> bool:
    """Whether some card is in the compute mode "Exclusive Process"."""
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
        return "Exclusive_Process" in subprocess.check_output(query, text=True, timeout=30)
    return False


def has_bf16(device: str) -> bool:
    """Whether bf16 products run in hardware. Emulated, they are slower than float32."""
    if device == "cpu":
        return cpu_has_bf16()
    return torch.cuda.get_device_capability(device)[0] >= 8


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each step's temporaries to the kernel, to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 256 << 20)
        libc.mallopt(mmap_threshold, 32 << 20)
