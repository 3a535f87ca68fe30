"""Our native-classifier scores in the layouts of GDAN's Table 2 and SA-GAN's Table II."""

from collections.abc import Iterator

from bench.report import printed
from bench.report.document import MISSING, Block, Column, Row, Table
from bench.results.cells import Board, Cell, Data, Entry
from bench.results.statistics import describe_seeds
from bench.studies import published
from bench.studies.published import Scores

Columns = list[tuple[str, str]]
"""Datasets and metrics."""


def on_other_data(scores: Scores, boards: list[Board]) -> Table | None:
    """Our runs on data that the paper did not use. No published number shares a table with them."""
    official = _official(scores, boards)
    others = [board for board in boards if board.objective == "H" and board.data not in official]
    if not others:
        return None
    names = {board.data: board.data.label for board in others}
    columns = [(name, "T1") for name in names.values() if any(metric == "T1" for _, metric in scores.columns)]
    columns += [(name, metric) for name in names.values() for metric in "USH"]
    caption = (
        f"Measured, in the layout of {scores.title}. This is other data, so not comparable with its numbers. "
        f"{'. '.join(data.description for data in names)}. All: {_conditions(others)}."
    )
    blocks = [_measured(budget, rows, columns) for budget, rows in _by_budget(others, names)]
    return Table(f"{scores.name} measured", caption, _header(columns), blocks)


def on_paper_data(scores: Scores, boards: list[Board]) -> Table:
    """The published rows, below any runs of ours on the same data and above the differences."""
    names = _official(scores, boards)
    ours = [board for board in boards if board.data in names]
    budgets = list(_by_budget(ours, names))
    differences = [block for budget, rows in budgets if (block := _differences(budget, rows, scores)).rows]
    caption = [
        f"{scores.title}, on the official benchmarks: {printed.describe(scores)}.",
        f"Measured rows: {_conditions(ours)}." if ours else "No run in this report used this data.",
        f"A number without a footnote is quoted from the paper; {MISSING} means not reported or not found.",
        *([printed.UNSOUND] if differences else []),
        printed.credit(scores),
    ]
    blocks = [_measured(budget, rows, scores.columns) for budget, rows in budgets]
    blocks.append(Block([[*row, MISSING] for row in printed.rows(scores)], "Published"))
    return Table(scores.name, " ".join(caption), _header(scores.columns), blocks + differences)


def _official(scores: Scores, boards: list[Board]) -> dict[Data, str]:
    # Of folders whose names differ only in case, one takes the column: they need not hold the same data.
    owners = {name: b.data for b in reversed(boards) if (name := published.dataset_of(scores, b.data))}
    return {data: name for name, data in owners.items()}


def _conditions(boards: list[Board]) -> str:
    budgets = " and ".join(sorted({board.budget for board in boards}))
    seeds = describe_seeds(cell.seeds for board in boards for cell in board.cells)
    return f"{budgets} budget, val selection, native classifier; {seeds}"


def _header(columns: Columns) -> list[Column]:
    scores = [Column(metric, name) for name, metric in columns]
    return [Column("Method", numeric=False), *scores, Column("Seeds")]


def _by_budget(
    boards: list[Board], names: dict[Data, str]
) -> Iterator[tuple[str, dict[Entry, dict[str, Cell]]]]:
    for budget in sorted({board.budget for board in boards}):
        rows: dict[Entry, dict[str, Cell]] = {}
        for cell in (cell for board in boards if board.budget == budget for cell in board.cells):
            rows.setdefault(cell.entry, {})[names[cell.key.data]] = cell
        yield budget, dict(sorted(rows.items()))


def _measured(budget: str, entries: dict[Entry, dict[str, Cell]], columns: Columns) -> Block:
    rows: list[Row] = []
    for entry, cells in entries.items():
        counts = {
            name: f"{c.seeds} ({c.trouble})" if c.trouble else str(c.seeds) for name, c in cells.items()
        }
        seeds = "; ".join(f"{name}: {count}" for name, count in counts.items())
        if len(set(counts.values())) == 1:
            seeds = next(iter(counts.values()))
        rows.append([entry.label, *(_score(cells.get(name), metric) for name, metric in columns), seeds])
    return Block(rows, f"Measured, {budget} budget")


def _score(cell: Cell | None, metric: str) -> str:
    if cell is None:
        return MISSING
    estimate = cell.estimate(metric, "native")
    return estimate.format() if estimate else cell.absence or MISSING


def _differences(budget: str, entries: dict[Entry, dict[str, Cell]], scores: Scores) -> Block:
    rows: list[Row] = []
    for entry, cells in entries.items():
        gaps = [
            printed.difference(
                cells[name].estimate(metric, "native") if name in cells else None,
                scores.numbers.get((published.label(*entry), name, metric)),
            )
            for name, metric in scores.columns
        ]
        if set(gaps) != {MISSING}:
            rows.append([entry.label, *gaps, MISSING])
    return Block(rows, f"Measured − published, {budget} budget")
