"""The time that a grid has left."""

from collections.abc import Mapping

from bench.runner.plan import Cell


class Forecast:
    """The estimate for the runs ahead, scaled by how the finished runs compared with theirs."""

    def __init__(self, remaining: Mapping[Cell, int], costs: Mapping[Cell, float]) -> None:
        self._costs = costs
        self._ahead = sum(cost * remaining[cell] for cell, cost in costs.items())
        # As if a tenth of the grid had kept to its estimate, or one short run would set the pace.
        self._expected = self._spent = self._ahead / 10

    @property
    def seconds(self) -> float:
        return max(0, self._ahead) * (self._spent / self._expected if self._expected else 1)

    def finish(self, cell: Cell, seconds: float) -> None:
        self.drop(cell, 1)
        self._expected += self._costs[cell]
        self._spent += seconds

    def drop(self, cell: Cell, runs: int) -> None:
        """For runs that failed or cannot start, which say nothing about the pace."""
        self._ahead -= runs * self._costs[cell]
