"""Tensors on disk, and the snapshots from which an interrupted training resumes."""

import json
import logging
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from bench.errors import InputError
from bench.files import atomic_file
from bench.identity import digest

State = dict[str, Tensor]

log = logging.getLogger(__name__)


def write_tensors(path: Path, tensors: Mapping[str, Tensor], facts: object = None) -> None:
    """One safetensors file, with `facts` as JSON in its header."""
    own, storages = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        own[name] = tensor.clone() if storage in storages else tensor  # the format refuses shared memory
        storages.add(storage)
    with atomic_file(path) as scratch:
        scratch.touch()
        mode = scratch.stat().st_mode  # save_file leaves a file that only its owner can read
        try:
            save_file(own, scratch, {"facts": json.dumps(facts)})
        except SafetensorError as error:
            raise OSError(f"{path}: {error}") from error
        scratch.chmod(mode)


def is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "pt"):
            return True
    except (OSError, SafetensorError):
        return False


def read_tensors(path: Path) -> tuple[State, Any]:
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, json.loads(file.metadata()["facts"])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a whole safetensors file from zslbench ({error}).") from error


def try_writing(path: Path, tensors: Mapping[str, Tensor], facts: object = None) -> bool:
    """Whether it was written. A full disk is no reason to stop training."""
    try:
        write_tensors(path, tensors, facts)
    except OSError as error:
        log.warning("Training goes on without saving its state: %s", error)
        return False
    return True


class Snapshots:
    """Each training stage's latest state."""

    def __init__(self, folder: Path, device: str) -> None:
        # A generator's state means nothing to another kind of device.
        self._folder, self._kind = folder, device.partition(":")[0]
        self._interval = float(os.environ.get("BENCH_SAVE_SECONDS") or 180)
        self._saved = time.monotonic()

    def due(self) -> bool:
        return time.monotonic() - self._saved >= self._interval

    def save(self, stage: int, state: State, facts: object) -> None:
        try_writing(self._path(stage), state, facts)
        self._saved = time.monotonic()

    def load(self, stage: int) -> tuple[State, Any] | None:
        return read_tensors(self._path(stage)) if is_whole(self._path(stage)) else None

    def discard(self) -> None:
        for path in (*self._folder.glob("snapshot-*"), *self._folder.glob(".*")):
            path.unlink(missing_ok=True)

    def _path(self, stage: int) -> Path:
        return self._folder / f"snapshot-{self._kind}-{stage}.safetensors"


class Shelf:
    """The results of the stages that several trainings share. `context` says what else decides them."""

    def __init__(self, folder: Path, context: Callable[[], object]) -> None:
        self._folder, self._context = folder, context

    def file(self, start: Mapping[str, Tensor], *facts: object) -> Path:
        """For a stage that begins with these weights."""
        weights = (tensor.cpu().numpy() for tensor in start.values())
        return self._folder / f"{digest(self._context(), *facts, *weights)}.safetensors"
