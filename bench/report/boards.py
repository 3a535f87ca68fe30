"""Groups the cells that can be ranked against each other."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from bench.report.cells import Cell, Data


@dataclass(frozen=True)
class Board:
    data: Data
    budget: str
    cells: list[Cell]

    @property
    def title(self) -> str:
        return self.data.title(self.budget)

    @property
    def name(self) -> str:
        """For the files of its tables and figures."""
        return f"{self.data.label} {self.budget}"

    @property
    def objective(self) -> str:
        """H, or T1 where the split has no seen test rows."""
        metrics = {metric for cell in self.cells for _, _, metric in cell.scores}
        return "H" if "H" in metrics or (not metrics and self.data.split != "standard") else "T1"

    def ranked(self) -> list[Cell]:
        objective = self.objective
        return sorted(self.cells, key=lambda c: -score.mean if (score := c.estimate(objective)) else math.inf)

    def caption(self, rules: str = "val selection, calibrated classifier") -> str:
        return self.data.caption(self.budget, rules, (cell.seeds for cell in self.cells))


def boards_of(cells: Iterable[Cell]) -> list[Board]:
    unique = {cell.key: cell for cell in cells}
    return [
        Board(data, budget, [unique[key] for key in keys])
        for (data, budget), keys in groupby(sorted(unique), lambda key: (key.data, key.budget))
    ]
