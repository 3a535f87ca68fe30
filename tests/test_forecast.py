import pytest

from bench.runner.timing import Forecast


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
