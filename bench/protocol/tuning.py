"""The candidates that every method gets, and their scores on one validation fold."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from bench.data.dataset import Dataset
from bench.engine.classifiers import Adjusted
from bench.errors import InputError, choose
from bench.method import Method
from bench.model.training import Trained
from bench.protocol.choice import Score, best, role
from bench.protocol.metrics import SeenUnseenCurve, metrics
from bench.protocol.predictions import GZSL, ZSL
from bench.protocol.scorer import Key, Scorer, key_of
from bench.protocol.search import Space
from bench.settings import Settings, TrainingSettings, spell_all

SHORT_LIST = ("softmax", "balanced", "discriminant")
"""The kinds that compete to be a generator's calibrated classifier."""
MAX_GRID = 24
_USUAL_SPACE = {"lr": {"times": (1 / 3, 3)}, "epochs": {"times": (1 / 2, 2)}}
_COUNTS = (25, 50, 100, 200, 400, 800, 1600)
_MAX_IMBALANCE = 25
"""No count of a 1-NN's exceeds this many times the mean size of a seen class."""


def candidates(method: type[Method], settings: Settings) -> dict[str, Settings]:
    """The settings to train, by name: one, or a closed-form method's grid less what the user has fixed."""
    grid = {key: values for key, values in method.grid.items() if getattr(settings, key) is None}
    if math.prod(map(len, grid.values())) > MAX_GRID:
        raise InputError(f"{method.name}: a grid may have at most {MAX_GRID} settings.")
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    return {spell_all(point) or "default": settings.changed(point) for point in points}


def space(method: type[Method], settings: Settings, fixed: Collection[str] = ()) -> Space:
    """What a search draws from around these settings, less those that the user has `fixed`."""
    usual: dict[str, Any] = dict(_USUAL_SPACE) if isinstance(settings, TrainingSettings) else {}
    for key, values in method.grid.items():
        is_scale = all(type(each) in (int, float) and each > 0 for each in values)
        usual[key] = {"between": [min(values) / 3, 3 * max(values)]} if is_scale else values
    declared = usual | {choose("setting", key, asdict(settings)): own for key, own in method.search.items()}
    if "pool" in declared:
        raise InputError(f"{method.name}: a search cannot draw the pool, which decides where it is ranked.")
    return {key: _range(settings, key, own) for key, own in declared.items() if key not in fixed and own}


def _range(settings: Settings, key: str, declared: Any) -> dict[str, Any]:
    if isinstance(declared, list | tuple | range):
        values = [settings.changed({key: each}).spelt()[key] for each in declared]
        if not any("," in each for each in values):
            return {"among": values}
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        ((kind, (low, high)),) = declared.items()
        unit = {"between": 1, "times": getattr(settings, key)}[kind]
        if not unit and unit is not None:  # a weight that the preset has turned off
            return {"among": ["0"]}
        if 0 < low * unit < high * unit:
            is_whole = isinstance(getattr(settings.changed({key: 1}), key), int)
            return {"between": [low * unit, high * unit], "whole": is_whole}
    raise InputError(
        f"The search space of {key} must be a list of values, or `between` or `times` with two positive "
        f"numbers, as in {{'times': [0.1, 10]}}. It is {declared!r}."
    )


def kinds(method: type[Method], settings: Settings) -> dict[str, Sequence[str]]:
    """The candidates for each classifier. Own and adjusted scores are calibrated as they are."""
    native = method.classifier_kind(settings)
    return {"native": [native], "calibrated": [native] if native in ("own", "adjusted") else SHORT_LIST}


def counts(kind: str, task: str, settings: Settings, split: Dataset) -> Sequence[int | None]:
    """Synthetic rows per unseen class. Every checkpoint tries the first, and the best one the rest."""
    if settings.synthetic or kind in ("own", "adjusted"):
        return [settings.synthetic or (Adjusted.synthetic if kind == "adjusted" else None)]
    size = len(split.train_rows) / len(split.seen_classes)
    if kind == "nearest":
        allowed = [count for count in _COUNTS if count <= max(400, _MAX_IMBALANCE * size)]
    else:
        allowed = [count for count in _COUNTS if count <= max(400, 8 * size)][-4:]
    first = allowed.pop(-2) if kind == "nearest" or task == GZSL else 200
    return [first, *allowed] if kind == "nearest" or (kind, task) == ("softmax", GZSL) else [first]


def tune(trained: Trained, fold: Dataset, seed: int, tasks: Sequence[str] = (ZSL, GZSL)) -> list[Score]:
    """For each checkpoint, classifier and task, the best choices and their scores."""
    method = trained.model.method
    scores: list[Score] = []

    def attempt(checkpoint: str, wanted: list[tuple[str, Key]]) -> None:
        scorer = Scorer(trained.at(checkpoint), fold, seed)
        scorer.prepare((key, scorer.levels(*key)) for _, key in wanted)
        for classifier, (task, kind, count) in wanted:
            scores.extend(options(scorer, classifier, task, checkpoint, kind, count))

    first = [
        (classifier, (task, kind, counts(kind, task, method.settings, fold)[0]))
        for task, (classifier, own) in itertools.product(tasks, kinds(type(method), method.settings).items())
        for kind in own
    ]
    for checkpoint in trained.checkpoints:
        attempt(checkpoint, first)
    # A bias does for the calibrated classifier what the count does for the native one.
    for top in [score for score in best(scores) if score["classifier"] == "native"]:
        task, kind, _ = key_of(top)
        others = counts(kind, task, method.settings, fold)[1:]
        attempt(top["checkpoint"], [("native", (task, kind, count)) for count in others])
    return best(scores, within=lambda score: (score["checkpoint"], *role(score)))


def options(
    scorer: Scorer, classifier: str, task: str, checkpoint: str, kind: str, count: int | None
) -> Iterator[Score]:
    """A score for each level of one kind. The calibrated classifier takes its best bias."""
    calibrates = (classifier, task) == ("calibrated", GZSL)
    for level, each in scorer.sweep(task, kind, count).items():
        bias = SeenUnseenCurve.of(each.predictions).best_bias() / each.spread if calibrates else 0.0
        yield Score(
            classifier=classifier,
            task=task,
            checkpoint=checkpoint,
            kind=kind,
            synthetic=count,
            level=level,
            bias=bias,
            metrics=metrics(each.less(bias), with_area=calibrates),
        )
