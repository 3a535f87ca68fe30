"""Whether bf16 moves the scores: the same seeds in both precisions on glyphs, with fp32's tuning choices.

python benchmarks/precision.py
"""

import statistics

import torch
from joblib import Parallel, delayed

from bench import registry
from bench.data import glyphs
from bench.engine.device import Compute
from bench.protocol.scoring import Experiment
from bench.protocol.selection import select
from bench.registry import preset
from bench.results.statistics import Estimate
from bench.runner.plan import TUNING_SEED

SEEDS = range(10)


def compare(name: str) -> str:
    torch.set_num_threads(1)
    method, dataset = registry.methods()[name], glyphs.load()
    settings = preset(method, "quick", dataset.name)
    fp32, bf16 = (Experiment(method, settings, dataset, Compute("cpu", each)) for each in ("fp32", "bf16"))
    tuned = fp32.evaluate(TUNING_SEED).scores

    def calibrated_h(experiment: Experiment, seed: int) -> float:
        chosen = select(experiment.evaluate(seed, tuned).scores, tuned, closed_form=False)["val"]
        return next(score["metrics"]["H"] for score in chosen if "AUSUC" in score["metrics"])

    exact = [calibrated_h(fp32, seed) for seed in SEEDS]
    change = Estimate.of([calibrated_h(bf16, seed) - h for seed, h in zip(SEEDS, exact, strict=True)])
    return f"{name}: bf16 less fp32 {change.format(sign='+')}, fp32's deviation {statistics.stdev(exact):.1f}"


def main() -> None:
    names = [name for name, method in registry.methods().items() if not method.grid]
    for line in Parallel(n_jobs=-1, return_as="generator")(map(delayed(compare), names)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
