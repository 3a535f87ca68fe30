"""Compare generative zero-shot learning methods."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.api import Predictor, fit, load, load_dataset
    from bench.commands.reporting import report, results
    from bench.commands.running import run
    from bench.data.dataset import Dataset
    from bench.data.in_memory import make_dataset
    from bench.errors import InputError, UnfinishedError
    from bench.method import Method

__all__ = [
    "Dataset",
    "InputError",
    "Method",
    "Predictor",
    "UnfinishedError",
    "fit",
    "load",
    "load_dataset",
    "make_dataset",
    "report",
    "results",
    "run",
]
_HOMES = {
    "Dataset": "data.dataset",
    "InputError": "errors",
    "Method": "method",
    "UnfinishedError": "errors",
    "make_dataset": "data.in_memory",
    "report": "commands.reporting",
    "results": "commands.reporting",
    "run": "commands.running",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        # Imported on first use, so that `bench --help` does not wait for PyTorch.
        if name in __all__:
            return getattr(import_module(f"bench.{_HOMES.get(name, 'api')}"), name)
        raise AttributeError(f"module 'bench' has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        """Importing the packages `report` and `results` must not hide the functions of those names."""
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
