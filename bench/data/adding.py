"""Puts another feature file or embedding beside a dataset's own, checked against its rows and classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.data import arrays, classes, features, importing, labels, matlab, names, soundness, xlsa17
from bench.data.catalog import Catalog
from bench.data.classes import Classes
from bench.data.dataset import Dataset
from bench.data.importing import Embed, Sources
from bench.data.table import Table
from bench.errors import InputError


@dataclass
class Addition:
    """Each method returns notes on what it did."""

    catalog: Catalog
    dataset: Dataset
    name: str
    overwrite: bool

    def __post_init__(self) -> None:
        importing.require_name(self.name)
        if self.dataset.name not in self.catalog.folders:
            raise InputError(f"{self.dataset.name} is built in, and has no folder to add to.")

    @cached_property
    def classes(self) -> Classes:
        """With the numbers that its user knows them by. An import sorts them, so its labels differ."""
        dataset = self.dataset
        split = xlsa17.split_variables(
            self.catalog.embeddings(dataset.name, dataset.split_name)[dataset.embedding_name][0]
        )
        labelled, own = (
            [str(label + 1) for label in range(len(dataset.embeddings))],
            list(dataset.class_names),
        )
        if all(map(names.is_whole, own)):
            return Classes(own or labelled)
        if xlsa17.CLASS_NUMBERS in split:
            return Classes(own, matlab.strings(split[xlsa17.CLASS_NUMBERS]))
        is_imported = "val_loc" not in split and own == sorted(own, key=names.key)
        return Classes(own, [] if is_imported else labelled)

    def features(self, sources: Sources) -> list[str]:
        dataset, own = self.dataset, self.catalog.feature_file(self.dataset.name, self.dataset.feature_name)
        path = self._free(own.with_stem(self.name), self.catalog.feature_files(dataset.name), own)
        if (
            sources.labels
            or sources.label_column
            or any(arrays.optional(sources.features, x) for x in labels.USUAL)
        ):
            found, given, notes = sources.rows(self.classes.places)
        else:
            found, notes = features.read_features(sources.features), []
            features.fit_rows(found, len(dataset.labels))
            features.remove_ids(found)
            headed = [
                name
                for name in found.texts
                if names.heads_classes(name) and name not in labels.ids(found.texts)
            ]
            given = found.texts.pop(headed[0]) if headed else []
        recorded = matlab.read(own, (), ["image_files", "row_ids"])
        ids = {name: matlab.strings(values) for name, values in recorded.items()}
        if (order := labels.match_rows(ids, found.ids | found.texts, own, found.path)) is not None:
            texts = {name: [cells[row] for row in order] for name, cells in found.texts.items()}
            found, given = (
                replace(found, values=found.values[order], texts=texts),
                given and [given[x] for x in order],
            )
            notes.append(f"Matched the rows of {found.path} to those of {dataset.name} by their ids.")
        if len(found.values) != len(dataset.labels):
            raise InputError(
                f"{found.path}: {len(found.values):,} rows of {len(found.columns):,} values, but "
                f"{dataset.name} has {len(dataset.labels):,} rows. Give one for each, in the same order."
            )
        if given:
            self._require_our_labels(found, given)
        features.remove_labels(found, given or dataset.names_of(dataset.labels))
        soundness.require_magnitude(found.path, "the features", found.values)
        if not (order or given or soundness.follows_labels(found.values, dataset.labels)):
            notes.append(importing.UNRELATED)
        tuned = arrays.optional(sources.features, xlsa17.TUNED_ROWS)
        extras: matlab.Contents = {**ids, xlsa17.ADDED: [found.path.name]}
        if tuned and order is None:
            extras = {**extras, xlsa17.TUNED_ROWS: np.array(tuned, dtype=float)}
        importing.write_features(path, found, dataset.labels, extras)
        return [*notes, *features.left_out(found), f"Wrote {path}. Use it with --features {self.name}."]

    def embeddings(self, source: Path | Embed, origin: str, class_list: Path | None = None) -> list[str]:
        """`source` is their file, or makes them. Every split of the dataset gets them."""
        targets = {}
        for split in self.catalog.splits(self.dataset.name):
            present = {
                name: path for name, (path, _) in self.catalog.embeddings(self.dataset.name, split).items()
            }
            own = present.get(self.dataset.embedding_name) or next(iter(present.values()))
            targets[self._free(own.with_name(f"{self.name}_splits.mat"), present, own)] = own
        table = self._matched(source, class_list) if isinstance(source, Path) else source(self.classes)
        for path, own in targets.items():
            importing.write_embeddings(path, table, {**xlsa17.split_variables(own), xlsa17.ADDED: [origin]})
        return [*table.notes, f"Wrote {', '.join(map(str, targets))}. Use it with --embedding {self.name}."]

    def _matched(self, source: Path, class_list: Path | None) -> Classes:
        """In the dataset's order: by name or, if the file has none, by the dataset's numbers."""
        ours = self.classes
        options = classes.readings(source, classes.read_list(class_list) if class_list else None)
        keys, own_numbers = (
            set(map(names.key, ours.names)),
            ours.numbers or list(filter(names.is_whole, ours.names)),
        )
        is_worded = class_list or any(
            each.is_named and not all(map(names.is_whole, each.names)) for each in options
        )
        wanted = (
            ours.names if is_worded and any(keys & each.places.keys() for each in options) else own_numbers
        )
        if not is_worded and len(own_numbers) < len(keys):
            raise InputError(
                f"{source}: it has no class names, and the classes of {self.dataset.name} have no numbers "
                "or order. Pass --classes, with a file that lists them in this file's order."
            )
        wanted = wanted or ours.names
        if not class_list and not any(
            each.is_named for each in options
        ):  # a bare matrix, in the order of the numbers
            by_number = sorted(range(len(keys)), key=lambda at: int(names.key(own_numbers[at])))
            options = classes.readings(source, ours.take(by_number))
        table = classes.choose(options, wanted, source, self.dataset.name)
        return table.take([table.places[names.key(each)] for each in wanted])

    def _require_our_labels(self, found: Table, given: list[str]) -> None:
        """They may number the classes in their own way, but must group the rows as ours do."""
        ours, firsts = self.dataset.names_of(self.dataset.labels), dict[str, str]()
        by_name = {names.key(name): name for name in self.classes.names if not names.is_whole(name)}
        classes_of: dict[str, str] = {}
        for row, (theirs, own) in enumerate(zip(map(names.key, given), ours, strict=True)):
            if (
                classes_of.setdefault(theirs, by_name.get(theirs, own)) != own
                or firsts.setdefault(own, theirs) != theirs
            ):
                raise InputError(
                    f"{found.path}: row {row + 1} has the label {given[row]}, which disagrees with "
                    f"{self.dataset.name}, "
                    f"where it is of class {own}. The rows must be in the dataset's order."
                )

    def _free(self, path: Path, present: dict[str, Path], own: Path) -> Path:
        taken = {name.casefold(): each for name, each in present.items()}.get(self.name.casefold())
        if taken and (taken == own or xlsa17.ADDED not in matlab.shapes(taken)):
            raise InputError(f"{taken}: {self.name} is the dataset's own. Choose another --name.")
        if taken and not self.overwrite:
            raise InputError(f"{taken}: it exists. Choose another --name, or pass --overwrite.")
        return taken or path
