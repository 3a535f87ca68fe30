"""Every split that the harness makes: held-out rows, validation folds and shots."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.data import names
from bench.data.dataset import Dataset
from bench.errors import InputError
from bench.files import listed

SPLIT_SEED = 0
"""Of whatever must be the same for every seed: test rows and shots."""
HELD_OUT = 0.2
_RESERVED_PART = 3  # a few-shot split tests on one row in three
FEWEST_SEEN = 4
"""Two classes to validate on, and two to train on."""


def choose_classes(
    split_file: Path, seen: np.ndarray, marked: np.ndarray, class_names: list[str]
) -> tuple[np.ndarray, str]:
    """The validation classes and where they came from. `marked` are the classes of val_loc."""
    classes, source = marked, "val_loc"
    if not len(classes):
        source = "valclasses1.txt"
        classes = _listed_classes(split_file.with_name(source), class_names, seen)
    if not len(classes):
        source = "a fixed random draw"
        classes = np.sort(np.random.default_rng(SPLIT_SEED).permutation(seen)[: max(2, len(seen) // 4)])
    if len(seen) - len(classes) < 2:
        raise InputError(
            f"{split_file}: {len(classes)} of the {len(seen)} training classes are for validation, "
            "and tuning needs two others."
        )
    return classes, source


def _listed_classes(listing: Path, class_names: list[str], seen: np.ndarray) -> np.ndarray:
    """None if the list is absent or belongs to another split."""
    if not listing.exists() or not class_names:
        return seen[:0]
    keys, wanted = [names.key(name) for name in class_names], listed(listing)
    if unknown := [name for name in wanted if names.key(name) not in keys]:
        raise InputError(f"{listing}: {unknown[0]!r} is not the name of a class.")
    classes = np.flatnonzero(np.isin(keys, [names.key(name) for name in wanted]))
    return classes if np.isin(classes, seen).all() else seen[:0]


def fold(dataset: Dataset, seed: int) -> Dataset:
    """The seen classes' training rows alone, split again: some of those classes play the unseen ones.

    For seed 0 they are the split file's validation classes, and for any other a draw of as many.
    """
    classes, sizes = dataset.validation_classes, np.bincount(dataset.labels[dataset.train_rows])
    if seed:
        classes = np.random.default_rng(seed).choice(dataset.seen_classes, len(classes), replace=False)
    if dataset.shots:
        classes = classes[sizes[classes] > 1]  # one row to be a shot, and one to be scored
    rows = dataset.train_rows[np.isin(dataset.labels[dataset.train_rows], dataset.seen_classes)]
    is_validation = np.isin(dataset.labels[rows], classes)
    kept, held = hold_out(rows[~is_validation], dataset.labels, seed)
    if not len(held) or not len(classes):
        raise InputError(f"{dataset.name}: tuning needs more training classes with at least two rows.")
    novel, embeddings = rows[is_validation], dataset.embeddings.copy()
    labels = dataset.labels[novel]
    is_shot = _ranks(labels, seed) < np.minimum(dataset.shots, sizes[labels] - 1)
    embeddings[dataset.unseen_classes] = 0  # so that nothing in tuning can read them
    return replace(
        dataset,
        embeddings=embeddings,
        train_rows=np.concatenate([kept, novel[is_shot]]),
        test_seen_rows=held,
        test_unseen_rows=novel[~is_shot],
    )


def most_shots(dataset: Dataset) -> int:
    """The largest count that every unseen class has the rows for."""
    sizes = np.bincount(dataset.labels[dataset.test_unseen_rows])[dataset.unseen_classes]
    return int((sizes - np.ceil(sizes / _RESERVED_PART)).min())


def few_shot(dataset: Dataset, shots: int) -> Dataset:
    """Moves `shots` rows of each unseen class into training. Up to `most_shots`, the test rows stay."""
    rows, labels = dataset.test_unseen_rows, dataset.labels[dataset.test_unseen_rows]
    past_reserve = _ranks(labels) - np.ceil(np.bincount(labels) / _RESERVED_PART)[labels]
    train = np.concatenate([dataset.train_rows, rows[(past_reserve >= 0) & (past_reserve < shots)]])
    return replace(dataset, train_rows=train, test_unseen_rows=rows[past_reserve < 0], shots=shots)


def hold_out(rows: np.ndarray, labels: np.ndarray, seed: int = SPLIT_SEED) -> tuple[np.ndarray, np.ndarray]:
    """Split `rows` into the kept ones and a seeded fifth of each class. A class of one row keeps it."""
    sizes = np.bincount(labels[rows])[labels[rows]]
    held = _ranks(labels[rows], seed) < np.minimum(sizes - 1, np.maximum(1, np.round(HELD_OUT * sizes)))
    return rows[~held], rows[held]


def _ranks(labels: np.ndarray, seed: int = SPLIT_SEED) -> np.ndarray:
    """Each row's place in a seeded shuffle of its class."""
    random, ranks = np.random.default_rng(seed), np.empty_like(labels)
    for label in np.unique(labels):
        members = random.permutation(np.flatnonzero(labels == label))
        ranks[members] = np.arange(len(members))
    return ranks
