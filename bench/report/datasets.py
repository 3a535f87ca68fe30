"""Dataset statistics: those measured from the files, and those published."""

import pandas as pd

from bench.report.results import DATASET, STATISTICS
from bench.report.table import Block, Column, Row, Table, Text
from bench.studies import published


def measured_statistics(datasets: pd.DataFrame) -> Table | None:
    lines = datasets[[*DATASET, *STATISTICS]].drop_duplicates().sort_values([*DATASET, *STATISTICS])
    rows = [
        [*(line[name] for name in DATASET), *(f"{line[name]:,.0f}" for name in STATISTICS)]
        for line in lines.to_dict("records")
    ]
    columns = [
        *(Column(name.capitalize(), numeric=False) for name in DATASET),
        *map(Column, STATISTICS.values()),
    ]
    caption = "Counted from the files that the runs read. Validation classes are among the seen classes."
    return Table(caption, columns, [Block(rows)]) if rows else None


def published_statistics() -> Table:
    numbers = published.read("sa_gan_table_1")
    names = list(dict.fromkeys(number["statistic"] for number in numbers))
    texts = {
        (n["dataset"], n["statistic"]): Text(f"{int(n['value']):,}", notes=published.notes(n))
        for n in numbers
    }
    rows: list[Row] = [
        [dataset, *(texts[dataset, name] for name in names)]
        for dataset in dict.fromkeys(number["dataset"] for number in numbers)
    ]
    return Table(
        f"Table I of {published.citations(numbers)[0]}, as printed: res101 features, proposed split.",
        [Column("Dataset", numeric=False), *(Column(STATISTICS[name]) for name in names)],
        [Block(rows)],
    )
