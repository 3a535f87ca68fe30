"""The Python interface, and saved models."""

import io
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import bench as zsl
from bench import conformance, registry
from bench.engine.scaling import Scaler
from bench.model import saving
from methods.cvae import Cvae
from tests.manual import blocks, example

STORED = Path(__file__).parent / "stored"


@pytest.mark.usefixtures("short_balanced")
def test_the_manuals_examples_run_and_agree_with_bench_run(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, brief = {}, {"epochs": 4, "softmax_epochs": 3, "synthetic": 50}
    options = [f"--set={key}={value}" for key, value in brief.items()]
    exec(blocks("models.md", "One model")[0][1].replace("seed=0", f"seed=0, settings={brief}"), names)
    bench("run", "--method", "cvae", "--seeds", 1, *options)
    metrics = pd.read_csv("results/metrics.csv").query("selection == 'val' and classifier == 'calibrated'")
    for metric in ("U", "S", "H", "AUSUC"):
        assert names["scores"][metric] == pytest.approx(metrics.set_index("metric").value[metric], abs=0.1)

    glyphs, trainings = names["glyphs"], set(Path("results/models").iterdir())
    rows, unseen = glyphs.test_unseen_rows, glyphs.unseen_classes
    np.save("rows.npy", glyphs.features[rows])
    table = pd.DataFrame(glyphs.embeddings[unseen], index=glyphs.names_of(unseen)).add_prefix("part")
    table[::-1].to_csv("new-classes.csv", index_label="class")
    save, *predictions = (line.split("#")[0].split()[1:] for line in example("models.md", "sh").splitlines())
    bench(*save, *options)
    assert set(Path("results/models").iterdir()) == trainings
    among_all, among_new = (list(pd.read_csv(io.StringIO(bench(*line)))["class"]) for line in predictions)
    assert np.mean(np.array(among_all) == names["model"].classify(glyphs.features[rows])) > 0.99
    assert np.mean(np.array(among_new) == glyphs.names_of(glyphs.labels[rows])) > 0.6


def test_a_method_from_a_notebook_is_fitted_and_saved(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", ModuleType("notebook"))
    method, dataset = type("Mine", (Cvae,), {"name": "mine", "__module__": "notebook"}), toy.load()
    conformance.fit_briefly(method, dataset).save(tmp_path / "model")
    assert zsl.load(tmp_path / "model", plugins=[method]).classes == dataset.names_of(dataset.classes)


class Centroids(Cvae):
    def classify(self, features, task):
        rows, labels = task.rows(self)
        means = rows.new_zeros(len(task.embeddings), rows.shape[1]).index_add_(0, labels, rows)
        return features @ (means / labels.bincount()[:, None]).T


@pytest.mark.parametrize(("method", "needed"), [(Cvae, False), (Centroids, True)])
def test_training_rows_are_saved_only_for_a_classifier_that_needs_them(method, needed, toy, tmp_path):
    dataset = toy.load()
    fitted = conformance.fit_briefly(method, dataset)
    fitted.save(tmp_path / "model")
    with safe_open(tmp_path / "model" / "model.safetensors", "pt") as file:
        assert ("task.features" in list(file.keys())) == needed
    loaded = zsl.load(tmp_path / "model", device="cpu", plugins=[method])
    np.testing.assert_allclose(loaded.scores(dataset.features), fitted.scores(dataset.features), atol=1e-2)
    with pytest.raises(zsl.InputError, match="exists already"):
        fitted.save(tmp_path / "model")


@pytest.mark.parametrize(
    ("rows", "cause"), [(np.ones((2, 3)), "width 16"), ([[np.nan] * 16], "NaN"), ([["a"] * 16], "numbers")]
)
def test_bad_rows_are_refused(rows, cause):
    with pytest.raises(zsl.InputError, match=cause):
        zsl.load(STORED / "models-1" / "sa-vaegan-first").classify(rows)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 99}, "later"), ({"method": "mine"}, "plugin"), ({"settings": {"hidden": 3}}, "do not fit")],
)
def test_a_model_that_cannot_be_loaded_says_why(change, cause, tmp_path):
    facts = shutil.copytree(STORED / "models-1" / "sa-vaegan-first", tmp_path / "model") / "model.json"
    facts.write_text(json.dumps(json.loads(facts.read_text()) | change))
    with pytest.raises(zsl.InputError, match=cause):
        zsl.load(facts.parent)


EDITED = """
from methods.cvae import Cvae

class Mine(Cvae):
    name = "mine"

    def {}(self, rows):
        return {} * super().{}(rows)
"""


@pytest.mark.parametrize("part", ["transform", "generate"])
def test_a_model_is_refused_only_if_an_edit_changes_its_answers(part, toy, tmp_path):
    def plugin(name, factor):
        (tmp_path / name).write_text(EDITED.format(part, factor, part))
        return tmp_path / name

    conformance.fit_briefly(registry.methods(plugin("a.py", 1))["mine"], toy.load()).save(tmp_path / "model")
    assert zsl.load(tmp_path / "model", plugins=[plugin("b.py", "(3 - 2)")]).classes
    with pytest.raises(zsl.InputError, match="now gives other scores"):
        zsl.load(tmp_path / "model", plugins=[plugin("c.py", -1)])


def test_a_model_is_refused_if_a_change_to_the_harness_changes_its_scores(toy, tmp_path, monkeypatch):
    zsl.fit("gaussian", toy.load()).save(tmp_path / "model")
    monkeypatch.setattr(saving, "harness_digest", lambda: "later")
    assert zsl.load(tmp_path / "model").classes
    monkeypatch.setattr(Scaler, "features", lambda self, rows: rows)
    with pytest.raises(zsl.InputError, match="now gives other scores"):
        zsl.load(tmp_path / "model")


def test_a_predictor_of_a_split_without_seen_test_rows_is_calibrated_all_the_same(toy):
    assert zsl.fit("gaussian", replace(toy.load(), test_seen_rows=toy.test_seen[:0])).choices.bias != 0


def test_gdan_without_its_generator_generates_nothing(toy):
    changes = {"cvae": False, "discriminator": False, "classifier": "own", "epochs": 1, "pretrain_epochs": 1}
    dataset = toy.load()
    with pytest.raises(zsl.InputError, match="generates no features"):
        zsl.fit("gdan", dataset, budget="quick", settings=changes | {"epoch_steps": 2}).generate(
            dataset.embeddings
        )
