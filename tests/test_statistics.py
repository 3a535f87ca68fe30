"""Intervals and paired tests: worked by hand, and by simulation of seeds and test rows."""

import numpy as np
import pytest
from scipy import stats

from bench.protocol.metrics import influences, metrics
from bench.protocol.predictions import Predictions
from bench.results.statistics import Estimate, Sample, describe
from tests.simulated import EASE, LABELS, coverage, false_claims, run, sample


def test_an_interval_over_seeds_alone_is_students():
    # s = 2, so 4.303 * 2 / sqrt(3) = 4.97; s = sqrt(2), so 12.706 * sqrt(2) / sqrt(2).
    assert Estimate.of([48, 50, 52]).margin == pytest.approx(4.968, abs=1e-3)
    assert Estimate.of([49, 51]).format() == "50.0 ± 12.7"
    assert Estimate.of([50]).format() == "50.0"


def test_nothing_is_rounded_to_minus_zero_or_to_no_margin():
    assert Estimate.of([-0.01]).format(sign="+") == "+0.0"
    assert Estimate.of([50, 50.001]).format() == "50.0 ± 0.1"


def test_a_difference_over_seeds_alone_is_the_paired_t_test():
    random = np.random.default_rng(0)
    for _ in range(20):
        a, b = random.normal(0, 1, 6), random.normal(1, 1, 5)
        gap, expected = Sample(dict(enumerate(a))) - Sample(dict(enumerate(b))), stats.ttest_rel(a[:5], b)
        assert gap.p() == pytest.approx(expected.pvalue, rel=1e-3)
        assert gap.p(3) == pytest.approx(min(1, 3 * expected.pvalue), rel=1e-3)
        low, high = expected.confidence_interval(1 - 0.05 / 3)
        assert gap.estimate(3).margin == pytest.approx((high - low) / 2)


def test_one_seed_has_the_binomial_interval_of_its_rows_and_says_so():
    # Two classes of 50 rows, with 40 and 25 right.
    labels = np.repeat([0, 1], 50)
    guesses = np.where(np.arange(100) % 50 < np.where(labels, 25, 40), labels, 1 - labels)
    parts = influences(Predictions(labels, labels >= 0, guesses))["T1"]
    estimate = Sample({0: 65.0}, {0: parts}).estimate()
    assert estimate.margin == pytest.approx(1.96 * 50 * np.sqrt((0.8 * 0.2 + 0.5 * 0.5) / 49), rel=1e-3)
    assert estimate.covers == "rows"
    assert "test rows only" in describe([estimate])


def test_seeds_that_agree_exactly_still_have_an_interval():
    parts = np.random.default_rng(0).normal(size=100)
    assert Sample(dict.fromkeys(range(5), 50.0), dict.fromkeys(range(5), parts)).estimate().margin == (
        pytest.approx(1.96 * np.linalg.norm(parts), rel=1e-3)
    )


@pytest.mark.parametrize("metric", ["U", "S", "H", "AUSUC"])
def test_influences_give_the_spread_over_fresh_rows(metric):
    random = np.random.default_rng(0)
    runs = [run(EASE[LABELS] + random.normal(size=len(LABELS))) for _ in range(600)]
    spread = np.std([metrics(each, with_area=True)[metric] for each in runs])
    assert np.mean([np.linalg.norm(influences(each)[metric]) for each in runs[:100]]) == pytest.approx(
        spread, rel=0.1
    )


@pytest.mark.parametrize(("seeds", "between", "own"), [(5, 0, 0), (5, 0.1, 0.3), (3, 0.3, 0.3), (1, 0, 0.3)])
def test_a_95_percent_interval_covers_about_95_percent(seeds, between, own):
    assert 0.925 <= coverage(seeds, between, own, 400) <= 0.99


@pytest.mark.parametrize("between", [0, 0.15])
def test_equal_settings_are_told_apart_in_at_most_5_percent_of_tables(between):
    assert false_claims(3, between, 0.3, 500) <= 0.05 + 0.015  # what 500 tables leave to chance


def test_pairing_finds_a_gain_that_separate_intervals_would_hide():
    random = np.random.default_rng(3)
    difficulty = random.normal(size=len(LABELS))
    worse, better = (sample(random, difficulty + gain, "H", 5, 0.02, 0.3) for gain in (0, 0.22))
    gap = (better - worse).estimate()
    assert gap.excludes_zero
    assert gap.mean < better.estimate().margin + worse.estimate().margin
