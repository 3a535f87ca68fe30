"""A study's numbers, and the paper's beside them."""

import math
import re

from bench.report import printed
from bench.report.document import MISSING, Block, Column, Row, Table, Text
from bench.results.cells import Results
from bench.results.trials import SYNTHETIC, Arm, Outcome, Place, Trial
from bench.studies import Study, published
from bench.studies.published import Scores


def axis_label(study: Study, setting: str) -> str:
    usual = {"shots": "Shots", SYNTHETIC: "Synthetic count"}
    return own if (own := study.label(setting)) != setting else usual.get(setting, setting)


def beside(trial: Trial) -> str | None:
    """The paper's dataset whose numbers stand beside ours: the namesake of ours."""
    scores = published.scores().get(trial.study.published)
    if scores is None or trial.study.output not in ("comparison", "ablation"):
        return None
    if trial.terms.scores != "test":
        return None
    # A year after the name makes it another release, as with CUB2010.
    namesakes = (
        name for name in scores.datasets if re.fullmatch(rf"(?i){name}(\d{{4}})?", trial.terms.data.dataset)
    )
    return next(namesakes, None)


def measurements(trial: Trial, results: Results) -> Table:
    places, metrics = trial.places, trial.metrics or ["Value"]
    settings = list(dict.fromkeys(place.setting for place in places))
    varies, remarks = settings != [""], any(outcome.remark for outcome in trial.outcomes)
    paper = _Paper(trial, dataset, results) if (dataset := beside(trial)) else None
    digits = {metric: _digits(trial, metric) for metric in metrics}

    def is_best(outcome: Outcome, metric: str) -> bool:
        pool = outcome.results and outcome.results.cell.pool
        rivals = (own for own in trial.outcomes if own.results and own.results.cell.pool == pool)
        means = [each.mean for own in rivals if (each := own.estimates.get(metric))]
        is_ranked = trial.study.output in ("comparison", "ablation") and len(means) > 1
        return is_ranked and metric in outcome.estimates and outcome.estimates[metric].mean == max(means)

    def row(arm: Arm, place: Place) -> Row:
        outcome = arm.at(place)
        return [
            arm.label,
            *([place.x] if varies else []),
            *(Text(_value(outcome, metric, digits[metric]), is_best(outcome, metric)) for metric in metrics),
            str(outcome.seeds),
            *(paper.cells(arm, outcome) if paper else []),
            *([outcome.remark] if remarks else []),
        ]

    columns = [
        Column("Model", numeric=False),
        *(
            [Column(axis_label(trial.study, settings[0]) if len(settings) == 1 else "Value")]
            if varies
            else []
        ),
        *(Column(trial.study.label(label), "Measured" if paper else "") for label in [*metrics, "Seeds"]),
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
    caption = f"{trial.study.subject} {trial.caption} {paper.caption if paper else ''}"
    return Table(
        trial.name, trial.study.caption or caption, columns, blocks, trial.study.latex, trial.study.width
    )


class _Paper:
    """The columns that a published table adds to a trial's."""

    def __init__(self, trial: Trial, dataset: str, results: Results) -> None:
        self.scores: Scores = published.scores()[trial.study.published]
        self.dataset, self.metrics = dataset, trial.metrics
        self.same_data = results.official(self.scores, trial.terms.data) == dataset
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

    def cells(self, arm: Arm, outcome: Outcome) -> list[Text | str]:
        # A row that the user changed is no longer the paper's.
        label = "" if arm.changes else arm.row
        numbers = {metric: self.scores.numbers.get((label, self.dataset, metric)) for metric in self.metrics}
        gaps = [
            printed.difference(outcome.estimates.get(metric), number) for metric, number in numbers.items()
        ]
        return [*map(printed.text, numbers.values()), *(gaps if self.same_data else [])]


def _value(outcome: Outcome, metric: str, digits: int) -> str:
    estimate = outcome.estimates.get(metric)
    return estimate.format(digits) if estimate else MISSING if outcome.estimates else outcome.absence


def _digits(trial: Trial, metric: str) -> int:
    """One for a percentage. A diagnostic has any scale, so its smallest mean keeps three figures."""
    sizes = [
        abs(each.mean) for outcome in trial.outcomes if (each := outcome.estimates.get(metric)) and each.mean
    ]
    if trial.study.output != "diagnostics" or not sizes:
        return 1
    return min(8, max(0, 2 - math.floor(math.log10(min(sizes)))))
