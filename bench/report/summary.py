"""The compact leaderboard on a project's front page."""

from pathlib import Path
from statistics import fmean

from bench.errors import InputError
from bench.report import markdown
from bench.report.boards import Board
from bench.report.cells import Cell, Entry
from bench.report.statistics import describe_seeds
from bench.report.table import MISSING, Block, Column, Row, Table, Text

START, END = "<!-- leaderboard -->", "<!-- /leaderboard -->"
ROOM_FOR_T1 = 3
"""With more boards than this, the table shows H alone."""


def updated(path: Path, boards: list[Board]) -> str | None:
    """The page with a current table between its marks. None if there is no such page or no mark."""
    try:
        text = path.read_text(encoding="utf-8") if path.is_file() else ""
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: cannot be read ({error}). Save it as UTF-8.") from error
    if START not in text and END not in text:
        return None
    if (text.count(START), text.count(END)) != (1, 1) or text.index(START) > text.index(END):
        raise InputError(f"{path}: the leaderboard's marks do not pair up. Keep one {START}, then one {END}.")
    table = markdown.table(_table([board for board in boards if board.objective == "H"]))
    return f"{text.partition(START)[0]}{START}\n\n{table}\n\n{END}{text.partition(END)[2]}"


def _table(boards: list[Board]) -> Table:
    metrics = ["H", "T1"] if len(boards) <= ROOM_FOR_T1 else ["H"]
    budgets = sorted({board.budget for board in boards})
    cells = [{cell.entry: cell for cell in board.cells} for board in boards]
    ranks: dict[Entry, list[int]] = {}
    for board in boards:
        for rank, cell in enumerate(board.ranked()):
            ranks.setdefault(cell.entry, []).append(rank)
    rows: list[Row] = [
        [entry.label, *(_score(own, entry, metric) for own in cells for metric in metrics)]
        for entry in sorted(ranks, key=lambda entry: (fmean(ranks[entry]), entry))
    ]
    groups = [board.title if len(budgets) > 1 else board.data.label for board in boards]
    columns = [Column("Method", numeric=False), *(Column(m, group) for group in groups for m in metrics)]
    seeds = describe_seeds(cell.seeds for board in boards for cell in board.cells)
    caption = (
        f"Measured test accuracy in percent: {' and '.join(budgets) or 'no'} budget, val selection, "
        f"calibrated classifier; {seeds}. "
        "Rows are in order of mean rank by H, and each column's highest mean is bold."
    )
    return Table("summary", caption, columns, [Block(rows)])


def _score(cells: dict[Entry, Cell], entry: Entry, metric: str) -> Text | str:
    estimates = {each: estimate for each, cell in cells.items() if (estimate := cell.estimate(metric))}
    if entry not in estimates:
        return (cells[entry].absence if entry in cells else "") or MISSING
    best = max(estimate.mean for estimate in estimates.values())
    return Text(estimates[entry].format(), bold=estimates[entry].mean == best)
