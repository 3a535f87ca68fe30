from pathlib import Path

import numpy as np
import pytest

from bench.report.drawing.bands import Bands, Panel
from bench.report.drawing.canvas import BUILT_IN, Series, look_of, looks
from bench.report.drawing.points import Costs
from bench.report.drawing.saving import fonts_for
from bench.report.drawing.tradeoffs import mean_curve
from bench.results.statistics import Estimate


def test_mean_curve_lies_between_curves_that_end_apart():
    mean, inner, outer = mean_curve([np.array([[0, 49.0], [49, 0]]), np.array([[51.0, 0], [0, 51]])])
    assert mean.sum(axis=1) == pytest.approx(50, abs=0.05)
    assert inner.sum(axis=1) == pytest.approx(50 - 12.7, abs=0.05)
    assert outer.sum(axis=1) == pytest.approx(50 + 12.7, abs=0.05)


def test_a_methods_look_does_not_depend_on_its_company():
    methods = [*BUILT_IN, "plugin"]
    together = looks(methods)
    assert together == [looks([method])[0] for method in methods]
    assert len(set(together)) == len(methods)


def test_lines_of_one_colour_differ_otherwise():
    variants = looks(["gdan"] * 20)
    assert {look.colour for look in variants} == {look_of("gdan").colour}
    assert len(set(variants)) == 20
    assert len(set(looks(f"m{index}" for index in range(40)))) == 40


@pytest.mark.skipif(not Path("/usr/share/fonts/truetype/wqy").is_dir(), reason="needs a Chinese font")
def test_a_label_in_another_script_gets_a_font_that_has_it():
    families, missing = fonts_for(set("a鸟"))
    assert len(families) > 1
    assert not missing
    assert fonts_for(set("aβж")) == (families[:1], "")


@pytest.mark.parametrize("seconds", [(4168, 6756), (0.3, 0.3), (2, 70), (0, 900)])
def test_a_time_axis_has_enough_labels_to_be_read(seconds):
    series = [Series(name, look_of(name), [Estimate(50, 1, 3)]) for name in ("gdan", "cvae")]
    (axes,) = Costs("H", series, seconds).draw().axes
    low, high = axes.get_xlim()
    assert 2 <= sum(low <= tick <= high for tick in axes.get_xticks()) <= 7


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("logarithmic", [True, False])
@pytest.mark.parametrize("finished", [0, 1, 2])
def test_a_sweep_with_one_finished_value_has_room_for_the_others(finished, logarithmic):
    x, estimates = [0.01, 1, 100], [None] * 3
    estimates[finished] = Estimate(50, 1, 3)
    series = [Series("A", look_of("gdan"), estimates)]
    ticks = list(map(str, x))
    panel = Panel("weight", "H", x, series, ticks, logarithmic, usual=x[finished])
    (axes,) = Bands([panel], 1).draw().axes
    low, high = axes.get_xlim()
    assert low < x[0]
    assert high > x[-1]
