"""Mean per-class top-1 accuracy in percent, and the seen-unseen curve that a calibration bias traces."""

from dataclasses import dataclass
from typing import Self

import numpy as np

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
    def trace(cls, scores: np.ndarray, labels: np.ndarray, is_unseen: np.ndarray) -> Self:
        """Exact: a row's prediction changes once, at its margin: best seen less best unseen score."""
        seen, unseen = np.flatnonzero(~is_unseen), np.flatnonzero(is_unseen)
        seen_scores, unseen_scores = scores[:, seen], scores[:, unseen]
        gaps = seen_scores.max(1).astype(np.float64) - unseen_scores.max(1)
        margins, index = np.unique(gaps, return_inverse=True)
        weights = np.empty(len(labels))
        for group in (is_unseen[labels], ~is_unseen[labels]):
            weights[group] = _weights(labels[group])
        gained = np.bincount(index, weights * (unseen[unseen_scores.argmax(1)] == labels))
        lost = np.bincount(index, weights * (seen[seen_scores.argmax(1)] == labels))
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
