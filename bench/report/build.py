"""Puts the report together."""

from collections.abc import Iterator
from pathlib import Path

from bench.errors import InputError
from bench.files import write_text
from bench.report import figures, markdown, papers
from bench.report.cells import Board, collect
from bench.report.datasets import measured_statistics, published_statistics
from bench.report.leaderboard import failures, leaderboard
from bench.report.oracle import oracle_gains
from bench.report.palette import looks
from bench.report.results import Results, read_results
from bench.report.table import Table

INTRODUCTION = """\
Written by `bench report`. Scores are mean per-class top-1 accuracy on test rows, in percent: `T1` among the
unseen classes alone; `U` and `S` on unseen and seen rows among all classes; `H` their harmonic mean, taken
per seed; `AUSUC` the area under the seen-unseen curve. `val` selection makes every choice on validation
classes. Intervals cover the seeds, not the tuning, which is done once and shared by all seeds."""
ORACLE = """\
Most published code keeps the checkpoint with the best *test* score. This is what that `oracle` rule would add
to the `val` scores, in points. It sees only a few checkpoints, so choosing among every epoch would add more.
Oracle scores are never ranked."""
PAPER = "Measured rows use each method's own (`native`) classifier, so they differ from the leaderboard's."


def write_report(results: Path, out: Path) -> Path:
    """Write the report on the CSVs in `results`, with its figures, into `out`. Returns its README.md."""
    data = read_results(results)
    boards = collect(data)
    readme, folder = out / "README.md", out / "figures"
    palette = looks(cell.entry for board in boards for cell in board.cells)
    try:
        pictures = [figures.draw(board, palette, folder) for board in boards]
        write_text(readme, "\n\n".join(_paragraphs(data, boards, pictures)) + "\n")
        figures.remove_stale(folder, [picture for drawn in pictures for picture in drawn])
    except OSError as error:
        raise InputError(
            f"{out}: cannot write the report ({error}). Pass another folder as --out."
        ) from error
    return readme


def _paragraphs(data: Results, boards: list[Board], pictures: list[list[figures.Picture]]) -> Iterator[str]:
    yield from ("# Zero-shot learning results", INTRODUCTION, "## Leaderboard")
    for board in boards:
        yield from _titled(board.title, leaderboard(board))
    yield from _titled("Runs that did not finish", failures(boards))

    if gains := [part for board in boards for part in _titled(board.title, oracle_gains(board))]:
        yield from ("## What test-set selection would add (oracle)", ORACLE, *gains)

    if any(pictures):
        yield "## Figures"
    for board, drawn in zip(boards, pictures, strict=True):
        if drawn:
            yield markdown.heading(3, board.title)
        yield from (markdown.figure(picture.name, picture.title, picture.caption) for picture in drawn)

    yield "## Datasets"
    yield from _titled("Measured", measured_statistics(data.datasets))
    yield from _titled("Published", published_statistics())

    for layout in papers.LAYOUTS:
        yield from (markdown.heading(2, layout.title), PAPER)
        yield from _titled("On other data than the paper's", papers.on_other_data(layout, boards))
        yield from _titled("On the paper's data", papers.on_paper_data(layout, boards))


def _titled(title: str, table: Table | None) -> list[str]:
    return [markdown.heading(3, title), markdown.render(table)] if table else []
