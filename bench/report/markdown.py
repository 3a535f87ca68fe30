"""GitHub Markdown, in which any text stays text."""

import re
from collections.abc import Iterable
from string import ascii_lowercase

from bench.report.table import Table, Text


def escape(text: str) -> str:
    """For use within a line: in a table, a heading or a sentence."""
    text = re.sub(r"([\\`*_\[\]<>|~&#$])", r"\\\1", " ".join(text.split()))
    # GitHub finds mathematics after it has removed the backslashes.
    return text.replace(r"\$", r"<span>\$</span>")


def heading(level: int, text: str) -> str:
    return f"{'#' * level} {escape(text)}"


def caption(text: str) -> str:
    return f"*{escape(text)}*"


def figure(name: str, title: str, text: str) -> str:
    return f"![{escape(title)}](figures/{name}.png)\n\n{caption(text)} [PDF](figures/{name}.pdf)"


def render(table: Table) -> str:
    letters = {
        note: ascii_lowercase[index % 26] * (index // 26 + 1) for index, note in enumerate(table.notes)
    }

    def draw(item: Text | str) -> str:
        if isinstance(item, str):
            return escape(item)
        text = f"**{escape(item.text)}**" if item.bold and item.text.strip() else escape(item.text)
        return (
            f"{text}<sup>{','.join(sorted(letters[note] for note in item.notes))}</sup>"
            if item.notes
            else text
        )

    lines = [
        _line("<br>".join(escape(part) for part in (c.group, c.label) if part) for c in table.columns),
        _line("---:" if column.numeric else ":---" for column in table.columns),
    ]
    for block in table.blocks:
        if block.heading:
            lines.append(_line([f"***{escape(block.heading)}***"] + [""] * (len(table.columns) - 1)))
        lines += [_line(map(draw, row)) for row in block.rows]
    notes = "<br>\n".join(f"<sup>{letter}</sup> {escape(note)}" for note, letter in letters.items())
    return "\n\n".join(part for part in ("\n".join(lines), caption(table.caption), notes) if part)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
