"""Failures, interrupts, full disks, devices and shards."""

import errno
import json
import os
import random
import shutil
import signal
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import torch
from filelock import FileLock

from bench import registry
from bench.data import glyphs
from bench.engine.device import Compute
from bench.results import folder as folder_module
from bench.results import store as store_module
from bench.results.folder import refresh
from bench.results.store import Store
from bench.runner import workers
from bench.runner.plan import Plan
from bench.runner.runs import Experiment, Run
from bench.runner.schedule import Schedule
from bench.runner.workers import Pool
from tests.conftest import SHORT_BALANCED, Bench, Toy

FAULTY = """
import os
from bench import Method
from methods.cvae import Cvae

class Raises(Method):
    name = "raises"
    def fit(self, data, trainer):
        raise KeyError("planted")

class Greedy(Method):
    name = "greedy"
    def fit(self, data, trainer):
        data.features.new_empty(1 << 50)

class Crashes(Method):
    name = "crashes"
    def fit(self, data, trainer):
        os._exit(9)

class Diverges(Cvae):
    name = "diverges"
    def losses(self, batch):
        return {name: loss * float("inf") for name, loss in super().losses(batch).items()}
"""
FRAGILE = """
from methods.eszsl import Eszsl

class Fragile(Eszsl):
    name = "fragile"
    grid = {"feature_ridge": [1, 2], "embedding_ridge": [1]}
    def classify(self, features, task):
        return super().classify(features, task) / (self.settings.feature_ridge - 1)
"""
PLUGIN = f"""{SHORT_BALANCED}
from methods.vaegan import VaeGan

class Mine(VaeGan):
    name = "mine"
"""
SETTINGS = [
    f"--set={change}" for change in ("epochs=4", "hidden=16", "batch=8", "synthetic=8", "softmax_epochs=3")
]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A job of three seeds with a plugin, and its metrics when nothing goes wrong."""
    folder = tmp_path_factory.mktemp("unbroken")
    Toy(folder / "data").write()
    (folder / "mine.py").write_text(PLUGIN)
    job = [
        "run",
        "--data",
        folder / "data",
        "--plugin",
        folder / "mine.py",
        "--method=mine",
        "--budget=quick",
    ]
    job += ["--seeds=3", "--device=cpu", *SETTINGS]
    Bench(folder)(*job)
    return job, (folder / "results" / "metrics.csv").read_text()


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_one_failure_is_one_failure(bench, toy, tmp_path):
    toy.write()
    (tmp_path / "faulty.py").write_text(FAULTY)
    methods = [f"--method={name}" for name in ("raises", "greedy", "crashes", "diverges", "eszsl")]
    job = ("run", "--data", toy.root, "--seeds", 1, "--plugin", "faulty.py", *methods)
    assert "planted" in bench(*job, status=1)
    runs = pd.read_csv(tmp_path / "results" / "runs.csv").groupby("method").first()
    assert list(runs.status) == ["failed", "diverged", "ok", "failed", "failed"]
    logs = {name: (tmp_path / "results" / "logs" / f"{run}.log") for name, run in runs.run_id.items()}
    assert 'raise KeyError("planted")' in logs["raises"].read_text()
    assert "(9)" in logs["crashes"].read_text()
    assert "21 finished, 8 to do" in bench(*job, "--dry-run")

    record = json.loads((tmp_path / "results" / "records" / f"{runs.run_id['eszsl']}.json").read_text())
    assert record["torch_version"] == torch.__version__
    assert {"format", "hardware", "commit", "versions", "threads"} <= set(record)


def test_a_candidate_that_diverges_loses_and_fails_nothing(bench, toy, tmp_path):
    toy.write()
    (tmp_path / "fragile.py").write_text(FRAGILE)
    job = ("run", "--data", toy.root, "--seeds", 1, "--plugin", "fragile.py", "--method", "fragile")
    assert "diverged" in bench(*job)
    assert set(pd.read_csv(tmp_path / "results" / "metrics.csv").candidate) == {
        "feature_ridge=2,embedding_ridge=1"
    }
    assert "0 to do" in bench(*job, "--dry-run")


def test_no_kill_loses_or_changes_anything(bench, unbroken, tmp_path):
    job, metrics = unbroken
    moments, output, results = random.Random(0), "", tmp_path / "results"
    for victim, sign in [
        ("parent", signal.SIGKILL),
        ("workers", signal.SIGKILL),
        ("group", signal.SIGINT),
        ("parent", signal.SIGTERM),
    ]:
        stored, began = {path: path.read_bytes() for path in results.glob("records/*[!d].json")}, time.time()
        process = bench.start(*job, "--jobs=1", BENCH_SAVE_SECONDS="0")

        def training(began=began):
            with suppress(FileNotFoundError):
                return any(path.stat().st_mtime > began for path in results.glob("models/*/snapshot*"))

        until(training)
        time.sleep(moments.uniform(0, 0.3))
        children = psutil.Process(process.pid).children(recursive=True)
        own = [child.pid for child in children if "LokyProcess" in " ".join(child.cmdline())]
        for pid in {"parent": [process.pid], "workers": own, "group": [-process.pid]}[victim]:
            os.kill(pid, sign)
        output += process.communicate(timeout=120)[0]
        assert process.returncode != 0
        until(lambda children=children: all(map(ended, children)))
        assert all(path.read_bytes() == content for path, content in stored.items())
        if victim == "workers":  # the grid went on: leave the next command something to do
            for path in [*results.glob("records/*.json"), *results.glob("models/*/history.json")]:
                path.unlink()
    output += bench(*job)
    assert "resumes at step" in output
    assert "Traceback" not in output
    assert (results / "metrics.csv").read_text() == metrics


def test_a_full_disk_still_takes_the_run_that_has_just_finished(tmp_path, monkeypatch):
    store, write = Store(tmp_path), store_module.atomic_file

    def cramped(path):
        if not store.full:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path)

    monkeypatch.setattr(store_module, "atomic_file", cramped)
    with store.reserve():
        store.save({"format": 2, "run_id": "a", "stage": "tune", "status": "ok"})
    assert store.has("a")
    assert store.full.errno == errno.ENOSPC


def test_shards_share_a_folder_or_merge_by_copying(bench, unbroken, tmp_path):
    job, metrics = unbroken
    folders = {0: "shared", 1: "shared", 2: "apart"}
    shards = [
        bench.start(*job, f"--shard={index}/3", "--results", folder) for index, folder in folders.items()
    ]
    outputs = [process.communicate(timeout=300)[0] for process in shards]
    assert [process.returncode for process in shards] == [0, 0, 0], outputs
    assert set(pd.read_csv(tmp_path / "shared" / "metrics.csv").seed) == {0, 1}
    shutil.copytree(tmp_path / "apart", tmp_path / "shared", dirs_exist_ok=True)
    bench("report", "--results", "shared")
    assert (tmp_path / "shared" / "metrics.csv").read_text() == metrics


@pytest.mark.parametrize("seed", range(20))
def test_shards_cover_the_grid_once_whether_counted_from_0_or_1(seed):
    draw = random.Random(seed).randint
    cells, seeds, count, first = list(range(draw(1, 9))), range(draw(1, 6)), draw(1, 30), draw(0, 1)
    shares = [
        Schedule(Plan(cells), seeds, True, None, (first + index, count)).repeats for index in range(count)
    ]
    assert sorted(repeat for share in shares for repeat in share) == [(c, s) for c in cells for s in seeds]
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.parametrize(
    ("budget", "cores", "exclusive", "per_card"),
    [
        ("paper", 64, False, 1),
        ("quick", 64, False, 4),
        ("quick", 6, False, 2),
        ("quick", 1, False, 1),
        ("quick", 64, True, 1),
    ],
)
def test_no_card_is_double_booked_or_left_idle(budget, cores, exclusive, per_card, monkeypatch):
    def submit(job, compute, threads, models):
        future = Future()
        future.set_result({"status": "ok"})
        started.append(compute.device)
        return future

    monkeypatch.setattr(workers, "working_cards", lambda: (["cuda:0", "cuda:1", "cuda:2"], ""))
    monkeypatch.setattr(workers, "cpu_count", lambda: cores)
    monkeypatch.setattr(workers, "allows_one_process", lambda: exclusive)
    monkeypatch.setattr(Pool, "_executor", lambda _: SimpleNamespace(submit=submit))
    experiment, started = Experiment(registry.methods()["cvae"], glyphs.load(), budget, {}, "fp32"), []
    runs = Pool(Compute("cuda"), None).map(
        print, deque(Run(experiment, seed, "default") for seed in range(30))
    )
    next(runs)
    assert sorted(started) == sorted(["cuda:0", "cuda:1", "cuda:2"] * per_card)
    assert len(list(runs)) == 29


def test_more_jobs_than_cores_promise_no_more_speed(monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")
    experiment = Experiment(registry.methods()["cvae"], glyphs.load(), "quick", {}, "fp32")
    assert Pool(Compute(), 1000).concurrency(experiment) == Pool(Compute(), None).concurrency(experiment)


def test_a_damaged_or_later_record_is_named(tmp_path):
    (tmp_path / "records").mkdir()
    for text, cause in (('{"format": 1', "not a whole record"), ('{"format": 99}', "later zslbench")):
        (tmp_path / "records" / "a.json").write_text(text)
        with pytest.raises(ValueError, match=f"a.json: .*{cause}"):
            refresh(tmp_path)


def test_a_card_that_fails_to_start_is_the_runs_own_error_and_its_memory_is_released(monkeypatch):
    def refuse(card):
        raise RuntimeError("the driver is too old")

    released = []
    monkeypatch.setattr(torch.cuda, "get_device_name", refuse)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda card: 3 << 20)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: released.append(True))
    run = Run(Experiment(registry.methods()["cvae"], glyphs.load(), "quick", {}, "fp32"), 0, "default")
    record = workers.execute(run, Compute("cuda:0"), None)
    assert record["error"] == "RuntimeError: the driver is too old"
    assert (record["peak_card_memory_mb"], released) == (3, [True])


def test_a_stale_lock_on_the_csvs_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_module, "_LOCK_SECONDS", 0.1)
    (tmp_path / "records").mkdir()
    with FileLock(tmp_path / ".lock"), pytest.raises(TimeoutError, match=r"\.lock has been locked"):
        refresh(tmp_path)
