"""The figures of a t-SNE study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.report.document import Item, Items, Part
from bench.report.palette import look_of
from bench.report.plots import Atlas, Chart, Cluster, Map, Maps
from bench.report.trials import Arm, Place, Trial

DISTINCT = 10
"""With more unseen classes than this, colours repeat, so each class also gets a tile of its own."""


def parts(trial: Trial, points: pd.DataFrame) -> Iterator[Part]:
    points = points[points.study == trial.study.name]
    mapped = set(points.run_id.tolist())
    found, absent = [], []
    for arm in trial.arms:
        sample = arm.at(Place())
        if run := next((run for run in sample.runs if run in mapped), None):
            found.append((arm, sample.runs[run], points[points.run_id == run]))
        else:
            absent.append(
                Item(f"{arm.label}: {sample.absence}{f' ({sample.remark})' if sample.remark else ''}.")
            )
    if absent:
        yield Items(absent)
    if not found:
        return
    # Unseen classes are numbered first, and a class has one number in every map.
    classes = sorted({(g == "seen", name) for *_, own in found for g, name in _classes(own)})
    maps = [_map(arm, own, classes) for arm, _, own in found]
    seeds = " and ".join(map(str, sorted({seed for _, seed, _ in found})))
    source = f"{trial.data.description}, {trial.budget} budget, val selection; one run, of seed {seeds}."
    caption = (
        f"{source} A number marks the median of a class's real points, and a line leads to that of its "
        "synthetic ones. Distances between t-SNE clusters mean little."
    )
    yield Chart(trial.name, trial.study.title, caption, trial.title, Maps(maps))
    for each in maps:
        if sum(not cluster.seen for cluster in each.clusters) > DISTINCT:
            title, caption = (
                f"{each.label}, class by class",
                f"The map of {each.label}, once for each unseen class.",
            )
            yield Chart(f"{trial.name} {each.label}", title, f"{caption} {source}", trial.title, Atlas(each))


def _classes(points: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(points.group.tolist(), points["class"].tolist(), strict=True))


def _map(arm: Arm, points: pd.DataFrame, classes: list[tuple[bool, str]]) -> Map:
    points = points.sort_values(["x", "y"])
    rows = points.groupby(["group", "class", "source"]).indices
    coordinates, none = points[["x", "y"]].to_numpy(), np.empty(0, int)
    clusters = []
    for number, (seen, name) in enumerate(classes, 1):
        group = "seen" if seen else "unseen"
        real, synthetic = (coordinates[rows.get((group, name, each), none)] for each in ("real", "synthetic"))
        if len(real) or len(synthetic):
            clusters.append(Cluster(number, name, seen, real, synthetic))
    return Map(arm.label, look_of(arm.method), clusters)
