import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from joblib.externals.loky.backend.context import set_start_method
from scipy.io import savemat

ROOT = Path(__file__).parents[1]
# The hub's client waits with epoll, which raises on a timeout of more than 24 days.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 10**6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(10**6)
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.conftest", "pandas", "scipy.optimize", "seaborn"])


def pytest_collection_modifyitems(items):
    """The longest tests go first. At the end they would leave the other cores idle."""
    longest = {"test_the_published_scores_on_cub_come_out_again", "test_the_tutorial"}
    items.sort(key=lambda item: item.name not in longest)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reads the user's data or writes to their cache."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # one worker, unless a test asks for more
        patch.delenv("BENCH_DATA", raising=False)
        yield


SHORT_BALANCED = """
from bench.engine.classifiers import Balanced
Balanced.levels = classmethod(lambda _, rows: (50,))
"""
"""As `shorten_balanced`, for a plugin's source, which reaches every worker."""


def shorten_balanced(patch=setattr):
    """This classifier's 400 steps are most of a tiny tuning run, and few tests depend on them."""
    from bench.engine.classifiers import Balanced  # not above, or the forks would preload it

    patch(Balanced, "levels", classmethod(lambda _, rows: (50,)))


@pytest.fixture
def short_balanced(monkeypatch):
    shorten_balanced(monkeypatch.setattr)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("BENCH_TEST_DATA")
    if not folder:
        pytest.skip("BENCH_TEST_DATA is not set")
    return Path(folder).resolve()


class Toy:
    """A learnable dataset with a version 1 split file: train_loc and val_loc hold the test-seen rows too."""

    def __init__(self, root):
        random = np.random.default_rng(0)
        self.root = root
        labels = np.repeat(np.arange(12), 20)
        att = random.random((12, 5))
        rows = np.arange(len(labels))
        self.test_seen, self.test_unseen = rows[(labels < 9) & (rows % 5 == 0)], rows[labels >= 9]
        self.features = (att @ random.random((5, 16)))[labels] + 0.2 * random.random((len(rows), 16))
        self.labels = labels + 1
        self.split = {
            "att": att.T,
            "trainval_loc": rows[(labels < 9) & (rows % 5 > 0)] + 1,
            "train_loc": rows[labels < 6] + 1,
            "val_loc": rows[(labels >= 6) & (labels < 9)] + 1,
            "test_seen_loc": self.test_seen + 1,
            "test_unseen_loc": self.test_unseen + 1,
        }

    def write(self):
        folder = self.root / "Toy"
        folder.mkdir(parents=True, exist_ok=True)
        savemat(folder / "res101.mat", {"features": self.features.T, "labels": self.labels[:, None]})
        savemat(folder / "att_splits.mat", self.split)
        return folder

    def load(self):
        from bench.data.catalog import Catalog

        self.write()
        return Catalog(self.root).load("toy")


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path / "data")


class Bench:
    """Runs the command in a folder, whose own `methods` package, if it has one, comes first."""

    def __init__(self, folder):
        self.folder = folder
        self.shortcuts = True
        """Whether a call forks its workers, which then skip seconds of imports, and shortens `Balanced`."""

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "bench", *map(str, arguments)],
            cwd=self.folder,
            env=self.environment(variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A shell makes a background job ignore interrupts, and its children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def __call__(self, *arguments, status=0, **variables):
        """In a fork of a process that has imported the libraries, which saves seconds each time."""
        with tempfile.NamedTemporaryFile() as log:
            given = self.folder, list(map(str, arguments)), self.environment(variables), log.name
            (process := FORKS.Process(target=command, args=(*given, self.shortcuts))).start()
            process.join(300)
            process.kill()
            output = log.read().decode()
        assert process.exitcode == status, output
        return output

    def environment(self, variables):
        return {**os.environ, "PYTHONPATH": os.pathsep.join([str(self.folder), str(ROOT)]), **variables}


def command(folder, arguments, environment, log, shortcuts):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.path[:0] = ["bench", *arguments], environment["PYTHONPATH"].split(os.pathsep)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    if shortcuts and arguments[0] in ("run", "save", "conform"):
        warnings.filterwarnings("ignore", "`fork` start method")
        set_start_method("fork")
        shorten_balanced()
    runpy.run_module("bench", run_name="__main__")


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
