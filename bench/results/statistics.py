"""Means with intervals over seeds and test rows, and paired differences. docs/protocol.md says why."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

import numpy as np
from scipy.special import ndtri, stdtrit

from bench.schema import counted

ALPHA = 0.05
_LEAST_ALPHA = 1e-12


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None
    """Half the width of the interval. None for one seed whose rows are unknown."""
    seeds: int
    has_rows: bool = False

    @classmethod
    def of(cls, values: Iterable[float]) -> "Estimate":
        """Over seeds alone."""
        return Sample(dict(enumerate(values))).estimate()

    @property
    def covers(self) -> str:
        return "+".join(["seeds"] * (self.seeds > 1) + ["rows"] * self.has_rows)

    @property
    def excludes_zero(self) -> bool:
        return self.margin is not None and abs(self.mean) > self.margin + 1e-9

    def format(self, digits: int = 1, sign: str = "") -> str:
        """A margin is never rounded to nothing, and a number that cannot vary has none."""
        mean = f"{self.mean:{sign}z.{digits}f}".replace("-", "−")
        return f"{mean} ± {max(self.margin, 10**-digits):.{digits}f}" if self.margin else mean


@dataclass(frozen=True)
class Sample:
    """One number, as each seed measured it."""

    values: Mapping[int, float]
    influences: Mapping[int, np.ndarray] = field(default_factory=dict)
    """By seed, each test row's part in the error."""
    row_variance: float | None = None
    """In place of the influences, where only their total is known."""

    def __sub__(self, other: "Sample") -> "Sample":
        """Paired by seed and by row. Seeds that one side lacks are left out."""
        seeds = [seed for seed in self.values if seed in other.values]
        both = [seed for seed in seeds if seed in self.influences and seed in other.influences]
        first, second = self.row_variance, other.row_variance
        return Sample(
            {seed: self.values[seed] - other.values[seed] for seed in seeds},
            {seed: self.influences[seed] - other.influences[seed] for seed in both},
            None if first is None or second is None else first + second,
        )

    def estimate(self, comparisons: int = 1) -> Estimate:
        """With a 95% interval that holds for so many comparisons at once (Bonferroni)."""
        mean, margin = fmean(self.values.values()), self._margin(ALPHA / comparisons)
        return Estimate(mean, margin, len(self.values), self._rows is not None)

    def p(self, comparisons: int = 1) -> float | None:
        """The least level at which the interval excludes 0, corrected in the same way."""
        if self._margin(ALPHA) is None:
            return None
        size, low, high = abs(fmean(self.values.values())), _LEAST_ALPHA, 1.0
        for _ in range(20):
            middle = math.sqrt(low * high)
            low, high = (low, middle) if size > (self._margin(middle) or 0) + 1e-9 else (middle, high)
        return min(1.0, comparisons * high)

    @cached_property
    def _seeds(self) -> float:
        """The mean's variance between seeds."""
        values = list(self.values.values())
        return float(np.var(values, ddof=1)) / len(values) if len(set(values)) > 1 else 0.0

    @cached_property
    def _rows(self) -> tuple[float, float] | None:
        """The variance from the draw of rows: what all seeds share, and what each has to itself."""
        if self.influences.keys() != self.values.keys():
            return None if self.row_variance is None else (self.row_variance, 0.0)
        parts, count = np.array(list(self.influences.values()), dtype=float), len(self.values)
        each = np.square(parts).sum() / count
        shared = (np.square(parts.sum(0)).sum() / count - each) / (count - 1) if count > 1 else each
        # Where every row is right, the next might still be wrong.
        return max(shared, (100 / parts.shape[1]) ** 2), each - max(shared, 0)

    def _margin(self, alpha: float) -> float | None:
        count, (shared, own) = len(self.values), self._rows or (0.0, 0.0)
        if count == 1 and not self._rows:
            return None
        z = -float(ndtri(alpha / 2))
        over_rows = z * math.sqrt(shared + own / count)
        if not self._seeds:
            return over_rows
        # Banerjee's rule, which covers at least its level whichever part is larger.
        return max(over_rows, math.sqrt(critical(count - 1, alpha) ** 2 * self._seeds + z**2 * shared))


def critical(freedom: float, alpha: float = ALPHA) -> float:
    """The two-sided critical value of Student's t."""
    return -float(stdtrit(freedom, alpha / 2))


def describe(estimates: Iterable[Estimate | None]) -> str:
    """For a caption: what the intervals of the numbers under it cover."""
    if not (known := list(filter(None, estimates))):
        return "no seed finished"
    fewest, most = min(each.seeds for each in known), max(each.seeds for each in known)
    with_rows = {each.has_rows for each in known}
    if most == 1:
        return (
            f"1 seed, so {'the 95% interval covers the test rows only' if any(with_rows) else 'no interval'}"
        )
    span = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    rows = " and the test rows" + " where predictions are stored" * (not all(with_rows))
    alone = f" ({'over the test rows only' if any(with_rows) else 'no interval'} for 1 seed)" * (fewest == 1)
    return f"mean ± 95% interval over {span}{rows if any(with_rows) else ' only'}{alone}"
