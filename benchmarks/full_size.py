"""What users wait for besides training steps, on random features of AWA2's and SUN's sizes.

python benchmarks/full_size.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat

import bench
from bench.engine.device import Compute
from bench.model.scaled import Model
from bench.protocol.predictions import GZSL
from bench.protocol.scorer import Scorer
from methods.cvae import Cvae

SHAPES = {  # seen and unseen classes; training, seen test and unseen test rows; embedding width
    "AWA2": (40, 10, 23_527, 5_882, 7_913, 85),
    "SUN": (645, 72, 10_320, 2_580, 1_440, 102),
    "AWA2x10": (40, 10, 235_270, 58_820, 79_130, 85),
}
LARGEST_COUNT = {"AWA2": 1600, "SUN": 400}


def write(root: Path, name: str) -> None:
    seen, unseen, *sizes, width = SHAPES[name]
    random, rows = np.random.default_rng(0), np.arange(sum(sizes))
    train, test_seen, test_unseen = np.split(rows + 1, np.cumsum(sizes[:2]))
    labels = 1 + np.where(rows < sum(sizes[:2]), rows % seen, seen + rows % unseen)
    features = random.random((len(rows), 2048), dtype=np.float32 if "x10" in name else np.float64).T
    (root / name).mkdir()
    savemat(root / name / "res101.mat", {"features": features, "labels": labels[:, None]})
    split = {"trainval_loc": train, "test_seen_loc": test_seen, "test_unseen_loc": test_unseen}
    savemat(root / name / "att_splits.mat", {"att": random.random((width, seen + unseen)), **split})


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - start:.2f} s", flush=True)


def command(*arguments: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "bench", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL
    )


def classifiers(root: Path, name: str) -> None:
    for reading in ("first read", "later reads"):
        with timed(f"{name}, {reading}"):
            dataset = bench.load_dataset(name, root)
    model = Model.of(Cvae, Cvae.defaults, dataset, Compute.resolve())
    model.restore(model.state())
    for kind in ("softmax", "balanced", "discriminant", "nearest"):
        with timed(f"{name}, generate {LARGEST_COUNT[name]} a class, fit {kind}, score each level"):
            Scorer(model, dataset, 0).sweep(GZSL, kind, LARGEST_COUNT[name])


def runs(root: Path, name: str, method: str, *changes: str) -> None:
    """A few steps at the paper's sizes, then the usual scoring."""
    results = root / f"results-{name}-{method}"
    job = ["run", "--data", root, "--dataset", name, "--method", method, "--seeds", 1, "--results", results]
    job += [f"--set={change}" for change in changes]
    command(*job)
    final = pd.read_csv(results / "runs.csv").query("stage == 'final'").iloc[0]
    print(f"{name}, one run of {method}: {final.total_seconds} s, {final.peak_memory_mb} MB", flush=True)
    with timed(f"{name}, rerun with nothing to do"):
        command(*job)


def main() -> None:
    with timed("bench --help"):
        command("--help")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        os.environ["BENCH_CACHE"] = str(root / "cache")
        for name in SHAPES:
            write(root, name)
        for name in LARGEST_COUNT:
            classifiers(root, name)
        runs(
            root,
            "AWA2",
            "sa-vaegan",
            "epochs=1",
            "epoch_steps=2",
            "mapping_steps=2",
            "synthetic=25",
            "softmax_epochs=1",
        )
        for name in ("AWA2", "AWA2x10"):
            runs(root, name, "eszsl", "feature_ridge=1", "embedding_ridge=1")


if __name__ == "__main__":
    main()
