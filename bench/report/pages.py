"""Puts the report's pages together."""

from collections.abc import Iterator

from bench.report import (
    board_charts,
    choices,
    claims,
    paper_table,
    papers,
    printed,
    reproduction,
    study_charts,
    study_tables,
)
from bench.report.context import departures, failures, measured_statistics, oracle_gains, published_statistics
from bench.report.document import Heading, Item, Items, Pages, Part, Prose, titled, with_file_names
from bench.report.drawing import maps
from bench.report.leaderboard import by_input, leaderboard
from bench.report.mistakes import Mistakes
from bench.results.cells import Board, Results, boards_of
from bench.results.trials import Trial, trials_of
from bench.results.tuning import Tuning
from bench.studies import MAIN, Study, built_in, published

INDEX, REPRODUCTION, OWN = "README.md", "reproduction.md", "studies.md"
CHOICES, MISTAKES, TRAINING = "choices.md", "errors.md", "training.md"
TITLES = {
    REPRODUCTION: "Do the papers reproduce?",
    INDEX: "Zero-shot learning results",
    "gdan.md": "GDAN's tables and figures",
    "sa-gan.md": "SA-GAN's tables and figures",
    OWN: "Other studies",
    CHOICES: "What validation chose",
    MISTAKES: "Where the methods fail",
    TRAINING: "Training curves",
}
METRICS = """\
Scores are mean per-class top-1 accuracy on test rows, in percent: `T1` among the unseen classes alone; `U`
and `S` on unseen and seen rows among all classes; `H` their harmonic mean, taken per seed; `AUSUC` the area
under the seen-unseen curve. `val` selection makes every choice on validation classes. Each seed has its own
validation fold, tuning and final run. Intervals cover the seeds and the sampling of test rows within each
class. They do not cover the choice of unseen classes."""
VALIDATION = """\
These are validation scores: no test row is behind any table or figure here, so they are safe to develop on.
Each is the best of its seed's checkpoints and classifiers, and so a little high."""
NO_LEADERBOARD = "No results of the main study. Run `bench run --study main`."
DIFFERENCES = "How these runs differ from the papers'"
ORACLE = """\
Most published code keeps the checkpoint and the softmax length with the best test score. This is what that
`oracle` rule would add to the `val` scores, in points. It sees only a few of each, so choosing among every
epoch would add more. Oracle scores are never ranked."""
PAPER = "Measured rows use each method's own (`native`) classifier, so they differ from the leaderboard's."


def pages(results: Results, boards: list[Board]) -> Pages:
    """`boards` are those of the main study."""
    curves, tuning = board_charts.curves_by_run(results.files.curves), Tuning(results.files.validation)
    is_test, mistakes, every = (
        results.files.scores == "test",
        Mistakes(results),
        boards_of(results.cells.values()),
    )
    bodies: Pages = {page: [] for page in TITLES}
    entries: dict[str, list[Item]] = {page: [] for page in TITLES}
    inductive = [board for board in boards if board.terms.pool == "none"]
    bodies[INDEX] = [*_index(results, boards, curves), *(_published(results, inductive) if is_test else [])]
    reproduced = reproduction.reproductions(results, boards)
    bodies[REPRODUCTION] = list(reproduction.page(reproduced))
    for study in results.definitions():
        if study.name == MAIN or not (is_test or (study.name in results.lines and not study.probe())):
            continue
        prefixed = (page for page in TITLES if study.name.startswith(page.removesuffix(".md")))
        page = next(prefixed, OWN) if study.name in built_in() else OWN
        bodies[page] += section(study, results)
        entries[page].append(Item("" if study.name in results.lines else "not run", page, study.title))
    for board in boards or every:
        bodies[TRAINING] += titled(2, board.terms.title, *board_charts.training(board, curves, tuning))
        bodies[MISTAKES] += titled(2, board.terms.title, *mistakes.page(board))
    for board in every:
        bodies[CHOICES] += titled(
            2, board.terms.title, board_charts.search(board, tuning), choices.table(board)
        )
    headings = [part for part in bodies[INDEX] if isinstance(part, Heading) and part.level == 2]
    entries[INDEX] = [Item("", INDEX, heading.text) for heading in headings]
    entries |= {
        page: [Item("", page, TITLES[page])]
        for page in (REPRODUCTION, CHOICES, MISTAKES, TRAINING)
        if bodies[page]
    }

    rankings = [
        part
        for b in boards
        for part in titled(3, b.terms.title, leaderboard(b, f"leaderboard {b.terms.name}"))
    ]
    contents = Items([entry for page in TITLES for entry in entries[page]])
    opening = [*(rankings or [Prose(NO_LEADERBOARD)]), Prose(METRICS if is_test else VALIDATION)]
    bodies[INDEX][:0] = [*titled(2, "Leaderboard", *opening), *titled(2, "Contents", contents)]
    for each in reproduced[:1]:
        link = Item(f"below, in brief, for {each.board.terms.title}", REPRODUCTION, TITLES[REPRODUCTION])
        bodies[INDEX][:0] = [Items([link, *each.summary().items])]
    back = Items([Item("", INDEX, "Leaderboard"), Item("", INDEX, DIFFERENCES)])
    return with_file_names(
        {
            page: [Heading(1, TITLES[page]), *([] if page == INDEX else [back]), *body]
            for page, body in bodies.items()
            if body
        }
    )


