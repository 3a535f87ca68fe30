"""Makes a dataset in the benchmark's layout from a user's features, labels and class embeddings."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import limits
from bench.data import (
    arrays,
    classes,
    features,
    glyphs,
    labels,
    matlab,
    names,
    soundness,
    splits,
    table,
    xlsa17,
)
from bench.data.catalog import STANDARD, dataset_folders, install, split_files, staging, standard_split_files
from bench.data.classes import Classes
from bench.data.table import Table
from bench.errors import InputError
from bench.identity import row_digests

type Embed = Callable[[Classes], Classes]
"""Gives classes their embeddings."""
UNRELATED = "Warning: the features do not differ between the classes. Check the order of the rows."


@dataclass(frozen=True)
class Sources:
    """The user's files."""

    features: Path
    labels: Path | None = None
    label_column: str = ""
    class_list: Path | None = None

    def rows(self, known: dict[str, int]) -> tuple[Table, list[str], list[str]]:
        """The features, each row's class, and notes on what was done."""
        if self.label_column and self.labels in (None, self.features):
            found = features.read_features(self.features, [self.label_column])
            if found.doubtful:
                raise found.doubt()
            name = table.column_named(self.label_column, found.order)
            found.set_apart([at for at, column in enumerate(found.columns) if column == name])
            features.remove_ids(found)
            return found, found.texts.pop(name, [""]), []
        if not self.labels and not arrays.holds_arrays(self.features):
            raise InputError(f"{self.features}: pass --label-column, if it holds the classes, or --labels.")
        given = labels.read_labels(self.labels or self.features, known, self.label_column)
        found = features.read_features(
            self.features, [x for x in labels.ids(given.others) if not table.is_unnamed(x)]
        )
        if not found.doubtful:
            given.fit_rows(len(found.values), known)
        features.fit_rows(
            found, len(given.classes), counted_header=given.classes[0] == "0" and not given.others
        )
        features.remove_ids(found)
        order = labels.match_rows(found.texts, given.others, found.path, given.path)
        if order is not None:
            notes = [f"Joined {found.path} and {given.path} by their ids."] * (found.path != given.path)
            return found, [given.classes[row] for row in order], notes
        given.fit_rows(len(found.values), known)
        if len(given.classes) != len(found.values):
            raise InputError(
                f"{given.path}: {len(given.classes):,} labels, but {found.path} has {len(found.values):,} "
                f"rows of {len(found.columns):,} values. Give one label a row."
            )
        found.ids = labels.ids(given.others)
        return found, given.classes, []


@dataclass(frozen=True)
class Examples:
    features: Table
    labels: np.ndarray
    """From 0."""
    classes: Classes
    """In the order of their names or numbers, so the order of the user's table does not matter."""
    notes: list[str]


def require_name(text: str) -> None:
    if not re.fullmatch(r"\w([\w .+-]{0,78}[\w+-])?", text):
        raise InputError(f"{text!r} cannot name a file. Use up to 80 letters, digits, spaces and . _ + -")
    if "_splits" in text:
        raise InputError(f"{text!r} is reserved. Choose another name.")


def destination(root: Path, name: str, feature_name: str, embedding_name: str, overwrite: bool) -> list[Path]:
    """The feature file and the split file to write, if the names are safe and nothing would be lost."""
    for text in (name, feature_name, embedding_name):
        require_name(text)
    if name.casefold() in (glyphs.NAME, STANDARD):
        raise InputError(f"{name!r} is reserved. Choose another name.")
    existing = {known.casefold(): folder for known, folder in dataset_folders(root).items()}
    folder = existing.get(name.casefold(), root / name)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: a file is in the way. Choose another name.")
    paths = [folder / f"{feature_name}.mat", folder / f"{embedding_name}_splits.mat"]
    present = [*xlsa17.feature_files(folder).values(), *split_files(folder).values()]
    if present and not overwrite:
        raise InputError(f"{folder}: the dataset exists. Choose another name, or pass --overwrite.")
    present += standard_split_files(root, folder).values() if present else []
    if stale := [str(old) for old in present if old not in paths]:
        raise InputError(f"{names.some(stale)}: made for the old rows of {name}. Move or delete first.")
    return paths


