"""Which runs the studies ask for, and what they store."""

import json
import shutil
from collections import Counter
from contextlib import nullcontext

import pandas as pd
import pytest
import torch
from scipy.io import savemat

from bench import registry
from bench.data.catalog import Catalog
from bench.errors import DivergedError
from bench.model.training import Training
from bench.protocol import probes
from bench.registry import preset
from bench.results.folder import open_results
from bench.runner.plan import Planner
from bench.studies import built_in
from methods.eszsl import Eszsl
from tests import tiny

BRIEF = ["--set=epochs=1", "--set=epoch_steps=16", "--set=hidden=16", "--set=synthetic=8", "--budget=quick"]


def plan(root=None, names=(), **options):
    chosen = [built_in()[name] for name in names or built_in()]
    return Planner(Catalog(root), registry.methods(), "fp32", **options).plan(chosen)


def datasets(planned, study):
    return {row["data"][0] for row in planned.studies if row["study"] == study}


def test_studies_share_runs_and_the_main_table_comes_first():
    planned = plan()
    assert [each.cell.variant for each in planned.experiments[:11]] == ["default"] * 11
    assert len({each.cell for each in planned.experiments}) == len(planned.experiments)
    asked = Counter(
        (line["method"], line["variant"], line["shots"]) for row in planned.studies for line in row["lines"]
    )
    assert asked["sa-vaegan", "structure_weight=0", 0] == 2
    assert [note.split()[0] for note in planned.notes] == ["sa-gan-table-3", "sa-gan-table-4"]


def test_a_study_of_cub_alone_runs_there_or_on_the_first_dataset_or_where_it_is_told(toy):
    folder, study = toy.write(), "sa-gan-table-7"
    assert datasets(plan(toy.root, with_glyphs=True), study) == {"Toy"}
    for name in ("Ants", "cub"):
        shutil.copytree(folder, toy.root / name)
    everything = plan(toy.root, with_glyphs=True)
    assert datasets(everything, study) == {"cub"}
    assert datasets(everything, "main") == {"Ants", "cub", "Toy", "glyphs"}
    assert datasets(plan(toy.root, datasets=["toy", "ants"]), study) == {"Toy", "Ants"}


def test_a_count_that_the_classes_are_too_small_for_is_marked(toy):
    toy.write()
    planned = plan(toy.root, ["sa-gan-figure-4"], methods=["vaegan"])
    assert [each.cell.shots for each in planned.experiments] == [1, 2, 5, 10]
    assert "too small" in planned.studies[0]["lines"][-1]["note"]


def test_a_change_that_one_method_cannot_take_leaves_that_method_out():
    for changes, method in (({"noise": "64"}, "gdan"), ({"classifier": "softmax"}, "eszsl")):
        planned = plan(names=["main"], changes=changes)
        assert method not in {each.cell.method for each in planned.experiments}
        assert any(note.startswith(f"Leaving out {method}") for note in planned.notes)


def test_4_and_4_point_0_are_one_setting():
    whole, decimal = (plan(names=["main"], changes={"embedding_length": each}) for each in ("4", "4.0"))
    assert [each.version for each in whole.experiments] == [each.version for each in decimal.experiments]


def test_the_papers_own_values_are_in_the_sweeps():
    paper = preset(registry.methods()["sa-vaegan"], "paper", "CUB")
    for name in ("sa-gan-figure-6", "sa-gan-figure-8"):
        assert all(getattr(paper, key) in values for key, values in built_in()[name].sweep.items())


def test_tables_iii_and_iv_and_the_probes_with_data_that_has_them(bench, toy, tmp_path):
    folder = toy.write()
    shutil.copy(folder / "res101.mat", folder / "res101_finetuned.mat")
    (folder / "standard_split").mkdir()
    standard = {key: value for key, value in toy.split.items() if key != "test_seen_loc"}
    savemat(folder / "standard_split" / "att_splits.mat", standard)
    job = ["run", "--data", toy.root, "--seeds", 2, "--method", "sa-vaegan", "--set=mapping_steps=5", *BRIEF]
    job += ["--set=latent=16", "--set=softmax_epochs=2"]
    bench(*job, "--study=main", "--study=sa-gan-table-3", "--study=sa-gan-table-4")
    results = tmp_path / "results"
    metrics = pd.read_csv(results / "metrics.csv")
    assert set(metrics.query("split == 'standard'").metric) == {"T1"}
    assert set(metrics.features) == {"res101", "res101_finetuned"}

    trainings = {path: path.stat().st_mtime_ns for path in results.glob("models/*/*.safetensors")}
    assert "4 finished, 3 to do" in bench(*job, "--study=sa-gan-figure-5", "--study=sa-gan-figure-7")
    assert trainings == {path: path.stat().st_mtime_ns for path in results.glob("models/*/*.safetensors")}
    sweep = pd.read_csv(results / "probes.csv").query("study == 'sa-gan-figure-5'")
    assert len(sweep) == 2 * 6 * 4
    points = pd.read_csv(results / "points.csv").groupby(["group", "source"])["class"].nunique().to_dict()
    assert points == {("seen", "real"): 9, ("unseen", "real"): 3, ("unseen", "synthetic"): 3}

    bench("report")
    text = "".join(path.read_text(encoding="utf-8") for path in (tmp_path / "reports").glob("*.md"))
    for scores in (metrics.query("split == 'standard'"), metrics.query("features != 'res101'")):
        top1 = scores.query("selection == 'val' and classifier == 'native' and metric == 'T1'").value.mean()
        assert f"{top1:.1f} ±" in text


def test_a_users_study_forgets_the_rows_that_its_file_no_longer_has(bench, toy, tmp_path):
    toy.write()
    source = 'title = "R"\noutput = "sweep"\nrows = [{label = "A", method = "eszsl"}]\nsweep.feature_ridge = '
    for values in ([1, 2], [2, 3]):
        (tmp_path / "ridge.toml").write_text(source + str(values))
        output = bench("run", "--data", toy.root, "--study", "ridge.toml", "--seeds", 1)
    assert "6 finished, 6 to do" in output
    assert list(pd.read_csv(tmp_path / "results" / "studies.csv").x) == [2, 3]
    (tmp_path / "ridge.toml").write_text(source + "[3]")
    bench("run", "--data", toy.root, "--study", "ridge.toml", "--seeds", 1, "--stage", "tune")
    assert list(open_results(tmp_path / "results").files.studies.x) == ["2", "3"]


@pytest.mark.parametrize("value", [torch.tensor(2.0), float("nan")])
def test_a_diagnostic_is_a_finite_number_or_a_failure(value, toy):
    method = type("Measured", (Eszsl,), {"diagnose": lambda self, data: {"a": value}})
    settings, dataset = Eszsl.defaults.changed({"feature_ridge": 1, "embedding_ridge": 1}), toy.load()
    tuned = tiny.validated(method, settings, dataset).scores
    with pytest.raises(DivergedError) if value != value else nullcontext():
        lines = probes.measure(
            {"kind": "diagnostics"}, Training(method, settings, dataset, 0, tiny.FAST), None, tuned
        )
        assert json.dumps(lines) == '[{"metric": "a", "value": 2.0}]'


@pytest.mark.parametrize(("mapping", "moved"), [(False, False), (True, True)])
def test_the_mapping_is_what_moves_distances(mapping, moved):
    change = tiny.fitted("sa-wgan", mapping=mapping)[0].diagnose(tiny.training_set())
    assert (change["L2"] > 0) == moved
    assert change["Wasserstein"] <= change["L2"] + 1e-6
