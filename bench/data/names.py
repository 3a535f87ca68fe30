"""Matches class names as people type them."""

import re
import unicodedata


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def key(name: str) -> str:
    """The same for names that differ in letter case or spacing, or that spell one whole number."""
    name = tidy(name).casefold()
    number = re.fullmatch(r"0*([0-9]+)([.,]0+)?", name)
    return number[1] if number else name


def some(names: list[str], most: int = 5) -> str:
    """The start of a list, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
