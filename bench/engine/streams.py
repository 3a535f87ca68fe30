"""CUDA streams, on which work too small to fill a card runs side by side. Elsewhere it runs in turn."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import cycle

import torch

_LANES = 6  # the classifiers of one checkpoint


@cache
def _lanes(device: torch.device) -> list[torch.cuda.Stream]:
    """Always the same few, because cuBLAS keeps a workspace for each stream that it has met."""
    return [torch.cuda.Stream(device) for _ in range(_LANES)]


@contextmanager
def aside(device: torch.device) -> Iterator[None]:
    """Off the default stream, which cannot be captured, but in order with it."""
    if device.type != "cuda" or (main := torch.cuda.current_stream(device)) != torch.cuda.default_stream(
        device
    ):
        yield
        return
    side = _lanes(device)[0]
    side.wait_stream(main)
    try:
        with torch.cuda.device(device), torch.cuda.stream(side):
            yield
    finally:
        main.wait_stream(side)


def side_by_side[T](jobs: Iterable[Callable[[], T]], device: torch.device) -> Iterator[T]:
    """Each job's result. They overlap as far as they do not wait for the device."""
    if device.type != "cuda":
        yield from (job() for job in jobs)
        return
    # A job is kept until its lane has finished, or the memory of its inputs could be given to another.
    main, started = torch.cuda.current_stream(device), []
    for job, lane in zip(jobs, cycle(_lanes(device))):
        lane.wait_stream(main)
        with torch.cuda.device(device), torch.cuda.stream(lane):
            started.append((job, job()))
    for lane in _lanes(device):
        main.wait_stream(lane)
    torch.cuda.empty_cache()  # each finished graph has left a pool, which no capture can reclaim
    yield from (result for _, result in started)
