"""The failures that the harness tells apart."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The user's input is wrong. The command prints the message alone and exits 2."""


class DivergedError(ArithmeticError):
    """A loss or a score is not finite. The run is recorded as `diverged`."""


class UnfinishedError(RuntimeError):
    """Some runs of a grid failed. The others are stored, and the command exits 1."""


class ReplayError(RuntimeError):
    """A CUDA graph does not train as its step does. The command exits 1."""


def choose(kind: str, name: str, valid: Iterable[str]) -> str:
    """The valid name that `name` spells, in any letter case."""
    names = sorted(valid, key=str.casefold)
    if name in names:
        return name
    folded = {candidate.casefold(): candidate for candidate in names}
    if name.casefold() in folded:
        return folded[name.casefold()]
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f" Did you mean {folded[close[0]]}?" if close else ""
    raise InputError(f"Unknown {kind} {name!r}.{hint} Valid names: {', '.join(names) or 'none'}.")
