"""Whether bf16 moves the scores: the same seeds in both precisions on glyphs.

python benchmarks/precision.py
"""

import statistics

import torch
from joblib import Parallel, delayed

import bench
from bench import registry
from bench.results.statistics import Estimate

SEEDS = range(10)


def compare(name: str) -> str:
    torch.set_num_threads(1)
    glyphs = bench.load_dataset()

    def calibrated_h(precision: str, seed: int) -> float:
        return bench.fit(name, glyphs, seed=seed, device="cpu", precision=precision).score(glyphs)["H"]

    exact = [calibrated_h("fp32", seed) for seed in SEEDS]
    change = Estimate.of(calibrated_h("bf16", seed) - h for seed, h in zip(SEEDS, exact, strict=True))
    return f"{name}: bf16 less fp32 {change.format(sign='+')}, fp32's deviation {statistics.stdev(exact):.1f}"


def main() -> None:
    names = [name for name, method in registry.methods().items() if not method.grid]
    for line in Parallel(n_jobs=-1, return_as="generator")(map(delayed(compare), names)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
