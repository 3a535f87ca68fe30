"""A final run's test scores under each selection rule."""

from collections.abc import Iterator

from bench.data.dataset import Dataset
from bench.model.training import WHOLE, Trained
from bench.protocol.choice import Score, best, role
from bench.protocol.metrics import metrics
from bench.protocol.predictions import ByClassifier, Predictions, tasks_of
from bench.protocol.scorer import Scorer, key_of


def evaluate(
    trained: Trained, dataset: Dataset, seed: int, tuned: list[Score]
) -> tuple[dict[str, list[Score]], ByClassifier]:
    """The scores by rule, and the predictions under `val`. Only `oracle` looks at test scores to choose."""
    choices = [choice for choice in tuned if choice["task"] in tasks_of(dataset)]
    chosen, predictions = best(choices), {}
    everything: list[Score] = []
    selected: dict[str, list[Score]] = {"val": [], "last": []}
    for checkpoint in trained.checkpoints:
        scorer = Scorer(trained.at(checkpoint), dataset, seed)
        own = [choice for choice in choices if choice["checkpoint"] == checkpoint]
        others = [other for choice in own for other in _other_lengths(scorer, choice)]
        scorer.prepare((key_of(choice), [choice["level"]]) for choice in others + own)
        everything += [_scored(other, scorer.at(other)) for other in others]
        for choice in own:
            everything.append(score := _scored(choice, predicted := scorer.at(choice)))
            if choice in chosen:
                selected["val"].append(score)
                predictions[role(choice)] = predicted
            if checkpoint == WHOLE:
                selected["last"].append(score)
    selected["oracle"] = best(everything)
    return {rule: sorted(scores, key=role, reverse=True) for rule, scores in selected.items()}, predictions


def _other_lengths(scorer: Scorer, choice: Score) -> Iterator[Score]:
    """Published code keeps the softmax's best epoch on test, as well as the generator's."""
    if (choice["classifier"], choice["kind"]) == ("native", "softmax"):
        yield from (choice | {"level": level} for level in scorer.levels(*key_of(choice)))


def _scored(choice: Score, predictions: Predictions) -> Score:
    return choice | {"metrics": metrics(predictions, with_area=choice["classifier"] == "calibrated")}
