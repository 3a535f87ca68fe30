"""What a training step can reach besides the method's own tensors, so that a resumed run has that too."""

import io
import logging
import pickle
import random
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from bench.engine.adam import Adam
from bench.engine.inputs import Pool, TrainingSet
from bench.engine.products import FastWeight

_PLAIN = (bool, int, float, str, np.number, type(None))
_UNSAVEABLE = (Iterator, np.random.Generator, np.random.RandomState, random.Random, torch.Generator)
_MACHINERY = vars(nn.Module()).keys() - {"_parameters", "_buffers", "_modules", "training"}


class Holdings:
    """Optimisers, schedulers and tensors are saved. If anything else changes, the stage cannot be resumed."""

    def __init__(self, steps: Iterable[object], saved_elsewhere: Iterable[object]) -> None:
        self._steps, self._elsewhere = list(steps), list(saved_elsewhere)
        self._first = self._reach()

    @property
    def runs_in_python(self) -> bool:
        """Whether a CUDA graph would freeze some schedule, or warm up an optimiser that we cannot reset."""
        return any(
            isinstance(each, Optimizer | LRScheduler) and not isinstance(each, Adam)
            for each in self._first.values()
        )

    def tensors(self) -> dict[str, Tensor]:
        found = self._first.items()
        return {
            path: each.detach() for path, each in found if isinstance(each, Tensor) and each.grad_fn is None
        }

    def changed(self) -> str | None:
        """The name of something that the steps have replaced, or keep in Python, if there is any."""
        now = self._reach()
        for path in sorted(now.keys() | self._first.keys()):
            first, own = self._first.get(path, ...), now.get(path, ...)
            # As a normed weight is.
            is_derived = isinstance(first, Tensor) and isinstance(own, Tensor) and own.grad_fn is not None
            is_same = first is own or (isinstance(own, _PLAIN) and type(first) is type(own) and first == own)
            if isinstance(own, _UNSAVEABLE) or not (is_same or is_derived):
                return path.rpartition(".")[2]
        return None

    def packed(self) -> Tensor | None:
        """The optimisers' and schedulers' states as bytes. None if the stage holds what cannot be saved."""
        if self.changed():
            return None
        with suppress(pickle.PickleError, AttributeError, TypeError):
            torch.save(
                {path: each.state_dict() for path, each in self._stateful().items()}, file := io.BytesIO()
            )
            _read(content := torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8))
            return content
        return None

    def restore(self, packed: Tensor) -> None:
        stateful = self._stateful()
        for path, state in _read(packed).items():
            stateful[path].load_state_dict(state)

    def _stateful(self) -> dict[str, Optimizer | LRScheduler]:
        return {path: each for path, each in self._first.items() if isinstance(each, Optimizer | LRScheduler)}

    def _reach(self) -> dict[str, object]:
        """Each thing that holds no other, by a path that is the same in every run."""
        found: dict[str, object] = {}
        queue, met = (
            [(str(at), step) for at, step in enumerate(self._steps)],
            {id(each) for each in self._elsewhere},
        )
        for path, item in queue:
            if id(item) in met and not isinstance(item, _PLAIN):
                continue
            met.add(id(item))
            if isinstance(item, (*_PLAIN, *_UNSAVEABLE, Tensor, Optimizer, LRScheduler)):
                found[path] = item
            elif isinstance(item, np.ndarray | set):
                found[path] = str(hash(item.tobytes() if isinstance(item, np.ndarray) else frozenset(item)))
            else:
                queue += [(f"{path}.{name}", part) for name, part in _parts(item)]
        return found


def _parts(item: object) -> Iterator[tuple[object, object]]:
    if isinstance(item, types.FunctionType):
        code = item.__code__
        for name, cell in zip(code.co_freevars, item.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                yield name, cell.cell_contents
        yield "defaults", item.__defaults__
        if not str(item.__module__).startswith(("torch", "numpy", "bench.")):
            yield from ((name, item.__globals__[name]) for name in code.co_names if name in item.__globals__)
    elif isinstance(item, types.MethodType):
        yield from (("self", item.__self__), ("function", item.__func__))
    elif isinstance(item, partial):
        yield from (("function", item.func), ("arguments", item.args), ("keywords", item.keywords))
    elif isinstance(item, Mapping):
        yield from (
            (key if isinstance(key, str) else at, each) for at, (key, each) in enumerate(item.items())
        )
    elif isinstance(item, list | tuple | deque):
        yield from enumerate(item)
    elif not isinstance(item, type | types.ModuleType | logging.Logger | TrainingSet | Pool | FastWeight):
        skipped = _MACHINERY if isinstance(item, nn.Module) else ()
        yield from (
            (name, each) for name, each in getattr(item, "__dict__", {}).items() if name not in skipped
        )


def _read(packed: Tensor) -> dict[str, dict]:
    return torch.load(io.BytesIO(packed.numpy().tobytes()), weights_only=True)
