import numpy as np
import pytest
from scipy import stats

from bench.report.drawing.canvas import BUILT_IN, look_of, looks
from bench.report.drawing.tradeoffs import mean_curve
from bench.results.statistics import Estimate, differ


def test_interval_is_students():
    # s = 2, so 4.303 * 2 / sqrt(3) = 4.97; s = sqrt(2), so 12.706 * sqrt(2) / sqrt(2).
    assert Estimate.of([48, 50, 52]).margin == pytest.approx(4.968, abs=1e-3)
    assert Estimate.of([49, 51]).format() == "50.0 ± 12.7"


def test_one_seed_has_no_interval_and_allows_no_test():
    assert Estimate.of([50]).format() == "50.0"
    assert differ(Estimate.of([90]), Estimate.of([10, 11, 12])) is None


def test_a_tiny_loss_is_not_minus_zero():
    assert Estimate.of([-0.01]).format(sign="+") == "+0.0"


def test_constant_scores_differ_unless_equal():
    assert differ(Estimate.of([50.1] * 3), Estimate.of([50.2] * 3)) is True
    assert differ(Estimate.of([50.1] * 3), Estimate.of([50.1] * 7)) is False
    assert differ(Estimate.of([54] * 3), Estimate.of([48, 50, 52])) is False
    assert differ(Estimate.of([55] * 3), Estimate.of([48, 50, 52])) is True


def test_verdicts_are_welchs():
    random = np.random.default_rng(0)
    for _ in range(100):
        a, b = random.normal(0, 1, 6), random.normal(5, 3, 3)
        expected = stats.ttest_ind(a, b, equal_var=False).pvalue < 0.05
        assert differ(Estimate.of(a), Estimate.of(b)) == expected


def test_mean_curve_lies_between_curves_that_end_apart():
    mean, inner, outer = mean_curve([np.array([[0, 49.0], [49, 0]]), np.array([[51.0, 0], [0, 51]])])
    assert mean.sum(axis=1) == pytest.approx(50, abs=0.05)
    assert inner.sum(axis=1) == pytest.approx(50 - 12.7, abs=0.05)
    assert outer.sum(axis=1) == pytest.approx(50 + 12.7, abs=0.05)


def test_a_methods_look_does_not_depend_on_its_company():
    methods = [*BUILT_IN, "plugin"]
    together = looks(methods)
    assert together == [looks([method])[0] for method in methods]
    assert len({look.colour for look in together}) == 12


def test_lines_of_one_colour_differ_otherwise():
    variants = looks(["gdan"] * 20)
    assert {look.colour for look in variants} == {look_of("gdan").colour}
    assert len(set(variants)) == 20
    assert len(set(looks(f"m{index}" for index in range(40)))) == 40
