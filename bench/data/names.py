"""Matches the names of classes, rows and columns as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from bench.errors import InputError

_CLASS = re.compile(r"unseen|(unseen[ _]?)?(label|class|category|name|target)(e?s)?([ _]?(name|id)s?)?")
_ID = re.compile(
    r"(?i:|#|idx|index|row|unnamed: \d+|(.*[ _.-])?id|(image|img|row|sample|file)id)|.*[a-z]I[dD]"
)
_NUMBER = re.compile(
    r"(.*[ _.-])?(no|nr|num|number|idx|index|code|key)\.?|.*id|image|img|sample|photo|record"
)


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def key(name: str) -> str:
    """The same for names that differ in letter case or spacing, or that spell one whole number."""
    name = tidy(name).casefold()
    if re.fullmatch(r"-?[0-9]{1,30}(\.[0-9]*(e[-+]?[0-9]{1,2})?)?", name):
        number = Decimal(name)
        return str(int(number)) if number == int(number) else name
    return name


def is_whole(name: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,30}", key(name)))


def heads_classes(heading: str) -> bool:
    return bool(_CLASS.fullmatch(key(heading)))


def heads_ids(heading: str) -> bool:
    return bool(_ID.fullmatch(tidy(heading)))


def heads_numbers(heading: str) -> bool:
    """It heads ids if the column's whole numbers differ. A uv_index or a grid repeats."""
    return bool(_NUMBER.fullmatch(key(heading)))


def spoken(name: str) -> str:
    """A class's name as words: 002.Laysan_Albatross becomes Laysan Albatross."""
    name = re.sub(r"^(\d+\.|\d{3,}[_-]|0\d+[_-]|n\d{8}[_ -])(?=[^\W\d])", "", tidy(name))
    return tidy(re.sub(r"[_/]|(?<=\w)\+(?=\w)|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name))


def some(names: Sequence[str], most: int = 5) -> str:
    """The start of a list, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(name: str, class_names: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, class_names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The classes are {some(class_names)}."


def repeated(names: Sequence[str]) -> list[str]:
    """Those that an earlier one spells too."""
    first: dict[str, int] = {}
    return [name for at, name in enumerate(names) if first.setdefault(key(name), at) != at]


def places(present: Sequence[str], wanted: Sequence[str], source: object) -> list[int]:
    """Of a model's columns among those of a table."""
    known = {key(name): at for at, name in enumerate(present)} | {name: at for at, name in enumerate(present)}
    if absent := [name for name in wanted if name not in known and key(name) not in known]:
        raise InputError(
            f"{source}: no column {some(absent)}, which the model was trained on. "
            "Rename the columns, or remove the header to match them by their order."
        )
    return [known[name if name in known else key(name)] for name in wanted]
