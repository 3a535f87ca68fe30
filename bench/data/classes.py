"""Reads a user's class embeddings, and works out which class each belongs to."""

import copy
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np

from bench import limits
from bench.data import arrays, names, soundness, table
from bench.data.labels import read_labels, text_rows
from bench.data.sheet import is_fraction, is_number
from bench.data.table import Table, counts_rows
from bench.errors import InputError
from bench.files import listed

_USUAL = ("embeddings", "att", "attributes", "attribute")


@dataclass(frozen=True)
class Classes:
    """A class has a name, a number or both. Without a name, its number stands in `names`."""

    names: list[str]
    numbers: list[str] = field(default_factory=list)
    embeddings: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    columns: list[str] = field(default_factory=list)
    """The names of the embeddings' values, if they have any."""
    notes: list[str] = field(default_factory=list)
    is_named: bool = True
    """False if only their order says which embedding is whose."""

    @cached_property
    def places(self) -> dict[str, int]:
        """By the key of each number and each name."""
        return {names.key(each): at for own in (self.numbers, self.names) for at, each in enumerate(own)}

    def in_label_order(self, places: Iterable[int], by_number: bool = False) -> list[int]:
        """Sorted by name, or by value if every name is a number, so that 2 comes before 10."""
        keys = {at: names.key((self.numbers if by_number else self.names)[at]) for at in places}
        if all(map(names.is_whole, keys.values())):
            return sorted(keys, key=lambda at: int(keys[at]))
        return sorted(keys, key=keys.__getitem__)

    def take(self, places: list[int]) -> "Classes":
        numbers = [self.numbers[at] for at in places if self.numbers]
        embeddings = self.embeddings[places] if self.embeddings.size else self.embeddings
        return replace(self, names=[self.names[at] for at in places], numbers=numbers, embeddings=embeddings)


def read_list(path: Path) -> Classes:
    """A class on each line, perhaps after its number."""
    if arrays.holds_arrays(path):
        return Classes(arrays.strings(path, arrays.read(path, ("classes", "allclasses_names"), 1), "classes"))
    rows = [row.cells for row in text_rows(path)[1]]
    start = next((at + 1 for at, cells in enumerate(rows[:5]) if any(map(names.heads_classes, cells))), 0)
    start += (
        not start and rows[0] in (["", "0"], ["", "x"], ["0"], ["x"]) and len(rows[-1][-1]) > 2
    )  # pandas, R
    header, width = rows[start - 1] if start else [], len(rows[-1])
    columns = list(zip(*(cells for cells in rows[start:] if len(cells) >= width), strict=False))
    numeric = [at for at, cells in enumerate(columns) if all(re.fullmatch(r"n?\d+", x) for x in cells)]
    if not numeric or len(columns) < 2:
        return Classes([names.tidy(", ".join(filter(None, cells))) for cells in rows[start:]])
    named = next((at for at, cells in enumerate(columns) if at not in numeric and all(cells)), numeric[-1])
    headings = table.column_names(header, len(columns))
    # A number after the name may be a count. pandas' index is only the order.
    numbers = [at for at in numeric if at < named or not header or names.heads_ids(headings[at])]
    numbers = [at for at in numbers if headings[at] != table.INDEX]
    return Classes(list(map(names.tidy, columns[named])), list(columns[numbers[0]]) if numbers else [])


def readings(source: Path, listing: Classes | None = None) -> list[Classes]:
    """Each way in which the file may name its embeddings' classes. The labels then choose one."""

    def is_text(heading: str, place: int, cells: list[str]) -> bool:
        is_headed = names.heads_ids(heading) or names.heads_classes(heading)
        is_mixed = place == 0 and not all(map(is_number, cells))
        is_attribute = names.key(heading) == "target" and len(set(cells)) < len(cells)
        return (is_headed or is_mixed) and not is_attribute and not any(map(is_fraction, cells))

    found = table.read(source, _USUAL, is_text)
    _name_from_arrays(found)
    distinct = [at for at in found.whole_columns() if len(set(found.whole(at))) > 0.8 * len(found.values) > 2]
    found.set_apart([at for at in distinct if _numbers_classes(found, at)])
    if not found.columns:
        raise InputError(f"{source}: no values follow the class names.")
    options = [*_by_rows(found), *_by_columns(found)]
    for at in {0, len(found.columns) - 1} & set(found.whole_columns()):
        if len(set(found.whole(at))) == len(found.values) and len(found.columns) > 1:
            (numbered := copy.copy(found)).set_apart([at])
            options += [replace(each, is_named=bool(found.texts)) for each in _by_rows(numbered)]
    if listing:
        return list(_listed(found, options, listing))
    if arrays.holds_arrays(source):  # as in the benchmarks' files, labels may number the named classes
        return [*options, *(own for each in options[:1] for own in numberings(each)), *_by_order(found)]
    return [*options, *_by_order(found)]


