"""The commands, run as a user runs them."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from bench import cli
from bench.data import stand_in
from bench.engine.device import Compute
from bench.registry import methods
from bench.runner.timing import time_method
from tests.conftest import ROOT
from tests.manual import invoke


def test_run_then_report_with_no_data(bench, tmp_path):
    job = ("run", "--method", "cvae", "--method", "ESZSL", "--seeds", 2)
    job += ("--set=epochs=1", "--set=softmax_epochs=3", "--set=synthetic=20")
    output = bench(*job)
    assert output.count("bench data fetch") == 1
    assert "46 to do" in output
    metrics = pd.read_csv(tmp_path / "results" / "metrics.csv")
    assert not metrics.duplicated(["run_id", "selection", "classifier", "metric"]).any()
    assert len(metrics) == 4 * 3 * 9
    assert set(metrics.variant) == {f"{own}softmax_epochs=3,synthetic=20" for own in ("", "epochs=1,")}
    scores = metrics.query("metric == 'H'").pivot_table("value", ["run_id", "classifier"], "selection")
    assert (scores.oracle >= scores[["val", "last"]].max(axis=1)).all()
    assert metrics.query("method == 'cvae' and metric == 'T1'").groupby("seed").value.sum().nunique() == 2

    assert "0 to do" in bench(*job)
    bench(*job, "--results", "again", "--jobs", 2, LOKY_MAX_CPU_COUNT="2")
    assert (tmp_path / "again" / "metrics.csv").read_text() == (
        tmp_path / "results" / "metrics.csv"
    ).read_text()
    bench("report")
    text = (tmp_path / "reports" / "README.md").read_text(encoding="utf-8")
    summary, gaps = (pd.read_csv(tmp_path / "results" / f"{name}.csv") for name in ("summary", "differences"))
    assert len(summary) == 2 * 9
    assert (summary.low < summary["mean"]).all()
    assert set(summary.covers) == {"seeds+rows"}
    h = summary.query("classifier == 'calibrated' and metric == 'H'").set_index("method")
    assert f"{h['mean'].eszsl:.1f} ± {(h.high - h['mean']).eszsl:.1f}" in text
    (gap,) = gaps.query("classifier == 'calibrated' and metric == 'H'").itertuples()
    assert gap.mean == pytest.approx(h["mean"][gap.method_a] - h["mean"][gap.method_b], abs=1e-3)
    assert (gap.p < 0.05) == (gap.low > 0)
    assert "± 0.0" not in text


def test_speed_prints_json_for_methods_that_take_steps(bench):
    (timing,) = json.loads(
        bench("speed", "--method", "cvae", "--method", "eszsl", "--dataset", "glyphs", "--json")
    )
    assert list(timing) == ["method", "step_ms", "reference_step_ms"]


def test_speed_times_a_transductive_method_without_a_dataset():
    assert time_method(methods()["vaegan-d2"], stand_in.load(), Compute(), "quick", repeats=1)["step_ms"] > 0


def test_help_imports_nothing_heavy():
    code = "import sys, bench.cli; sys.exit(bool({'torch', 'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("run --method gdn", ["Did you mean gdan", "sa-vaegan"]),
        ("run --dataset glyph", ["glyphs"]),
        ("run --dataset cub", ["bench data fetch", "glyphs"]),
        ("run --study tabel", ["sa-gan-table-5"]),
        ("run --study absent.toml", ["absent.toml"]),
        ("run --study sa-gan-table-4", ["res101_finetuned.mat"]),
        ("run --study sa-gan-table-5 --method cvae", ["No row"]),
        ("run --shard 3/2", ["I/N"]),
        ("run --plugin absent.py", ["absent.py"]),
        ("predict absent rows.npy", ["model.json"]),
        ("run --method gdan --set epoch=3", ["epochs", "cycle_weight"]),
        ("run --method sa-wgan --set distance=l3", ["cosine", "l1"]),
        ("run --set epochs=0", ["at least 1"]),
        (f"run --set epochs={'9' * 401}", ["at most 1,000,000,000"]),
        ("run --method cvae --set hidden=1000000000 --dry-run", ["weights, and the limit is"]),
        ("run --method cvae --set synthetic=1000000000", ["synthetic rows a class, and the limit is"]),
        ("run --set lr=nan", ["must be a number"]),
        ("run --set lr", ["KEY=VALUE"]),
        ("run --budget fast", ["paper", "quick"]),
        ("run --device tpu", ["cpu"]),
        ("run --data nowhere", ["does not exist"]),
        ("run --method eszsl --set classifier=nearest", ["generates no features"]),
        ("speed --method nope", ["gdan"]),
        ("report", ["results"]),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(arguments, named, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["bench", *arguments.split()])
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert stop.value.code == 2
    message = capsys.readouterr().err
    assert all(name in message for name in named)
    assert not list(tmp_path.iterdir())


def test_the_manuals_command_shows_the_gdan_leak(real_data):
    page = (ROOT / "docs" / "protocol.md").read_text(encoding="utf-8")
    command = [
        sys.executable,
        "-c",
        page.split("<<'END'\n")[1].split("END")[0],
        "res50.mat",
        "att_splits.mat",
    ]
    leaky, clean = subprocess.check_output(
        command, cwd=real_data / "features" / "FLO", text=True
    ).splitlines()
    assert leaky.endswith(f"S = {100 * 62 / 82:.1f}")
    assert leaky in page
    assert "holds 0 test rows" in clean


def test_a_first_run_in_a_clone_trains_and_leaves_the_published_results_alone(bench, tmp_path):
    for folder in ("results", "reports"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("local", "models"))
    published = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert "(0 finished, 21 to do)" in bench("run", "--method", "eszsl", "--seeds", 1)
    bench("report")
    assert set(pd.read_csv(tmp_path / "results" / "local" / "runs.csv").method) == {"eszsl"}
    assert "eszsl" in (tmp_path / "reports" / "local" / "README.md").read_text(encoding="utf-8")
    assert all(path.read_bytes() == content for path, content in published.items())


def test_the_list_of_settings_gives_a_datasets_values_and_each_meaning():
    text = invoke("list " + " ".join(f"--method {name}" for name in methods()) + " --dataset SUN")
    lines = [line.split(None, 3) for line in text.splitlines() if line]
    assert [line for line in lines if len(line) < 4] == []
    assert ["pretrain_epochs", "320", "6", "Epochs of the CVAE alone."] in lines
