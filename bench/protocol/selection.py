"""The rules that pick one checkpoint's scores from a run."""

from typing import TypedDict

PROTOCOL_VERSION = 1
"""Part of every run's identity. Raise it when a change to tuning, scoring or selection moves a number."""


class Score(TypedDict):
    """One classifier's result at one checkpoint, in conventional (`zsl`) or generalized (`gzsl`) ZSL."""

    checkpoint: str
    classifier: str
    task: str
    synthetic: int | None
    bias: float
    """In units of the spread of the training rows' scores, so that it carries over to a larger model."""
    metrics: dict[str, float]


def objective(score: Score) -> float:
    return score["metrics"]["T1" if score["task"] == "zsl" else "H"]


def choice(score: Score) -> tuple[str, str, str]:
    return score["checkpoint"], score["classifier"], score["task"]


def _groups(scores: list[Score]) -> list[list[Score]]:
    groups: dict[tuple[str, str], list[Score]] = {}
    for score in scores:
        groups.setdefault((score["classifier"], score["task"]), []).append(score)
    return list(groups.values())


def best(scores: list[Score]) -> list[Score]:
    """For each classifier and task, the best checkpoint's score; the earliest of equals."""
    return [max(group, key=objective) for group in _groups(scores)]


def select(test: list[Score], validation: list[Score], closed_form: bool) -> dict[str, list[Score]]:
    """The test scores under each rule. Only `oracle` looks at them to choose."""
    chosen = set(map(choice, best(validation)))
    val = [score for score in test if choice(score) in chosen]
    # A grid has no last point, so a closed-form method's `last` is its tuned setting.
    last = val if closed_form else [group[-1] for group in _groups(test)]
    return {"val": val, "last": last, "oracle": best(test)}
