"""What a released zslbench stored, or showed in its manual, still works. tests/stored has the samples."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench as zsl
from bench import registry
from bench.report.markdown import page
from bench.report.pages import pages
from bench.results.cells import boards_of
from bench.results.folder import open_results

STORED = Path(__file__).parent / "stored"
MODELS = sorted((STORED / "models-1").iterdir())


@pytest.mark.parametrize("folder", MODELS, ids=lambda folder: folder.name)
def test_a_model_of_format_1_gives_the_scores_that_it_gave(folder, toy):
    model, dataset = zsl.load(folder, device="cpu", precision="fp32"), toy.load()
    rows, expected = toy.features[::20], np.loadtxt(folder / "scores.txt")
    among = model.among({str(label): dataset.embeddings[label] for label in dataset.unseen_classes})
    found = np.hstack([model.scores(rows), among.scores(rows)])[:, : expected.shape[1]]
    np.testing.assert_allclose(found, expected, atol=1e-3 * max(1, expected.std()))


def test_every_method_of_that_release_has_a_sample():
    assert len({folder.name for folder in MODELS} & registry.methods().keys()) == 11


def test_results_of_format_1_keep_every_row_and_stay_apart_from_new_ones(bench, toy, tmp_path):
    folder = shutil.copytree(STORED / "results-1", tmp_path / "results")
    records = {path: path.read_bytes() for path in folder.glob("*/*.json")}
    open_results(folder)
    for path in (STORED / "results-1").glob("*.csv"):
        before = pd.read_csv(path)
        pd.testing.assert_frame_equal(pd.read_csv(folder / path.name)[before.columns], before)

    toy.write()
    old = pd.read_csv(folder / "metrics.csv")
    bench("run", "--data", toy.root, "--method", "eszsl", "--seeds", 1)
    both = pd.read_csv(folder / "metrics.csv")
    assert list(both.query("protocol == 1").value) == list(old.value)
    assert all(path.read_bytes() == content for path, content in records.items())
    results = open_results(folder)
    boards = boards_of(results.cells_of("main"))
    assert [{own.cell.protocol for own in board.cells} for board in boards] == [{2}, {1}]
    assert "budget, first protocol" in page(pages(results, boards)["README.md"])


def test_a_csv_of_format_1_is_kept_if_it_was_edited(tmp_path):
    folder = shutil.copytree(STORED / "results-1", tmp_path / "results")
    (folder / "fingerprint.txt").write_text("0123456789abcdef\n")
    pd.read_csv(folder / "runs.csv").assign(notes="mine").to_csv(folder / "runs.csv", index=False)
    open_results(folder)
    (kept,) = folder.glob("*-edited-*")
    assert set(pd.read_csv(kept).notes) == {"mine"}
