"""A study's numbers: ours, and beside them the paper's."""

import math
import re

from bench.report import printed
from bench.report.table import MISSING, Block, Column, Row, Table, Text
from bench.report.trials import SYNTHETIC, Arm, Place, Sample, Trial
from bench.studies import published
from bench.studies.published import Scores


def axis_label(setting: str) -> str:
    return {"shots": "Shots", SYNTHETIC: "Synthetic count"}.get(setting, setting)


def beside(trial: Trial) -> str | None:
    """The paper's dataset whose numbers stand beside ours: its only one, or the namesake of ours."""
    scores = published.scores().get(trial.study.published)
    if scores is None or trial.study.output not in ("comparison", "ablation"):
        return None
    if len(scores.datasets) == 1:
        return scores.datasets[0]
    # A year after the name makes it another release, as with CUB2010.
    namesakes = (
        name for name in scores.datasets if re.fullmatch(rf"(?i){name}(\d{{4}})?", trial.data.dataset)
    )
    return next(namesakes, None)


def measurements(trial: Trial) -> Table:
    places, metrics = trial.places, trial.metrics or ["Value"]
    settings = list(dict.fromkeys(place.setting for place in places))
    varies, remarks = settings != [""], any(sample.remark for sample in trial.samples)
    paper = _Paper(trial, dataset) if (dataset := beside(trial)) else None
    digits = {metric: _digits(trial, metric) for metric in metrics}

    def row(arm: Arm, place: Place) -> Row:
        sample = arm.at(place)
        return [
            arm.label,
            *([place.x] if varies else []),
            *(_value(sample, metric, digits[metric]) for metric in metrics),
            str(sample.seeds),
            *(paper.cells(arm, sample) if paper else []),
            *([sample.remark] if remarks else []),
        ]

    columns = [
        Column("Model", numeric=False),
        *([Column(axis_label(settings[0]) if len(settings) == 1 else "Value")] if varies else []),
        *(Column(label, "Measured" if paper else "") for label in [*metrics, "Seeds"]),
        *(paper.columns if paper else []),
        *([Column("Remarks", numeric=False)] if remarks else []),
    ]
    blocks = [
        Block(
            [row(arm, place) for arm in trial.arms for place in places if place.setting == setting],
            setting if len(settings) > 1 else "",
        )
        for setting in settings
    ]
    caption = f"{trial.subject} {trial.caption} {paper.caption if paper else ''}"
    return Table(trial.name, caption, columns, blocks)


class _Paper:
    """The columns that a published table adds to a trial's."""

    def __init__(self, trial: Trial, dataset: str) -> None:
        self.scores: Scores = published.scores()[trial.study.published]
        self.dataset, self.metrics = dataset, trial.metrics
        self.same_data = printed.dataset_of(self.scores, trial.data) == dataset
        groups = [f"Published, {dataset}", *(["Difference"] if self.same_data else [])]
        self.columns = [Column(metric, group) for group in groups for metric in self.metrics]
        relation = (
            f"The data is the same, and a difference is measured minus published. {printed.UNSOUND}"
            if self.same_data
            else "That is other data, so they are context only and no difference is taken."
        )
        self.caption = (
            f"The published numbers are on the paper's {dataset} ({printed.describe(self.scores)}). "
            f"{relation} {printed.credit(self.scores)}"
        )

    def cells(self, arm: Arm, sample: Sample) -> list[Text | str]:
        # A row that the user changed is no longer the paper's.
        label = "" if arm.changes else arm.row
        numbers = {metric: self.scores.numbers.get((label, self.dataset, metric)) for metric in self.metrics}
        gaps = [printed.difference(sample.estimate(metric), number) for metric, number in numbers.items()]
        return [*map(printed.text, numbers.values()), *(gaps if self.same_data else [])]


def _value(sample: Sample, metric: str, digits: int) -> str:
    estimate = sample.estimate(metric)
    return estimate.format(digits) if estimate else MISSING if sample.values else sample.absence


def _digits(trial: Trial, metric: str) -> int:
    """One for a percentage. A diagnostic has any scale, so its smallest mean keeps three figures."""
    sizes = [abs(each.mean) for sample in trial.samples if (each := sample.estimate(metric)) and each.mean]
    if trial.study.output != "diagnostics" or not sizes:
        return 1
    return min(8, max(0, 2 - math.floor(math.log10(min(sizes)))))
