"""Plants faults in a copy of the project, and shows what catches each: the tests, `bench check`, or both.

python benchmarks/faults.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FAULTS = {  # the file, the text and its replacement, a method that it reaches, the tests that should see it
    "flipped adversarial sign": (
        "methods/f_clswgan.py",
        "classification - self.critic(",
        "classification + self.critic(",
        "f-clswgan",
        "tests/test_losses.py",
    ),
    "dropped KL term": (
        "methods/vaegan.py",
        "vae = kl + cross_entropy_error(",
        "vae = cross_entropy_error(",
        "vaegan",
        "tests/test_losses.py",
    ),
    "shuffled embeddings": (
        "bench/model/scaled.py",
        "], dataset.embeddings[classes]",
        "], dataset.embeddings[np.random.default_rng(0).permutation(classes)]",
        "eszsl",
        "tests/test_conformance.py::test_it_conforms[cvae-learns_from_the_embeddings]",
    ),
    "per-sample accuracy": (
        "bench/protocol/metrics.py",
        "100 / (len(counts) * counts[index])",
        "np.full(len(labels), 100 / len(labels))",
        "gaussian",
        "tests/test_protocol.py",
    ),
}


def status(copy: Path, *arguments: str) -> int:
    environment = os.environ | {"PYTHONPATH": str(copy)}
    return subprocess.run(
        [sys.executable, "-m", *arguments], cwd=copy, env=environment, capture_output=True
    ).returncode


def main() -> None:
    for name, (file, right, wrong, method, tests) in FAULTS.items():
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder)
            for part in ("bench", "methods", "tests"):
                shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__"))
            (copy / "results").mkdir()
            shutil.copy(ROOT / "results" / "summary.csv", copy / "results")
            source = (copy / file).read_text(encoding="utf-8")
            assert source.count(right) == 1, f"{file} no longer has the text to replace"
            (copy / file).write_text(source.replace(right, wrong), encoding="utf-8")
            scope = ["--study=main", "--dataset=glyphs", f"--method={method}", "--results=fresh"]
            assert status(copy, "bench", "run", "--seeds=1", *scope) in (0, 1)
            checked = status(copy, "bench", "check", f"--baseline={ROOT / 'results'}", *scope)
            verdicts = [
                {0: "missed", 1: "caught"}[each] for each in (status(copy, "pytest", "-x", tests), checked)
            ]
            print(f"{name}, in {method}: tests {verdicts[0]}, bench check {verdicts[1]}", flush=True)


if __name__ == "__main__":
    main()
