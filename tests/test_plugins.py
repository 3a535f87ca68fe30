"""Methods from outside the project."""

import shlex
import sys

import pandas as pd
import pytest

from bench import registry
from bench.errors import InputError
from tests.manual import example

NAMED = 'from methods.eszsl import Eszsl\n\nclass Mine(Eszsl):\n    name = "{}"\n'
MISSPELT = NAMED.format("bad") + '    presets = {"quick": {"default": {"epoch": 3}}}\n'


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    registry.methods.cache_clear()
    yield
    registry.methods.cache_clear()


def test_the_manuals_plugin_conforms_and_runs(bench, tmp_path):
    (tmp_path / "mine.py").write_text(example("adding-a-method.md", "python"))
    for line in example("adding-a-method.md", "sh").splitlines():
        bench(*shlex.split(line, comments=True)[1:])
    assert pd.read_csv(tmp_path / "results" / "metrics.csv").query("metric == 'T1'").value.max() > 50


@pytest.mark.parametrize(
    "fault", ["def (", "import absent_package", "raise SystemExit(3)", "x = 1", MISSPELT]
)
def test_a_broken_plugin_is_reported_and_stops_no_other(fault, tmp_path, caplog):
    (tmp_path / "bad.py").write_text(fault)
    (tmp_path / "good.py").write_text(NAMED.format("good"))
    assert {"good", "gdan"} <= set(registry.methods(tmp_path / "bad.py", tmp_path / "good.py"))
    assert "bad.py" in caplog.text
    assert "good.py" not in caplog.text


def test_a_duplicate_name_is_refused(tmp_path):
    (tmp_path / "twin.py").write_text(NAMED.format("GDAN"))
    with pytest.raises(InputError, match=r"methods.gdan and .*twin.py both define"):
        registry.methods(tmp_path / "twin.py")


def test_an_entry_point_runs_in_workers_and_its_helper_is_part_of_its_identity(bench, toy, tmp_path):
    toy.write()
    (tmp_path / "outside.py").write_text("def later():\n    import beside\n" + NAMED.format("outside"))
    (tmp_path / "beside.py").write_text("SCALE = 1\n")
    (info := tmp_path / "outside-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: outside\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[zslbench.methods]\noutside = outside:Mine\nlost = absent:Lost\n")
    job = ("run", "--data", toy.root, "--method", "outside", "--seeds", 1)
    assert "Skipping the plugin absent:Lost" in bench(*job)
    (tmp_path / "beside.py").write_text("SCALE = 22\n")
    assert "0 finished" in bench(*job, "--dry-run")
