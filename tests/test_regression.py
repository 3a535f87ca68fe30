"""Fresh runs against the published results."""

import pandas as pd

from bench.schema import CELL
from benchmarks.regression import short_list
from tests.conftest import ROOT


def scores(folder):
    metrics = pd.read_csv(folder / "metrics.csv", low_memory=False)
    wanted = (
        "seed == 0 and selection == 'val' and classifier == 'calibrated' and metric in ['T1', 'H', 'AUSUC']"
    )
    return metrics.query(wanted).set_index([*CELL, "metric"]).value


def test_the_published_scores_on_cub_come_out_again(bench, real_data, tmp_path):
    bench.shortcuts = False
    options = "--seeds=1", "--budget=quick", "--device=cpu", "--precision=fp32"
    bench("run", "--study", ROOT / "benchmarks/regression.toml", "--data", real_data / "features", *options)
    fresh, published = scores(tmp_path / "results"), scores(ROOT / "results")
    assert len(fresh) == 6 * 3
    pd.testing.assert_series_equal(fresh, published[fresh.index], atol=1, rtol=0)


def test_the_short_regression_takes_a_method_that_is_not_as_it_was_published():
    runs = pd.read_csv(ROOT / "results/runs.csv")
    usual = set(short_list(runs))
    assert {"eszsl", "vaegan"} <= usual

    earlier = runs.assign(run_id=runs.run_id.mask(runs.method == "lisgan", "from other code"))
    assert set(short_list(earlier)) == usual | {"lisgan"}
    assert set(short_list(runs[runs.method != "lisgan"])) == usual - {"lisgan"}
