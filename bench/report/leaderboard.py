"""The ranking of one board, and the compact one on a project's front page."""

import math
from pathlib import Path
from statistics import fmean

from bench.errors import InputError
from bench.report import markdown
from bench.report.document import MISSING, Block, Column, Row, Table, Text
from bench.results.cells import Board, Cell, Entry
from bench.results.statistics import Estimate, describe_seeds, differ
from bench.schema import METRICS

COLLAPSE = 0.1
"""A run has collapsed onto the seen classes when U is under this share of S."""
BEST, TIED, UNTESTED = "★", "≈", "?"
MARKS = {
    BEST: "the highest mean",
    TIED: "cannot be told from the best at this seed count (Welch's test, p ≥ 0.05)",
    UNTESTED: "cannot be told from the best, since one seed allows no test",
}


def leaderboard(board: Board, name: str) -> Table:
    objective, cells = board.objective, board.ranked()
    metrics = METRICS if objective == "H" else ("T1",)
    scores = [cell.estimate(objective) for cell in cells]
    marks = [_mark(score, scores[0]) for score in scores]
    remarks = ["; ".join(filter(None, [cell.trouble, _collapse(cell)])) for cell in cells]
    columns = [Column("Rank", numeric=False), Column("Method", numeric=False), *map(Column, metrics)]
    columns += [Column("Training (s)"), Column("Seeds")]
    columns += [Column("Flags", numeric=False)] if any(remarks) else []
    rows: list[Row] = []
    for cell, score, mark, remark in zip(cells, scores, marks, remarks, strict=True):
        row: list[Text | str] = [f"{_rank(score, scores)} {mark}", Text(cell.entry.label, bold=mark == BEST)]
        for metric in metrics:
            estimate = cell.estimate(metric)
            text = estimate.format() if estimate else cell.absence or MISSING
            row.append(Text(text, bold=mark == BEST and metric == objective))
        rows.append([*row, _time(cell), str(cell.seeds), remark][: len(columns)])
    caption = [board.caption(), f"Ranked by {objective}."]
    caption += [f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in marks]
    if any(map(_collapse, cells)):
        caption.append("Collapsed: U is under a tenth of S, so nearly every row is given a seen class.")
    if hardware := sorted({device for cell in cells for device in cell.hardware}):
        warning = ", so the times are not all comparable" if len(hardware) > 1 else ""
        caption.append(f"Trained on {' and '.join(hardware)}{warning}.")
    return Table(name, " ".join(caption), columns, [Block(rows)])


def _rank(score: Estimate | None, scores: list[Estimate | None]) -> str:
    if score is None:
        return MISSING
    ahead = [other for other in scores if other and other.mean > score.mean]
    return str(1 + sum(not math.isclose(other.mean, score.mean) for other in ahead))


def _mark(score: Estimate | None, best: Estimate | None) -> str:
    if score is None or best is None:
        return ""
    if math.isclose(score.mean, best.mean):
        return BEST
    return {True: "", False: TIED, None: UNTESTED}[differ(score, best)]


def _time(cell: Cell) -> str:
    if not cell.seconds:
        return MISSING
    seconds = Estimate.of(cell.seconds)
    return seconds.format(digits=2 if seconds.mean < 1 else 1 if seconds.mean < 100 else 0)


def _collapse(cell: Cell) -> str:
    parts = []
    for classifier in ("calibrated", "native"):
        unseen, seen = cell.by_seed("U", classifier), cell.by_seed("S", classifier)
        if count := sum(unseen[seed] < COLLAPSE * seen.get(seed, 0) for seed in unseen):
            parts.append(f"{classifier}, {count} of {len(unseen)}")
    return f"collapsed ({'; '.join(parts)})" if parts else ""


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
