"""The text of the tidy CSVs, from the listed records. Imports no PyTorch."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any
from zipfile import BadZipFile

from bench.errors import InputError
from bench.files import inert
from bench.protocol.choice import Score, best
from bench.protocol.metrics import influences
from bench.protocol.predictions import unpacked
from bench.results import listing
from bench.results.cells import CellResults, Results, boards_of
from bench.results.columns import COLUMNS
from bench.results.listing import Listed, Version
from bench.results.mistakes import Mistakes
from bench.results.read import ResultFiles
from bench.results.statistics import Estimate
from bench.results.store import DRAFTS, STUDIES, Record, Store, probe_id
from bench.results.trials import trials_of
from bench.schema import Cell
from bench.studies import MAIN

type Line = dict[str, Any]


def texts(store: Store) -> dict[str, str]:
    """By each file's name, less `.csv`."""
    found = {name: _text(name, lines) for name, lines in _of_runs(store).items()}
    results = Results.of(ResultFiles(store.folder, found))
    mistakes = {cell: _read_predictions(store, own) for cell, own in results.cells.items()}
    for name in ("classes", "confusions"):
        lines = (cell._asdict() | line for cell, own in mistakes.items() for line in getattr(own, name)())
        found[name] = _text(name, lines)
    found["summary"] = _text("summary", _summary(results))
    return found | {"differences": _text("differences", _differences(results))}


def _text(name: str, lines: Iterable[Line]) -> str:
    writer = csv.writer(file := io.StringIO(), lineterminator="\n")
    writer.writerow(COLUMNS[name])
    writer.writerows([inert(line.get(column)) for column in COLUMNS[name]] for line in lines)
    return file.getvalue()


def _of_runs(store: Store) -> dict[str, Iterable[Line]]:
    cells = listing.listed(store)
    lines, drafts = (
        [request | line for request in listing.study_rows(store, kind) for line in request["lines"]]
        for kind in (STUDIES, DRAFTS)
    )
    tuned = {record["run_id"]: record for each in cells.values() for record in _winners(each.tuned)}
    side = set(map(Cell.of, lines)) - {Cell.of(line) for line in lines if line["study"] == MAIN}
    finished = [record for each in cells.values() for record in each.scored.finished]
    whole = [each for each in cells.values() if not each.cell.shots or each.cell.protocol > 1]
    whole.sort(key=lambda each: (each.cell.data, each.outdated != "data", each.cell.protocol))
    probes, points = _probes(store, cells, lines)
    return {
        "metrics": (
            line
            for record in finished
            for selection, scores in record["selected"].items()
            for score in scores
            for line in _numbers(record, score, selection=selection)
        ),
        "validation": (line for each in cells.values() for line in _validation(each.tuned)),
        "runs": (line for each in cells.values() for line in _runs(each)),
        "datasets": {
            each.cell.data[:4]: each.cell._asdict() | each.scored.request["statistics"] for each in whole
        }.values(),
        "curves": (
            {"run_id": record["run_id"], "curve": name, "x": x, "y": y}
            for record in (*finished, *tuned.values())
            if Cell.of(record["cell"]) not in side
            for name, points in record.get("curves", {}).items()
            for x, y in points
        ),
        STUDIES: lines,
        DRAFTS: drafts,
        "probes": probes,
        "points": points,
    }


def _numbers(record: Record, score: Score, **columns: object) -> Iterator[Line]:
    line = {**record, **record["cell"], **score, **columns}
    return (line | {"metric": metric, "value": value} for metric, value in score["metrics"].items())


def _winners(version: Version) -> Iterator[Record]:
    """The tuning run that each seed chose."""
    finished = (record for record in version.tunings if record["status"] == "ok")
    for seed, group in groupby(finished, lambda record: record["seed"]):
        records = {record["candidate"]: record for record in group}
        scores = {name: record["scores"] for name, record in records.items()}
        yield records[version.search.winner(scores, version.request["task"], seed)]


def _validation(version: Version) -> Iterator[Line]:
    winners = {record["run_id"] for record in _winners(version)}
    for record in (record for record in version.tunings if record["status"] == "ok"):
        chosen = best(record["scores"]) if record["run_id"] in winners else []
        for score in record["scores"]:
            yield from _numbers(record, score, chosen=score in chosen, bias=round(score["bias"], 4))


