"""The ranking of one board, and of several side by side."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from bench.report.document import MISSING, Block, Column, Row, Table, Text
from bench.results.cells import Board, CellResults, editions
from bench.results.statistics import Estimate, describe
from bench.schema import METRICS

BEST, TIED, UNTESTED = "★", "≈", "?"
MARKS = {
    BEST: "the highest mean",
    TIED: "cannot be told from the best (paired by seed and row, so a small but steady gap can be told)",
    UNTESTED: "cannot be told from the best, since one seed, or the first protocol, allows no test",
}


def leaderboard(board: Board, name: str) -> Table:
    objective, ranked = board.objective, board.ranked()
    cells = [*ranked, *board.outside]
    metrics = METRICS if objective == "H" else ("T1",)
    scores = [cell.estimate(objective) if cell in ranked else None for cell in cells]
    marks = [_mark(board, cell, ranked[0]) if ranked else "" for cell in cells]
    remarks = ["; ".join(filter(None, [cell.remark, _collapse(cell)])) for cell in cells]
    columns = [Column("Rank", numeric=False), Column("Method", numeric=False), *map(Column, metrics)]
    columns += [Column("Training (s)"), Column("Seeds")]
    columns += [Column("Flags", numeric=False)] if any(remarks) else []
    rows: list[Row] = []
    for cell, score, mark, remark in zip(cells, scores, marks, remarks, strict=True):
        row: list[Text | str] = [f"{_rank(score, scores)} {mark}", Text(cell.cell.label, bold=mark == BEST)]
        for metric in metrics:
            estimate = cell.estimate(metric)
            text = estimate.format() if estimate else cell.absence or MISSING
            row.append(Text(text, bold=mark == BEST and metric == objective))
        rows.append([*row, _time(cell), str(cell.seeds), remark][: len(columns)])
    caption = [board.caption(), f"Ranked by {objective}."]
    caption += [f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in marks]
    if board.outside:
        caption.append(
            "Outside rows come from other code, with its own selection and classifier, and are not ranked."
        )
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


def _mark(board: Board, cell: CellResults, leader: CellResults) -> str:
    score, best = cell.estimate(board.objective), leader.estimate(board.objective)
    if score is None or best is None:
        return ""
    if math.isclose(score.mean, best.mean) and cell not in board.outside:
        return BEST
    gap = leader.minus(cell, board.objective, "calibrated", board.comparisons(leader))
    if gap is None or board.terms.untestable(gap):
        return UNTESTED
    return "" if gap.excludes_zero and (gap.mean > 0 or cell in board.outside) else TIED


def _time(cell: CellResults) -> str:
    if not cell.seconds:
        return MISSING
    seconds = fmean(cell.seconds)
    return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 100 else 0}f}"


def _collapse(cell: CellResults) -> str:
    parts = [f"{name}, {seeds}" for name in ("calibrated", "native") if (seeds := cell.collapses(name))]
    return f"collapsed ({'; '.join(parts)})" if parts else ""


ROOM_FOR_T1 = 3
"""With more boards than this, the table shows H alone."""


def compact(boards: list[Board]) -> list[Table]:
    return [_table(group) for group in editions(board for board in boards if board.objective == "H")]


def by_input(boards: list[Board]) -> Iterator[tuple[str, Table]]:
    """A title and a table for each dataset that has run with several feature files or embeddings."""
    groups = defaultdict(list)
    for board in boards:
        groups[board.terms._replace(data=board.terms.data._replace(features="", embedding="att"))].append(
            board
        )
    for terms, own in (group for group in groups.items() if len(group[1]) > 1):
        data = terms.data
        title = ", ".join([data.dataset, f"{data.split} split", f"{terms.budget} budget", *terms.marks])
        headings = [f"{board.terms.data.features}, {board.terms.data.embedding}" for board in own]
        table = _side_by_side(own, headings, ["H", "T1"] if own[0].objective == "H" else ["T1"])
        caption = f"{table.caption} {'. '.join(board.terms.data.description for board in own)}."
        name = f"inputs {data.dataset} {data.split} {terms.name_without_data}"
        yield title, replace(table, name=name, caption=caption)


def _table(boards: list[Board]) -> Table:
    several = len({board.terms.budget for board in boards}) > 1
    headings = [board.terms.title if several else board.terms.data.label for board in boards]
    return _side_by_side(boards, headings, ["H", "T1"] if len(boards) <= ROOM_FOR_T1 else ["H"])


def _side_by_side(boards: list[Board], groups: list[str], metrics: list[str]) -> Table:
    cells = [{own.cell.label: own for own in board.cells} for board in boards]
    rankings = [[own.cell.label for own in board.ranked()] for board in boards]
    rows: list[Row] = [
        [label, *(_score(own, label, metric) for own in cells for metric in metrics)]
        for label in _by_mean_rank(rankings)
    ]
    where = " where most methods ran" * (len(set(map(len, rankings))) > 1)
    columns = [Column("Method", numeric=False), *(Column(m, group) for group in groups for m in metrics)]
    caption = (
        f"Measured test accuracy in percent: {conditions(boards, 'calibrated')}. "
        f"Rows are in order of mean rank by {metrics[0]}{where}, and each column's highest mean is bold."
    )
    return Table("summary", caption, columns, [Block(rows)])


def _by_mean_rank(rankings: list[list[str]]) -> list[str]:
    """By the longest rankings that have each method: the last of four would beat the tenth of twenty."""
    places: dict[str, tuple[int, float]] = {}
    for length in sorted(set(map(len, rankings)), reverse=True):
        alike = [ranking for ranking in rankings if len(ranking) == length]
        for label in set().union(*alike) - places.keys():
            places[label] = (-length, fmean(ranking.index(label) for ranking in alike if label in ranking))
    return sorted(places, key=lambda label: (places[label], label))


def conditions(boards: list[Board], classifier: str) -> str:
    """For the caption of a table of several boards, all of one edition."""
    budgets = " and ".join(sorted({board.terms.budget for board in boards}))
    rules = [f"{budgets} budget", *boards[0].terms.marks, "val selection", f"{classifier} classifier"]
    estimates = (own.estimate("T1", classifier) for board in boards for own in board.cells)
    return f"{', '.join(rules)}; {describe(estimates)}"


def _score(cells: dict[str, CellResults], label: str, metric: str) -> Text | str:
    estimates = {each: estimate for each, cell in cells.items() if (estimate := cell.estimate(metric))}
    if label not in estimates:
        return (cells[label].absence if label in cells else "") or MISSING
    best = max(estimate.mean for estimate in estimates.values())
    return Text(estimates[label].format(), bold=estimates[label].mean == best)
