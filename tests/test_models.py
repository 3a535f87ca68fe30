"""The Python interface, saved models, and files stored by earlier releases."""

import io
import json
import shutil
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import bench as zsl
from bench import conformance
from bench.results.export import refresh
from methods.cvae import Cvae
from tests.manual import example

STORED = Path(__file__).parent / "stored"


def test_the_manuals_examples_run_and_agree_with_bench_run(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example("models.md", "python"), names)
    bench("run", "--method", "cvae", "--seeds", 1)
    metrics = pd.read_csv("results/metrics.csv").query("selection == 'val' and classifier == 'calibrated'")
    for metric in ("U", "S", "H", "AUSUC"):
        assert names["scores"][metric] == pytest.approx(metrics.set_index("metric").value[metric], abs=0.1)

    glyphs, trainings = names["glyphs"], set(Path("results/models").iterdir())
    rows, unseen = glyphs.test_unseen_rows, glyphs.unseen_classes
    np.save("rows.npy", glyphs.features[rows])
    table = pd.DataFrame(glyphs.embeddings[unseen], index=glyphs.names_of(unseen)).add_prefix("part")
    table[::-1].to_csv("new-classes.csv", index_label="class")
    save, *predictions = (line.split("#")[0].split()[1:] for line in example("models.md", "sh").splitlines())
    bench(*save)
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


def test_a_model_of_format_1_gives_the_scores_that_it_gave(toy):
    scores = zsl.load(STORED / "models-1" / "sa-vaegan-first", precision="fp32").scores(toy.features[::20])
    np.testing.assert_allclose(
        scores, np.loadtxt(STORED / "models-1" / "sa-vaegan-first" / "scores.txt"), atol=1e-3
    )


def test_results_of_format_1_give_the_rows_that_they_gave(tmp_path):
    folder = shutil.copytree(STORED / "results-1", tmp_path / "results")
    refresh(folder)
    for path in (STORED / "results-1").glob("*.csv"):
        before = pd.read_csv(path)
        pd.testing.assert_frame_equal(pd.read_csv(folder / path.name)[before.columns], before)
