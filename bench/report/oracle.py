"""What choosing the checkpoint on the test set would add to each method."""

from bench.report.boards import Board
from bench.report.cells import Cell
from bench.report.statistics import Estimate
from bench.report.table import MISSING, Block, Column, Table


def oracle_gains(board: Board) -> Table | None:
    metrics = ["T1", "H"] if board.objective == "H" else ["T1"]
    keys = [(metric, classifier) for classifier in ("calibrated", "native") for metric in metrics]
    rows = []
    for cell in board.ranked():
        gains = [_gains(cell, *key) for key in keys]
        if any(gains):
            texts = [Estimate.of(each).format(sign="+") if each else MISSING for each in gains]
            rows.append([cell.entry.label, *texts, str(min(len(each) for each in gains if each))])
    scores = [Column(f"{metric}, oracle − val", classifier) for metric, classifier in keys]
    columns = [Column("Method", numeric=False), *scores, Column("Seeds")]
    caption = board.caption("oracle minus val selection, paired by seed, calibrated and native classifiers")
    return Table(f"oracle {board.name}", caption, columns, [Block(rows)]) if rows else None


def _gains(cell: Cell, metric: str, classifier: str) -> list[float]:
    val, oracle = cell.by_seed(metric, classifier), cell.by_seed(metric, classifier, "oracle")
    return [oracle[seed] - val[seed] for seed in val if seed in oracle]