def _name_from_arrays(found: Table) -> None:
    """An array file may hold the classes' names or numbers beside the matrix."""
    for name in ("allclasses_names", "class_names", "classes", "names", "class_ids"):
        if cells := arrays.optional(found.path, name):
            is_matlab = arrays.split(found.path)[0].suffix.lower() == ".mat"
            if (
                found.values.shape[1] == len(cells)
                and not found.texts
                and (is_matlab or len(found.values) != len(cells))
            ):
                found.values, found.columns = (
                    np.ascontiguousarray(found.values.T),
                    table.numbered(len(found.values)),
                )
            if len(cells) == len(found.values):
                found.texts[name] = cells


def _numbers_classes(found: Table, place: int) -> bool:
    """Whether a column of distinct whole numbers is surely not an attribute."""
    name, numbers = found.columns[place], found.whole(place)
    is_named = any(not all(map(names.is_whole, cells)) for cells in found.texts.values())
    is_dense = np.ptp(numbers) < (len(numbers) if is_named else 2 * len(numbers))
    is_odd_one = found.whole_columns() == [0] and (table.is_unnamed(name) or not found.texts)
    is_run = len(numbers) > 4 and table.is_run(numbers)
    return names.heads_numbers(name) or is_run or (place == 0 and (is_dense or is_odd_one))


def _by_rows(found: Table) -> Iterator[Classes]:
    filled = {name: cells for name, cells in found.texts.items() if all(cells)}
    numeric = [name for name in filled if all(map(names.is_whole, filled[name]))]
    worded = sorted(
        (name for name in filled if name not in numeric), key=lambda x: not names.heads_classes(x)
    )
    # pandas' index is only the order of the rows.
    numbers = [
        name for name in numeric if name != table.INDEX and len(set(filled[name])) > len(filled[name]) / 2
    ]
    numbers.sort(key=lambda name: not names.heads_classes(name))
    for name in worded or numbers[:1] or numeric[:1]:
        unused = [each for each in found.texts if each != name and each != table.INDEX]
        notes = [f"Left out of {found.path}, as not values: {names.some(unused, 20)}."] * bool(unused)
        own = filled[numbers[0]] if numbers and worded else []
        yield Classes(filled[name], own, found.values, found.headings, notes)


def _by_columns(found: Table) -> Iterator[Classes]:
    if found.headed:
        attributes = next((cells for cells in found.texts.values() if not counts_rows(cells)), [])
        notes = [f"Each column of {found.path} is a class."]
        yield Classes(found.columns, [], np.ascontiguousarray(found.values.T), attributes, notes)


def _by_order(found: Table) -> Iterator[Classes]:
    """A bare matrix, for labels that number exactly its rows or its columns."""
    if found.texts or (found.headings and all(map(names.is_whole, found.headings))):
        return
    for count in dict.fromkeys([*found.values.shape, len(found.values) - found.doubtful]):
        for classes in numberings(Classes([""] * count)):
            yield from _in_order(found, replace(classes, names=classes.numbers, numbers=[]))


def numberings(classes: Classes) -> list[Classes]:
    """With their own numbers or, if they have none, counted from 1 and from 0."""
    counted = ([str(first + at) for at in range(len(classes.names))] for first in (1, 0))
    return [classes] if classes.numbers else [replace(classes, numbers=numbers) for numbers in counted]


def _in_order(found: Table, classes: Classes) -> Iterator[Classes]:
    values, count = found.values, len(classes.names)
    values = values[1:] if found.doubtful and count + 1 == len(values) else values
    if values.shape == (count, count) and not np.array_equal(values, values.T):
        raise InputError(
            f"{found.path}: the matrix is square, so its classes may be its rows or its columns. "
            "Save it as a table, with each class's name before its values."
        )
    for axis, own, columns in (("Row", values, found.headings), ("Column", values.T, [])):
        if len(own) == count:
            note = f"{axis} 1 of {found.path} is class {classes.names[0]}, and so on."
            yield replace(
                classes, embeddings=np.ascontiguousarray(own), columns=columns, notes=[note], is_named=False
            )
            return


