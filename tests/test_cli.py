"""The commands, run as a user runs them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from bench import cli

ROOT = Path(__file__).parents[1]
FAULTY = """
import os
from bench import Method
from methods.cvae import Cvae

class Raises(Method):
    name = "raises"
    def fit(self, data, trainer):
        raise KeyError("planted")

class Crashes(Method):
    name = "crashes"
    def fit(self, data, trainer):
        os._exit(9)

class Diverges(Cvae):
    name = "diverges"
    def losses(self, batch):
        return {name: loss * float("inf") for name, loss in super().losses(batch).items()}
"""


@pytest.fixture
def bench(tmp_path):
    """Runs the command beside a copy of the methods package, which a test may edit."""
    shutil.copytree(ROOT / "methods", tmp_path / "methods", ignore=shutil.ignore_patterns("__pycache__"))

    def run(*arguments, status=0):
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
        command = [sys.executable, "-m", "bench", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


def test_run_then_report_with_no_data(bench, tmp_path):
    job = ("run", "--method", "cvae", "--method", "ESZSL", "--set", "epochs=1", "--seeds", 2)
    output = bench(*job)
    assert output.count("xlsa17.zip") == 1
    assert "6 to do" in output
    metrics = pd.read_csv(tmp_path / "results" / "metrics.csv")
    assert not metrics.duplicated(["run_id", "selection", "classifier", "metric"]).any()
    assert len(metrics) == 4 * 3 * 9
    assert set(metrics.variant) == {"default", "epochs=1"}
    scores = metrics.query("metric == 'H'").pivot_table("value", ["run_id", "classifier"], "selection")
    assert (scores.oracle >= scores[["val", "last"]].max(axis=1)).all()
    assert metrics.query("method == 'cvae' and metric == 'T1'").groupby("seed").value.sum().nunique() == 2

    assert "0 to do" in bench(*job)
    bench(*job, "--results", "again", "--jobs", 1)
    assert (tmp_path / "again" / "metrics.csv").read_text() == (
        tmp_path / "results" / "metrics.csv"
    ).read_text()
    bench("report")
    assert "eszsl" in (tmp_path / "reports" / "README.md").read_text(encoding="utf-8").lower()


def test_an_edit_reruns_what_it_affects_and_never_mixes(bench, toy, tmp_path):
    toy.write()
    job = ("run", "--data", toy.root, "--method", "eszsl", "--method", "gaussian")
    source, runs = tmp_path / "methods" / "eszsl.py", tmp_path / "results" / "runs.csv"
    assert "Validation scores" in bench(*job, "--stage", "tune")
    assert pd.read_csv(tmp_path / "results" / "metrics.csv").empty
    assert "4 to do" in bench(*job, "--seeds", 2)
    first, original = runs.read_text(), source.read_text()

    source.write_text(original.replace("return features @", "return 2 * features @"))
    assert "2 to do" in bench(*job, "--seeds", 1)
    assert list(pd.read_csv(runs).query("stage == 'final'").groupby("method").size()) == [1, 2]

    source.write_text(original + "# a comment\n")
    assert "0 to do" in bench(*job, "--seeds", 1)
    assert runs.read_text() == first

    toy.features[toy.test_unseen[0]] += 1
    toy.write()
    assert "2 finished, 2 to do" in bench(*job, "--seeds", 1, "--dry-run")


def test_one_failure_is_one_failure(bench, toy, tmp_path):
    toy.write()
    (tmp_path / "methods" / "faulty.py").write_text(FAULTY)
    methods = [f"--method={name}" for name in ("raises", "crashes", "diverges", "eszsl")]
    job = ("run", "--data", toy.root, "--seeds", 1, *methods)
    assert "planted" in bench(*job, status=1)
    statuses = pd.read_csv(tmp_path / "results" / "runs.csv").groupby("method").status.first().to_dict()
    assert statuses == {"crashes": "failed", "diverges": "diverged", "eszsl": "ok", "raises": "failed"}
    assert "2 finished, 6 to do" in bench(*job, "--dry-run")


def test_speed_prints_json_for_methods_that_take_steps(bench):
    (timing,) = json.loads(
        bench("speed", "--method", "cvae", "--method", "eszsl", "--dataset", "glyphs", "--json")
    )
    assert list(timing) == ["method", "step_ms", "reference_step_ms"]


def test_help_imports_nothing_heavy():
    code = "import sys, bench.cli; sys.exit(bool({'torch', 'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("run --method gdn", ["Did you mean gdan", "sa-vaegan"]),
        ("run --dataset glyph", ["glyphs"]),
        ("run --dataset cub", ["xlsa17.zip", "glyphs"]),
        ("run --method gdan --set epoch=3", ["epochs", "cycle_weight"]),
        ("run --method sa-wgan --set distance=l3", ["cosine", "l1"]),
        ("run --set epochs=0", ["at least 1"]),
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


def test_the_manuals_example_method_runs(bench, tmp_path):
    page = (ROOT / "docs" / "adding-a-method.md").read_text(encoding="utf-8")
    (tmp_path / "methods" / "mine.py").write_text(page.split("```python\n")[1].split("```")[0])
    bench("run", "--method", "mine", "--stage", "tune")
    assert pd.read_csv(tmp_path / "results" / "validation.csv").query("metric == 'T1'").value.max() > 50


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
