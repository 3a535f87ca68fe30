import pytest

from bench import load_dataset
from bench.runner.runs import Experiment
from bench.runner.timing import Forecast, final_length
from methods.eszsl import Eszsl
from methods.gdan import Gdan


@pytest.fixture
def forecast():
    return Forecast(["short"] * 10 + ["long"] * 9, {"short": 10, "long": 100})


def test_runs_that_keep_to_their_estimates_count_down_to_nothing(forecast):
    left = [forecast.seconds]
    for cell, seconds in [("long", 100)] * 9 + [("short", 10)] * 10:
        forecast.finish(cell, seconds)
        left.append(forecast.seconds)
    assert left == pytest.approx([*range(1000, 100, -100), *range(100, -1, -10)])


def test_one_short_run_does_not_set_the_pace(forecast):
    forecast.finish("short", 0.1)
    assert forecast.seconds == pytest.approx(990, rel=0.1)


def test_a_machine_at_half_the_speed_doubles_what_is_left(forecast):
    for _ in range(9):
        forecast.finish("long", 200)
    assert forecast.seconds == pytest.approx(200, rel=0.1)


def test_failed_runs_leave_the_pace_alone(forecast):
    for _ in range(9):
        forecast.drop("long")
    assert forecast.seconds == 100


def test_a_grid_whose_estimates_all_failed_has_a_time():
    assert Forecast(["broken"] * 6, {"broken": 0}).seconds == 0


@pytest.mark.parametrize("budget", ["paper", "quick"])
def test_a_final_run_is_as_much_longer_as_its_epochs_are(budget):
    experiment = Experiment(Gdan, load_dataset("glyphs"), budget, {"batch": "8"}, "fp32")
    splits = experiment.dataset, experiment.tunings(0)[0].split
    final, tuning = (experiment.settings.steps(len(split.train_rows)) for split in splits)
    assert (final > 1.5 * tuning) == (budget == "paper")
    assert final_length(experiment) == pytest.approx(final / tuning, rel=0.05)


def test_a_closed_form_has_no_epochs_to_lengthen():
    assert final_length(Experiment(Eszsl, load_dataset("glyphs"), None, {}, "fp32")) == 1
