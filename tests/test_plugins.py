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
def test_a_broken_plugin_is_an_error_that_names_it(fault, tmp_path):
    (tmp_path / "bad.py").write_text(fault)
    with pytest.raises(InputError, match=r"bad\.py (failed to load|adds no method)"):
        registry.methods(tmp_path / "bad.py")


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
    assert "absent:Lost failed to load" in bench(*job, status=2)
    (info / "entry_points.txt").write_text("[zslbench.methods]\noutside = outside:Mine\n")
    bench(*job)
    (tmp_path / "beside.py").write_text("SCALE = 22\n")
    assert "0 finished" in bench(*job, "--dry-run")


SIGNED = """
import importlib, json
from pathlib import Path
from methods.eszsl import Eszsl
{top}

class Signed(Eszsl):
    name = "{name}"
    grid = {{"feature_ridge": [1], "embedding_ridge": [1]}}

    def classify(self, features, task):
        {inside}
        return sign * super().classify(features, task)
"""


def top1(tmp_path):
    metrics = pd.read_csv(tmp_path / "results" / "metrics.csv").query("metric == 'T1' and selection == 'val'")
    return metrics.groupby("method").value.mean()


def test_plugins_keep_their_own_helpers(bench, toy, tmp_path):
    toy.write()
    for name, sign in (("a", 1), ("b", -1), ("c", 1)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "utils.py").write_text(f"sign = {sign}")
        top, inside = ("", "from utils import sign") if name == "c" else ("from utils import sign", "")
        (tmp_path / name / "m.py").write_text(SIGNED.format(name=name, top=top, inside=inside))
    both = [f"--{key}" for name in "abc" for key in (f"plugin={name}/m.py", f"method={name}")]
    bench("run", "--data", toy.root, "--seeds", 1, "--jobs", 1, *both)
    assert top1(tmp_path).b < 33 < top1(tmp_path).a == top1(tmp_path).c


READ = 'sign = json.loads(Path(__file__).with_name("sign.json").read_text())'
EDITS = {  # what the plugin does as it loads and as it runs; the file, and its text
    "early": (READ, "", "sign.json", "{}"),
    "late": ("", READ.replace("sign.json", "late.json"), "late.json", "{}"),
    "presets": (
        "from table import presets\nsign = presets['sign']",
        "",
        "table.py",
        "presets = {{'sign': {}}}",
    ),
    "dynamic": ("", "sign = importlib.import_module('hid' + 'den').sign", "hidden.py", "sign = {}"),
}


def test_an_edit_to_anything_that_a_plugin_reads_reruns_it(bench, toy, tmp_path):
    toy.write()
    job = ["run", "--data", toy.root, "--seeds", 1]
    for name, (top, inside, *_) in EDITS.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "m.py").write_text(SIGNED.format(name=name, top=top, inside=inside))
        job += [f"--plugin={name}/m.py", f"--method={name}"]
    for sign, to_do in ((1, 8), (-1, 8), (1, 0)):
        for name, (*_, file, text) in EDITS.items():
            (tmp_path / name / file).write_text(text.format(sign))
        assert f" {to_do} to do" in bench(*job)
        assert list(top1(tmp_path) > 33) == [sign > 0] * 4
