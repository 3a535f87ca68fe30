"""Reads a user's file of published numbers."""

import json
import re
from pathlib import Path

from bench.data.sheet import Sheet
from bench.errors import InputError
from bench.schema import METRICS


def as_toml(path: Path) -> str:
    """From the columns `method` and `dataset`, with `metric` and `value` or with one for each metric."""
    sheet, header, tables = Sheet(path), list[str](), dict[tuple[str, ...], str]()
    for line, cells in sheet.rows():
        if not header:
            header = (
                [cell.lower() for cell in cells]
                if {"method", "dataset"} <= set(map(str.lower, cells))
                else []
            )
            continue
        row = dict(zip(header, cells + [""] * len(header), strict=False))
        wide = {metric: row.get(metric.lower(), "") for metric in METRICS}
        for metric, value in (
            {row["metric"].upper(): row.get("value", "")} if "metric" in row else wide
        ).items():
            if not value.strip("-–"):
                continue
            if not (
                metric in METRICS
                and row["method"]
                and re.fullmatch(r"\d{1,3}([.,]\d+)?( ?± ?[\d.,]+)?", value)
            ):
                raise sheet.error(
                    line, f"{metric} {value!r} of {row['method']!r} is not a score, such as T1 57.3."
                )
            if (key := (row["method"], row["dataset"], metric)) in tables or len(cells) > len(header):
                raise sheet.error(line, f"{' '.join(key)} is there twice, or the row has too many cells.")
            values = dict(
                zip(("label", "dataset", "metric", "value"), (*key, value.replace(",", ".")), strict=True)
            )
            tables[key] = "".join(
                f"{name} = {json.dumps(text, ensure_ascii=False)}\n" for name, text in values.items()
            )
    if not tables:
        raise InputError(
            f"{path}: no scores. It needs the columns method, dataset, and any of {', '.join(METRICS)}."
        )
    return "".join(f"\n[[quotes]]\n{table}" for table in tables.values())
