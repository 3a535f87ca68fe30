"""Whether a study's claims hold in our numbers."""

from collections import Counter
from collections.abc import Iterator

from bench.report.statistics import differ
from bench.report.study_tables import axis_label
from bench.report.table import MISSING, Block, Column, Row, Table, Text
from bench.report.trials import Arm, Sample, Trial
from bench.studies import Claim

HOLDS, REVERSED, NOISE = "holds", "reversed", "within noise"
ONE_SEED, NO_RESULT = "untestable with one seed", "untestable without results"
METHOD = (
    "A claim holds, or is reversed, where the 95% Welch interval of the difference excludes zero, with no "
    "correction for the number of comparisons. Within noise is no evidence that two rows are equal. Each row "
    "is tuned once, and the intervals leave that noise out."
)


def verdicts(trial: Trial) -> Table | None:
    blocks = [_block(trial, claim) for claim in trial.study.claims]
    columns = [Column("Claim and comparison", numeric=False), Column("Metric", numeric=False)]
    columns += [Column("Difference"), Column("Verdict", numeric=False)]
    caption = f"The claims of {trial.subject} {trial.caption} {METHOD}"
    return Table(f"{trial.name} claims", caption, columns, blocks) if blocks else None


def _block(trial: Trial, claim: Claim) -> Block:
    rows: list[Row] = []
    counts: Counter[str] = Counter()
    for better, worse in _pairs(trial.arms, claim):
        for place in trial.places:
            gap, verdict = _judge(better.at(place), worse.at(place), claim.metric)
            where = f", {axis_label(place.setting).lower()} = {place.x}" if place.setting else ""
            text = Text(verdict, bold=verdict in (HOLDS, REVERSED))
            rows.append([f"{better.label} against {worse.label}{where}", claim.metric, gap, text])
            counts[verdict] += 1
    summary = ", ".join(f"{verdict} in {count} of {len(rows)}" for verdict, count in counts.most_common())
    return Block(rows, f"{claim.text}: {summary if len(counts) > 1 else next(iter(counts), NO_RESULT)}")


def _pairs(arms: list[Arm], claim: Claim) -> Iterator[tuple[Arm, Arm]]:
    """Rows under the same changes. Failing that, another method's, which may lack the setting."""
    for better in (arm for arm in arms if arm.row == claim.better):
        for label in claim.worse:
            rivals = [arm for arm in arms if arm.row == label]
            alike = [arm for arm in rivals if arm.changes == better.changes]
            for worse in alike or [arm for arm in rivals if arm.method != better.method]:
                yield better, worse


def _judge(better: Sample, worse: Sample, metric: str) -> tuple[str, str]:
    high, low = better.estimate(metric), worse.estimate(metric)
    if not (high and low):
        return MISSING, NO_RESULT
    gap = high - low
    verdict = {None: ONE_SEED, False: NOISE, True: HOLDS if gap.mean > 0 else REVERSED}[differ(high, low)]
    return gap.format(sign="+"), verdict
