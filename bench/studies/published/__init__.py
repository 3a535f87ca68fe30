"""Numbers as the papers print them. Each names its keys in sources.csv and, if it needs one, in notes.csv."""

import csv
from importlib.resources import files


def read(name: str) -> list[dict[str, str]]:
    text = files(__name__).joinpath(f"{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def notes(row: dict[str, str]) -> tuple[str, ...]:
    """The footnotes of one number: its grade, unless it is quoted, and what is wrong with it."""
    texts = {note["note"]: note["text"] for note in read("notes")}
    return tuple(texts[key] for key in (row.get("grade"), row["note"]) if key and key != "quoted")


def citations(rows: list[dict[str, str]]) -> list[str]:
    used = {key for row in rows for key in row["sources"].split()}
    return [source["citation"] for source in read("sources") if source["source"] in used]
