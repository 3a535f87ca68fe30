"""A table as a booktabs float, in which any text stays text."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import groupby

from bench.report.document import Table, Text

SYMBOLS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # At the start of a row, these would be read as arguments of the line break or rule before it.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "★": r"$\star$",
    "≈": r"$\approx$",
    "≥": r"$\geq$",
    "×": r"$\times$",
    **{
        letter: rf"$\{name}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
        if (name := unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda"))
    },
}


def escape(text: str) -> str:
    text = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()
    text = "".join(SYMBOLS.get(character, character) for character in text)
    return re.sub(r'"([^"]*)"', r"``\1''", text)


def table(table: Table) -> str:
    letters, width = table.letters, len(table.columns)

    def written(text: str) -> str:
        return table.latex.get(text) or escape(text)

    def draw(item: Text | str) -> str:
        item = item if isinstance(item, Text) else Text(item)
        text = written(item.text)
        if table.width and (parts := re.fullmatch(r"([\d.]+) ± ([\d.]+)", item.text)):
            text = rf"{parts[1]}{{\scriptsize\,$\pm$\,{parts[2]}}}"
        text = rf"\textbf{{{text}}}" if item.bold else text
        return rf"{text}\textsuperscript{{{item.marks(letters)}}}" if item.notes else text

    environment = "table" if table.width == "column" else "table*"
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        rf"\begin{{{environment}}}",
        r"\centering",
        rf"\caption{{{table.latex.get('caption') or escape(table.caption)}}}",
        rf"\label{{tab:{table.name}}}",
        r"\smallskip" + r"\small\setlength{\tabcolsep}{4pt}" * bool(table.width),
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('r' if column.numeric else 'l' for column in table.columns)}}}",
        r"\toprule",
        *_groups(table, written),
        _line(written(column.label) for column in table.columns),
    ]
    for block in table.blocks:
        lines.append(r"\midrule")
        if block.heading:
            lines.append(_line([rf"\multicolumn{{{width}}}{{l}}{{\emph{{{escape(block.heading)}}}}}"]))
        lines += [_line(map(draw, row)) for row in block.rows]
    lines += [r"\bottomrule", r"\end{tabular}}"]
    if letters:
        lines.append(r"\par\smallskip\raggedright\footnotesize")
        lines += [rf"\textsuperscript{{{letter}}}{escape(note)}\par" for note, letter in letters.items()]
    return "\n".join([*lines, rf"\end{{{environment}}}", ""])


def _groups(table: Table, written: Callable[[str], str]) -> list[str]:
    cells, rules, first = [], [], 1
    for group, columns in groupby(column.group for column in table.columns):
        span = len(list(columns))
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{written(group)}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
        first += span
    return [_line(cells), " ".join(rules)] if rules else []


def _line(cells: Iterable[str]) -> str:
    return rf"{' & '.join(cells)} \\"
