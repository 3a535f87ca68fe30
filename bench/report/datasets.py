"""Dataset statistics: those measured from the files, and those published."""

import pandas as pd

from bench.naming import DATASET, STATISTICS
from bench.report.table import MISSING, Block, Column, Row, Table, Text
from bench.studies import published


def measured_statistics(datasets: pd.DataFrame) -> Table | None:
    lines = sorted(set(datasets[[*DATASET, *STATISTICS]].itertuples(index=False, name=None)))
    rows = [[*line[: len(DATASET)], *(f"{count:,.0f}" for count in line[len(DATASET) :])] for line in lines]
    columns = [
        *(Column(name.capitalize(), numeric=False) for name in DATASET),
        *map(Column, STATISTICS.values()),
    ]
    caption = "Counted from the files that the runs read. Validation classes are among the seen classes."
    return Table("datasets", caption, columns, [Block(rows)]) if rows else None


def published_statistics(name: str, title: str, remark: str) -> Table:
    numbers = published.read(name)
    used = {number["statistic"] for number in numbers}
    statistics = [statistic for statistic in STATISTICS if statistic in used]
    texts = {
        (n["dataset"], n["statistic"]): Text(f"{int(n['value']):,}", notes=published.notes(n))
        for n in numbers
    }
    rows: list[Row] = [
        [dataset, *(texts.get((dataset, statistic), MISSING) for statistic in statistics)]
        for dataset in dict.fromkeys(number["dataset"] for number in numbers)
    ]
    return Table(
        name,
        f"Published: {title} of {published.citations(numbers)[0]}, for the proposed split. {remark}",
        [Column("Dataset", numeric=False), *(Column(STATISTICS[statistic]) for statistic in statistics)],
        [Block(rows)],
    )
