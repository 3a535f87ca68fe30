"""What choosing the checkpoint on the test set would add to each method."""

from bench.report.cells import Board, Cell
from bench.report.statistics import Estimate
from bench.report.table import MISSING, Block, Column, Table


def oracle_gains(board: Board) -> Table | None:
    metrics = ["T1", "H"] if board.objective == "H" else ["T1"]
    keys = [(metric, classifier) for classifier in ("calibrated", "native") for metric in metrics]
    rows = []
    for cell in board.ranked():
        gains = [_gain(cell, *key) for key in keys]
        if any(gains):
            texts = [gain.format(sign="+") if gain else MISSING for gain in gains]
            rows.append([cell.entry.label, *texts, str(min(gain.count for gain in gains if gain))])
    columns = [Column(f"{metric}, oracle − val", classifier) for metric, classifier in keys]
    caption = board.caption("oracle minus val selection, paired by seed", "calibrated and native classifiers")
    table = Table(caption, [Column("Method", numeric=False), *columns, Column("Seeds")], [Block(rows)])
    return table if rows else None


def _gain(cell: Cell, metric: str, classifier: str) -> Estimate | None:
    val, oracle = cell.by_seed(metric, classifier), cell.by_seed(metric, classifier, "oracle")
    gains = [oracle[seed] - val[seed] for seed in val if seed in oracle]
    return Estimate.of(gains) if gains else None
