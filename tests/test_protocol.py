"""Metrics, folds, tuning and the selection rules."""

import numpy as np
import pytest

from bench import registry
from bench.data import glyphs
from bench.data.splits import few_shot, fold, most_shots
from bench.engine.device import Compute
from bench.errors import InputError
from bench.model.training import Training
from bench.protocol import final
from bench.protocol.choice import best, leader, objective, role
from bench.protocol.metrics import SeenUnseenCurve, accuracy, metrics
from bench.protocol.predictions import GZSL, ZSL, Predictions, packed, rows_of, unpacked
from bench.protocol.scorer import Scorer
from bench.protocol.search import Search
from bench.protocol.tuning import SHORT_LIST, candidates, counts, options
from bench.registry import preset
from tests.tiny import validated

ESZSL, CVAE = registry.methods()["eszsl"], registry.methods()["cvae"]
BRIEF = preset(CVAE, "quick", "glyphs").changed({"epochs": 1})


def trained(method, settings, dataset):
    return Training(method, settings, dataset, 0, Compute()).run()


def test_accuracy_counts_classes_not_rows():
    assert accuracy(np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1])) == pytest.approx(50)


def test_the_area_worked_by_hand():
    # Margins 1 and 3 for the seen rows, 2 and 0 for the unseen: three of the four pairs are in order.
    labels, margins = np.array([0, 0, 1, 1]), np.array([1.0, 3, 2, 0])
    curve = SeenUnseenCurve.of(Predictions(labels, labels == 1, np.ones(4), np.zeros(4), margins))
    assert curve.area() == pytest.approx(75)
    assert curve.at(0.5) == pytest.approx({"U": 50, "S": 100, "H": 200 / 3})


@pytest.mark.parametrize("seed", range(10))
def test_predictions_give_what_subtracting_the_bias_from_all_scores_gives(seed):
    random, split = np.random.default_rng(seed), fold(glyphs.load(), seed)
    positions, is_seen = split.positions(rows_of(split, GZSL)), np.isin(split.classes, split.seen_classes)
    scores = (
        random.normal(size=(len(positions), len(is_seen))) + 2.5 * np.eye(len(is_seen))[positions] + is_seen
    )
    predictions, biases = Predictions.of(scores, split, GZSL), random.normal(1, 1, size=20)
    curve = SeenUnseenCurve.of(predictions)
    for bias in biases:
        guesses, found = (scores - bias * is_seen).argmax(1), metrics(predictions.less(bias))
        for name, rows in (("U", ~is_seen[positions]), ("S", is_seen[positions])):
            assert found[name] == pytest.approx(accuracy(guesses[rows], positions[rows]), abs=1e-4)
    assert curve.at(curve.best_bias())["H"] >= max(curve.at(bias)["H"] for bias in biases) - 0.5
    louder = Predictions.of(3 * scores - 5 * is_seen, split, GZSL)
    assert SeenUnseenCurve.of(louder).area() == pytest.approx(curve.area(), abs=0.01)


def test_each_seed_has_a_fold_of_its_own_inside_the_training_rows():
    whole = glyphs.load()
    folds = [fold(whole, seed) for seed in range(8)]
    assert np.array_equal(folds[0].unseen_classes, whole.validation_classes)
    assert len({tuple(each.unseen_classes) for each in folds}) == 8
    for seed, each in enumerate(folds):
        assert each.digest == fold(whole, seed).digest
        assert len(each.unseen_classes) == len(whole.validation_classes)
        parts = np.concatenate([each.train_rows, each.test_seen_rows, each.test_unseen_rows])
        assert sorted(parts) == sorted(whole.train_rows)
        assert not set(each.labels[each.train_rows]) & set(each.unseen_classes)
        assert len(each.test_seen_rows) / len(each.train_rows) == pytest.approx(1 / 4, abs=0.02)
        assert not each.embeddings[whole.unseen_classes].any()


def test_the_choice_is_the_best_validation_score_and_of_equals_the_first():
    def tuning(*values):
        return [{"classifier": "calibrated", "task": GZSL, "metrics": {"H": each}} for each in values]

    assert Search().winner({"a": tuning(9, 2), "b": tuning(1, 10), "c": tuning(10)}, GZSL, 0) == "b"


def test_a_final_run_follows_tuning_and_only_the_oracle_looks_at_test_scores(toy):
    dataset = toy.load()
    tuned = validated(CVAE, BRIEF, dataset).scores
    assert list(dict.fromkeys(each["checkpoint"] for each in tuned)) == [
        "0.0625",
        "0.125",
        "0.25",
        "0.5",
        "1",
    ]
    forced = [each | {"synthetic": 7, "bias": 1e6 * (each["classifier"] == "calibrated")} for each in tuned]
    selected, predictions = final.evaluate(trained(CVAE, BRIEF, dataset), dataset, 0, forced)
    by_rule = {rule: {role(each): each for each in scores} for rule, scores in selected.items()}
    for choice in best(forced):
        val, last, oracle = (by_rule[rule][role(choice)] for rule in ("val", "last", "oracle"))
        assert val | {"metrics": None} == choice | {"metrics": None}
        assert last["checkpoint"] == "1"
        assert objective(oracle) >= max(objective(val), objective(last))
        stored = unpacked(packed(predictions, dataset))[0][role(choice)]
        assert metrics(stored, with_area=choice["classifier"] == "calibrated") == val["metrics"]
    assert by_rule["val"]["calibrated", GZSL]["metrics"]["S"] == 0


