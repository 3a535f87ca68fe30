"""A random search with the same size for every method. Imports no PyTorch."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bench.protocol.choice import Score, leader, objective
from bench.settings import spell, spell_all

type Space = dict[str, dict[str, Any]]
"""For each setting, `among` some values, or `between` two on a logarithmic scale and perhaps `whole`."""

ERRORS = 2
"""A draw must beat the preset by so many standard errors, since the best of many is partly luck."""


@dataclass(frozen=True)
class Search:
    size: int = 1
    """The preset, and one fewer draws."""
    space: Space = field(default_factory=dict)
    rows: float = math.inf
    """A fold's score is as noisy as an accuracy on so many rows."""

    def draws(self, seed: int) -> list[str]:
        """Their names, which spell their settings. A larger search starts with the same ones."""
        found: dict[str, None] = {}
        for attempt in range(20 * (self.size - 1) * bool(self.space)):  # a small space runs out
            # Each setting has its own generator, so that the rows of an ablation get the same draws.
            values = {
                key: _draw(random.Random(f"{seed} {attempt} {key}"), own) for key, own in self.space.items()
            }
            found[spell_all(dict(sorted(values.items())))] = None
            if len(found) == self.size - 1:
                break
        return list(found)

    def winner(self, tunings: Mapping[str, list[Score]], task: str, seed: int) -> str:
        """The candidate that gets the final run. Of equals, the first."""
        scores = {name: objective(leader(own, task)) for name, own in tunings.items()}
        draws = set(self.draws(seed))
        share = min(0.95, max([0.05, *(scores[name] / 100 for name in scores.keys() - draws)]))
        margin = ERRORS * 100 * math.sqrt(share * (1 - share) / self.rows)
        return max(scores, key=lambda name: scores[name] - margin * (name in draws))


def changes_of(draw: str) -> dict[str, str]:
    return dict(part.split("=", 1) for part in draw.split(","))


def _draw(generator: random.Random, own: dict[str, Any]) -> str:
    if "among" in own:
        return generator.choice(own["among"])
    value = float(f"{math.exp(generator.uniform(*map(math.log, own['between']))):.2g}")
    return spell(max(1, round(value)) if own["whole"] else value)
