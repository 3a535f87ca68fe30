"""Refuses a file that would not fit in memory, before the kernel kills the process that reads it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from rich.filesize import decimal

from bench.errors import InputError

_PROC, _CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")


def require(path: Path, contents: str, needed: int) -> None:
    if needed > (free := available()):
        raise InputError(
            f"{path}: reading {contents} needs {decimal(needed)} of memory, and {decimal(int(free))} is "
            "available. Use a larger machine, or fewer rows."
        )


def available() -> float:
    """In bytes. Infinite where the system does not say, as outside Linux."""
    free = re.findall(r"MemAvailable:\s+(\d+) kB", _text(_PROC / "meminfo"))
    ulimit = re.findall(r"Max address space\s+(\d+)", _text(_PROC / "self/limits"))
    limits = [*(1024 * int(size) for size in free), *map(int, ulimit), *_cgroup_limits()]
    return min(limits, default=math.inf)


def _cgroup_limits() -> Iterator[int]:
    """A container or a cluster job may be limited at any level above the process."""
    for controller, group in re.findall(r"^\d+:(memory|):/(.*)$", _text(_PROC / "self/cgroup"), re.MULTILINE):
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for level in (Path(group), *Path(group).parents):
            if (limit := _text(_CGROUPS / controller / level / name).strip()).isdigit():
                yield int(limit)


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
