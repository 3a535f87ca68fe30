"""Methods from outside the project."""

import shlex
import shutil
import sys

import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

from bench import registry
from bench.errors import InputError
from tests.manual import example

NAMED = 'from methods.eszsl import Eszsl\n\nclass Mine(Eszsl):\n    name = "{}"\n'
MISSPELT = NAMED.format("bad") + '    presets = {"quick": {"default": {"epoch": 3}}}\n'


@pytest.fixture(autouse=True)
def fresh(monkeypatch, bench):
    bench.shortcuts = False  # a forked worker would inherit the plugins that it should load
    monkeypatch.setattr(sys, "path", list(sys.path))
    registry.methods.cache_clear()
    yield
    registry.methods.cache_clear()


def test_the_manuals_plugin_conforms_and_runs(bench, tmp_path):
    bench.shortcuts = True
    (tmp_path / "mine.py").write_text(example("adding-a-method.md", "python"))
    for line in example("adding-a-method.md", "sh").splitlines():
        words = shlex.split(line, comments=True)[1:]
        bench(*words, *["--seeds=1", "--set=softmax_epochs=3", "--set=synthetic=50"] * ("run" in words))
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


def test_a_file_that_a_compiled_library_reads_counts_too(bench, toy, tmp_path):
    toy.write()
    inside = 'sign = load_file(Path(__file__).with_name("sign.safetensors"))["sign"]'
    source = SIGNED.format(name="signed", top="from safetensors.torch import load_file", inside=inside)
    (tmp_path / "m.py").write_text(source)
    for sign in (1, -1):
        save_file({"sign": torch.tensor(sign)}, tmp_path / "sign.safetensors")
        bench("run", "--data", toy.root, "--seeds=1", "--plugin=m.py", "--method=signed")
        assert (top1(tmp_path).signed > 33) == (sign > 0)


def test_merged_folders_never_average_two_versions_of_a_file(bench, toy, tmp_path):
    toy.write()
    (tmp_path / "m.py").write_text(SIGNED.format(name="signed", top="", inside=READ))
    job = ("run", "--data", toy.root, "--plugin=m.py", "--method=signed")
    for seed, (folder, sign) in enumerate([("results", "1"), ("other", "-1")]):
        (tmp_path / "sign.json").write_text(sign)
        bench(*job, "--seeds=1", f"--first-seed={seed}", f"--results={folder}")
    for part in ("records", "predictions", "cells"):
        shutil.copytree(tmp_path / "other" / part, tmp_path / "results" / part, dirs_exist_ok=True)
    (tmp_path / "sign.json").write_text("1")
    assert "2 finished, 2 to do" in bench(*job, "--seeds=2")
    assert pd.read_csv(tmp_path / "results" / "metrics.csv").query("metric == 'T1'").value.min() > 33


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
