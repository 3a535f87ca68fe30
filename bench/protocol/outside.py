"""Predictions from what other code has made: a score matrix, or generated features."""

from pathlib import Path

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from bench.data import arrays, labels, names
from bench.data.dataset import Dataset
from bench.engine import MinMax, Task
from bench.engine.classifiers import CLASSIFIERS
from bench.engine.device import Compute
from bench.errors import InputError
from bench.protocol.predictions import GZSL, ZSL, Predictions, rows_of, tasks_of

_ENOUGH = 5
"""Among fewer classes, an honest method can be wrong in a regular way."""


def from_scores(path: Path, dataset: Dataset) -> dict[str, Predictions]:
    """By task. The file has a row for each row of the dataset, and a column for each class in label order."""
    if not arrays.holds_arrays(path):
        raise InputError(f"{path}: scores must be an array file. Save them with numpy.save.")
    scores = arrays.finite_rows(path, "scores", arrays.read(path, ["scores"], dimensions=2))
    if scores.shape != (wanted := (len(dataset.labels), len(dataset.embeddings))):
        hint = " It may be transposed." * (scores.shape == wanted[::-1])
        raise InputError(
            f"{path}: its shape is {scores.shape}, but must be {wanted}: every row of {dataset.name}, "
            f"training rows too, and every class.{hint}"
        )
    found = {}
    for task in tasks_of(dataset):
        columns = dataset.classes if task == GZSL else dataset.unseen_classes
        found[task] = Predictions.of(scores[rows_of(dataset, task)][:, columns], dataset, task)
    rows = np.concatenate([dataset.train_rows, rows_of(dataset, GZSL)])
    _require_order(path, dataset, dataset.labels[rows], scores[rows].argmax(1), "columns")
    if _is_upside_down(scores[rows], dataset.labels[rows]):
        raise InputError(
            f"{path}: a row's class usually has its lowest score. If they are distances, negate them."
        )
    _require_order(path, dataset, found[ZSL].labels, found[ZSL].unseen, "columns")
    return found


def from_generated(
    path: Path, dataset: Dataset, kind: str, seed: int, compute: Compute
) -> dict[str, Predictions]:
    """By task. The file has `features`, in the dataset's own scale, and `labels`."""
    rows, classes = _generated(path, dataset)
    real = np.array(dataset.features[dataset.train_rows])
    scaler, found = MinMax(real.shape[1]), {}
    scaler.fit(torch.as_tensor(real))
    if (rows.mean(0) < real.min(0)).mean() + (rows.mean(0) > real.max(0)).mean() > 0.5 or not (
        0.01 < rows.std(0).mean() / real.std(0).mean() < 100
    ):
        raise InputError(
            f"{path}: its values are not on the scale of {dataset.name}'s features. Undo any scaling."
        )
    for task in tasks_of(dataset):
        seen = len(dataset.seen_classes) * (task == GZSL)
        features = np.concatenate([real[: len(real) * bool(seen)], rows])
        targets = np.append(
            dataset.positions(dataset.train_rows)[: len(features) - len(rows)], seen + classes
        )
        own = dataset.classes[-seen - len(dataset.unseen_classes) :]
        tensors = [
            torch.as_tensor(each, device=compute.device) for each in (dataset.embeddings[own], targets)
        ]
        problem = Task(tensors[0], torch.arange(len(own), device=compute.device) >= seen, None, 0, compute)
        with compute.seeded(seed), torch.no_grad():
            trained = CLASSIFIERS[kind].trained(
                problem, scaler(torch.as_tensor(features)).to(compute.device), tensors[1]
            )
            scores = trained(
                scaler(torch.as_tensor(dataset.features[rows_of(dataset, task)])).to(compute.device)
            )
        found[task] = Predictions.of(scores.cpu().numpy(), dataset, task)
    _require_order(path, dataset, found[ZSL].labels, found[ZSL].unseen, "labels")
    return found


def _generated(path: Path, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the unseen classes, and each one's place among those."""
    if not arrays.holds_arrays(path) or not (
        given := next(filter(None, (arrays.optional(path, x) for x in labels.USUAL)), [])
    ):
        raise InputError(
            f"{path}: it must hold two arrays. Save it with numpy.savez(file, features=..., labels=...)."
        )
    rows = arrays.finite_rows(path, "features", arrays.read(path, ["features"], dimensions=2))
    if rows.shape != (wanted := (len(given), dataset.features.shape[1])):
        raise InputError(
            f"{path}: its features have shape {rows.shape}, but its labels and {dataset.name} make {wanted}."
        )
    every = np.arange(len(dataset.embeddings))
    is_numbered = all(map(names.is_whole, given))
    known = {
        names.key(name): label
        for label, name in enumerate(map(str, every) if is_numbered else dataset.names_of(every))
    }
    classes = np.array([known.get(names.key(each), -1) for each in given])
    if len(absent := np.setdiff1d(dataset.unseen_classes, classes)) or classes.min() < 0:
        cause = (
            f"no row has the unseen class {absent[0]}"
            if len(absent)
            else f"{given[classes.argmin()]} is no class"
        )
        raise InputError(f"{path}: {cause}. Labels count from 0, as in labels.npy from `bench data export`.")
    is_unseen = np.isin(classes, dataset.unseen_classes)
    return rows[is_unseen], np.searchsorted(dataset.unseen_classes, classes[is_unseen])


def _require_order(path: Path, dataset: Dataset, truth: np.ndarray, guesses: np.ndarray, what: str) -> None:
    """Refuse guesses that would be mostly right, and over twice as often, if the classes were renumbered."""
    (classes, rows), (guessed, columns) = (np.unique(each, return_inverse=True) for each in (truth, guesses))
    counts = np.zeros((len(classes), len(guessed)), np.int32)
    np.add.at(counts, (rows, columns), 1)
    own, matched = linear_sum_assignment(counts, maximize=True)
    right, could_be = (truth == guesses).mean(), counts[own, matched].sum() / len(truth)
    if len(classes) >= _ENOUGH and could_be > max(0.4, 2 * right, 2 * np.bincount(rows).max() / len(truth)):
        at = (counts[own, matched] * (classes[own] != guessed[matched])).argmax()
        raise InputError(
            f"{path}: its {what} seem to be in another class order. Rows of class {classes[own[at]]} "
            f"({dataset.names_of(classes[own])[at]}) are taken for class {guessed[matched[at]]}, and "
            f"reordering would take accuracy from {right:.0%} to {could_be:.0%}. "
            "Use the order of `bench data export`."
        )


def _is_upside_down(scores: np.ndarray, truth: np.ndarray) -> bool:
    return (scores.argmin(1) == truth).mean() > max(0.4, 2 * (scores.argmax(1) == truth).mean())
