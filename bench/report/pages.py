"""Puts the report's pages together."""

from collections.abc import Iterator

from bench.report import board_charts, papers, printed, study_charts, study_tables
from bench.report.context import departures, failures, measured_statistics, oracle_gains, published_statistics
from bench.report.document import Heading, Item, Items, Pages, Part, Prose, titled, with_file_names
from bench.report.drawing import maps
from bench.report.leaderboard import leaderboard
from bench.results.cells import Board, Plans, boards_of
from bench.results.trials import Trial, trials_of
from bench.studies import Study, built_in, published

INDEX, TRAINING, OWN = "README.md", "training.md", "studies.md"
TITLES = {
    INDEX: "Zero-shot learning results",
    "gdan.md": "GDAN's tables and figures",
    "sa-gan.md": "SA-GAN's tables and figures",
    OWN: "Other studies",
    TRAINING: "Training curves",
}
METRICS = """\
Scores are mean per-class top-1 accuracy on test rows, in percent: `T1` among the unseen classes alone; `U`
and `S` on unseen and seen rows among all classes; `H` their harmonic mean, taken per seed; `AUSUC` the area
under the seen-unseen curve. `val` selection makes every choice on validation classes. Intervals cover the
seeds, not the tuning, which is done once and shared by all seeds."""
NO_LEADERBOARD = "No results of the main study. Run `bench run --study main`."
DIFFERENCES = "How these runs differ from the papers'"
ORACLE = """\
Most published code keeps the checkpoint with the best test score. This is what that `oracle` rule would add
to the `val` scores, in points. It sees only a few checkpoints, so choosing among every epoch would add more.
Oracle scores are never ranked."""
PAPER = "Measured rows use each method's own (`native`) classifier, so they differ from the leaderboard's."


def pages(plans: Plans, boards: list[Board]) -> Pages:
    """`boards` are those of the main study."""
    curves = board_charts.curves_by_run(plans.results.curves)
    bodies: Pages = {page: [] for page in TITLES}
    entries: dict[str, list[Item]] = {page: [] for page in TITLES}
    bodies[INDEX] = list(_index(plans, boards, curves))
    for study in plans.definitions():
        prefixed = (page for page in TITLES if study.name.startswith(page.removesuffix(".md")))
        page = next(prefixed, OWN) if study.name in built_in() else OWN
        bodies[page] += section(study, plans)
        entries[page].append(Item("" if study.name in plans.lines else "not run", page, study.title))
    for board in boards:
        bodies[TRAINING] += titled(2, board.title, *board_charts.training(board, curves))
    headings = [part for part in bodies[INDEX] if isinstance(part, Heading) and part.level == 2]
    entries[INDEX] = [Item("", INDEX, heading.text) for heading in headings]
    entries[TRAINING] = [Item("", TRAINING, TITLES[TRAINING])] if bodies[TRAINING] else []

    rankings = [part for b in boards for part in titled(3, b.title, leaderboard(b, f"leaderboard {b.name}"))]
    contents = Items([entry for page in TITLES for entry in entries[page]])
    opening = [*(rankings or [Prose(NO_LEADERBOARD)]), Prose(METRICS)]
    bodies[INDEX][:0] = [*titled(2, "Leaderboard", *opening), *titled(2, "Contents", contents)]
    back = Items([Item("", INDEX, "Leaderboard"), Item("", INDEX, DIFFERENCES)])
    return with_file_names(
        {
            page: [Heading(1, TITLES[page]), *([] if page == INDEX else [back]), *body]
            for page, body in bodies.items()
            if body
        }
    )


def _index(plans: Plans, boards: list[Board], curves: board_charts.Curves) -> Iterator[Part]:
    yield from titled(2, DIFFERENCES, Items([Item(line) for line in departures(plans.cells)]))
    yield from titled(2, "Runs that did not finish", failures(plans))

    figures = [
        part
        for board in boards
        for part in titled(
            3, board.title, board_charts.seen_unseen(board, curves), board_charts.against_time(board)
        )
    ]
    yield from titled(2, "Seen-unseen curves and training time", *figures)
    if gains := [part for board in boards for part in titled(3, board.title, oracle_gains(board))]:
        yield from titled(2, "What test-set selection would add (oracle)", Prose(ORACLE), *gains)

    yield Heading(2, "Datasets")
    yield from titled(3, "Measured", measured_statistics(plans.results.datasets))
    found = "These are the only entries that we could find."
    yield from titled(3, "Published: GDAN's Table 1", published_statistics("gdan_table_1", "Table 1", found))
    errors = "It is shown as printed, errors included."
    yield from titled(
        3, "Published: SA-GAN's Table I", published_statistics("sa_gan_table_1", "Table I", errors)
    )

    for scores in (published.scores()[name] for name in published.MAIN_TABLES):
        yield from titled(2, scores.title, Prose(PAPER))
        yield from titled(3, "On other data than the paper's", papers.on_other_data(scores, boards))
        yield from titled(3, "On the paper's data", papers.on_paper_data(scores, boards))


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
        return list(maps.parts(trial, plans.results.points))
    return [study_charts.chart(trial), study_tables.measurements(trial), study_tables.verdicts(trial)]


def _shows_all_published(trial: Trial) -> bool:
    dataset, rows = study_tables.beside(trial), [arm.row for arm in trial.arms if not arm.changes]
    shown = {(row, dataset, metric) for row in rows for metric in trial.metrics}
    return published.scores()[trial.study.published].numbers.keys() <= shown
