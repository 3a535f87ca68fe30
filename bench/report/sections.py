"""The section of the report that one study gets."""

from collections.abc import Iterator

from bench.report import claims, printed, study_charts, study_tables, tsne
from bench.report.boards import boards_of
from bench.report.document import Heading, Part, Prose, titled
from bench.report.leaderboard import leaderboard
from bench.report.plans import Plans
from bench.report.trials import Trial, trials_of
from bench.studies import Study, published


def section(study: Study, plans: Plans) -> Iterator[Part]:
    yield Heading(2, study.title)
    if study.about:
        yield Prose(study.about)
    if study.name not in plans.lines:
        needs = (
            f"It needs {study.needs} Then run" if study.needs and (study.features or study.split) else "Run"
        )
        yield Prose(f"No results. {needs} `bench run --study {study.name}`.")
    trials = [] if study.output == "leaderboard" else trials_of(study, plans)
    for trial in trials:
        yield from titled(3, trial.title, *_trial(trial, plans))
    if study.output == "leaderboard":
        for board in boards_of(plans.cells_of(study.name)):
            yield from titled(3, board.title, leaderboard(board, f"{study.name} {board.name}"))
    if study.published and not any(map(_shows_all_published, trials)):
        yield from titled(
            3, "Published", printed.table(published.scores()[study.published], study.name + " published")
        )


def _trial(trial: Trial, plans: Plans) -> list[Part | None]:
    if trial.study.output == "tsne":
        return list(tsne.parts(trial, plans.results.points))
    return [study_charts.chart(trial), study_tables.measurements(trial), claims.verdicts(trial)]


def _shows_all_published(trial: Trial) -> bool:
    dataset, rows = study_tables.beside(trial), [arm.row for arm in trial.arms if not arm.changes]
    shown = {(row, dataset, metric) for row in rows for metric in trial.metrics}
    return published.scores()[trial.study.published].numbers.keys() <= shown