def _index(results: Results, boards: list[Board], curves: board_charts.Curves) -> Iterator[Part]:
    inputs = [part for title, table in by_input(boards) for part in titled(3, title, table)]
    yield from titled(2, "Methods by input", *inputs)
    yield from titled(2, DIFFERENCES, Items([Item(line) for line in departures(results)]))
    yield from titled(2, "Runs that did not finish", failures(results))

    figures = [
        part
        for board in boards
        for part in titled(
            3, board.terms.title, board_charts.seen_unseen(board, curves), board_charts.against_time(board)
        )
    ]
    yield from titled(2, "Seen-unseen curves and training time", *figures)
    if gains := [part for board in boards for part in titled(3, board.terms.title, oracle_gains(board))]:
        yield from titled(2, "What test-set selection would add (oracle)", Prose(ORACLE), *gains)


def _published(results: Results, boards: list[Board]) -> Iterator[Part]:
    yield Heading(2, "Datasets")
    yield from titled(3, "Measured", measured_statistics(results.files.datasets))
    found = "These are the only entries that we could find."
    yield from titled(3, "Published: GDAN's Table 1", published_statistics("gdan_table_1", "Table 1", found))
    errors = "It is shown as printed, errors included."
    yield from titled(
        3, "Published: SA-GAN's Table I", published_statistics("sa_gan_table_1", "Table I", errors)
    )

    for scores in (published.scores()[name] for name in published.MAIN_TABLES):
        yield from titled(2, scores.title, Prose(PAPER))
        yield from titled(3, "On other data than the paper's", *papers.on_other_data(scores, results, boards))
        yield from titled(3, "On the paper's data", *papers.on_paper_data(scores, results, boards))


def section(study: Study, results: Results) -> Iterator[Part]:
    yield Heading(2, study.title)
    if study.about:
        yield Prose(study.about)
    if study.name not in results.lines:
        needs = (
            f"It needs {study.needs} Then run" if study.needs and (study.features or study.split) else "Run"
        )
        yield Prose(f"No results. {needs} `bench run --study {study.name}`.")
    if study.output == "table":
        yield from paper_table.tables(study, results)
        return
    trials = [] if study.output == "leaderboard" else trials_of(study, results)
    for trial in trials:
        yield from titled(3, trial.terms.title, *_trial(trial, results))
    if study.output == "leaderboard":
        for board in boards_of(results.cells_of(study.name)):
            yield from titled(3, board.terms.title, leaderboard(board, f"{study.name} {board.terms.name}"))
    if study.published and results.files.scores == "test" and not any(map(_shows_all_published, trials)):
        yield from titled(
            3, "Published", printed.table(published.scores()[study.published], study.name + " published")
        )


def _trial(trial: Trial, results: Results) -> list[Part | None]:
    if trial.study.output == "tsne":
        return list(maps.parts(trial, results.files.points))
    return [
        study_charts.chart(trial),
        study_tables.measurements(trial, results),
        claims.verdicts(trial),
    ]


def _shows_all_published(trial: Trial) -> bool:
    dataset, rows = study_tables.beside(trial), [arm.row for arm in trial.arms if not arm.changes]
    shown = {(row, dataset, metric) for row in rows for metric in trial.metrics}
    return published.scores()[trial.study.published].numbers.keys() <= shown