def _runs(listed: Listed) -> Iterable[Line]:
    outdated = f"data {listed.scored.request['data'][:6]}" if listed.outdated == "data" else listed.outdated
    return {
        record["run_id"]: record | record["cell"] | {"outdated": outdated * (version is listed.scored)}
        for version in listed.versions
        for record in (*version.tunings, *version.finals)
    }.values()


def _probes(store: Store, cells: dict[Cell, Listed], lines: list[Line]) -> tuple[list[Line], list[Line]]:
    probes, points = [], []
    wanted = {(line["study"], Cell.of(line)): line["probe"] for line in lines if line["probe"]}
    for (study, cell), probe in wanted.items():
        for final in cells[cell].scored.finished if cell in cells else []:
            if not (record := store.read(probe_id(final["run_id"], probe))):
                continue
            head = {"study": study, "run_id": final["run_id"], "status": record["status"]}
            if record["status"] != "ok":
                probes.append(head | {"error": record["error"]})
            elif not all(
                math.isfinite(row.get("value", 0)) for row in record["rows"]
            ):  # format 1 stored those
                probes.append(head | {"status": "diverged", "error": "a diagnostic is not finite"})
            elif probe["kind"] != "tsne":
                probes += [head | row | {"value": round(row["value"], 4)} for row in record["rows"]]
            else:
                probes.append(head)
                points += [head | row for row in record["rows"]]
                break  # one seed's picture is enough
    return probes, points


def _read_predictions(store: Store, cell: CellResults) -> Mistakes:
    """Gives the cell its influences."""
    mistakes = Mistakes()
    for run_id, seed in cell.runs.items():
        if (path := store.predictions(run_id)).exists():
            try:
                stored, names = unpacked(path.read_bytes())
            except (BadZipFile, EOFError, KeyError, ValueError) as error:
                raise InputError(f"{path}: not whole. Restore it, or delete it and run again.") from error
            for (classifier, _), predictions in stored.items():
                for metric, parts in influences(predictions).items():
                    cell.influences.setdefault((classifier, metric), {})[seed] = parts.astype("f4")
            mistakes.add(list(stored.values())[-1], names)
    return mistakes


def _interval(estimate: Estimate, classifier: str, metric: str) -> Line:
    line: Line = {
        "classifier": classifier,
        "metric": metric,
        "seeds": estimate.seeds,
        "covers": estimate.covers,
    }
    ends = {"low": -estimate.margin, "high": estimate.margin} if estimate.margin else {}
    return line | {name: round(estimate.mean + step, 4) for name, step in ({"mean": 0} | ends).items()}


def _summary(results: Results) -> Iterator[Line]:
    for cell, own in results.cells.items():
        for classifier, metric in own.reported:
            yield cell._asdict() | _interval(own.sample(metric, classifier).estimate(), classifier, metric)


def _differences(results: Results) -> Iterator[Line]:
    for study in (study for study in results.definitions() if not study.probe() and study.output != "table"):
        if study.output == "leaderboard":
            boards = boards_of(results.cells_of(study.name))
            pairs = [(a, b, board.comparisons(a)) for board in boards for a, b in board.pairs]
        else:
            trials = trials_of(study, results)
            pairs = [(a, b, len(trial.pairs)) for trial in trials for a, b in dict.fromkeys(trial.pairs)]
        yield from ({"study": study.name} | line for pair in pairs for line in _compared(*pair))


def _compared(a: CellResults, b: CellResults, comparisons: int) -> Iterator[Line]:
    sides = {"a": a.cell._asdict(), "b": b.cell._asdict()}
    names = {f"{name}_{side}": value for side, cell in sides.items() for name, value in cell.items()}
    for classifier, metric in a.reported:
        if (gap := a.sample(metric, classifier) - b.sample(metric, classifier)).values:
            estimate = gap.estimate(comparisons)
            p = None if a.terms.untestable(estimate) else gap.p(comparisons)
            tested = {"comparisons": comparisons, "p": p and float(f"{p:.3g}")}
            yield names | tested | _interval(estimate, classifier, metric)
