"""Where methods fail: their worst classes, their confusions, and the classes on which two differ."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bench.errors import InputError, choose
from bench.report.document import Block, Column, Part, Table, titled
from bench.results.cells import Board, CellResults, Results, boards_of
from bench.schema import CELL

SHOWN = 5
_SOURCE = "Test rows among all classes, under the leaderboard's classifier, as the mean over seeds."
_EXTREMES = "A class has few rows, so the extremes are partly chance."


@dataclass(frozen=True)
class Mistakes:
    results: Results

    def page(self, board: Board) -> list[Part]:
        cells = [own for own in (*board.ranked(), *board.outside) if self.has(own)]
        if not cells:
            return []
        return [
            *titled(3, "Worst classes", self.worst(cells, SHOWN)),
            *titled(3, "Most confused pairs", self.confused(cells, SHOWN)),
            *titled(
                3,
                f"Against {cells[0].cell.label}",
                self.gaps(cells[0], cells[1:], SHOWN) if cells[1:] else None,
            ),
        ]

    def worst(self, cells: list[CellResults], count: int) -> Table:
        blocks = []
        for own in cells:
            lines = self._classes[own.cell].sort_values(["accuracy", "class"]).head(count).to_dict("records")
            rows = [
                [each["class"], each["group"], f"{each['rows']:.0f}", f"{each['accuracy']:.1f}"]
                for each in lines
            ]
            blocks.append(Block(rows, own.cell.label))
        caption = f"{_SOURCE} {_EXTREMES} classes.csv has every class."
        return _table("worst classes", cells[0], caption, ["Class", "Kind"], ["Rows", "Accuracy"], blocks)

    def confused(self, cells: list[CellResults], count: int) -> Table:
        blocks = []
        for own in cells:
            lines = self._confusions.get(own.cell, self.results.files.confusions[:0])
            lines = lines.sort_values(["share", "class", "taken_for"], ascending=[False, True, True]).head(
                count
            )
            rows = [
                [each["class"], each["taken_for"], f"{each['share']:.1f}"]
                for each in lines.to_dict("records")
            ]
            blocks.append(Block(rows, own.cell.label))
        caption = f"{_SOURCE} A share is of the class's rows, in percent."
        return _table("confusions", cells[0], caption, ["Class", "Taken for"], ["Share"], blocks)

    def gaps(self, first: CellResults, others: list[CellResults], count: int) -> Table:
        blocks = []
        for own in others:
            both = self._classes[first.cell].merge(
                self._classes[own.cell], on=["class", "group"], suffixes=("a", "b")
            )
            both = both.assign(gap=both.accuracyb - both.accuracya).sort_values("class")
            rows = [
                [
                    each["class"],
                    each["group"],
                    f"{each['accuracya']:.1f}",
                    f"{each['accuracyb']:.1f}",
                    f"{each['gap']:+.1f}".replace("-", "−"),
                ]
                for each in both.sort_values("gap", key=abs, ascending=False, kind="stable")
                .head(count)
                .to_dict("records")
            ]
            blocks.append(Block(rows, own.cell.label))
        numbers = [first.cell.label, others[0].cell.label if len(others) == 1 else "Other", "Difference"]
        caption = f"The classes on which accuracy differs most. {_SOURCE} {_EXTREMES}"
        return _table("class gaps", first, caption, ["Class", "Kind"], numbers, blocks)

    @cached_property
    def _classes(self) -> dict[tuple[object, ...], pd.DataFrame]:
        return dict(list(self.results.files.classes.groupby(CELL)))

    @cached_property
    def _confusions(self) -> dict[tuple[object, ...], pd.DataFrame]:
        return dict(list(self.results.files.confusions.groupby(CELL)))

    def has(self, own: CellResults) -> bool:
        return own.cell in self._classes


def asked(
    results: Results, method: str, other: str | None, dataset: str | None, count: int
) -> Iterator[Table]:
    """For `bench errors`."""
    mistakes, found = Mistakes(results), False
    boards = boards_of(filter(mistakes.has, results.cells.values()))
    labels = {own.cell.label for board in boards for own in (*board.cells, *board.outside)}
    # A method's name stands for its preset, or for its only row.
    short = {own.cell.method for board in boards for own in (*board.cells, *board.outside)}
    wanted = [
        choose("method with stored predictions", name, labels | short)
        for name in filter(None, [method, other])
    ]
    dataset = dataset and choose("dataset", dataset, {board.terms.data.dataset for board in boards})
    for board in (board for board in boards if dataset in (None, board.terms.data.dataset)):
        every = (*board.cells, *board.outside)
        counts = Counter(own.cell.method for own in every)
        known = {
            own.cell.method: own
            for own in every
            if own.cell.variant == "default" or counts[own.cell.method] == 1
        } | {own.cell.label: own for own in every}
        if all(name in known for name in wanted):
            cells, found = [known[name] for name in wanted], True
            yield from (
                [mistakes.gaps(cells[0], cells[1:], count)]
                if other
                else [mistakes.worst(cells, count), mistakes.confused(cells, count)]
            )
    if not found:
        raise InputError(
            f"No dataset has results of {' and '.join(wanted)} under the same budget and search. "
            f"The rows are: {'; '.join(sorted(labels))}."
        )


def _table(
    name: str, own: CellResults, caption: str, texts: list[str], numbers: list[str], blocks: list[Block]
) -> Table:
    columns = [*(Column(label, numeric=False) for label in texts), *map(Column, numbers)]
    return Table(f"{name} {own.terms.name}", f"{own.terms.title}. {caption}", columns, blocks)
