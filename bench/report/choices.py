"""What validation chose for each cell."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

from bench.report.document import MISSING, Block, Column, Row, Table
from bench.results.cells import Board, Choice

_LEVELS = {"softmax": "epochs", "balanced": "steps", "discriminant": "shrinkage"}
_HEADER = ("Method", "Settings", "Checkpoint", "Classifier", "Synthetic count")


def table(board: Board) -> Table | None:
    blocks, cells = [], sorted(board.cells, key=lambda own: (own.cell.variant != "default", own.cell))
    for metric, task in (("H", "generalized"), ("T1", "conventional")):
        for classifier in ("calibrated", "native"):
            chosen = {own.cell.label: own.choices.get((classifier, metric)) for own in cells}
            if rows := [
                _row(label, choices, "the preset" * (board.terms.search > 1))
                for label, choices in chosen.items()
                if choices
            ]:
                blocks.append(Block(rows, f"{classifier.capitalize()} classifier, {task} ZSL ({metric})"))
    caption = (
        f"{board.terms.title}: what each seed chose on its validation fold. ×3 means three seeds. "
        "A checkpoint is a fraction of training, and a synthetic count is for each unseen class."
    )
    columns = [Column(label, numeric=False) for label in _HEADER]
    return Table(f"choices {board.terms.name}", caption, columns, blocks) if blocks else None


def _row(label: str, choices: list[Choice], usual: str) -> Row:
    return [
        label,
        _tally(
            usual if each.candidate == "default" else each.candidate.replace(",", ", ") for each in choices
        ),
        _tally(_fraction(each.checkpoint) for each in choices),
        _tally(
            f"{c.kind} ({_LEVELS.get(c.kind, 'level')} {c.level})" if c.level else c.kind for c in choices
        ),
        _tally(each.synthetic for each in choices),
    ]


def _fraction(checkpoint: str) -> str:
    """The first protocol's checkpoints include a grid's settings."""
    return str(Fraction(checkpoint)) if checkpoint.replace(".", "", 1).isdecimal() else checkpoint


def _tally(words: Iterable[str]) -> str:
    counts = Counter(filter(None, words)).most_common()
    return "; ".join(word + f" ×{count}" * (count > 1) for word, count in counts) or MISSING
