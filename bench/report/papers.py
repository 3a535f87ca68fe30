"""Our native-classifier scores in the layouts of GDAN's Table 2 and SA-GAN's Table II."""

from collections.abc import Iterator

from bench.report import printed
from bench.report.document import MISSING, Block, Column, Row, Table
from bench.report.leaderboard import conditions
from bench.results.cells import Board, CellResults, Results, editions
from bench.schema import Data
from bench.studies import published
from bench.studies.published import Scores

type Columns = list[tuple[str, str]]
"""Datasets and metrics."""
type Entries = dict[str, dict[str, CellResults]]
"""By method and variant, then by dataset."""


def on_other_data(scores: Scores, results: Results, boards: list[Board]) -> Iterator[Table]:
    """Our runs on data that the paper did not use. No published number shares a table with them."""
    official = _official(scores, results, boards)
    for own in editions(b for b in boards if b.objective == "H" and b.terms.data not in official):
        names = {board.terms.data: board.terms.data.label for board in own}
        columns = [(name, "T1") for name in names.values() if any(m == "T1" for _, m in scores.columns)]
        columns += [(name, metric) for name in names.values() for metric in "USH"]
        caption = (
            f"Measured, in the layout of {scores.title}. This is other data, so not comparable with its "
            f"numbers. {'. '.join(data.description for data in names)}. All: {conditions(own, 'native')}."
        )
        blocks = [_measured(budget, rows, columns) for budget, rows in _by_budget(own, names)]
        yield Table(f"{scores.name} measured", caption, _header(columns), blocks)


def on_paper_data(scores: Scores, results: Results, boards: list[Board]) -> Iterator[Table]:
    """The published rows, below any runs of ours on the same data and above the differences."""
    names = _official(scores, results, boards)
    for own in editions(board for board in boards if board.terms.data in names) or [[]]:
        budgets = list(_by_budget(own, names))
        gaps = [block for budget, rows in budgets if (block := _differences(budget, rows, scores)).rows]
        caption = [
            f"{scores.title}, on the official benchmarks: {printed.describe(scores)}.",
            f"Measured rows: {conditions(own, 'native')}."
            if own
            else "No run in this report used this data.",
            f"A number with no footnote is quoted from the paper; {MISSING} means not reported or not found.",
            *([printed.UNSOUND] if gaps else []),
            printed.credit(scores),
        ]
        blocks = [_measured(budget, rows, scores.columns) for budget, rows in budgets]
        blocks.append(Block([[*row, *[MISSING] * bool(own)] for row in printed.rows(scores)], "Published"))
        columns = _header(scores.columns)
        yield Table(scores.name, " ".join(caption), columns if own else columns[:-1], blocks + gaps)


def _official(scores: Scores, results: Results, boards: list[Board]) -> dict[Data, str]:
    # Of folders whose names differ only in case, one takes the column: they need not hold the same data.
    owners = {results.official(scores, board.terms.data): board.terms.data for board in reversed(boards)}
    return {data: name for name, data in owners.items() if name}


def _header(columns: Columns) -> list[Column]:
    scores = [Column(metric, name) for name, metric in columns]
    return [Column("Method", numeric=False), *scores, Column("Seeds")]


def _by_budget(boards: list[Board], names: dict[Data, str]) -> Iterator[tuple[str, Entries]]:
    for budget in sorted({board.terms.budget for board in boards}):
        rows: Entries = {}
        for own in (own for board in boards if board.terms.budget == budget for own in board.cells):
            rows.setdefault(own.cell.label, {})[names[own.cell.data]] = own
        yield budget, dict(sorted(rows.items()))


def _measured(budget: str, entries: Entries, columns: Columns) -> Block:
    rows: list[Row] = []
    for label, cells in entries.items():
        counts = {name: f"{c.seeds} ({c.remark})" if c.remark else str(c.seeds) for name, c in cells.items()}
        seeds = "; ".join(f"{name}: {count}" for name, count in counts.items())
        if len(set(counts.values())) == 1:
            seeds = next(iter(counts.values()))
        rows.append([label, *(_score(cells.get(name), metric) for name, metric in columns), seeds])
    return Block(rows, f"Measured, {budget} budget")


def _score(cell: CellResults | None, metric: str) -> str:
    if cell is None:
        return MISSING
    estimate = cell.estimate(metric, "native")
    return estimate.format() if estimate else cell.absence or MISSING


def _differences(budget: str, entries: Entries, scores: Scores) -> Block:
    rows: list[Row] = []
    for label, cells in entries.items():
        theirs = published.label(next(iter(cells.values())).cell)
        gaps = [
            printed.difference(
                cells[name].estimate(metric, "native") if name in cells else None,
                scores.numbers.get((theirs, name, metric)),
            )
            for name, metric in scores.columns
        ]
        if set(gaps) != {MISSING}:
            rows.append([label, *gaps, MISSING])
    return Block(rows, f"Measured − published, {budget} budget")
