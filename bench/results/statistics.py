"""Means over seeds, their intervals, and whether two of them differ."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from scipy.special import stdtrit

from bench.schema import counted

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    mean: float
    variance: float
    """Of the mean: the sample variance over the count. 0 for one seed."""
    freedom: float
    """The variance's degrees of freedom. 0 for one seed."""

    @classmethod
    def of(cls, values: Iterable[float]) -> "Estimate":
        sample = [float(value) for value in values]
        if len(set(sample)) == 1:
            return cls(sample[0], 0.0, len(sample) - 1)
        mean, freedom = fmean(sample), len(sample) - 1
        return cls(mean, fmean((value - mean) ** 2 for value in sample) / freedom, freedom)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Welch's difference. One seed on either side says nothing of the spread, so it has no interval."""
        total, freedom = self.variance + other.variance, min(self.freedom, other.freedom)
        if total and freedom:
            freedom = 1 / sum((side.variance / total) ** 2 / side.freedom for side in (self, other))
        return Estimate(self.mean - other.mean, total, freedom)

    @property
    def margin(self) -> float | None:
        """Half the width of the 95% t-interval. One seed has none."""
        return critical(self.freedom) * math.sqrt(self.variance) if self.freedom else None

    def format(self, digits: int = 1, sign: str = "") -> str:
        mean = f"{self.mean:{sign}z.{digits}f}".replace("-", "−")
        return mean if self.margin is None else f"{mean} ± {self.margin:.{digits}f}"


def critical(freedom: float, alpha: float = ALPHA) -> float:
    """The two-sided critical value of Student's t."""
    return float(stdtrit(freedom, 1 - alpha / 2))


def differ(a: Estimate, b: Estimate) -> bool | None:
    """Welch's two-sided test. None if either side has one seed."""
    gap = a - b
    return None if gap.margin is None else abs(gap.mean) > gap.margin and not math.isclose(a.mean, b.mean)


def describe_seeds(counts: Iterable[int]) -> str:
    """For a caption, from the seed count of each number under it."""
    if not (known := sorted(set(counts) - {0})):
        return "no seed finished"
    if known == [1]:
        return "1 seed, so no interval"
    span = counted(known[0], "seed") if len(known) == 1 else f"{known[0]} to {known[-1]} seeds"
    return f"mean ± 95% t-interval over {span}" + (" (no interval for 1 seed)" if known[0] == 1 else "")
