"""Reads a class for each row, and matches the rows of two files by their ids."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path, PureWindowsPath

from bench.data import arrays, names, table
from bench.data.sheet import SAMPLE, Row, Sheet
from bench.data.table import Columns, counts_rows
from bench.errors import InputError
from bench.files import listed

USUAL = ("labels", "label", "y")
"""The names of an array of them."""


@dataclass
class Labels:
    path: Path
    classes: list[str]
    others: Columns = field(default_factory=dict)
    """The file's other columns, which may identify the rows."""

    def fit_rows(self, count: int, known: Container[str]) -> None:
        """Drop what the expected number of rows shows to be a title or a header. pandas heads a column 0."""
        if self.others or not 0 < (extra := len(self.classes) - count) < 4:
            return
        top, rest = self.classes[:extra], set(map(names.key, self.classes[extra:]))
        if top == ["0"] or not any(key in known or key in rest for key in map(names.key, top)):
            del self.classes[:extra]


def read_labels(source: Path, known: Container[str], column: str = "") -> Labels:
    """`known` has the keys of the classes, which are never headings."""
    if arrays.holds_arrays(source):
        values = arrays.read(source, USUAL, dimensions=1)
        if values.shape[1:] != (2,) or len(values) < 3:
            return Labels(source, arrays.strings(source, values), arrays.row_ids(source, [values.size]))
        columns = dict(
            zip(table.numbered(2), (arrays.strings(source, each) for each in values.T), strict=True)
        )
        return Labels(source, columns.pop(_class_column(source, columns, known)), columns)
    sheet, rows = text_rows(source, known)
    header, start = _header(rows, known, column)
    if not (rows := rows[start:]):
        raise InputError(f"{source}: no class follows its header.")
    width = max(len(row.cells) for row in rows)
    header = header and [""] * (width - len(header)) + header  # R gives its row names no heading
    by_name = {
        name: [names.tidy("".join(row.cells[at : at + 1])) for row in rows]
        for at, name in enumerate(table.column_names(header, width))
    }
    wanted = table.column_named(column, list(by_name)) if column else ""
    columns = {name: cells for name, cells in by_name.items() if any(cells) or name == wanted}
    chosen = columns.pop(wanted or _class_column(source, columns, known))
    if "" in chosen:
        raise sheet.error(rows[chosen.index("")].line, "the class is missing.")
    return Labels(source, chosen, columns)


def text_rows(path: Path, known: Container[str] = ()) -> tuple[Sheet, list[Row]]:
    """A name may hold spaces or commas. Spaces separate it only from an id before it."""
    sheet = Sheet(path)
    is_spaced = sheet.separator == " " and all(
        re.match(r"\s*(x|n?\d[-+\d.e]*|\S+\.[a-zA-Z]{3,4}|\S+/\S+) +\S", x) for x in sheet.later
    )
    whole_lines = (line for line in listed(path) if sheet.separator in line)
    if (sheet.separator == " " and not is_spaced) or any(names.key(line) in known for line in whole_lines):
        sheet.separator = "\t"
    rows = list(sheet.rows())
    is_name = [
        names.key(" ".join(cells[1:])) in known or names.key(cells[-1]) not in known for _, cells in rows
    ]
    if sheet.separator == " " and sum(is_name) > len(rows) / 2:
        rows = [Row(line, [first, *filter(None, [" ".join(rest)])]) for line, (first, *rest) in rows]
    return sheet, rows


