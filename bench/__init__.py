"""Compare generative zero-shot learning methods."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.method import Method

__all__ = ["Method"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `bench --help` does not wait for PyTorch.
    if name == "Method":
        from bench.method import Method

        return Method
    raise AttributeError(f"module 'bench' has no attribute {name!r}")
