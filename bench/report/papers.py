"""Our native-classifier scores in the layouts of the papers' tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench.report.cells import Board, Cell, Task, describe_seeds
from bench.report.table import MISSING, Block, Column, Row, Table, Text
from bench.studies import published

RULES = "val selection, native classifier"


@dataclass(frozen=True)
class Layout:
    title: str
    numbers: str
    """The name of its file of published numbers."""
    conventional: tuple[str, ...]
    """The datasets with a T1 column."""
    generalized: tuple[str, ...]
    """The datasets with U, S and H columns."""

    def column_of(self, task: Task) -> str | None:
        """The paper's name for this data, if it is the very data that the paper used."""
        if (task.features, task.embedding, task.split, task.shots) != ("res101", "att", "proposed", 0):
            return None
        return next((name for name in self.generalized if name.casefold() == task.dataset.casefold()), None)


LAYOUTS = (
    Layout("GDAN's Table 2", "gdan_table_2", (), ("SUN", "CUB", "AwA2", "aPY")),
    Layout("SA-GAN's Table II", "sa_gan_table_2", ("CUB", "SUN", "FLO"), ("AWA2", "CUB", "SUN", "FLO")),
)


def on_other_data(layout: Layout, boards: list[Board]) -> Table | None:
    """Our runs on data that the paper did not use. No published number shares a table with them."""
    official = _official(layout, boards)
    others = [b for b in boards if b.objective == "H" and b.task not in official]
    if not others:
        return None
    tasks = {board.task: board.task.label for board in others}
    names = list(tasks.values())
    keys = _keys(names if layout.conventional else [], names)
    budgets = " and ".join(sorted({board.budget for board in others}))
    caption = (
        f"Not the data of the paper's table, so not comparable with its numbers. "
        f"{'. '.join(task.description for task in tasks)}. All: {budgets} budget, {RULES}; "
        f"{describe_seeds(cell for board in others for cell in board.cells)}."
    )
    return Table(caption, _columns(keys), _measured(others, tasks, keys))


def on_paper_data(layout: Layout, boards: list[Board]) -> Table:
    """The published rows, below any runs of ours on the same data."""
    tasks = _official(layout, boards)
    ours = [board for board in boards if board.task in tasks]
    keys = _keys(layout.conventional, layout.generalized)
    numbers = published.read(layout.numbers)
    caption = "The official benchmarks: res101 features, att embedding, proposed split. "
    if ours:
        budgets = " and ".join(sorted({board.budget for board in ours}))
        seeds = describe_seeds(cell for board in ours for cell in board.cells)
        caption += f"Measured rows: {budgets} budget, {RULES}; {seeds}. "
    else:
        caption += "No run in this report used this data. "
    caption += (
        "Published rows follow each paper's own protocol and give no seeds or intervals. A number without a "
        f"footnote is quoted from the paper; {MISSING} means not reported or not found. "
        f"Sources: {'; '.join(published.citations(numbers))}."
    )
    return Table(caption, _columns(keys), [*_measured(ours, tasks, keys), _published(numbers, keys)])


def _official(layout: Layout, boards: list[Board]) -> dict[Task, str]:
    # Of folders whose names differ only in case, one takes the column: they need not hold the same data.
    columns = {name: board.task for board in reversed(boards) if (name := layout.column_of(board.task))}
    return {task: name for name, task in columns.items()}


def _keys(conventional: Sequence[str], generalized: Sequence[str]) -> list[tuple[str, str]]:
    return [(name, "T1") for name in conventional] + [(name, m) for name in generalized for m in "USH"]


def _columns(keys: list[tuple[str, str]]) -> list[Column]:
    return [
        Column("Method", numeric=False),
        *(Column(metric, name) for name, metric in keys),
        Column("Seeds"),
    ]


def _measured(boards: list[Board], names: dict[Task, str], keys: list[tuple[str, str]]) -> list[Block]:
    blocks = []
    order = list(dict.fromkeys(name for name, metric in keys if metric == "H"))
    for budget in sorted({board.budget for board in boards}):
        cells = {(c.entry, names[b.task]): c for b in boards if b.budget == budget for c in b.cells}
        rows: list[Row] = []
        for entry in sorted({entry for entry, _ in cells}):
            own = {name: cells[entry, name] for name in order if (entry, name) in cells}
            counts = {
                name: f"{c.seeds} ({c.trouble})" if c.trouble else str(c.seeds) for name, c in own.items()
            }
            seeds = "; ".join(f"{name}: {count}" for name, count in counts.items())
            if len(set(counts.values())) == 1:
                seeds = next(iter(counts.values()))
            rows.append([entry.label, *(_score(own.get(name), metric) for name, metric in keys), seeds])
        blocks.append(Block(rows, f"Measured, {budget} budget"))
    return blocks


def _score(cell: Cell | None, metric: str) -> str:
    if cell is None:
        return MISSING
    if estimate := cell.estimate(metric, "native"):
        return estimate.format()
    return cell.failures[0].status if cell.failures else MISSING


def _published(numbers: list[dict[str, str]], keys: list[tuple[str, str]]) -> Block:
    rows: list[Row] = []
    for method in dict.fromkeys(number["method"] for number in numbers):
        texts = {
            (number["dataset"], number["metric"]): Text(number["value"], notes=published.notes(number))
            for number in numbers
            if number["method"] == method
        }
        # A footnote that holds for the whole row goes on its name.
        first = next(iter(texts.values()))
        shared = tuple(note for note in first.notes if all(note in text.notes for text in texts.values()))
        texts = {k: replace(t, notes=tuple(n for n in t.notes if n not in shared)) for k, t in texts.items()}
        rows.append([Text(method, notes=shared), *(texts.get(key, MISSING) for key in keys), MISSING])
    return Block(rows, "Published")
