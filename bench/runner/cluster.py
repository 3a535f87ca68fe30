"""The workers of a Dask cluster, each with one run at a time. They need no shared file system."""

import logging
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.data.cache import cache_folder
from bench.engine.device import Compute
from bench.errors import InputError
from bench.files import atomic_file
from bench.identity import digest
from bench.registry.code import harness_digest
from bench.runner.runs import Experiment, Run
from bench.runner.workers import Job, Work, threads_for

_ATTEMPTS = 3
_FETCH_SECONDS = 30
_PATIENCE = 120  # seconds without any worker
_PAUSES = "Dask pauses a worker that is near its memory limit: start it with --memory-limit 0."
_one_run = threading.Lock()  # PyTorch's generator is shared by a worker's threads, and by clients

log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, address: str, device: str, precision: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--cluster needs Dask: pip install 'zslbench[cluster]'.") from error
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: no Dask scheduler answers there ({error}).") from error
        self._checked: set[str] = set()
        self._workers()
        computes = self.client.run(Compute.resolve, device, precision).values()
        self.device, self.place = device, f"the cluster at {address}"
        self.precision = "bf16" if all(each.precision == "bf16" for each in computes) else "fp32"
        self._files: dict[tuple[str, Path], Path] = {}

    def close(self) -> None:
        self.client.close()

    def concurrency(self, experiment: Experiment) -> int:
        return len(self._workers())

    def map(self, work: Work, queue: deque[Run], models: Path | None = None) -> Iterator[tuple[Run, Any]]:
        """A run whose worker is lost goes to another, and fails when it has lost three."""
        busy: dict[str, tuple[Run, Any]] = {}
        losses: Counter[str] = Counter()
        while queue or busy:
            workers = self._workers(busy)
            for address, (run, future) in list(busy.items()):
                if future and (outcome := _outcome(future)):
                    del busy[address]
                    yield run, outcome[0]
                elif not future or future.cancelled() or address not in workers:
                    del busy[address]
                    if future:
                        future.cancel()  # or a paused worker would start it when it wakes
                    losses[run.id] += 1
                    if losses[run.id] < _ATTEMPTS:
                        queue.appendleft(run)
                    else:
                        yield run, ConnectionError(f"{_ATTEMPTS} workers were lost during this run")
            for address in (address for address in workers if workers[address] and address not in busy):
                if queue:
                    run = queue.popleft()
                    busy[address] = run, self._submit(work, run, address, workers[address], bool(models))
            time.sleep(0.02)

    def _workers(self, busy: Container[str] = ()) -> dict[str, int]:
        """Each worker's threads, by address. Waits until there is one."""
        began, warned = time.monotonic(), False
        while not (workers := self._usable(busy)):
            waited = time.monotonic() - began
            if waited > _PATIENCE:
                raise ConnectionError(f"The cluster has had no running worker for {_PATIENCE} s. {_PAUSES}")
            if waited > _PATIENCE / 40 and not warned:
                log.warning("Waiting up to %d s for a running worker. %s", _PATIENCE, _PAUSES)
                warned = True
            time.sleep(0.2)
        for address in workers.keys() - self._checked:
            self._require_our_code(address)
        return workers

    def _usable(self, busy: Container[str]) -> dict[str, int]:
        """A paused worker starts no run. While it ends one that it has begun, it counts with 0 threads."""
        try:
            known = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]
        except (OSError, AttributeError) as error:  # a client that has lost its scheduler forgets it
            raise ConnectionError(
                f"The scheduler of {self.place} has gone. Finished runs are stored: give the command again."
            ) from error
        usable = {address: each["nthreads"] for address, each in known.items() if each["status"] == "running"}
        for address in (address for address in known if address in busy and address not in usable):
            with suppress(OSError, KeyError):
                if self.client.run(_is_working, workers=[address])[address]:
                    usable[address] = 0
        return usable

    def _require_our_code(self, address: str) -> None:
        try:
            theirs = self.client.run(harness_digest, workers=[address])[address]
        except (OSError, KeyError):  # it has gone
            return
        except (ImportError, AttributeError):
            theirs = None
        if theirs != harness_digest():
            raise InputError(
                f"The worker at {address} has another version of zslbench, so its scores could differ. "
                "Install this one there, and restart the worker."
            )
        self._checked.add(address)

    def _submit(self, work: Work, run: Run, address: str, threads: int, keeps_models: bool) -> Any:
        """The run's future, or None if the worker went before it had the data."""
        try:
            moved = run.experiment.relocated(self._send(run.experiment, address))
        except (OSError, KeyError):
            return None
        job = Job.of(work, replace(run, experiment=moved))
        settings = self.device, self.precision, threads_for(run.experiment, threads), keeps_models
        return self.client.submit(_call, job, *settings, workers=[address], pure=False)

    def _send(self, experiment: Experiment, address: str) -> Path:
        """The features' place on the worker, which keeps them in its cache."""
        source = experiment.dataset.feature_file
        if (address, source) not in self._files:
            name = f"{digest(experiment.dataset.row_digests)}.npy"
            path, present = self.client.run(_locate, name, workers=[address])[address]
            if not present:
                self.client.run(_keep, path, source.read_bytes(), workers=[address])
            self._files[address, source] = path
        return self._files[address, source]


def _outcome(future: Any) -> list[Any]:
    """Its result or its error, if it has one. A worker that goes at the last moment takes them along."""
    if future.done() and not future.cancelled():
        with suppress(TimeoutError):
            return [future.exception(_FETCH_SECONDS) or future.result(_FETCH_SECONDS)]
    return []


def _is_working(dask_worker: Any) -> bool:
    """Whether it has a run in hand, or a result that the command has not yet taken."""
    return _one_run.locked() or bool(dask_worker.data)


def _locate(name: str) -> tuple[Path, bool]:
    return cache_folder() / name, (cache_folder() / name).exists()


def _keep(path: Path, content: bytes) -> None:
    with atomic_file(path) as scratch:
        scratch.write_bytes(content)


def _call(job: Job, device: str, precision: str, threads: int, keeps_models: bool) -> Any:
    with _one_run:
        compute = Compute.resolve(device, precision)
        try:
            compute.synchronise()
        except RuntimeError:
            os._exit(1)  # an earlier run's CUDA error has spoiled this process, and Dask starts another
        return job(compute, threads, cache_folder() / "models" if keeps_models else None)
