"""What is chosen from tuning's scores: a pure function of them. Imports no PyTorch."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypedDict

from bench.protocol.predictions import ZSL

SCORING_VERSION = 2
"""Part of every run's identity. Raise it when a change to tuning or a final classifier moves a number."""


class Score(TypedDict):
    """One classifier's result in one task, and the choices that gave it."""

    classifier: str
    task: str
    checkpoint: str
    kind: str
    synthetic: int | None
    level: float | None
    bias: float
    """In units of the spread of the training rows' scores, so that it carries over to a larger model."""
    metrics: dict[str, float]


def objective(score: Score) -> float:
    return score["metrics"]["T1" if score["task"] == ZSL else "H"]


def role(score: Score) -> tuple[str, str]:
    return score["classifier"], score["task"]


def best(scores: Iterable[Score], within: Callable[[Score], Hashable] = role) -> list[Score]:
    """The best score of each classifier and task, or of each other group. Of equals, the first."""
    groups: dict[Hashable, list[Score]] = {}
    for score in scores:
        groups.setdefault(within(score), []).append(score)
    return [max(group, key=objective) for group in groups.values()]


def leader(scores: Iterable[Score], task: str) -> Score:
    """The calibrated classifier's best score in a task."""
    return next(score for score in best(scores) if role(score) == ("calibrated", task))
