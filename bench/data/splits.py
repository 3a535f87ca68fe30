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


def proposed(
    labels: np.ndarray, digests: np.ndarray, unseen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The training, seen test and unseen test rows of a new dataset."""
    seen, is_unseen = len(np.setdiff1d(labels, unseen)), np.isin(labels, unseen)
    if not is_unseen.any() or seen < FEWEST_SEEN:
        raise InputError(
            f"The split has {seen} seen and {len(unseen)} unseen classes. It needs an unseen class, and "
            f"{FEWEST_SEEN} seen ones: two to train on and two to validate on."
        )
    test_unseen = np.flatnonzero(is_unseen)
    train, test_seen = hold_out(apart_from(np.flatnonzero(~is_unseen), test_unseen, digests), labels, digests)
    if not len(hold_out(train, labels, digests)[1]) or len(set(labels[train])) < seen:
        raise InputError(
            "Seen classes need three different rows: one to train on, one to tune on and one to test on. "
            f"There are {len(set(digests)):,} different rows in all."
        )
    return train, test_seen, test_unseen


def drawn_classes(seen: np.ndarray) -> np.ndarray:
    """Seed 0's validation classes, where nothing names them."""
    return np.sort(np.random.default_rng(SPLIT_SEED).permutation(seen)[: max(2, len(seen) // 4)])


def choose_classes(
    split_file: Path, seen: np.ndarray, marked: np.ndarray, class_names: list[str], is_proposed: bool
) -> tuple[np.ndarray, str]:
    """The validation classes and where they came from. `marked` are the classes of val_loc."""
    classes, source = marked, "val_loc"
    if not len(classes):
        source = "valclasses1.txt"
        classes = _listed_classes(split_file.with_name(source), class_names, seen, is_proposed)
    if not len(classes):
        classes, source = drawn_classes(seen), "a fixed random draw"
    if len(seen) - len(classes) < 2 or len(classes) < 2:
        raise InputError(
            f"{split_file}: {len(classes)} of the {len(seen)} training classes are for validation, from "
            f"{source}. It takes two, and tuning needs two others."
        )
    return classes, source


def _listed_classes(listing: Path, class_names: list[str], seen: np.ndarray, is_proposed: bool) -> np.ndarray:
    """None if the list is absent, or is the proposed split's and does not fit another."""
    if not listing.exists() or not class_names:
        return seen[:0]
    keys, wanted = [names.key(name) for name in class_names], listed(listing)
    if unknown := [name for name in wanted if names.key(name) not in keys]:
        raise InputError(f"{listing}: {unknown[0]!r} is not the name of a class.")
    classes = np.flatnonzero(np.isin(keys, [names.key(name) for name in wanted]))
    if len(strays := np.setdiff1d(classes, seen)) and is_proposed:
        raise InputError(f"{listing}: {class_names[strays[0]]!r} is not a seen class. List only those.")
    return seen[:0] if len(strays) else classes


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
    novel, digests = rows[is_validation], dataset.row_digests
    kept, held = hold_out(apart_from(rows[~is_validation], novel, digests), dataset.labels, digests, seed)
    if not len(held) or not len(classes):
        raise InputError(
            f"{dataset.name}: tuning needs more training classes with at least two different rows."
        )
    novel, embeddings = _distinct(novel, digests) if dataset.shots else novel, dataset.embeddings.copy()
    labels = dataset.labels[novel]
    is_shot = _ranks(labels, seed) < np.minimum(dataset.shots, np.bincount(labels)[labels] - 1)
    embeddings[dataset.unseen_classes] = 0  # so that nothing in tuning can read them
    return replace(
        dataset,
        embeddings=embeddings,
        train_rows=np.concatenate([kept, novel[is_shot]]),
        test_seen_rows=held,
        test_unseen_rows=novel[~is_shot],
    )


def fold_sizes(dataset: Dataset) -> tuple[float, float, float]:
    """A fold's training, seen held-out and unseen held-out rows, if all classes were of one size."""
    unseen = len(dataset.train_rows) * len(dataset.validation_classes) / len(dataset.seen_classes)
    seen = len(dataset.train_rows) - unseen
    return (1 - HELD_OUT) * seen, HELD_OUT * seen, unseen


def most_shots(dataset: Dataset) -> int:
    """The largest count that every unseen class has the rows for."""
    sizes = np.bincount(dataset.labels[_distinct(dataset.test_unseen_rows, dataset.row_digests)])
    sizes = np.pad(sizes, (0, len(dataset.embeddings)))[dataset.unseen_classes]
    return int((sizes - np.ceil(sizes / _RESERVED_PART)).min())


def few_shot(dataset: Dataset, shots: int) -> Dataset:
    """Moves `shots` rows of each unseen class into training. Up to `most_shots`, the test rows stay."""
    rows = _distinct(dataset.test_unseen_rows, dataset.row_digests)
    labels = dataset.labels[rows]
    past_reserve = _ranks(labels) - np.ceil(np.bincount(labels) / _RESERVED_PART)[labels]
    train = np.concatenate([dataset.train_rows, rows[(past_reserve >= 0) & (past_reserve < shots)]])
    return replace(dataset, train_rows=train, test_unseen_rows=rows[past_reserve < 0], shots=shots)


def hold_out(
    rows: np.ndarray, labels: np.ndarray, digests: np.ndarray, seed: int = SPLIT_SEED
) -> tuple[np.ndarray, np.ndarray]:
    """Split `rows` into the kept ones and a seeded fifth of each class. Copies of a row stay together.

    Every class keeps a row. A row that two classes share is kept.
    """
    first = _distinct(rows, digests)
    sizes: np.ndarray = np.bincount(labels[first])[labels[first]]
    fifth: np.ndarray = np.maximum(1, np.round(HELD_OUT * sizes))
    drawn = _ranks(labels[first], seed) < np.minimum(sizes - 1, fifth)
    pairs: np.ndarray = np.column_stack([digests[rows], labels[rows].astype(digests.dtype)])
    values, classes = np.unique(np.unique(pairs, axis=0)[:, 0], return_counts=True)
    shared = values[classes > 1]
    candidates: np.ndarray = digests[first[drawn]]
    held: np.ndarray = np.isin(digests[rows], np.setdiff1d(candidates, shared))
    return rows[~held], rows[held]


def apart_from(rows: np.ndarray, others: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """The `rows` that are no copy of one of the `others`."""
    return rows[~np.isin(digests[rows], digests[others])]


def _distinct(rows: np.ndarray, digests: np.ndarray) -> np.ndarray:
    return rows[np.sort(np.unique(digests[rows], return_index=True)[1])]


def _ranks(labels: np.ndarray, seed: int = SPLIT_SEED) -> np.ndarray:
    """Each row's place in a seeded shuffle of its class."""
    random, ranks = np.random.default_rng(seed), np.empty_like(labels)
    for members in np.split(
        labels.argsort(stable=True), np.unique(labels, return_counts=True)[1].cumsum()[:-1]
    ):
        ranks[random.permutation(members)] = np.arange(len(members))
    return ranks
