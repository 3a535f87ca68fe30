"""A table as plain text and structure, with no markup: each output format escapes and draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

MISSING = "–"


@dataclass(frozen=True)
class Text:
    text: str
    bold: bool = False
    notes: tuple[str, ...] = ()
    """The footnotes' own words. The table letters them."""

    def marks(self, letters: dict[str, str]) -> str:
        return ",".join(sorted(letters[note] for note in self.notes))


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
    name: str
    """Its file is named after this."""
    caption: str
    columns: Sequence[Column]
    blocks: Sequence[Block]

    @property
    def letters(self) -> dict[str, str]:
        """The mark of each footnote, in reading order."""
        texts = [
            text for block in self.blocks for row in block.rows for text in row if isinstance(text, Text)
        ]
        notes = dict.fromkeys(note for text in texts for note in text.notes)
        return {note: ascii_lowercase[index % 26] * (index // 26 + 1) for index, note in enumerate(notes)}
