"""Reads records and requests of format 1 as today's. The files stay as they are.

Format 1 holds the first protocol: one tuning run for all seeds, whose checkpoints include a grid's points.
"""

from collections.abc import Callable
from typing import Any

from bench.identity import digest
from bench.protocol.choice import best, role
from bench.protocol.predictions import GZSL, ZSL

type Json = dict[str, Any]
_CELL = {"protocol": 1, "search": 1, "pool": "none"}


def records(stored: list[Json]) -> list[Json]:
    tunings = {
        digest(each["scores"]): each for each in stored if each["stage"] == "tune" and "scores" in each
    }
    return [_record(each, tunings) if each["format"] == 1 else each for each in stored]


def _record(old: Json, tunings: dict[str, Json]) -> Json:
    new: Json = old | {"cell": old["cell"] | _CELL, "time": 0, "candidate": "default", "setup": old["run_id"]}
    new["version"] = digest(old["recipe"], old["tuning"])
    if old["stage"] == "final" and old["status"] == "ok" and (tuning := tunings.get(old["tuning"])):
        scores = old["scores"]
        chosen = {(score["checkpoint"], *role(score)) for score in best(tuning["scores"])}
        val = [score for score in scores if (score["checkpoint"], *role(score)) in chosen]
        last = val if old["closed_form"] else list({role(score): score for score in scores}.values())
        new["selected"] = {"val": val, "last": last, "oracle": best(scores)}
        new["curves"] = {f"loss:{name}": points for name, points in old["losses"].items()}
        for score in (score for score in val if "AUSUC" in score["metrics"]):
            new["curves"]["seen-unseen"] = old["seen_unseen"][score["checkpoint"]]
    return new


def request(old: Json, read: Callable[[str], Json | None]) -> Json:
    if "study" in old:
        return old | {"protocol": 1, "lines": [line | _CELL for line in old["lines"]]}
    tuning = read(old["tuning_id"]) or {}
    return old | {
        "cell": old["cell"] | _CELL,
        "setup": old["tuning_id"],
        "version": digest(old["recipe"], digest(tuning.get("scores"))),
        "candidates": ["default"],
        "task": GZSL if old["statistics"]["test_seen_rows"] else ZSL,
        "precision": tuning.get("precision"),
    }
