"""The versions, hardware and commit that made a record."""

import math
import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch

from bench.engine.device import Compute


def provenance(compute: Compute) -> dict[str, object]:
    return {
        "device": compute.device,
        "hardware": torch.cuda.get_device_name(compute.device) if compute.cuda else _processor(),
        "threads": torch.get_num_threads(),
        "torch_version": str(torch.__version__),
        "versions": _versions(),
        "commit": _commit(),
    }


def reset_peak_memory(compute: Compute) -> None:
    if compute.cuda:
        torch.cuda.reset_peak_memory_stats(compute.device)
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # see proc_pid_clear_refs(5)


def peak_memory_mb() -> int | None:
    peak = _kernel_fact("self/status", "VmHWM")
    return math.ceil(int(peak.split()[0]) / 1024) if peak else None


def peak_card_memory_mb(compute: Compute) -> int:
    return math.ceil(torch.cuda.max_memory_allocated(compute.device) / 2**20)


def _kernel_fact(file: str, name: str) -> str | None:
    lines = Path("/proc", file).read_text().splitlines() if sys.platform == "linux" else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), None)


@cache
def _processor() -> str:
    name = _kernel_fact("cpuinfo", "model name") or platform.machine()
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("zslbench", "numpy", "scikit-learn"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


@cache
def _commit() -> str | None:
    """Of the checkout that the harness runs from. An installed copy has only its version."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.DEVNULL).strip()
    return None