def test_the_calibrated_classifier_is_the_best_of_the_short_list(toy):
    split = fold(toy.load(), 0)
    chosen = leader(validated(CVAE, BRIEF, toy.load()).scores, GZSL)
    scorer = Scorer(trained(CVAE, BRIEF, split).at(chosen["checkpoint"]), split, 0)
    rivals = [
        each
        for kind in SHORT_LIST
        for each in options(scorer, "calibrated", GZSL, chosen["checkpoint"], kind, chosen["synthetic"])
    ]
    assert chosen == max(rivals, key=objective)
    assert len({objective(each) for each in rivals}) > 3


def test_the_bias_does_not_depend_on_the_scale_of_the_scores(toy):
    class Louder(ESZSL):
        def classify(self, features, task):
            return 64 * super().classify(features, task)

    dataset, settings = toy.load(), ESZSL.defaults.changed({"feature_ridge": 1, "embedding_ridge": 1})
    tuned = validated(ESZSL, settings, dataset).scores
    quiet, loud = (
        final.evaluate(trained(each, settings, dataset), dataset, 0, tuned)[0] for each in (ESZSL, Louder)
    )
    assert quiet == loud


def test_scoring_leaves_training_as_it_was(toy):
    changes = ({"synthetic": 3, "softmax_epochs": 2}, {"classifier": "adjusted"})
    first, second = (validated(CVAE, BRIEF.changed(change), toy.load()) for change in changes)
    assert first.history.curves == second.history.curves
    assert {(each["synthetic"], each["level"]) for each in first.scores if each["kind"] == "softmax"} == {
        (3, 2)
    }
    assert {each["kind"] for each in second.scores} == {"adjusted"}


def test_a_fixed_setting_leaves_the_grid_and_a_large_grid_is_refused():
    fixed = candidates(ESZSL, ESZSL.defaults.changed({"feature_ridge": 1}))
    assert len(fixed) == len(ESZSL.grid["embedding_ridge"])

    class Greedy(ESZSL):
        grid = {"feature_ridge": range(1, 26)}  # noqa: RUF012

    with pytest.raises(InputError, match="at most 24"):
        candidates(Greedy, ESZSL.defaults)


def test_candidate_counts_are_a_factor_of_two_apart(toy):
    assert sorted(counts("softmax", GZSL, CVAE.defaults, toy.load())) == [50, 100, 200, 400]
    assert sorted(counts("nearest", ZSL, CVAE.defaults, glyphs.load())) == [25, 50, 100, 200, 400, 800]


@pytest.mark.parametrize(("shots", "seed"), [(1, 0), (5, 1), (20, 2)])
def test_a_few_shot_split_keeps_its_test_rows_and_gives_validation_classes_as_many(shots, seed):
    whole = glyphs.load()
    split, largest = few_shot(whole, shots), few_shot(whole, 20)
    assert np.array_equal(split.test_unseen_rows, largest.test_unseen_rows)
    assert set(split.train_rows) <= set(largest.train_rows)
    assert np.array_equal(split.classes, whole.classes)
    tuning = fold(split, seed)
    for part, novel in ((split, whole.unseen_classes), (tuning, fold(whole, seed).unseen_classes)):
        assert set(np.bincount(part.labels[part.train_rows])[novel]) == {shots}
        assert np.array_equal(part.unseen_classes, novel)
        assert not set(part.train_rows) & {*part.test_seen_rows, *part.test_unseen_rows}
    assert {*tuning.train_rows, *tuning.test_unseen_rows} <= set(whole.train_rows)


@pytest.mark.parametrize(("shots", "real"), [(2, 20), (8, 50)])
def test_generated_rows_do_not_drown_the_shots(shots, real, toy):
    assert most_shots(toy.load()) == 13
    split = few_shot(toy.load(), shots)
    model = trained(CVAE, BRIEF, split).at("1")
    for generalized in (False, True):
        task = model.task(split.embeddings[split.unseen_classes], 100, generalized, shots=True)
        rows, labels = task.rows(model.method)
        is_real = (rows[:, None] == model.data.features).all(2).any(1)
        assert labels.bincount().tolist() == [16] * 9 * generalized + [100] * 3
        assert labels[is_real].bincount().tolist()[-3:] == [real] * 3
