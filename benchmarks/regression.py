"""Tunes and trains methods on glyphs with seed 0, and holds them to the published results.

python benchmarks/regression.py [--short]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import bench
from bench import registry
from bench.runner.runs import Experiment

PUBLISHED = Path(__file__).parents[1] / "results"
SAMPLE = "vaegan"
"""It uses the encoder, the critic, and every final classifier of the leaderboard."""


def short_list(runs: pd.DataFrame) -> list[str]:
    """The closed forms, the sample, and each method that has changed since these published runs."""
    glyphs, published = bench.load_dataset("glyphs"), set(runs.run_id)

    def has_changed(method: type[bench.Method]) -> bool:
        return any(run.id not in published for run in Experiment(method, glyphs, None, {}, "fp32").tunings(0))

    return [
        name
        for name, method in registry.methods().items()
        if name in set(runs.method) and (method.grid or name == SAMPLE or has_changed(method))
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help=short_list.__doc__)
    methods = short_list(pd.read_csv(PUBLISHED / "runs.csv")) if parser.parse_args().short else []
    with tempfile.TemporaryDirectory() as fresh:
        bench.run(methods, "glyphs", seeds=1, precision="fp32", results=fresh)
        scope = ["--study=main", "--dataset=glyphs", *(f"--method={name}" for name in methods)]
        check = ["bench", "check", f"--baseline={PUBLISHED}", f"--results={fresh}", *scope]
        return subprocess.run([sys.executable, "-m", *check]).returncode


if __name__ == "__main__":
    sys.exit(main())
