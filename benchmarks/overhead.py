"""What the runner itself costs: a method that does nothing, until 10,000 runs are stored.

python benchmarks/overhead.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.io import savemat

from full_size import command, timed

NOTHING = """
from bench import Method

class Nothing(Method):
    name = "nothing"

    def fit(self, data, trainer):
        pass

    def classify(self, features, task):
        return features[:, : len(task.embeddings)]
"""
RUNS = 10_000
SEEDS = RUNS // 2


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root, random, rows = Path(folder), np.random.default_rng(0), np.arange(1, 121)
        labels = 1 + (rows - 1) // 10
        (root / "Tiny").mkdir()
        savemat(root / "Tiny/res101.mat", {"features": random.random((16, 120)), "labels": labels[:, None]})
        seen, held = labels <= 9, rows % 5 == 0
        split = {"trainval_loc": rows[seen & ~held], "test_seen_loc": rows[seen & held]}
        split |= {"test_unseen_loc": rows[~seen], "att": random.random((5, 12))}
        savemat(root / "Tiny/att_splits.mat", split)
        (root / "nothing.py").write_text(NOTHING)
        job = [
            "run",
            "--data",
            root,
            "--plugin",
            root / "nothing.py",
            "--method",
            "nothing",
            "--budget",
            "quick",
        ]
        job += ["--results", root / "results", "--jobs", 1, "--seeds"]

        start = time.perf_counter()
        command(*job, SEEDS - 1)
        print(f"one worker, each run: {1000 * (time.perf_counter() - start) / RUNS:.1f} ms")
        with timed("rerun with nothing to do"):
            command(*job, SEEDS - 1)
        with timed("one more seed, and the CSVs rebuilt"):
            command(*job, SEEDS)
        with timed("report"):
            command("report", "--results", root / "results", "--out", root / "reports")


if __name__ == "__main__":
    main()