def _listed(found: Table, options: list[Classes], listing: Classes) -> Iterator[Classes]:
    """The list gives the table's classes their names or their numbers, or says which row is which."""
    own = [each for each in options if not counts_rows(each.names)]
    joined = [
        _joined(each, numbered)
        for each, numbered in product(own, numberings(listing))
        if _covers(numbered, each.names) or _covers(each, numbered.names) or _covers(each, numbered.numbers)
    ]
    if joined:
        yield from joined
        return
    if rows := [each for each in _by_rows(found) if not counts_rows(each.names)]:
        absent = next(name for name in listing.names if names.key(name) not in rows[0].places)
        raise InputError(
            f"{found.path}: no embedding for {absent!r}. {names.suggestion(absent, rows[0].names)}"
        )
    numbers = [int(names.key(number)) for number in listing.numbers if names.is_whole(number)]
    if numbers != sorted(numbers):
        raise InputError(
            f"{found.path}: the classes are not listed by number, so their rows are unclear. Sort the list."
        )
    if not (ordered := [each for numbered in numberings(listing) for each in _in_order(found, numbered)]):
        rows, columns = found.values.shape
        raise InputError(
            f"{found.path}: it is {rows:,} × {columns:,}, but there are {len(listing.names):,} classes."
        )
    yield from ordered


def _joined(own: Classes, listing: Classes) -> Classes:
    shared = [at for at, name in enumerate(own.names) if names.key(name) in listing.places]
    listed = listing.take([listing.places[names.key(own.names[at])] for at in shared])
    return replace(own.take(shared), names=listed.names, numbers=listed.numbers)


def _covers(classes: Classes, labels: Collection[str]) -> bool:
    return all(names.key(label) in classes.places for label in labels)


def choose(options: list[Classes], labels: Collection[str], source: Path, label_file: object) -> Classes:
    """The reading that has every one of the distinct `labels`, with the fewest classes to spare."""
    fitting = [each for each in options if _covers(each, labels)]
    if not fitting:
        if not options:
            raise InputError(f"{source}: no column names every row's class. Start each row with its class.")
        nearest = max(options, key=lambda each: sum(names.key(label) in each.places for label in labels))
        strays = [label for label in labels if names.key(label) not in nearest.places]
        hint = names.suggestion(strays[0], nearest.names)
        if all(map(names.is_whole, labels)) != all(map(names.is_whole, nearest.names)):
            hint = "Pass --classes, with a file that lists the classes in order, or each after its number."
        raise InputError(
            f"{label_file}: no embedding in {source} for {names.some([*map(repr, strays)])}. {hint}"
        )
    chosen, *rivals = sorted(fitting, key=lambda each: len(each.names))
    for rival in (each for each in rivals if np.array_equal(each.embeddings, chosen.embeddings)):
        if any(rival.places[key] != chosen.places[key] for key in map(names.key, labels)):
            raise InputError(
                f"{label_file}: cannot tell whether its numbers count the classes from 0 or from 1. "
                "Pass --classes, with a file that has each class after its number."
            )
    return checked(chosen, source)


def checked(classes: Classes, source: Path) -> Classes:
    limits.require(source, "classes", len(classes.names))
    for name in [*names.repeated(classes.names), *names.repeated(classes.numbers)][:1]:
        raise InputError(f"{source}: class {name!r} is there twice. Give each class one row.")
    if (values := classes.embeddings).size:
        soundness.require_magnitude(source, "the embeddings", values)
        for at in np.flatnonzero(~values.any(1))[:1]:
            raise InputError(f"{source}: class {classes.names[at]!r} has no embedding: all its values are 0.")
        if "total" in names.key(classes.names[-1]) and np.allclose(values[-1], values[:-1].sum(0), rtol=0.01):
            raise InputError(
                f"{source}: {classes.names[-1]!r} sums the rows above it, and is no class. Delete it."
            )
    return classes


def named(classes: Classes, entries: list[str]) -> np.ndarray:
    """Each entry is a class, a file that lists classes, or classes between commas."""
    known, found = classes.places, []
    for entry in entries:
        if names.key(entry) in known:
            wanted = [entry]
        elif not os.path.isfile(entry):  # noqa: PTH113 Path raises on a list longer than a file name can be
            wanted = entry.split(",")
        elif arrays.holds_arrays(path := Path(entry)) or len(listed(path)) != 1:
            wanted = read_labels(path, known).classes
        else:
            wanted = listed(path) if names.key(listed(path)[0]) in known else text_rows(path)[1][0].cells
        for name in filter(str.strip, wanted):
            if names.key(name) not in known:
                cause = "is neither a file nor" if name == entry else "is not"
                hint = names.suggestion(name, classes.names)
                raise InputError(f"--unseen {entry}: {name!r} {cause} a class with rows. {hint}")
            found.append(known[names.key(name)])
    return np.unique(found).astype(np.int64)
