"""Writes a report's files, or says how those on disk differ from what the results give.

Each file carries a stamp with its own name. So a later report can tell its stale files from the user's,
copies included, and needs no list of them.
"""

import difflib
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.errors import InputError
from bench.files import write_text
from bench.report import latex, markdown, pages
from bench.report.document import Chart, Table
from bench.report.front_page import updated
from bench.results.cells import Results, boards_of
from bench.studies import MAIN

PATTERNS = ("*.md", "tables/*.tex", "figures/*.png", "figures/*.pdf")
CHARTS_PER_WORKER = 8
"""Fewer take less time to draw than a worker takes to start."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Files:
    out: Path
    texts: dict[Path, str]
    charts: list[Chart]
    front_page: Path | None

    @classmethod
    def of(cls, results: Results, out: Path, front_page: Path | None) -> "Files":
        boards = boards_of(results.cells_of(MAIN))
        texts, charts = {}, []
        for page, parts in pages.pages(results, boards).items():
            texts[out / page] = f"{markdown.page(parts)}\n<!-- {_stamp(out / page)} -->\n"
            charts += [part for part in parts if isinstance(part, Chart)]
            for table in (part for part in parts if isinstance(part, Table)):
                path = out / "tables" / f"{table.name}.tex"
                texts[path] = f"% {_stamp(path)}\n{latex.table(table)}"
        if front_page and (text := updated(front_page, results, boards)):
            texts[front_page] = text
        return cls(out, texts, charts, front_page)

    def figures(self, chart: Chart) -> dict[Path, str]:
        """Each of the chart's files, and its stamp."""
        paths, digest = (
            [self.out / "figures" / f"{chart.name}.{kind}" for kind in ("png", "pdf")],
            chart.digest,
        )
        return {path: f"{_stamp(path)} from data {digest}" for path in paths}

    def strangers(self) -> list[Path]:
        """What stands where the report would write, and is not from an earlier report."""
        paths = [*self.texts, *(path for chart in self.charts for path in self.figures(chart))]
        taken = (path for path in paths if path != self.front_page and os.path.lexists(path))
        return [path for path in taken if not _holds(path, _stamp(path))]

    def leftovers(self) -> list[Path]:
        current = {*self.texts, *(path for chart in self.charts for path in self.figures(chart))}
        others = {path for pattern in PATTERNS for path in self.out.glob(pattern)} - current
        return sorted(path for path in others if _holds(path, _stamp(path)))


def write_report(results: Results, out: Path, front_page: Path | None = None) -> Path:
    """Write the report into `out`, and return its index.

    `front_page` is a Markdown file whose marked tables are rewritten too.
    """
    files = Files.of(results, out, front_page)
    if strangers := files.strangers():
        raise InputError(
            f"{strangers[0]} is not from a report, and would be replaced. Move it, or use another --out."
        )
    try:
        out.mkdir(parents=True, exist_ok=True)
        _draw(files)
        for path, text in files.texts.items():
            write_text(path, text)
        for path in files.leftovers():
            path.unlink()
    except OSError as error:
        raise InputError(
            f"{out}: cannot write the report ({error}). Pass another folder as --out."
        ) from error
    return out / pages.INDEX


def differences(results: Results, out: Path, front_page: Path | None = None) -> list[str]:
    """One message for each file that `write_report` would change. Figures are judged by their stamps."""
    files = Files.of(results, out, front_page)
    return [*_changed(files), *(f"{path}: left over from an earlier report" for path in files.leftovers())]


def _changed(files: Files) -> Iterator[str]:
    for path, text in files.texts.items():
        if not path.is_file():
            yield f"{path}: missing"
        elif (found := path.read_text(encoding="utf-8", errors="replace")) != text:
            lines = list(difflib.unified_diff(found.split("\n"), text.split("\n"), n=0, lineterm=""))[2:]
            first = [next((line for line in lines if line.startswith(sign)), "") for sign in "-+"]
            yield "\n    ".join(
                [f"{path}: differs from the results", *(line[:160] for line in first if line)]
            )
    for chart in files.charts:
        for path, stamp in files.figures(chart).items():
            if not _holds(path, stamp):
                yield f"{path}: {'not drawn from these results' if path.exists() else 'missing'}"


def _draw(files: Files) -> None:
    from joblib import Parallel, cpu_count, delayed

    from bench.report.drawing import saving

    workers = max(1, min(cpu_count(), len(files.charts) // CHARTS_PER_WORKER))
    lacking = Parallel(workers)(delayed(saving.save)(chart, files.figures(chart)) for chart in files.charts)
    if letters := "".join(sorted(set("".join(filter(None, lacking))))):
        log.warning(
            "No installed font has %s, so figures show boxes. Install one, such as Noto.", letters[:20]
        )


def _stamp(path: Path) -> str:
    return f"bench report wrote {path.name}"


def _holds(path: Path, stamp: str) -> bool:
    return path.is_file() and stamp.encode() in path.read_bytes()
