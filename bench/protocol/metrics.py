"""Mean per-class top-1 accuracies in percent, the seen-unseen curve, and each row's part in their error."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bench.protocol.predictions import Predictions

_PLATEAU = 0.5  # points of H


def _weights(labels: np.ndarray) -> np.ndarray:
    """Each row's share of 100, with every class counting equally."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return 100 / (len(counts) * counts[index])


def accuracy(predicted: np.ndarray, labels: np.ndarray) -> float:
    return float(_weights(labels)[predicted == labels].sum())


def harmonic_mean(unseen: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return 2 * unseen * seen / np.maximum(unseen + seen, 1e-12)


@dataclass(frozen=True)
class SeenUnseenCurve:
    """U and S as a bias is taken from the seen classes' scores. Entry i holds once it passes i margins."""

    margins: np.ndarray
    unseen: np.ndarray
    seen: np.ndarray

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        """Exact: a row's prediction changes once, at its margin."""
        assert predictions.margin is not None
        labels = predictions.labels
        margins, index = np.unique(predictions.margin.astype(float), return_inverse=True)
        weights = np.empty(len(labels))
        for group in (predictions.is_unseen, ~predictions.is_unseen):
            weights[group] = _weights(labels[group])
        gained = np.bincount(index, weights * (predictions.unseen == labels))
        lost = np.bincount(index, weights * (predictions.seen == labels))
        return cls(margins, np.append(0, gained.cumsum()), np.append(lost[::-1].cumsum()[::-1], 0))

    def at(self, bias: float) -> dict[str, float]:
        index = np.searchsorted(self.margins, bias)
        unseen, seen = self.unseen[index], self.seen[index]
        return {"U": float(unseen), "S": float(seen), "H": float(harmonic_mean(unseen, seen))}

    def area(self) -> float:
        """AUSUC, in percent of the whole square."""
        return float(np.diff(self.unseen) @ (self.seen[1:] + self.seen[:-1]) / 200)

    def best_bias(self) -> float:
        """The middle one of the biases whose H is near the best: the peak itself is mostly noise."""
        biases = np.append((self.margins[1:] + self.margins[:-1]) / 2, self.margins[-1])
        scores = harmonic_mean(self.unseen, self.seen)[np.searchsorted(self.margins, biases)]
        near = biases[scores >= scores.max() - _PLATEAU]
        return float(near[len(near) // 2])

    def points(self, count: int = 40) -> list[tuple[float, float]]:
        """(U, S) at about even distances along the curve."""
        travelled = self.unseen - self.seen
        picks = np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], count))
        return [(round(float(self.unseen[i]), 2), round(float(self.seen[i]), 2)) for i in np.unique(picks)]


def metrics(predictions: Predictions, with_area: bool = False) -> dict[str, float]:
    """T1 in conventional ZSL. Otherwise U, S, H and, if asked for, AUSUC."""
    if predictions.margin is None:
        found = {"T1": accuracy(predictions.unseen, predictions.labels)}
    else:
        curve = SeenUnseenCurve.of(predictions)
        found = curve.at(0) | ({"AUSUC": curve.area()} if with_area else {})
    return {name: round(value, 4) for name, value in found.items()}


def influences(predictions: Predictions) -> dict[str, np.ndarray]:
    """For each metric, each row's part in its sampling error. Their squares add up to its variance.

    The parts of two runs on the same rows can be subtracted, which pairs the runs by row.
    """
    labels, is_unseen, margin = predictions.labels, predictions.is_unseen, predictions.margin
    if margin is None:
        return {"T1": _residuals(predictions.unseen == labels, labels, is_unseen)}
    gained, lost = predictions.unseen == labels, predictions.seen == labels
    unseen = _residuals(gained & (margin < 0), labels, is_unseen)
    seen = _residuals(lost & (margin >= 0), labels, ~is_unseen)
    curve = SeenUnseenCurve.of(predictions)
    u, s, _ = curve.at(0).values()
    # AUSUC is the chance that an unseen row and a seen one are both right, with their margins in order.
    index = np.searchsorted(curve.margins, margin)
    seen_above, unseen_below = ((side[index] + side[index + 1]) / 200 for side in (curve.seen, curve.unseen))
    return {
        "U": unseen,
        "S": seen,
        "H": 2 * (s**2 * unseen + u**2 * seen) / max(u + s, 1e-12) ** 2,  # the delta method
        "AUSUC": _residuals(gained * seen_above, labels, is_unseen)
        + _residuals(lost * unseen_below, labels, ~is_unseen),
    }


def _residuals(values: np.ndarray, labels: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For the mean per-class mean of `values` over the rows of `group`. Other rows have no part in it."""
    own, result = values[group].astype(float), np.zeros(len(values))
    _, index, counts = np.unique(labels[group], return_inverse=True, return_counts=True)
    means = np.bincount(index, own) / counts
    # One row shows nothing of its class's spread, so it is held against the mean of all classes.
    centres, bessel = np.where(counts > 1, means, means.mean()), np.sqrt(counts / np.maximum(counts - 1, 1))
    result[group] = _weights(labels[group]) * (own - centres[index]) * bessel[index]
    return result
