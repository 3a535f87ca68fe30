"""Compare generative zero-shot learning methods."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.api import Predictor, fit, load, load_dataset
    from bench.data.dataset import Dataset
    from bench.errors import InputError
    from bench.method import Method

__all__ = ["Dataset", "InputError", "Method", "Predictor", "fit", "load", "load_dataset"]
_HOMES = {"Dataset": "data.dataset", "InputError": "errors", "Method": "method"}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `bench --help` does not wait for PyTorch.
    if name in __all__:
        return getattr(import_module(f"bench.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'bench' has no attribute {name!r}")
