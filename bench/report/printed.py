"""Published scores in a table, and which of our runs may be compared with them."""

from dataclasses import replace

from bench.report.document import MISSING, Block, Column, Row, Table, Text
from bench.results.statistics import Estimate
from bench.studies import published
from bench.studies.published import Number, Scores

UNSOUND = "No difference is taken from a number that is footnoted as unsound."


def text(number: Number | None) -> Text:
    return Text(number["value"], notes=published.notes(number)) if number else Text(MISSING)


def difference(estimate: Estimate | None, number: Number | None) -> str:
    if not (estimate and number and published.sound(number)):
        return MISSING
    return replace(estimate, mean=estimate.mean - float(number["value"])).format(sign="+")


def describe(scores: Scores) -> str:
    features = scores.features[0].replace("res101_finetuned", "fine-tuned res101")
    return f"{features} features, att embedding, {scores.split} split"


def credit(scores: Scores) -> str:
    return (
        "Published numbers follow each paper's own protocol and come with no seeds or intervals. "
        f"Sources: {'; '.join(published.citations(scores.numbers.values()))}."
    )


def rows(scores: Scores) -> list[Row]:
    result: list[Row] = []
    for label in scores.labels:
        texts = [text(scores.numbers.get((label, *column))) for column in scores.columns]
        # A footnote that holds for the whole row goes on its name.
        notes = [each.notes for each in texts if each.text != MISSING]
        shared = tuple(note for note in notes[0] if all(note in each for each in notes))
        texts = [replace(t, notes=tuple(note for note in t.notes if note not in shared)) for t in texts]
        result.append([Text(label, notes=shared), *texts])
    return result


def table(scores: Scores, name: str) -> Table:
    caption = f"Published, not measured here: {scores.title}, on the paper's data ({describe(scores)}). "
    columns = [Column("Method", numeric=False), *(Column(metric, name) for name, metric in scores.columns)]
    return Table(name, caption + credit(scores), columns, [Block(rows(scores), "Published")])
