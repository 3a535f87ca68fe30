"""Grids, reports and datasets from Python."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bench
from tests.manual import blocks, example, invoke

RANDOM = np.random.default_rng(0)
NAMES = ["NA", "007", *"abcdefgh"]
LABELS, EMBEDDINGS = np.repeat(NAMES, 10), dict(zip(NAMES, RANDOM.random((10, 4)), strict=True))
FEATURES = np.array([EMBEDDINGS[each] for each in LABELS]) + RANDOM.normal(0, 0.1, (100, 4))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_manuals_grid_runs_and_its_mistakes_add_up_to_its_scores():
    exec(blocks("models.md", "Grids and reports")[0][1], {})
    found = bench.results()
    classes = found.classes.query("method == 'eszsl'")
    means = found.summary.query("method == 'eszsl' and classifier == 'calibrated'").set_index("metric")[
        "mean"
    ]
    assert list(classes.groupby("group").accuracy.mean()) == pytest.approx(list(means[["S", "U"]]), abs=0.02)
    assert f"{classes.accuracy.min():.1f}" in invoke("errors eszsl --count 1")
    gaps = found.classes.pivot(index="class", columns="method", values="accuracy").diff(axis=1).gaussian
    assert f"{gaps.abs().max():.1f}" in invoke("errors eszsl gaussian --count 1")


def test_a_method_in_a_cell_runs_once_and_again_when_it_is_edited():
    method = example("adding-a-method.md", "python")
    run = (
        "import bench, tests.test_notebook as t\n"
        "data = bench.make_dataset('mine', t.FEATURES, t.LABELS, t.EMBEDDINGS, ['a', 'b'])\n"
        "brief = {'epochs': 1, 'hidden': 8, 'synthetic': 8, 'softmax_epochs': 1}\n"
        "bench.run(Mine, data, seeds=1, stage='tune', settings=brief)"
    )
    cells = [method, run, method, run, method.replace("Generator(16,", "Generator(8,"), run]
    notebook = (
        "from IPython.core.interactiveshell import InteractiveShell as Shell\n"
        f"for cell in {cells!r}: Shell.instance().run_cell(cell).raise_error()"
    )
    done = subprocess.run([sys.executable, "-c", notebook], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    plans = [line for line in done.stdout.splitlines() if line.startswith("Plan:")]
    assert ["1 to do" in plan for plan in plans] == [True, False, True]


def test_a_dataset_from_arrays_is_the_same_however_its_classes_are_listed():
    first = bench.make_dataset("mine", FEATURES, LABELS, EMBEDDINGS, ["NA", "b"])
    second = bench.make_dataset("mine", FEATURES, LABELS, pd.DataFrame(EMBEDDINGS).T[::-1], ["b", "NA"])
    assert first.digest == second.digest
    assert first.names_of(first.labels) == list(LABELS)
    assert np.allclose(first.embeddings[first.labels[0]], EMBEDDINGS["NA"])
    assert set(first.names_of(first.unseen_classes)) == {"NA", "b"}


def test_labels_that_count_from_zero_stay_as_they_are():
    labels, embeddings = np.repeat(np.arange(12), 10), np.random.default_rng(0).random((12, 4))
    features = np.random.default_rng(1).normal(embeddings[labels], 0.1)
    dataset = bench.make_dataset("mine", features, labels, embeddings, [2, 10])
    assert np.array_equal(dataset.labels, labels)
    assert list(dataset.unseen_classes) == [2, 10]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"features": FEATURES[1:]}, "100 labels, but 99 rows"),
        ({"features": FEATURES * np.nan}, "NaN"),
        ({"unseen": ["z"]}, "'z'"),
        ({"embeddings": {name: EMBEDDINGS[name] for name in NAMES[:-1]}}, "'h'"),
    ],
)
def test_faulty_arrays_are_refused_with_the_cause(changes, cause):
    given = {"features": FEATURES, "labels": LABELS, "embeddings": EMBEDDINGS, "unseen": ["a", "b"]}
    with pytest.raises(bench.InputError, match=cause):
        bench.make_dataset("mine", **given | changes)
