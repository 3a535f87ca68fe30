"""A table as plain text and structure, with no markup: each output format escapes and draws it."""

from collections.abc import Sequence
from dataclasses import dataclass

MISSING = "–"


@dataclass(frozen=True)
class Text:
    text: str
    bold: bool = False
    notes: tuple[str, ...] = ()
    """The footnotes' own words. The output format letters them."""


@dataclass(frozen=True)
class Column:
    label: str
    group: str = ""
    """A heading that neighbouring columns share, such as a dataset."""
    numeric: bool = True


Row = Sequence[Text | str]


@dataclass(frozen=True)
class Block:
    """Rows that belong together. A heading sets them apart from the others."""

    rows: Sequence[Row]
    heading: str = ""


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[Column]
    blocks: Sequence[Block]

    @property
    def notes(self) -> list[str]:
        """Each footnote once, in reading order."""
        texts = [
            text for block in self.blocks for row in block.rows for text in row if isinstance(text, Text)
        ]
        return list(dict.fromkeys(note for text in texts for note in text.notes))