def join(sources: Sources, embeddings: Path | Embed) -> Examples:
    """`embeddings` is their file, or makes them."""
    listing = classes.read_list(sources.class_list) if sources.class_list else None
    if isinstance(embeddings, Path):
        origin, options = embeddings, classes.readings(embeddings, listing)
    else:
        origin, options = (
            sources.class_list or sources.features,
            classes.numberings(listing) if listing else [],
        )
    found, given, notes = sources.rows({key: 0 for each in options for key in each.places})
    distinct = list({names.key(label): label for label in dict.fromkeys(given)}.values())
    if "" in distinct:
        raise InputError(f"{found.path}: row {given.index('') + 1} has no class.")
    limits.require(
        sources.labels or found.path, "classes", len(distinct), "Check which column holds the labels."
    )
    if not (listing or isinstance(embeddings, Path)):
        options = [Classes(distinct)]
    named = classes.choose(options, distinct, origin, sources.labels or found.path)
    features.remove_labels(found, given)
    soundness.require_magnitude(found.path, "the features", found.values)

    places = {label: named.places[names.key(label)] for label in set(given)}
    by_number = bool(named.numbers) and all(map(names.is_whole, distinct))
    used = named.in_label_order(places.values(), by_number)
    ranks = {place: rank for rank, place in enumerate(used)}
    numbered, chosen = np.array([ranks[places[label]] for label in given]), named.take(used)
    soundness.require_named_images(found.path, _ids(found).get("image_files", []), numbered, chosen.names)
    notes += [*features.left_out(found), *named.notes]
    if spare := [name for at, name in enumerate(named.names) if at not in ranks]:
        notes.append(f"Left out, since no row has them: {names.some(spare, 20)}.")
    notes += [UNRELATED] * (not soundness.follows_labels(found.values, numbered))
    return Examples(found, numbered, chosen if isinstance(embeddings, Path) else embeddings(chosen), notes)


def drawn_classes(examples: Examples, fraction: float, seed: int) -> np.ndarray:
    if not 0 < fraction < 1:
        raise InputError(f"--unseen-fraction must be between 0 and 1, such as 0.25, not {fraction:g}.")
    count = len(examples.classes.names)
    return np.sort(np.random.default_rng(seed).permutation(count)[: round(fraction * count)])


def write(root: Path, paths: list[Path], examples: Examples, unseen: np.ndarray) -> list[str]:
    """To the `destination`. Returns notes on the split."""
    named, found, digests = examples.classes, examples.features, row_digests(examples.features.values)
    parts = splits.proposed(examples.labels, digests, unseen)
    split: dict[str, np.ndarray | list[str]] = {
        name: rows + 1 for name, rows in zip(xlsa17.PARTS, parts, strict=True)
    }
    split |= {"allclasses_names": named.names, xlsa17.CLASS_NUMBERS: named.numbers}
    with staging(root) as scratch:
        staged = scratch / "dataset"
        write_features(staged / paths[0].name, found, examples.labels, _ids(found))
        write_embeddings(staged / paths[1].name, named, split)
        install(staged, paths[0].parent)
    copies, dropped = len(digests) - len(set(digests)), len(digests) - sum(map(len, parts))
    notes = {
        f"{copies:,} rows are copies of others. Copies stay on one side of every split.": copies,
        f"{dropped:,} seen rows are not used, since they are copies of unseen rows.": dropped,
    }
    return [text for text, count in notes.items() if count]


def write_features(path: Path, found: Table, numbered: np.ndarray, extras: matlab.Contents) -> None:
    columns = {"feature_names": found.headings} if found.headings else {}
    xlsa17.write_features(path, found.values, numbered, {**extras, **columns})


def write_embeddings(path: Path, named: Classes, split: matlab.Contents) -> None:
    others = {name: values for name, values in split.items() if name != "att_names"}
    matlab.write(
        path, {**others, "att": named.embeddings.T, **({"att_names": named.columns} if named.columns else {})}
    )


def _ids(found: Table) -> dict[str, list[str]]:
    """What identifies the rows, for fine-tuning and for features that are added later."""
    columns = sorted(labels.ids(found.ids | found.texts).values(), key=table.counts_rows)
    files = [cells for cells in columns if re.search(r"\.[a-zA-Z]{3,4}$", cells[0])]
    image_files = found.texts.get("image_files") or next(iter(files), None)
    return {"image_files": image_files} if image_files else {"row_ids": columns[0]} if columns else {}
