"""The tables that a report keeps current in a project's own README, between pairs of marks."""

from pathlib import Path

from bench.errors import InputError
from bench.report import leaderboard, markdown
from bench.report.reproduction import reproductions
from bench.results.cells import Board, Results


def updated(path: Path, results: Results, boards: list[Board]) -> str | None:
    """None if there is no such page, or it has no mark."""
    try:
        text = path.read_text(encoding="utf-8") if path.is_file() else ""
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: cannot be read ({error}). Save it as UTF-8.") from error
    tables = {
        "leaderboard": leaderboard.compact(boards),
        "reproduction": [each.scores() for each in reproductions(results, boards)[:1]],
    }
    marked = [name for name in tables if any(mark in text for mark in _marks(name))]
    for name in marked:
        start, end = _marks(name)
        if (text.count(start), text.count(end)) != (1, 1) or text.index(start) > text.index(end):
            raise InputError(f"{path}: the {name}'s marks do not pair up. Keep one {start}, then one {end}.")
        body = "\n\n".join(map(markdown.table, tables[name]))
        text = f"{text.partition(start)[0]}{start}\n\n{body}\n\n{end}{text.partition(end)[2]}"
    return text if marked else None


def _marks(name: str) -> tuple[str, str]:
    return f"<!-- {name} -->", f"<!-- /{name} -->"