def _header(rows: list[Row], known: Container[str], column: str) -> tuple[list[str], int]:
    """The headings, and the place of the first row below them."""
    width, start = len(rows[len(rows) // 2].cells), 0
    for at, (_, cells) in enumerate(rows[:SAMPLE]):
        if width > 1 and len(cells) > 1 and not cells[0] and rows[-1].cells[0]:  # above pandas' index
            return cells, at + 1
        if any(names.key(cell) in known for cell in cells):
            break
        if any(names.heads_classes(x) or (x and names.key(x) == names.key(column)) for x in cells):
            return cells, at + 1
        is_title = len(cells) < width or (width > 1 and not re.search(r"\d", "".join(cells)))
        start += is_title and start == at and (bool(known) or not at)
    return rows[start - 1].cells if start else [], start


def _class_column(path: Path, columns: Columns, known: Container[str]) -> str:
    def promise(name: str) -> tuple[bool, bool, bool, bool]:
        keys = list(map(names.key, columns[name]))
        is_known = sum(key in known for key in keys) > len(keys) / 2
        # A name that has an embedding is surer than a number, which anything may be.
        return (
            is_known,
            is_known and not names.is_whole(keys[0]),
            len(set(keys)) < len(keys),
            names.heads_classes(name),
        )

    ranks = {name: promise(name) for name in columns}
    best = [name for name in columns if ranks[name] == max(ranks.values())]
    rivals = [name for name in columns if ranks[name][:3] == max(ranks.values())[:3] and ranks[name][0]]
    best += [name for name in rivals if len(set(columns[name])) > len(set(columns[best[0]]))]
    # A class's number and its name say the same, but a species and its family do not.
    if len(set(zip(*(columns[name] for name in best), strict=True))) > min(
        len(set(columns[x])) for x in best
    ):
        raise InputError(
            f"{path}: the classes may be in {' or in '.join(best)}. Name theirs with --label-column."
        )
    return min(best, key=lambda name: names.is_whole(columns[name][0]))


_SPELLINGS: list[Callable[[str], str]] = [
    names.key,
    lambda path: "/".join(PureWindowsPath(path).parts[-2:]).casefold(),
    lambda path: PureWindowsPath(path).name.casefold(),
    lambda path: names.key(PureWindowsPath(path).stem),
]
"""Only the ends of two paths to one image may agree."""


def match_rows(ours: Columns, theirs: Columns, our_file: object, their_file: object) -> list[int] | None:
    """For each of our rows, their row with its id. None if the files can only be in the same order."""
    ours, theirs = ids(ours), ids(theirs)
    if len(ours.keys() - {table.INDEX}) and len(theirs.keys() - {table.INDEX}):
        ours, theirs = ({name: side[name] for name in side if name != table.INDEX} for side in (ours, theirs))
    elif any(
        list(one) == [table.INDEX]
        and not counts_rows(one[table.INDEX])
        and other
        and all(map(counts_rows, other.values()))
        for one, other in ((ours, theirs), (theirs, ours))
    ):
        raise InputError(
            f"{our_file} and {their_file}: the unnamed index is shuffled in one and not in the other, so "
            "the rows "
            "may or may not be in one order. To join by it, head it `id` in both. Otherwise remove it."
        )
    pairs = [
        (a, b) for a, b in product(ours, theirs) if not (counts_rows(ours[a]) and counts_rows(theirs[b]))
    ]
    pairs.sort(
        key=lambda pair: (pair[0] != pair[1], counts_rows(ours[pair[0]]) or counts_rows(theirs[pair[1]]))
    )
    for (own, other), spell in product([(ours[a], theirs[b]) for a, b in pairs], _SPELLINGS):
        if own == other and len(set(own)) < len(own):
            return None
        places = {spell(cell): at for at, cell in enumerate(other)}
        order = [places.get(spell(cell), -1) for cell in own]
        if len(places) == len(other) and -1 not in order and len(set(order)) == len(order):
            return order
    own_ids, other_ids = ([name for name in side if not counts_rows(side[name])] for side in (ours, theirs))
    shared = [name for name in ours if name in theirs and name in own_ids + other_ids]
    if shared or (own_ids and other_ids):
        own_name, other_name = (shared or own_ids)[0], (shared or other_ids)[0]
        absent = sorted(set(map(names.key, ours[own_name])) - set(map(names.key, theirs[other_name])))
        cause = f"{their_file} has no {absent[0]!r}" if absent else "an id stands on two rows"
        raise InputError(
            f"{own_name} in {our_file} and {other_name} in {their_file} are not the same ids: {cause}. "
            "Make them agree or, if the rows are in one order, remove one of the columns."
        )
    for name in other_ids:
        numbers = sorted(int(names.key(cell)) for cell in theirs[name] if names.is_whole(cell))
        if name != table.INDEX and len(numbers) == len(theirs[name]) and table.is_run(numbers):
            raise InputError(
                f"{their_file}: its rows are not in the order of {name}, and {our_file} has no such ids to "
                f"join by. Sort it by {name} or, if the rows are in one order, remove that column."
            )
    return None


def ids(columns: Columns) -> Columns:
    """Those that identify rows, or are headed as if they did."""
    return {
        name: cells
        for name, cells in columns.items()
        if all(cells)
        and (len(set(cells)) == len(cells) or (names.heads_ids(name) and not names.heads_classes(name)))
    }
