"""A Dask cluster on this machine, with workers that are killed or paused."""

import json
import os
import subprocess
import sys
import time
from collections import deque
from types import SimpleNamespace

import pytest

from bench import registry
from bench.data import glyphs
from bench.runner.cluster import Cluster
from bench.runner.runs import Experiment, Run
from bench.runner.workers import death
from tests.test_runner import PLUGIN, SETTINGS, until

distributed = pytest.importorskip("distributed")


def test_a_search_on_a_cluster_that_loses_a_worker_gives_the_same_numbers(bench, toy, tmp_path):
    toy.write()
    (tmp_path / "mine.py").write_text(PLUGIN)
    job = ["run", "--data", toy.root, "--plugin", "mine.py", "--method=mine", "--budget=quick", "--search=2"]
    job += ["--seeds=2", "--device=cpu", *SETTINGS]
    card = tmp_path / "scheduler.json"

    def dask(*arguments, **variables):
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", f"--scheduler-file={card}"]
        quiet = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        return subprocess.Popen([*command, *quiet], cwd=tmp_path, env=os.environ | variables)

    caches = [tmp_path / "first", tmp_path / "second"]
    processes = [dask("scheduler", "--port=0")]
    processes += [dask("worker", "--nthreads=1", "--no-nanny", BENCH_CACHE=str(cache)) for cache in caches]
    try:
        bench(*job, "--results=local")
        address = json.loads(until(lambda: card.exists() and card.read_text()))["address"]
        process = bench.start(*job, "--cluster", address)

        def midway():
            for index, cache in enumerate(caches):
                for training in cache.glob("models/*"):
                    if list(training.glob("*.safetensors")) and not (training / "history.json").exists():
                        return processes[1 + index]
            return None

        until(midway).kill()
        output = process.communicate(timeout=300)[0]
    finally:
        for each in processes:
            each.kill()
            each.wait()
    assert process.returncode == 0, output
    for name in ("metrics.csv", "validation.csv"):
        assert (tmp_path / "results" / name).read_text() == (tmp_path / "local" / name).read_text()


@pytest.fixture
def local():
    """Two workers in this process, which pause only when told to."""
    import dask

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with (
        dask.config.set({"distributed.worker.memory.pause": False}),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=False, **options
        ) as dask_cluster,
    ):
        cluster = Cluster(dask_cluster.scheduler_address, "cpu", "fp32")
        yield cluster, dask_cluster
        cluster.close()


def pause(dask_cluster, index):
    worker = dask_cluster.workers[index]
    dask_cluster.loop.add_callback(setattr, worker, "status", distributed.Status.paused)
    until(lambda: dask_cluster.scheduler.workers[worker.address].status.name == "paused")
    return worker.address


def whereabouts(run, compute, models):
    time.sleep(0.2)
    return distributed.get_worker().address


def runs(count):
    experiment = Experiment(registry.methods()["cvae"], glyphs.load(), "quick", {}, "fp32")
    return deque(Run(experiment, seed, "default") for seed in range(count))


def test_a_paused_worker_gets_no_run(local):
    cluster, dask_cluster = local
    pause(dask_cluster, 0)
    assert [place for _, place in cluster.map(whereabouts, runs(2))] == [dask_cluster.workers[1].address] * 2


def test_a_run_leaves_a_worker_that_pauses_before_it_starts(local, monkeypatch):
    (cluster, dask_cluster), submit, paused = local, Cluster._submit, []

    def pause_first(self, work, run, address, *rest):
        if not paused:
            paused.append(pause(dask_cluster, int(address == dask_cluster.workers[1].address)))
        return submit(self, work, run, address, *rest)

    monkeypatch.setattr(Cluster, "_submit", pause_first)
    ((_, place),) = cluster.map(whereabouts, runs(1))
    assert {place, *paused} == {worker.address for worker in dask_cluster.workers.values()}


def test_with_every_worker_paused_it_says_that_it_waits_and_then_gives_up(local, monkeypatch, caplog):
    cluster, dask_cluster = local
    monkeypatch.setattr("bench.runner.cluster._PATIENCE", 0.5)
    pause(dask_cluster, 0), pause(dask_cluster, 1)
    with pytest.raises(ConnectionError, match="--memory-limit 0"):
        list(cluster.map(whereabouts, runs(1)))
    assert "for a running worker" in caplog.text


def test_a_scheduler_that_has_gone_is_named(local, monkeypatch):
    async def reset(n_workers):
        raise distributed.comm.CommClosedError("ConnectionResetError")

    cluster, _ = local
    monkeypatch.setattr(cluster.client, "scheduler", SimpleNamespace(identity=reset))
    with pytest.raises(ConnectionError, match=r"scheduler of the cluster at .* has gone"):
        list(cluster.map(whereabouts, runs(1)))
    monkeypatch.undo()


def test_a_module_that_the_worker_lacks_is_named():
    error = death(ModuleNotFoundError("No module named 'helper'"))["error"]
    assert error == "the worker could not load the method (ModuleNotFoundError: No module named 'helper')"


def test_a_worker_with_another_harness_is_refused():
    cluster = Cluster.__new__(Cluster)
    cluster.client, cluster._checked = SimpleNamespace(run=lambda _, workers: {"there": "other"}), set()
    with pytest.raises(ValueError, match="there has another version of zslbench"):
        cluster._require_our_code("there")
