"""Simulated seeds and test rows, whose true scores are known. For docs/protocol.md's figures:

python -m tests.simulated
"""

import numpy as np
from scipy import stats
from scipy.special import ndtr

from bench.protocol.metrics import influences, metrics
from bench.protocol.predictions import Predictions
from bench.results.statistics import Sample

SIZES = np.array([12, 20, 35, 60, 15, 25, 40, 18])
LABELS = np.repeat(np.arange(len(SIZES)), SIZES)
EASE = np.linspace(-0.3, 1.0, len(SIZES))[[3, 0, 7, 5, 2, 6, 1, 4]]


def run(skill, labels=LABELS):
    """A classifier that is right where `skill` is positive, and mistakes the kind of class elsewhere."""
    is_unseen = labels >= 4
    unseen, seen = np.where(is_unseen & (skill > -0.5), labels, -1), np.where(is_unseen, -1, labels)
    return Predictions(labels, is_unseen, unseen, seen, np.where(is_unseen, -skill, skill).astype("f4"))


def sample(random, difficulty, metric, seeds, between, own):
    """Rows keep their difficulty. A seed moves all of them by `between`, and each by `own`."""
    shifts = between * random.normal(size=(seeds, 1)) + own * random.normal(size=(seeds, len(LABELS)))
    runs = dict(enumerate(run(EASE[LABELS] + difficulty + shift) for shift in shifts))
    values = {seed: metrics(each, with_area=True)[metric] for seed, each in runs.items()}
    return Sample(values, {seed: influences(each)[metric] for seed, each in runs.items()})


def coverage(seeds, between, own, repeats):
    """The share of H's intervals that hold the true H."""
    random = np.random.default_rng(1)
    shifts = between * stats.norm.ppf((np.arange(200) + 0.5) / 200)[:, None]
    chances = 100 * ndtr((EASE + shifts) / np.hypot(1, own))
    truth = np.mean(stats.hmean([chances[:, :4].mean(1), chances[:, 4:].mean(1)]))
    samples = (
        sample(random, random.normal(size=len(LABELS)), "H", seeds, between, own) for _ in range(repeats)
    )
    return np.mean([abs(each.mean - truth) <= each.margin for each in map(Sample.estimate, samples)])


def false_claims(seeds, between, own, repeats):
    """The share of tables of three equal settings in which any two are told apart."""
    random, wrong = np.random.default_rng(2), 0
    for _ in range(repeats):
        difficulty = random.normal(size=len(LABELS))
        # Each setting also has rows that suit it, whatever the seed.
        quirks = 0.3 * random.normal(size=(3, len(LABELS)))
        a, b, c = (sample(random, difficulty + each, "H", seeds, between, own) for each in quirks)
        wrong += any(gap.estimate(3).excludes_zero for gap in (a - b, a - c, b - c))
    return wrong / repeats


if __name__ == "__main__":
    for case in [(seeds, between, 0.3) for seeds in (2, 3, 5, 10) for between in (0, 0.1, 0.3)]:
        shares = coverage(*case, 3000), false_claims(*case, 3000)
        print(
            "{} seeds, {} between them: covers {:.1%}, false claims {:.1%}".format(*case[:2], *shares),
            flush=True,
        )
