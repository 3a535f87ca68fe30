"""Where a run computes, and in which precision."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Self

import torch

from bench.engine.internals import cpu_has_bf16
from bench.errors import InputError, choose


@dataclass(frozen=True)
class Compute:
    """A device and a precision. `reference` is plain PyTorch: float32, eager autograd, stock Adam."""

    device: str = "cpu"
    precision: str = "fp32"
    reference: bool = False

    @classmethod
    def resolve(cls, device: str = "auto", precision: str = "auto") -> Self:
        """Check the choices against this machine, and settle `auto`."""
        cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        if device.lower().startswith("cuda") and not cards:
            raise InputError(f"Device {device}: PyTorch {torch.__version__} sees no CUDA GPU. Use cpu.")
        device = choose("device", device, ["auto", "cpu", *(["cuda", *cards] if cards else [])])
        if device == "auto":
            device = "cuda" if cards else "cpu"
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
