"""A study's measurements on one dataset at one budget, by row and by the value that it varies."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from bench.results.cells import Cell, Data, Planned, Plans, caption_of
from bench.results.statistics import Estimate
from bench.schema import ACCURACIES, counted
from bench.studies import Study

SYNTHETIC = "synthetic"
PROBED = (SYNTHETIC, "diagnostics", "tsne")
RULES = {
    "diagnostics": "val selection, measured by the method itself with no classifier",
    SYNTHETIC: "val selection of the checkpoint, native classifier retrained at each count",
}


class Place(NamedTuple):
    """The setting that a study varies, and its value. Empty if it varies none."""

    setting: str = ""
    x: str = ""

    @property
    def number(self) -> float | None:
        try:
            return number if math.isfinite(number := float(self.x)) else None
        except ValueError:
            return None


@dataclass(frozen=True)
class Sample:
    """What the seeds of one cell measured."""

    values: dict[str, list[float]] = field(default_factory=dict)
    absence: str = "missing"
    """The word that stands for the values, if there are none."""
    remark: str = ""
    runs: dict[str, int] = field(default_factory=dict)

    @property
    def seeds(self) -> int:
        return max(map(len, self.values.values()), default=0)

    def estimate(self, metric: str) -> Estimate | None:
        return Estimate.of(self.values[metric]) if metric in self.values else None


@dataclass(frozen=True)
class Arm:
    """A row of the study, under one set of the user's changes."""

    row: str
    changes: str
    method: str
    samples: dict[Place, Sample] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.row} ({self.changes})" if self.changes else self.row

    def at(self, place: Place) -> Sample:
        return self.samples.get(place, Sample())


@dataclass(frozen=True)
class Trial:
    study: Study
    data: Data
    budget: str
    arms: list[Arm]

    @property
    def title(self) -> str:
        return self.data.title(self.budget)

    @property
    def subject(self) -> str:
        """The study's title, as a sentence that opens a caption."""
        title = self.study.title.strip()
        return title if title.endswith((".", "?", "!")) else f"{title}."

    @property
    def name(self) -> str:
        return f"{self.study.name} {self.data.label} {self.budget}"

    @property
    def samples(self) -> list[Sample]:
        return [sample for arm in self.arms for sample in arm.samples.values()]

    @property
    def places(self) -> list[Place]:
        """Settings in the study's order; numbers ascending, and other values in the study's order."""
        listed = [(name, str(x).lower()) for name, values in self.study.sweep.items() for x in values]
        settings = list(self.study.sweep)

        def order(place: Place) -> tuple[Any, ...]:
            setting, x = place.setting, (place.setting, place.x.lower())
            number = math.inf if place.number is None else place.number
            return _position(settings, setting), setting, number, _position(listed, x), place.x

        return sorted({place for arm in self.arms for place in arm.samples}, key=order)

    @property
    def metrics(self) -> list[str]:
        if self.study.output == "diagnostics":
            return sorted({metric for sample in self.samples for metric in sample.values})
        return self.study.metrics

    @property
    def caption(self) -> str:
        rules = RULES.get(self.study.output, f"val selection, {self.study.classifier} classifier")
        return caption_of(self.data, self.budget, rules, (sample.seeds for sample in self.samples))


def trials_of(study: Study, plans: Plans) -> list[Trial]:
    groups = defaultdict(list)
    for line in plans.lines.get(study.name, []):
        data, budget, _ = line.cell.key
        groups[data._replace(shots=0) if study.shots else data, budget].append(line)
    probes = _probes(plans.results.probes, study) if groups and study.output in PROBED else {}
    return [Trial(study, *group, _arms(study, groups[group], probes)) for group in sorted(groups)]


def _arms(study: Study, lines: list[Planned], probes: dict[str, list[Any]]) -> list[Arm]:
    arms: dict[tuple[str, str, str], Arm] = {}
    for line in _told_apart(lines):
        key = (line.row, line.changes, line.cell.entry.method)
        samples = arms.setdefault(key, Arm(*key)).samples
        if study.output in PROBED:
            samples.update(_probed(study, line.cell, probes))
        else:
            samples[Place(line.setting, line.x)] = _scored(line.cell, study.classifier)
    planned = {line.row for line in lines}
    unplanned = [Arm(row.label, "", row.method) for row in study.rows if row.label not in planned]
    labels = [row.label for row in study.rows]
    return sorted(
        [*arms.values(), *unplanned],
        key=lambda arm: (arm.changes, _position(labels, arm.row), arm.row, arm.method),
    )


def _told_apart(lines: list[Planned]) -> Iterator[Planned]:
    """An edit to a study or a preset can leave two cells in one place. Their variants then name them."""
    cells = defaultdict(set)
    for *place, cell in lines:
        cells[tuple(place)].add(cell.key)
    for line in lines:
        yield line._replace(changes=line.cell.entry.label) if len(cells[line[:-1]]) > 1 else line


def _scored(cell: Cell, classifier: str) -> Sample:
    values = {
        metric: list(scores.values()) for metric in ACCURACIES if (scores := cell.by_seed(metric, classifier))
    }
    return Sample(values, cell.absence or "missing", cell.trouble, cell.runs)


def _probes(probes: pd.DataFrame, study: Study) -> dict[str, list[Any]]:
    by_run = defaultdict(list)
    for probe in probes[probes.study == study.name].itertuples():
        by_run[probe.run_id].append(probe)
    return dict(by_run)


def _probed(study: Study, cell: Cell, by_run: dict[str, list[Any]]) -> dict[Place, Sample]:
    probes = [probe for run in cell.runs for probe in by_run.get(run, [])]
    failed = len({probe.run_id for probe in probes if probe.status != "ok"})
    unprobed = 0 if study.output == "tsne" else sum(run not in by_run for run in cell.runs)
    remarks = [cell.trouble, failed and f"the probe of {counted(failed, 'seed')} failed"]
    remarks.append(unprobed and f"the probe of {counted(unprobed, 'seed')} is missing")
    values: dict[int, dict[str, list[float]]] = {count: {} for count in study.counts or [0]}
    for probe in probes:
        if probe.metric and probe.status == "ok":
            values.setdefault(int(probe.synthetic), {}).setdefault(probe.metric, []).append(probe.value)
    absence = cell.absence or ("failed" if failed else "missing")
    remark = "; ".join(str(part) for part in remarks if part)
    return {
        Place(SYNTHETIC, str(count)) if count else Place(): Sample(measured, absence, remark, cell.runs)
        for count, measured in values.items()
    }


def _position(items: list[Any], item: object) -> int:
    return items.index(item) if item in items else len(items)
