"""Exporting a dataset, and scoring what other code makes of it."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

import bench
from bench.data import glyphs
from bench.data.splits import fold
from bench.errors import InputError
from tests.manual import invoke

SCORE = "score theirs --dataset glyphs"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noisy_scores(seed=0):
    labels = glyphs.load().labels
    return 3 * np.eye(labels.max() + 1)[labels] + np.random.default_rng(seed).normal(size=(len(labels), 69))


def test_the_export_has_the_rows_the_split_and_each_seeds_fold():
    invoke("data export glyphs --out out --seeds 2")
    data, split, folded = glyphs.load(), np.load("out/split.npz"), np.load("out/fold-1.npz")
    assert np.array_equal(np.load("out/features.npy"), data.features)
    assert np.array_equal(split["test_unseen_rows"], data.test_unseen_rows)
    assert np.array_equal(folded["test_unseen_rows"], fold(data, 1).test_unseen_rows)
    assert {row for part in folded if part.endswith("rows") for row in folded[part]} <= set(data.train_rows)
    with pytest.raises(InputError, match="exists already"):
        invoke("data export glyphs --out out")


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_scores_get_our_metrics_and_paired_tests_but_no_rank():
    data = glyphs.load()
    for seed in range(2):
        np.save(f"{seed}.npy", noisy_scores(seed))
    invoke(f"{SCORE} --scores 0.npy --scores 1.npy")
    bench.run("eszsl", "glyphs", seeds=2, jobs=1, settings={"feature_ridge": 3000, "embedding_ridge": 1})
    found = bench.results()
    values = found.metrics.query("method == 'theirs' and seed == 1").set_index("metric").value
    for metric, rows in (("U", data.test_unseen_rows), ("S", data.test_seen_rows)):
        expected = balanced_accuracy_score(data.labels[rows], noisy_scores(1)[rows].argmax(1))
        assert values[metric] == pytest.approx(100 * expected, abs=0.01)
    assert set(found.summary.query("method == 'theirs'").covers) == {"seeds+rows"}
    assert len(found.differences.query("'theirs' in method_a or 'theirs' in method_b").p.dropna())
    lines = bench.report().read_text(encoding="utf-8").splitlines()
    ours, theirs = (next(line for line in lines if name in line) for name in ("eszsl", "theirs (outside)"))
    assert "★" in ours
    assert "★" not in theirs


def test_scoring_a_seed_again_replaces_it():
    found = []
    for seed in (0, 1, 0):
        np.save("scores.npy", noisy_scores(seed))
        invoke(f"{SCORE} --scores scores.npy")
        found += list(bench.results().metrics.query("metric == 'H'").value)
    assert len(found) == 3
    assert found[0] == found[2] != found[1]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scores: scores.T, "may be transposed"),
        (lambda scores: scores[:, 1:], "but must be"),
        (lambda scores: np.where(scores == scores.max(), np.nan, scores), "NaN"),
        (lambda scores: -scores, "negate them"),
        (lambda scores: np.roll(scores, 1, axis=1), "another class order"),
        (lambda scores: scores[:, glyphs.load().classes], "another class order"),
    ],
)
def test_faulty_scores_are_refused_with_the_cause(spoil, cause, tmp_path):
    np.save("scores.npy", spoil(noisy_scores()))
    with pytest.raises(InputError, match=cause):
        invoke(f"{SCORE} --scores scores.npy")
    assert not list(tmp_path.rglob("*.json"))


def test_generated_rows_train_our_classifier_unless_they_are_mislabelled_or_rescaled():
    data = glyphs.load()
    rows, labels = data.features[data.test_unseen_rows], data.labels[data.test_unseen_rows]
    np.savez("rows.npz", features=rows, labels=labels)
    invoke(f"{SCORE} --generated rows.npz")
    assert bench.results().metrics.set_index("metric").value["T1"] > 90
    others = np.roll(data.unseen_classes, 1)[np.searchsorted(data.unseen_classes, labels)]
    for features, given, cause in [
        (rows, others, "another class order"),
        (rows, labels + 1, "count from 0"),
        (255 * rows + 9, labels, "Undo any scaling"),
    ]:
        np.savez("rows.npz", features=features, labels=given)
        with pytest.raises(InputError, match=cause):
            invoke(f"{SCORE} --generated rows.npz")
