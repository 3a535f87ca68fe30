"""Times a few steps of the real training loop, in place of running it."""

import statistics
import time
from dataclasses import replace
from itertools import pairwise

from torch import nn

from bench.engine.device import Compute
from bench.engine.trainer import Stage, Trainer

_PATIENCE = 20
"""Seconds after which one timed step is enough."""


class Stopwatch(Trainer):
    """A trainer that takes up to `warm_up + repeats` steps of a stage, and extrapolates `history.seconds`."""

    def __init__(
        self, method: nn.Module, compute: Compute, warm_up: int, repeats: int, eager: bool = False
    ) -> None:
        super().__init__(method, compute)
        self._eager = eager
        self._warm_up, self._repeats = max(1, warm_up), repeats
        self.step_seconds: float | None = None
        """The median step of the main stage; the mean of the medians where steps alternate."""

    def _captures(self) -> bool:
        return not self._eager and super()._captures()

    def _run(self, stage: Stage) -> None:
        kinds = len(stage.steps)
        ticks = []
        self._hold(stage)
        for _ in self._advance(replace(stage, length=kinds * (self._warm_up + self._repeats), turn=1)):
            self._compute.synchronise()
            ticks.append(time.perf_counter())
            if len(ticks) >= kinds * (self._warm_up + 1) and ticks[-1] - ticks[0] > _PATIENCE:
                break
        times = [after - before for before, after in pairwise(ticks[kinds * self._warm_up - 1 :])]
        seconds = statistics.mean(statistics.median(times[kind::kinds]) for kind in range(kinds))
        self.history.seconds += seconds * stage.length
        if stage.main:
            self.step_seconds = seconds
