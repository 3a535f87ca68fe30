"""Each cell's validation scores under the calibrated classifier, by checkpoint and by candidate."""

from collections import defaultdict
from typing import Any

import pandas as pd

from bench.schema import PROTOCOL, Cell


class Tuning:
    def __init__(self, validation: pd.DataFrame) -> None:
        self._lines: dict[tuple[Cell, str], list[dict[str, Any]]] = defaultdict(list)
        wanted = (validation.classifier == "calibrated") & validation.metric.isin(["T1", "H"])
        for line in validation[wanted & (validation.protocol == PROTOCOL)].to_dict("records"):
            self._lines[Cell.of(line), line["metric"]].append(line)

    def checkpoints(self, cell: Cell, metric: str) -> list[float]:
        """The one that each seed chose."""
        return [float(line["checkpoint"]) for line in self._chosen(cell, metric)]

    def by_checkpoint(self, cell: Cell, metric: str) -> dict[float, list[float]]:
        """Of each seed's winning candidate."""
        winners, found = {line["run_id"] for line in self._chosen(cell, metric)}, defaultdict(list)
        for line in (line for line in self._lines[cell, metric] if line["run_id"] in winners):
            found[float(line["checkpoint"])].append(line["value"])
        return dict(found)

    def by_draw(self, cell: Cell, metric: str) -> list[dict[int, float]]:
        """For each seed, each candidate's best. The preset is draw 0."""
        found: dict[float, dict[int, float]] = defaultdict(dict)
        for line in self._lines[cell, metric]:
            own, draw = found[line["seed"]], int(line["draw"])
            own[draw] = max(own.get(draw, 0), line["value"])
        return [found[seed] for seed in sorted(found)]

    def _chosen(self, cell: Cell, metric: str) -> list[dict[str, Any]]:
        return [line for line in self._lines[cell, metric] if line["chosen"].lower() == "true"]
