"""The verdicts on a study's claims."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from bench.report.document import MISSING, Block, Column, Table, Text
from bench.report.study_tables import axis_label
from bench.results.statistics import Estimate
from bench.results.trials import Trial
from bench.schema import counted
from bench.studies import Claim

HOLDS, REVERSED, UNDECIDED, NO_RESULT = "holds", "reversed", "undecided", "untestable without results"
MIXED = "untestable until the earlier row runs again"
METHOD = (
    "Differences are paired by seed and by test row, and their intervals are corrected for {} (Bonferroni). "
    "A claim holds, or is reversed, where the interval excludes zero. Undecided is no evidence that two "
    "rows are equal."
)


def verdicts(trial: Trial) -> Table | None:
    blocks = [_block(trial, claim) for claim in trial.study.claims]
    columns = [Column("Claim and comparison", numeric=False), Column("Metric", numeric=False)]
    columns += [Column("Difference"), Column("Verdict", numeric=False)]
    caption = f"The claims of {trial.study.subject} {trial.caption} "
    caption += METHOD.format(counted(len(trial.pairs), "comparison"))
    return Table(f"{trial.name} claims", caption, columns, blocks) if blocks else None


class Finding(NamedTuple):
    """One of a claim's comparisons."""

    comparison: str
    gap: Estimate | None
    verdict: str


def findings(trial: Trial, claim: Claim) -> Iterator[Finding]:
    for (better, worse), place in product(trial.rivals(claim), trial.places):
        gap = trial.difference(better.at(place), worse.at(place), claim.metric)
        where = f", {axis_label(trial.study, place.setting).lower()} = {place.x}" if place.setting else ""
        ages = {own.outdated for arm in (better, worse) if (own := arm.at(place).results)}
        verdict = MIXED if gap and len(ages) > 1 else _verdict(trial, gap)
        yield Finding(f"{better.label} against {worse.label}{where}", gap, verdict)


def _verdict(trial: Trial, gap: Estimate | None) -> str:
    if not gap:
        return NO_RESULT
    if reason := trial.terms.untestable(gap):
        return f"untestable {reason}"
    return UNDECIDED if not gap.excludes_zero else HOLDS if gap.mean > 0 else REVERSED


def finding_cells(finding: Finding, claim: Claim) -> list[Text | str]:
    comparison, gap, verdict = finding
    text = Text(verdict, bold=verdict in (HOLDS, REVERSED))
    return [comparison, claim.metric, gap.format(sign="+") if gap else MISSING, text]


def _block(trial: Trial, claim: Claim) -> Block:
    found = list(findings(trial, claim))
    counts = Counter(finding.verdict for finding in found)
    summary = ", ".join(f"{verdict} in {count} of {len(found)}" for verdict, count in counts.most_common())
    heading = f"{claim.text}: {summary if len(counts) > 1 else next(iter(counts), NO_RESULT)}"
    return Block([finding_cells(finding, claim) for finding in found], heading)
