"""A study's measurements under one set of terms, by row and by the value that it varies."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

from bench.results.cells import COLLAPSE, CellResults, Planned, Results, Terms
from bench.results.statistics import Estimate, Sample
from bench.schema import METRICS, counted
from bench.studies import Claim, Study

SYNTHETIC = "synthetic"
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
class Outcome:
    """What one cell measured at one place."""

    results: CellResults | None = None
    estimates: dict[str, Estimate] = field(default_factory=dict)
    probed: dict[str, Sample] = field(default_factory=dict)
    """Behind the estimates, if a probe measured them."""
    absence: str = "missing"
    """The word that stands for the estimates, if there are none."""
    remark: str = ""

    @property
    def seeds(self) -> int:
        return max((each.seeds for each in self.estimates.values()), default=0)


@dataclass(frozen=True)
class Arm:
    """A row of the study, under one set of the user's changes."""

    row: str
    changes: str
    method: str
    outcomes: dict[Place, Outcome] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.row} ({self.changes})" if self.changes else self.row

    def at(self, place: Place) -> Outcome:
        return self.outcomes.get(place, Outcome())


@dataclass(frozen=True)
class Trial:
    study: Study
    terms: Terms
    arms: list[Arm]

    @property
    def name(self) -> str:
        return f"{self.study.name} {self.terms.name}"

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for arm in self.arms for outcome in arm.outcomes.values()]

    @property
    def places(self) -> list[Place]:
        """Settings in the study's order; numbers ascending, and other values in the study's order."""
        listed = [(name, str(x).lower()) for name, values in self.study.sweep.items() for x in values]
        settings = list(self.study.sweep)

        def order(place: Place) -> tuple[Any, ...]:
            setting, x = place.setting, (place.setting, place.x.lower())
            number = math.inf if place.number is None else place.number
            return _position(settings, setting), setting, number, _position(listed, x), place.x

        return sorted({place for arm in self.arms for place in arm.outcomes}, key=order)

    @property
    def metrics(self) -> list[str]:
        if self.study.output == "diagnostics":
            return sorted({metric for outcome in self.outcomes for metric in outcome.estimates})
        return self.study.metrics

    @property
    def caption(self) -> str:
        rules = RULES.get(self.study.output, f"val selection, {self.study.classifier} classifier")
        return self.terms.caption(rules, (each for own in self.outcomes for each in own.estimates.values()))

    @cached_property
    def pairs(self) -> list[tuple[CellResults, CellResults]]:
        """The comparisons that its claims make or, if it has none, those between all rows."""
        rivals = [pair for claim in self.study.claims for pair in self.rivals(claim)]
        pairs = (
            (a.at(place).results, b.at(place).results)
            for a, b in rivals or combinations(self.arms, 2)
            for place in self.places
        )
        return [(a, b) for a, b in pairs if a and b and a.runs and b.runs]

    def rivals(self, claim: Claim) -> Iterator[tuple[Arm, Arm]]:
        """Rows under the same changes. Failing that, another method's, which may lack the setting."""
        for better in (arm for arm in self.arms if arm.row == claim.better):
            for label in claim.worse:
                rivals = [arm for arm in self.arms if arm.row == label]
                alike = [arm for arm in rivals if arm.changes == better.changes]
                for worse in alike or [arm for arm in rivals if arm.method != better.method]:
                    yield better, worse

    def difference(self, a: Outcome, b: Outcome, metric: str) -> Estimate | None:
        """Paired, and corrected for all the `pairs`."""
        if not (a.results and b.results and metric in a.estimates and metric in b.estimates):
            return None
        if not self.study.probe():
            return a.results.minus(b.results, metric, self.study.classifier, len(self.pairs))
        gap = a.probed[metric] - b.probed[metric]
        return gap.estimate(len(self.pairs)) if gap.values else None


def trials_of(study: Study, results: Results) -> list[Trial]:
    groups, probes = defaultdict(list), defaultdict(list)
    for line in results.lines.get(study.name, []):
        terms = line.results.study_terms
        groups[terms._replace(data=terms.data._replace(shots=0)) if study.shots else terms].append(line)
    if groups and study.probe():
        for probe in (frame := results.files.probes)[frame.study == study.name].itertuples():
            probes[probe.run_id].append(probe)
    return [Trial(study, terms, _arms(study, groups[terms], dict(probes))) for terms in sorted(groups)]


def _arms(study: Study, lines: list[Planned], probes: dict[str, list[Any]]) -> list[Arm]:
    arms: dict[tuple[str, str, str], Arm] = {}
    for line in _told_apart(lines):
        key, own = (line.row, line.changes, line.results.cell.method), line.results
        outcomes = arms.setdefault(key, Arm(*key)).outcomes
        if study.probe():
            outcomes.update(_probed(study, own, probes))
        else:
            scores = {name: each for name in METRICS if (each := own.estimate(name, study.classifier))}
            collapse = (seeds := own.collapses(study.classifier)) and f"collapsed ({seeds})"
            remark = "; ".join(filter(None, [own.pool_mark, own.remark, collapse]))
            outcomes[Place(line.setting, line.x)] = Outcome(own, scores, {}, own.absence or "missing", remark)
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
    for line in lines:
        cells[line[:-1]].add(line.results.cell)
    for line in lines:
        yield line._replace(changes=line.results.cell.label) if len(cells[line[:-1]]) > 1 else line


def _probed(study: Study, results: CellResults, by_run: dict[str, list[Any]]) -> dict[Place, Outcome]:
    probes = [probe for run in results.runs for probe in by_run.get(run, [])]
    failed = len({probe.run_id for probe in probes if probe.status != "ok"})
    unprobed = 0 if study.output == "tsne" else sum(run not in by_run for run in results.runs)
    remarks = [results.pool_mark, results.remark, failed and f"the probe of {counted(failed, 'seed')} failed"]
    remarks.append(unprobed and f"the probe of {counted(unprobed, 'seed')} is missing")
    lines: dict[int, dict[str, list[Any]]] = {count: {} for count in study.counts or [0]}
    for probe in probes:
        if probe.metric and probe.status == "ok":
            lines.setdefault(int(probe.synthetic), {}).setdefault(probe.metric, []).append(probe)

    def sample(own: list[Any]) -> Sample:
        variance = fmean(probe.row_error**2 for probe in own)
        values = {results.runs[probe.run_id]: probe.value for probe in own}
        return Sample(values, row_variance=None if math.isnan(variance) else variance)

    def outcome(by_metric: dict[str, list[Any]]) -> Outcome:
        samples = {metric: sample(own) for metric, own in by_metric.items()}
        estimates = {metric: each.estimate() for metric, each in samples.items()}
        absence = results.absence or ("failed" if failed else "missing")
        unseen, seen = (estimates.get(metric) for metric in "US")
        collapse = unseen and seen and unseen.mean < COLLAPSE * seen.mean and "collapsed"
        remark = "; ".join(str(part) for part in (*remarks, collapse) if part)
        return Outcome(results, estimates, samples, absence, remark)

    return {Place(SYNTHETIC, str(count)) if count else Place(): outcome(own) for count, own in lines.items()}


def _position(items: list[Any], item: object) -> int:
    return items.index(item) if item in items else len(items)
