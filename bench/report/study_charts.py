"""The figures of a study that measures numbers: curves over what it varies, or bars."""

from bench.report.document import Chart, Plot
from bench.report.drawing.bands import Bands, Panel
from bench.report.drawing.canvas import Series, looks
from bench.report.drawing.points import Bars
from bench.report.study_tables import axis_label
from bench.results.trials import Place, Trial

CROWD = 3
"""With more bands than this in a panel, each gets a panel of its own."""


def chart(trial: Trial) -> Chart | None:
    metrics = [metric for metric in trial.metrics if any(metric in own.estimates for own in trial.outcomes)]
    if not metrics or trial.study.output in ("comparison", "ablation"):
        return None
    plot: Plot = _bars(trial, metrics) if trial.study.output == "diagnostics" else _bands(trial, metrics)
    mark = "whisker" if isinstance(plot, Bars) else "band"
    caption = f"{trial.caption} Any {mark} is the interval."
    caption += " A dotted line marks the preset's value." * any(
        x.usual is not None for x in getattr(plot, "panels", [])
    )
    return Chart(trial.name, trial.study.title, caption, plot)


def _bars(trial: Trial, metrics: list[str]) -> Bars:
    return Bars(metrics, _series(trial, [(Place(), metric) for metric in metrics]))


def _bands(trial: Trial, metrics: list[str]) -> Bands:
    panels = []
    for setting in dict.fromkeys(place.setting for place in trial.places):
        places = [place for place in trial.places if place.setting == setting]
        x, logarithmic = _positions(places)
        by_metric = {metric: _series(trial, [(place, metric) for place in places]) for metric in metrics}
        axis = axis_label(trial.study, setting) + " (log scale)" * logarithmic
        usual = next((at for at, place in zip(x, places, strict=True) if _is_preset(trial, place)), None)
        count, ticks = len(by_metric[metrics[0]]), [place.x for place in places]
        for shown in [range(count)] if count <= CROWD else [[index] for index in range(count)]:
            for metric, series in by_metric.items():
                own = [each for index, each in enumerate(series) if index in shown]
                others = [each for index, each in enumerate(series) if index not in shown]
                panels.append(
                    Panel(axis, f"{trial.study.label(metric)} (%)", x, own, ticks, logarithmic, others, usual)
                )
    return Bands(panels, len(metrics), trial.study.width)


def _is_preset(trial: Trial, place: Place) -> bool:
    """A cell's variant leaves out the settings that are as in its preset."""
    cells = [own.cell for arm in trial.arms if (own := arm.at(place).results)]
    changed = [part.partition("=")[0] for cell in cells for part in cell.variant.split(",")]
    return trial.study.output == "sweep" and bool(cells) and place.setting not in changed


def _series(trial: Trial, positions: list[tuple[Place, str]]) -> list[Series]:
    arms = [arm for arm in trial.arms if any(own.estimates for own in arm.outcomes.values())]
    return [
        Series(arm.label, look, [arm.at(place).estimates.get(metric) for place, metric in positions])
        for arm, look in zip(arms, looks(arm.method for arm in arms), strict=True)
    ]


def _positions(places: list[Place]) -> tuple[list[float], bool]:
    """Where each value goes, and whether the axis is logarithmic. Evenly spaced if neither scale suits."""
    numbers = [place.number for place in places if place.number is not None]
    positive = [number for number in numbers if number > 0]
    wide = bool(positive) and max(positive) >= 10 * min(positive)
    if len(numbers) < len(places) or (wide and len(positive) < len(numbers)):
        return [float(index) for index in range(len(places))], False
    return numbers, wide
