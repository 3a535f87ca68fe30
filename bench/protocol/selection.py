"""The rules that pick one checkpoint's scores from a run."""

from bench.protocol.scoring import Score, objective

PROTOCOL_VERSION = 1
"""Part of every run's identity. Raise it when a change to tuning, scoring or selection moves a number."""


def _groups(scores: list[Score]) -> list[list[Score]]:
    keys = dict.fromkeys((score["classifier"], score["task"]) for score in scores)
    return [[score for score in scores if (score["classifier"], score["task"]) == key] for key in keys]


def best(scores: list[Score]) -> list[Score]:
    """For each classifier and task, the best checkpoint's score; the earliest of equals."""
    return [max(group, key=objective) for group in _groups(scores)]


def select(test: list[Score], validation: list[Score], closed_form: bool) -> dict[str, list[Score]]:
    """The test scores under each rule. Only `oracle` looks at them to choose."""
    chosen = {(score["checkpoint"], score["classifier"], score["task"]) for score in best(validation)}
    val = [score for score in test if (score["checkpoint"], score["classifier"], score["task"]) in chosen]
    # A grid has no last point, so a closed-form method's `last` is its tuned setting.
    last = val if closed_form else [group[-1] for group in _groups(test)]
    return {"val": val, "last": last, "oracle": best(test)}
