"""Replays a training step as a CUDA graph, so that it costs one launch instead of hundreds."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from bench.engine.internals import HOST_READ, DispatchMode, tree_leaves
from bench.engine.streams import aside

_WARM_UP_STEPS = 2
_COMPARED_STEPS = 12


class UnreplayableError(RuntimeError):
    """The step does something on the host that a replay would not repeat."""


class _Trace(DispatchMode):
    """Lists a step's operations with their shapes and Python arguments."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.operations: list[tuple[Any, ...]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is HOST_READ:
            raise UnreplayableError("it reads a tensor's value on the host")
        result = func(*args, **(kwargs or {}))
        leaves = tree_leaves((args, kwargs, result))
        strays = [
            leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf.device.type != self.device.type
        ]
        if any(leaf.dim() for leaf in strays) or (strays and torch.Tag.nondeterministic_seeded in func.tags):
            raise UnreplayableError(f"it passes a tensor of another device to {func}")
        # A host scalar enters a kernel by value, so a graph freezes it as it does a Python number.
        values = [leaf.item() for leaf in strays if leaf.is_cpu]
        arguments = [leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        self.operations.append((func, *arguments, *values))
        return result


def check_replayable(
    step: Callable[[], object], device: torch.device, repeats: int = _COMPARED_STEPS
) -> None:
    """Take some steps, and refuse one that varies in Python: a graph would silently freeze it."""
    traces = []
    for _ in range(repeats):
        with _Trace(device) as trace:
            step()
        traces.append(trace.operations)
    if any(operations != traces[0] for operations in traces):
        raise UnreplayableError("its operations or their Python arguments change from step to step")


@contextmanager
def _waits_refused() -> Iterator[None]:
    """Raise at any wait on the device. It would fail in mid-capture too, which is harder to recover from."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)


def capture(step: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """A replay of `step`. Capturing trains a little, so the caller restores its state afterwards.

    PyTorch advances the CUDA generator at each replay, so every replay draws fresh random numbers.
    """
    with aside(device):
        for _ in range(_WARM_UP_STEPS):
            step()
        check_replayable(step, device)
        with _waits_refused():
            step()
        gc.collect()  # an earlier graph, when it goes, may free cuBLAS's workspace for this stream
        try:
            return _recorded(step)
        except RuntimeError:
            # In PyTorch 2.11, which GPU hosts still have, only a finished capture frees the generator.
            with torch.cuda.stream(torch.cuda.Stream(device)):  # whose workspace no living graph uses
                _recorded(lambda: torch.zeros((), device=device))
            raise


def repetitions(work: Callable[[], object], device: torch.device) -> Iterator[None]:
    """Do `work` once for each item taken. It must be replayable: on CUDA all but the first are replays."""
    with aside(device):
        work()
    yield
    if device.type == "cuda":
        with aside(device):
            work = _recorded(work)
    while True:
        work()
        yield


def _recorded[T](work: Callable[[], T]) -> Callable[[], T]:
    """Not by `torch.cuda.graph`, which first waits for every other stream."""
    graph, collects = torch.cuda.CUDAGraph(), gc.isenabled()
    graph.capture_begin()
    gc.disable()  # an earlier graph, if collected in mid-capture, would invalidate this one
    try:
        result = work()
    finally:
        try:
            graph.capture_end()
        finally:
            if collects:
                gc.enable()

    def replay() -> T:
        graph.replay()
        return result

    return replay
