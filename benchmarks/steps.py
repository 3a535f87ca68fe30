"""Each method's step beside the reference path, at both budgets, on random rows of CUB's shape.

python benchmarks/steps.py [METHOD]...
"""

import sys

from bench.data import stand_in
from bench.engine.device import Compute
from bench.registry import choose_methods
from bench.runner.timing import time_method

if __name__ == "__main__":
    dataset = stand_in.load()
    for method in choose_methods(sys.argv[1:], []):
        for budget, repeats in (("paper", 1), ("quick", 5)):
            if timing := time_method(method, dataset, Compute.resolve(), budget, repeats):
                ours, plain = timing["step_ms"], timing["reference_step_ms"]
                print(f"{method.name}, {budget}: {ours:.0f} ms, {plain / ours:.1f} times as fast", flush=True)
