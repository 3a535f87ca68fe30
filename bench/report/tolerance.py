"""How far a mean may move by chance. docs/checks.md gives the reasons for these numbers."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from bench.report.cells import Cell, Data
from bench.report.statistics import Estimate, critical

FALSE_ALARMS = 0.01
"""The chance that seeds alone fail a whole check."""
POOLED_FREEDOM = 12
"""The most that other cells' spread counts for, in degrees of freedom, beside a cell's own."""
FLOOR, BALANCE_FLOOR = 2.0, 5.0
"""Points, for what the seeds do not show. The second is for U and S, which the bias trades for each other."""
RETUNED_FLOORS = {
    "calibrated": {"T1": 4.0, "AUSUC": 3.0, "H": 8.0, "U": 12.0, "S": 12.0},
    "native": {"T1": 4.0, "H": 12.0, "U": 40.0, "S": 20.0},
}
"""When tuning made another choice. Choices that nearly tie on validation can be this far apart on test."""
PUBLISHED_FACTOR = 1.5
"""A paper's number comes from other code and another selection rule."""


@dataclass(frozen=True)
class Spread:
    variance: float = 0.0
    """Of one seed's score."""
    freedom: float = 0.0

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        estimate = Estimate.of(values)
        return cls(estimate.variance * (estimate.freedom + 1), estimate.freedom)


class Spreads:
    """The seed spread of each score. Five seeds estimate it badly, so cells on the same data lend theirs."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        groups = defaultdict(list)
        for cell in cells:
            for (selection, classifier, metric), values in cell.scores.items():
                # A method that never varies says nothing of those that do.
                if selection == "val" and (spread := Spread.of(values.values())).variance:
                    groups[cell.key.data, cell.key.budget, classifier, metric].append(spread)
        self._pooled: dict[tuple[Data, str, str, str], Spread] = {
            key: _typical(spreads) for key, spreads in groups.items()
        }

    def of(self, cell: Cell, classifier: str, metric: str) -> Spread:
        own = Spread.of(cell.by_seed(metric, classifier).values())
        pooled = self._pooled.get((cell.key.data, cell.key.budget, classifier, metric), Spread())
        if own.freedom > 1 and not own.variance:
            return own
        lent = min(POOLED_FREEDOM, max(0, pooled.freedom - own.freedom))
        if not (freedom := own.freedom + lent):
            return own
        blend = (own.freedom * own.variance + lent * pooled.variance) / freedom
        # A method that is less stable than the others keeps its own spread.
        return Spread(max(blend, own.variance), freedom)


def _typical(spreads: list[Spread]) -> Spread:
    """The mean of the deviations, not of the variances, which one unstable method would dominate."""
    weights = [spread.freedom for spread in spreads]
    return Spread(fmean([math.sqrt(spread.variance) for spread in spreads], weights) ** 2, sum(weights))


def floor(classifier: str, metric: str, retuned: bool = False) -> float:
    usual = BALANCE_FLOOR if metric in ("U", "S") else FLOOR
    return RETUNED_FLOORS[classifier].get(metric, usual) if retuned else usual


def tolerance(spread: Spread, seeds: tuple[int, int], floor: float, comparisons: int) -> float:
    """For the difference of two means over so many seeds, as one of so many comparisons (Bonferroni)."""
    error = math.sqrt(spread.variance * sum(1 / count for count in seeds))
    chance = critical(spread.freedom, FALSE_ALARMS / comparisons) * error if error else 0.0
    return math.hypot(chance, floor)
