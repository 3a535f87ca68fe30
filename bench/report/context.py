"""What a reader needs beside the scores: the data, the failures, and what selecting on test would add."""

import textwrap

import pandas as pd

from bench.report.document import MISSING, Block, Column, Row, Table, Text
from bench.results.cells import Board, CellResults, Failure, Results
from bench.results.statistics import Estimate
from bench.schema import DATASET, FINE_TUNED, STATISTICS
from bench.studies import published

DATASETS = {
    "glyphs": "`glyphs` is synthetic: the harness draws it. It shows that a method works, and says little "
    "about how methods or their variants rank on photographs. Its presets are tiny.",
    "cub2010": "`CUB2010` is not the papers' CUB. It is the 2010 release of Caltech-UCSD Birds, with 6,033 "
    "cropped images against 11,788, and CUB-200-2011's attributes and class splits. A seeded fifth of each "
    "seen class is its seen test set.",
}
FEATURES = {
    "res50": "`res50` features come from a ResNet-50. The papers use a ResNet-101.",
    "fc1000": "`fc1000` features are a ResNet's 1,000 ImageNet logits. The papers use 2,048 pooled values.",
}
FLO = "SA-GAN's FLO split is not that of Xian et al., so its FLO scores stand apart on any features."
QUICK = (
    "The `quick` budget trains smaller networks for fewer steps than the papers do, with its own learning "
    "rates. A gap between methods may close or open at the `paper` budget."
)
SELECTION = "Every choice here is made on validation classes. Most published code keeps its best test score."
EARLY_TRIALS = (
    "Early trials that shaped the recipes, `gaussian` and the protocol were scored on the test rows of FLO, "
    "CUB2010 and CUB, so scores on those may be a little high. AWA2, SUN and aPY are the untouched test."
)
TRANSDUCTIVE = (
    "A transductive method also trains on the test rows, without their labels, so it has a board of its own. "
    "The `mixed` pool is all test rows. Published code takes the `unseen` pool: only the unseen classes' "
    "rows, and each class's share of them."
)
FIRST_PROTOCOL = (
    "Results marked `first protocol` come from an earlier zslbench. Their seeds shared one tuning run and "
    "their softmax had 25 epochs, so their intervals are too narrow and their generators may rank too low. "
    "They share no table with other results, and decide no comparison."
)


def departures(results: Results) -> list[str]:
    cells, lines = results.cells, []
    for data in sorted({cell.data._replace(shots=0) for cell in cells}):
        known = [DATASETS.get(data.dataset.casefold()), FEATURES.get(data.features)]
        if not any(known) and not any(results.official(each, data) for each in published.scores().values()):
            known = [f"Neither paper has numbers for {data.label}."]
        lines += [*known, FLO * (data.dataset.casefold() == "flo"), FINE_TUNED * data.is_fine_tuned]
    lines += [QUICK * any(cell.budget == "quick" for cell in cells), SELECTION, EARLY_TRIALS]
    lines.append(TRANSDUCTIVE * any(cell.pool != "none" for cell in cells))
    lines.append(FIRST_PROTOCOL * any(cell.protocol == 1 for cell in cells))
    return list(dict.fromkeys(filter(None, lines)))


def measured_statistics(datasets: pd.DataFrame) -> Table | None:
    lines = sorted(set(datasets[[*DATASET, *STATISTICS]].itertuples(index=False, name=None)))
    rows = [[*line[: len(DATASET)], *(f"{count:,.0f}" for count in line[len(DATASET) :])] for line in lines]
    columns = [
        *(Column(name.capitalize(), numeric=False) for name in DATASET),
        *map(Column, STATISTICS.values()),
    ]
    caption = "Counted from the files that the runs read. Validation classes are among the seen classes."
    return Table("datasets", caption, columns, [Block(rows)]) if rows else None


def published_statistics(name: str, title: str, remark: str) -> Table:
    numbers = published.read(name)
    used = {number["statistic"] for number in numbers}
    statistics = [statistic for statistic in STATISTICS if statistic in used]
    texts = {
        (n["dataset"], n["statistic"]): Text(f"{int(n['value']):,}", notes=published.notes(n))
        for n in numbers
    }
    rows: list[Row] = [
        [dataset, *(texts.get((dataset, statistic), MISSING) for statistic in statistics)]
        for dataset in dict.fromkeys(number["dataset"] for number in numbers)
    ]
    return Table(
        name,
        f"Published: {title} of {published.citations(numbers)[0]}, for the proposed split. {remark}",
        [Column("Dataset", numeric=False), *(Column(STATISTICS[statistic]) for statistic in statistics)],
        [Block(rows)],
    )


LONGEST_ERROR = 200


def failures(results: Results) -> Table | None:
    probes = results.files.probes
    failed: dict[str, list[tuple[str, str, str]]] = {}
    for probe in probes[probes.status != "ok"].itertuples():
        failed.setdefault(probe.run_id, []).append((probe.study, probe.status, probe.error))
    rows: list[Row] = []
    for cell in results.cells.values():
        probed = [
            Failure(f"probe of {study}", seed, status, error)
            for run, seed in cell.runs.items()
            for study, status, error in sorted(failed.get(run, []))
        ]
        for stage, seed, status, error in cell.failures + probed:
            cause = textwrap.shorten(error, LONGEST_ERROR, placeholder=" ...") or MISSING
            rows.append([cell.terms.title, cell.cell.label, stage, str(seed), status, cause])
    labels = ("Data", "Method", "Stage", "Seed", "Status", "Error")
    caption = "These runs are in no mean, which flatters a method that lost some of its seeds."
    columns = [Column(label, numeric=False) for label in labels]
    return Table("failures", caption, columns, [Block(rows)]) if rows else None


def oracle_gains(board: Board) -> Table | None:
    metrics = ["T1", "H"] if board.objective == "H" else ["T1"]
    keys = [(metric, classifier) for classifier in ("calibrated", "native") for metric in metrics]
    by_label = {own.cell.label: [_gain(own, *key) for key in keys] for own in board.ranked()}
    rows = [
        [label, *(each.format(sign="+") if each else MISSING for each in gains), str(min(seeds))]
        for label, gains in by_label.items()
        if (seeds := [each.seeds for each in gains if each])
    ]
    scores = [Column(f"{metric}, oracle − val", classifier) for metric, classifier in keys]
    columns = [Column("Method", numeric=False), *scores, Column("Seeds")]
    rules = "oracle minus val selection, paired by seed, calibrated and native classifiers"
    caption = board.terms.caption(rules, (each for gains in by_label.values() for each in gains))
    return Table(f"oracle {board.terms.name}", caption, columns, [Block(rows)]) if rows else None


def _gain(cell: CellResults, metric: str, classifier: str) -> Estimate | None:
    val, oracle = cell.by_seed(metric, classifier), cell.by_seed(metric, classifier, "oracle")
    gains = [oracle[seed] - val[seed] for seed in val if seed in oracle]
    return Estimate.of(gains) if gains else None
