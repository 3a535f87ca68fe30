"""GitHub Markdown, in which any text stays text."""

import re
from collections.abc import Iterable

from tabulate import tabulate

from bench.report.document import Chart, Heading, Item, Items, Part, Prose, Table, Text


def escape(text: str) -> str:
    """For use within a line: in a table, a heading or a sentence."""
    text = re.sub(r"([\\`*_\[\]<>|~&#$])", r"\\\1", re.sub(r"\s+", " ", text))
    # GitHub finds mathematics after it has removed the backslashes.
    return text.replace(r"\$", r"<span>\$</span>")


def page(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_part, parts)) + "\n"


def plain(tables: Iterable[Table]) -> str:
    """For a terminal."""
    return "\n\n".join(f"{_columns(each)}\n{each.caption}" for each in tables)


def _columns(table: Table) -> str:
    rows = [[getattr(item, "text", item) for item in row] for block in table.blocks for row in block.rows]
    return tabulate(rows, [column.label for column in table.columns], disable_numparse=True)


def table(table: Table, link: str = "") -> str:
    letters = table.letters

    def draw(item: Text | str) -> str:
        item = item if isinstance(item, Text) else Text(item)
        text = escape(item.text.strip())
        text = f"**{text}**" if item.bold and text else text
        return f"{text}<sup>{item.marks(letters)}</sup>" if item.notes else text

    lines = [
        _line("<br>".join(escape(part) for part in (c.group, c.label) if part) for c in table.columns),
        _line("---:" if column.numeric else ":---" for column in table.columns),
    ]
    for block in table.blocks:
        if block.heading:
            lines.append(_line([f"***{escape(block.heading.strip())}***"] + [""] * (len(table.columns) - 1)))
        lines += [_line(map(draw, row)) for row in block.rows]
    notes = "<br>\n".join(f"<sup>{letter}</sup> {escape(note)}" for note, letter in letters.items())
    return "\n\n".join(part for part in ("\n".join(lines), _caption(table.caption, link), notes) if part)


def _part(part: Part) -> str:
    match part:
        case Heading():
            return f"{'#' * part.level} {escape(part.text.strip())}"
        case Prose():
            return _prose(part.text)
        case Items():
            return "\n".join(map(_item, part.items))
        case Table():
            return table(part, f"[LaTeX](tables/{part.name}.tex)")
        case Chart():
            caption = _caption(part.caption, f"[PDF](figures/{part.name}.pdf)")
            return f"![{escape(part.title)}](figures/{part.name}.png)\n\n{caption}"


def _prose(text: str) -> str:
    pieces = re.split(r"(`[^`]+`)", " ".join(text.split()))
    text = "".join(piece if index % 2 else escape(piece) for index, piece in enumerate(pieces))
    # These would begin a list or a rule.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+]))(.)", r"\1\\\2", text)


def _item(item: Item) -> str:
    if not item.page:
        return f"- {_prose(item.text)}"
    anchor = re.sub(r"[^\w\- ]", "", " ".join(item.heading.lower().split())).replace(" ", "-")
    link = f"[{escape(item.heading)}]({item.page}#{anchor})"
    return f"- {link} ({escape(item.text)})" if item.text else f"- {link}"


def _caption(text: str, link: str) -> str:
    return f"*{escape(text.strip())}* {link}".strip()


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
