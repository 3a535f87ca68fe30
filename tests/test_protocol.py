import numpy as np
import pytest

from bench import registry
from bench.data import glyphs
from bench.data.splits import few_shot, fold
from bench.engine.device import Compute
from bench.errors import InputError
from bench.protocol.judge import Judge
from bench.protocol.metrics import SeenUnseenCurve, accuracy
from bench.protocol.scoring import Experiment, candidates, synthetic_counts
from bench.protocol.selection import select
from bench.registry import preset

ESZSL, CVAE = registry.methods()["eszsl"], registry.methods()["cvae"]


def evaluate(method, settings, dataset, seed, compute, tuned=None):
    return Experiment(method, settings, dataset, compute).evaluate(seed, tuned)


def test_accuracy_counts_classes_not_rows():
    assert accuracy(np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1])) == pytest.approx(50)


def test_the_area_worked_by_hand():
    # Margins 1 and 3 for the seen rows, 2 and 0 for the unseen: three of the four pairs are in order.
    scores = np.array([[1.0, 0], [3, 0], [2, 0], [0, 0]])
    curve = SeenUnseenCurve.trace(scores, np.array([0, 0, 1, 1]), np.array([False, True]))
    assert curve.area() == pytest.approx(75)
    assert curve.at(0.5) == pytest.approx({"U": 50, "S": 100, "H": 200 / 3})


@pytest.mark.parametrize("seed", range(10))
def test_the_curve_agrees_with_subtracting_the_bias(seed):
    random = np.random.default_rng(seed)
    labels, unseen = random.integers(7, size=200), np.arange(7) >= 4
    scores = random.normal(size=(200, 7)) + 1.5 * np.eye(7)[labels] + 2 * ~unseen
    curve, groups = SeenUnseenCurve.trace(scores, labels, unseen), {"U": unseen[labels], "S": ~unseen[labels]}
    biases = random.normal(2, 2, size=20)
    for bias in biases:
        predicted = (scores - bias * ~unseen).argmax(1)
        for name, rows in groups.items():
            assert curve.at(bias)[name] == pytest.approx(accuracy(predicted[rows], labels[rows]))
    assert curve.at(curve.best_bias())["H"] >= max(curve.at(bias)["H"] for bias in biases) - 0.5
    assert SeenUnseenCurve.trace(3 * scores + 5 * unseen, labels, unseen).area() == pytest.approx(
        curve.area()
    )


def test_each_rule_picks_its_own_checkpoint():
    def run(*values):
        return [
            {"checkpoint": str(index), "classifier": "native", "task": "gzsl", "metrics": {"H": value}}
            for index, value in enumerate(values)
        ]

    rules = select(test=run(30, 50, 40), validation=run(9, 2, 1), closed_form=False)
    assert {rule: picked[0]["metrics"]["H"] for rule, picked in rules.items()} == {
        "val": 30,
        "last": 40,
        "oracle": 50,
    }


def test_final_runs_use_the_tuned_count_and_bias(toy):
    dataset, settings = toy.load(), preset(CVAE, "quick", "glyphs").changed({"epochs": 1})
    tuned = evaluate(CVAE, settings, dataset, 0, Compute()).scores
    assert list(dict.fromkeys(score["checkpoint"] for score in tuned)) == [
        "0.0625",
        "0.125",
        "0.25",
        "0.5",
        "1",
    ]
    forced = [{**score, "synthetic": 7, "bias": 1e6} for score in tuned]
    final = evaluate(CVAE, settings, dataset, 0, Compute(), forced).scores
    assert {score["synthetic"] for score in final} == {7}
    assert {score["metrics"]["S"] for score in final if "AUSUC" in score["metrics"]} == {0}


def test_the_bias_does_not_depend_on_the_scale_of_the_scores(toy):
    class Louder(ESZSL):
        def classify(self, features, task):
            return 64 * super().classify(features, task)

    dataset = toy.load()
    tuned = evaluate(ESZSL, ESZSL.defaults, dataset, 0, Compute()).scores
    quiet, loud = (
        evaluate(method, ESZSL.defaults, dataset, 0, Compute(), tuned).scores for method in (ESZSL, Louder)
    )
    assert quiet == loud


def test_scoring_leaves_training_as_it_was(toy):
    dataset, settings = toy.load(), preset(CVAE, "quick", "glyphs").changed({"epochs": 1})
    changes = ({"synthetic": 3}, {"classifier": "adjusted"})
    first, second = (evaluate(CVAE, settings.changed(change), dataset, 0, Compute()) for change in changes)
    assert first.history.curves == second.history.curves
    assert first.scores != second.scores


def test_a_fixed_setting_leaves_the_grid_and_a_large_grid_is_refused():
    assert len(candidates(ESZSL, ESZSL.defaults.changed({"feature_ridge": 1}))) == len(
        ESZSL.grid["embedding_ridge"]
    )

    class Greedy(ESZSL):
        grid = {"feature_ridge": range(1, 26)}  # noqa: RUF012

    with pytest.raises(InputError, match="at most 24"):
        candidates(Greedy, ESZSL.defaults)


def test_candidate_counts_follow_the_class_size(toy):
    assert synthetic_counts("softmax", CVAE.defaults, toy.load()) == [25, 100, 400]
    assert synthetic_counts("softmax", CVAE.defaults, few_shot(glyphs.load(), 20)) == [25, 100, 400]


@pytest.mark.parametrize("shots", [1, 5, 20])
def test_a_few_shot_split_keeps_its_test_rows_and_gives_validation_classes_as_many(shots):
    whole = glyphs.load()
    split, largest = few_shot(whole, shots), few_shot(whole, 20)
    assert np.array_equal(split.test_unseen_rows, largest.test_unseen_rows)
    assert set(split.train_rows) <= set(largest.train_rows)
    assert np.array_equal(split.classes, whole.classes)
    for part, novel in ((split, whole.unseen_classes), (fold(split), whole.validation_classes)):
        assert set(np.bincount(part.labels[part.train_rows])[novel]) == {shots}
        assert np.array_equal(part.unseen_classes, novel)
        assert not set(part.train_rows) & {*part.test_seen_rows, *part.test_unseen_rows}
    assert {*fold(split).train_rows, *fold(split).test_unseen_rows} <= set(whole.train_rows)


def test_shots_reach_the_classifier(toy):
    dataset, settings = toy.load(), preset(CVAE, "quick", "glyphs").changed({"epochs": 1, "synthetic": 1})
    split = few_shot(dataset, 3)
    judge = Judge(Experiment(CVAE, settings, split, Compute()).model_at("1", 0), split, 0)
    for generalized, counts in ((False, [3, 3, 3]), (True, [16] * 9 + [3, 3, 3])):
        assert judge.classifier("softmax", 1, generalized)[1].real[1].bincount().tolist() == counts
    with pytest.raises(InputError, match="too small for more than 13 shots"):
        few_shot(dataset, 14)
