"""The ranking of one board."""

import math

from bench.naming import METRICS
from bench.report.boards import Board
from bench.report.cells import Cell
from bench.report.statistics import Estimate, differ
from bench.report.table import MISSING, Block, Column, Row, Table, Text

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
