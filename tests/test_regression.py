"""Fresh runs on the real CUB against the published results."""

import pandas as pd

from bench.schema import CELL
from benchmarks.copy_tuning import copy_tuning
from tests.conftest import ROOT


def scores(folder):
    metrics = pd.read_csv(folder / "metrics.csv", low_memory=False)
    wanted = (
        "seed == 0 and selection == 'val' and classifier == 'calibrated' and metric in ['T1', 'H', 'AUSUC']"
    )
    return metrics.query(wanted).set_index([*CELL, "metric"]).value


def test_the_published_scores_on_cub_come_out_again(bench, real_data, tmp_path):
    bench.shortcuts = False
    copy_tuning(tmp_path / "results")
    options = "--seeds=1", "--budget=quick", "--device=cpu", "--precision=fp32"
    bench("run", "--study", ROOT / "benchmarks/regression.toml", "--data", real_data / "features", *options)
    fresh, published = scores(tmp_path / "results"), scores(ROOT / "results")
    assert len(fresh) == 6 * 3
    pd.testing.assert_series_equal(fresh, published[fresh.index], atol=1, rtol=0)
