"""Which of the stored runs the CSVs list. Imports no PyTorch."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from bench import studies
from bench.protocol.search import Search
from bench.results.store import DRAFTS, STUDIES, Record, Store
from bench.schema import DATASET, Cell


@dataclass(frozen=True)
class Version:
    """A cell's runs under one request. Only these may be averaged."""

    request: Record
    tunings: list[Record]
    finals: list[Record]
    """One for each seed."""

    @property
    def search(self) -> Search:
        return Search(**self.request.get("search", {}))

    @property
    def finished(self) -> list[Record]:
        return [record for record in self.finals if record["status"] == "ok"]

    @property
    def is_tuned(self) -> bool:
        return any(record["status"] == "ok" for record in self.tunings)


@dataclass(frozen=True)
class Listed:
    """A finished run stays listed until a finished run replaces it."""

    cell: Cell
    scored: Version
    """The latest version with a finished final run, if any has one."""
    tuned: Version
    """The latest with a finished tuning run, if any has one."""
    latest: Version
    outdated: str
    """`data` or `code`, if a later command had another version of that than `scored`."""

    @property
    def versions(self) -> list[Version]:
        return list({id(each): each for each in (self.scored, self.tuned, self.latest)}.values())


def listed(store: Store) -> dict[Cell, Listed]:
    runs = defaultdict(list)
    for record in store.records():
        runs[record["stage"], record["setup" if record["stage"] == "tune" else "version"]].append(record)
    requests, by_cell = store.requests("cells"), defaultdict(list)
    for request in reversed(requests):
        tunings = _tunings(request, runs["tune", request["setup"]])
        # Machines that tuned one seed differently leave two final runs of it. The latest success stands.
        ordered = sorted(
            runs["final", request["version"]], key=lambda each: (each["seed"], each["status"] == "ok")
        )
        finals = list({each["seed"]: each for each in ordered}.values())
        by_cell[Cell(**request["cell"])].append(Version(request, tunings, finals))
    newest, cells = _newest(requests), {}
    for cell in sorted(by_cell, key=lambda cell: (cell.dataset, *cell)):
        versions = by_cell[cell]
        scored = next((each for each in versions if each.finished), versions[0])
        tuned = next((each for each in versions if each.is_tuned), versions[0])
        cells[cell] = Listed(cell, scored, tuned, versions[0], _outdated(scored.request, newest))
    return cells


def _tunings(request: Record, records: list[Record]) -> list[Record]:
    """Those of the request's candidates, in its order. Searches of other sizes share the records."""
    search = Search(**request.get("search", {}))
    draws = {seed: search.draws(seed) for seed in {record["seed"] for record in records}}
    found = []
    for record in records:
        if (name := record["candidate"]) in (names := [*request["candidates"], *draws[record["seed"]]]):
            draw = max(0, names.index(name) + 1 - len(request["candidates"]))
            found.append(
                (record["seed"], names.index(name), record | {"cell": request["cell"], "draw": draw})
            )
    return [record for *_, record in sorted(found, key=lambda each: each[:2])]


def study_rows(store: Store, kind: str) -> list[Record]:
    """The latest request for each, less those that their study's file no longer describes."""
    latest = {_row(request): request for request in store.requests(kind)}
    paths = {name: store.definition(name, kind) for name in {request["study"] for request in latest.values()}}
    known = {name: studies.read(path) for name, path in paths.items() if path.is_file()} | studies.built_in()
    return [
        request
        for _, request in sorted(latest.items())
        if request["study"] in known and request["design"] == known[request["study"]].design(request["row"])
    ]


def ask_for_cells(store: Store, cells: Iterable[Record]) -> None:
    """Make these the latest requests, unless they are already."""
    requests = store.requests("cells")
    newest, latest = _newest(requests), {Cell(**each["cell"]): each for each in requests}
    store.ask("cells", [c for c in cells if latest.get(Cell(**c["cell"])) != c or _outdated(c, newest)])


def ask_for_studies(store: Store, asked: Iterable[studies.Study], rows: list[Record], final: bool) -> None:
    """Tuning alone makes a draft of a study, which leaves its finished table as it is."""
    drafted = {request["study"] for request in store.requests(DRAFTS)}
    for study in asked:
        for kind in [STUDIES] * final + [DRAFTS] * (not final or study.name in drafted):
            store.keep_definition(study, kind)
            latest = {_row(request): request for request in store.requests(kind)}
            store.ask(
                kind, [row for row in rows if row["study"] == study.name and latest.get(_row(row)) != row]
            )


def _row(request: Record) -> tuple[object, ...]:
    rules = request["protocol"], request.get("search", 1)
    return request["study"], *request["data"], request["changes"], request["row"], *rules


def _editions(request: Record) -> dict[tuple[object, ...], str]:
    """The version of its data and of its method, each under what it is a version of."""
    cell = request["cell"]
    # The first protocol identified each shot count's data by itself.
    data = (*(cell[name] for name in DATASET), cell["protocol"], cell["shots"] * (cell["protocol"] == 1))
    return {
        ("data", *data): request["data"],
        ("code", *data, cell["method"], cell["budget"]): request["method"],
    }


def _newest(requests: list[Record]) -> dict[tuple[object, ...], str]:
    return {subject: version for request in requests for subject, version in _editions(request).items()}


def _outdated(request: Record, newest: dict[tuple[object, ...], str]) -> str:
    return next((str(of[0]) for of, own in _editions(request).items() if newest.get(of, own) != own), "")
