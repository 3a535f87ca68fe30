"""Means over seeds, their intervals, and whether two of them differ."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, variance

from scipy import stats

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    mean: float
    variance: float
    """Of the mean: the sample variance over the count. 0 for one seed."""
    count: int

    @classmethod
    def of(cls, values: Iterable[float]) -> "Estimate":
        sample = [float(value) for value in values]
        return cls(fmean(sample), variance(sample) / len(sample) if len(sample) > 1 else 0.0, len(sample))

    @property
    def margin(self) -> float | None:
        """Half the width of the 95% t-interval. One seed has none."""
        if self.count < 2:
            return None
        return float(stats.t.ppf(1 - ALPHA / 2, self.count - 1)) * math.sqrt(self.variance)

    def format(self, digits: int = 1, sign: str = "") -> str:
        mean = f"{self.mean:{sign}z.{digits}f}"
        return mean if self.margin is None else f"{mean} ± {self.margin:.{digits}f}"


def differ(a: Estimate, b: Estimate) -> bool | None:
    """Welch's two-sided test. None if either side has one seed, which says nothing of its spread."""
    if min(a.count, b.count) < 2:
        return None
    total = a.variance + b.variance
    if total == 0:
        return not math.isclose(a.mean, b.mean)
    freedom = 1 / sum((side.variance / total) ** 2 / (side.count - 1) for side in (a, b))
    return bool(2 * stats.t.sf(abs(a.mean - b.mean) / math.sqrt(total), freedom) < ALPHA)
