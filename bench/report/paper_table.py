"""The table that papers print: methods down, datasets across, and the best in bold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from bench.report import printed
from bench.report.document import MISSING, Block, Column, Row, Table, Text
from bench.results.cells import CellResults, Planned, Results, Terms
from bench.results.statistics import Estimate, describe
from bench.schema import OUTSIDE, Data, counted
from bench.studies import Study, published

OUTSIDE_NOTE = "Scored from another program's output. Its selection is its own, so it is not ranked."
_COLUMN_LETTERS = 62
"""What fits in one column of a two-column page, in a small font."""
type Slots = list[tuple[Data, str]]
"""The data and the metric of each column."""


def tables(study: Study, results: Results) -> Iterator[Table]:
    """One for each budget and search that the study has run under."""
    groups: dict[Terms, list[Planned]] = defaultdict(list)
    lines = results.lines.get(study.name, [])
    for line in (line for line in lines if line.results.cell.budget != OUTSIDE):
        groups[line.results.study_terms._replace(data=Data("", "", "", "", 0))].append(line)
    outside = [line for line in lines if line.results.cell.budget == OUTSIDE]
    for terms in sorted(groups):
        # The name of a lone table does not depend on how it was run, so a paper's \input keeps working.
        name = f"{study.name} {terms.budget} search {terms.search}" if len(groups) > 1 else study.name
        yield _table(study, name, terms, groups[terms], outside)


def _table(study: Study, name: str, terms: Terms, lines: list[Planned], outside: list[Planned]) -> Table:
    order = [each.casefold() for each in study.datasets]
    present = {
        line.results.cell.data for line in lines if line.results.cell.dataset.casefold() in order or not order
    }
    data = sorted(present, key=lambda each: (order.index(each.dataset.casefold()) if order else 0, each))
    slots = [
        (each, metric)
        for each in data
        for metric in study.metrics
        if metric == "T1" or each.split != "standard"
    ]
    labels = [row.label for row in study.rows]
    rows: dict[str, dict[Data, CellResults]] = defaultdict(dict)
    for line in sorted([*lines, *outside], key=lambda line: (line.changes, labels.index(line.row))):
        rows[f"{line.row} ({line.changes})" if line.changes else line.row][line.results.cell.data] = (
            line.results
        )
    scores = {
        label: [
            own[each].estimate(metric, study.classifier) if each in own else None for each, metric in slots
        ]
        for label, own in rows.items()
    }
    is_outside = {
        label: any(each.cell.budget == OUTSIDE for each in own.values()) for label, own in rows.items()
    }
    marks = {label: max(each.pool_mark for each in own.values()) for label, own in rows.items()}

    def best(label: str) -> list[float | None]:
        """Of the ranked rows with this one's pool."""
        ranked = [own for name, own in scores.items() if not is_outside[name] and marks[name] == marks[label]]
        return [
            max((round(x.mean, 1) for own in ranked if (x := own[at])), default=None)
            for at in range(len(slots))
        ]

    def row(label: str) -> Row:
        remarks = dict.fromkeys(
            f"{each.cell.dataset}: {each.remark}." for each in rows[label].values() if each.remark
        )
        texts = [
            _score(
                score,
                rows[label].get(each),
                study.intervals,
                bold=not is_outside[label] and bool(score and round(score.mean, 1) == top),
            )
            for score, top, (each, _) in zip(scores[label], best(label), slots, strict=True)
        ]
        pool = marks[label] and f"{marks[label].capitalize()}: it is bold only against rows of that kind."
        notes = filter(None, [OUTSIDE_NOTE * is_outside[label], pool, *remarks])
        return [Text(label, notes=tuple(notes)), *texts]

    quoted = _published(study, slots) if terms.scores == "test" else []
    blocks = [*quoted, Block([row(label) for label in rows], "Measured" * bool(quoted))]
    is_alone = len({each.dataset for each in data}) == len(data)
    columns = [
        Column(study.label(metric), study.label(each.dataset if is_alone else each.label))
        for each, metric in slots
    ]
    caption = study.caption or _caption(
        study, terms, data, [each for own in scores.values() for each in own], bool(quoted)
    )
    letters = max(map(len, rows)) + len(slots) * (10 if study.intervals else 6)
    width = study.width or ("column" if letters <= _COLUMN_LETTERS else "page")
    return Table(name, caption, [Column("Method", numeric=False), *columns], blocks, study.latex, width)


def _score(score: Estimate | None, cell: CellResults | None, intervals: bool, bold: bool) -> Text:
    if not score:
        return Text((cell and cell.absence) or MISSING)
    return Text((score if intervals else replace(score, margin=None)).format(), bold)


def _published(study: Study, slots: Slots) -> list[Block]:
    numbers = {(each.label, each.dataset.casefold(), each.metric): Text(each.value) for each in study.quotes}
    if table := published.scores().get(study.published):
        numbers = {
            (label, name.casefold(), m): printed.text(own) for (label, name, m), own in table.numbers.items()
        }
    rows = [
        [label, *(numbers.get((label, each.dataset.casefold(), metric), MISSING) for each, metric in slots)]
        for label in study.published_rows or dict.fromkeys(label for label, _, _ in numbers)
    ]
    shown: list[Row] = [row for row in rows if set(row[1:]) != {MISSING} or study.published_rows]
    return [Block(shown, "Published")] if shown else []


def _caption(
    study: Study, terms: Terms, data: list[Data], scores: list[Estimate | None], has_published: bool
) -> str:
    seeds = [each.seeds for each in scores if each] or [0]
    fewest = f"{min(seeds)} to " * (min(seeds) < max(seeds))
    spread = describe(scores) if study.intervals else f"mean over {fewest}{counted(max(seeds), 'seed')}"
    rules = ", ".join(
        [terms.effort, *terms.marks, "selected on validation", f"{study.classifier} classifier"]
    )
    parts = [
        study.subject,
        f"Per-class accuracy in percent: {rules}; {spread}.",
        "The best measured mean is bold.",
    ]
    parts += [f"{each.description}." for each in data]
    return " ".join(
        parts + ["Published rows follow their own papers' features and protocols."] * has_published
    )
