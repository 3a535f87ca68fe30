"""The verdict of a check, and its account of what moved."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from tabulate import tabulate

from bench.report.tolerance import Spread, tolerance


@dataclass(frozen=True)
class Comparison:
    cell: str
    classifier: str
    metric: str
    expected: list[float]
    found: list[float]
    spread: Spread
    floor: float
    retuned: bool = False

    @property
    def change(self) -> float:
        return fmean(self.found) - fmean(self.expected)

    def tolerance(self, comparisons: int) -> float:
        return tolerance(self.spread, (len(self.expected), len(self.found)), self.floor, comparisons)


@dataclass(frozen=True)
class Outcome:
    reference: str
    """What the results were compared with."""
    comparisons: list[Comparison]
    problems: list[str]
    """Cells that are missing or failed."""
    unsound: int = 0

    @cached_property
    def judged(self) -> list[tuple[Comparison, float]]:
        """Each comparison and its tolerance, with the furthest beyond it first."""
        count = len(self.comparisons)
        pairs = [(each, each.tolerance(count)) for each in self.comparisons]
        return sorted(pairs, key=lambda pair: -abs(pair[0].change) / pair[1])

    @property
    def moved(self) -> list[tuple[Comparison, float]]:
        return [(each, limit) for each, limit in self.judged if abs(each.change) > limit]

    @property
    def passed(self) -> bool:
        return not self.moved and not self.problems

    def describe(self) -> str:
        lines = [self._table(self.moved)] if self.moved else []
        if self.judged and not self.moved:
            lines += ["Closest to its tolerance:", self._table(self.judged[:1])]
        lines += self.problems
        if retuned := sorted({each.cell for each in self.comparisons if each.retuned}):
            lines.append(f"Tuning chose otherwise, which widens some tolerances: {'; '.join(retuned)}.")
        if self.unsound:
            lines.append(f"Published numbers left out as unsound: {self.unsound}.")
        cells = len({each.cell for each in self.comparisons})
        lines.append(
            f"{'Passed' if self.passed else 'FAILED'}. Cells: {cells}. "
            f"Scores compared: {len(self.comparisons)}. "
            f"Moved: {len(self.moved)}. Missing or failed: {len(self.problems)}."
        )
        return "\n".join(lines)

    def _table(self, pairs: list[tuple[Comparison, float]]) -> str:
        rows = [
            [
                each.cell,
                each.classifier,
                each.metric,
                fmean(each.expected),
                fmean(each.found),
                each.change,
                limit,
            ]
            for each, limit in pairs
        ]
        headers = ["cell", "classifier", "metric", self.reference, "measured", "change", "tolerance"]
        return tabulate(rows, headers, floatfmt=[*[".1f"] * 5, "+.1f", ".1f"]) + "\n"
