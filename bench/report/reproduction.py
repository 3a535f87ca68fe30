"""Do the papers' numbers and claims reproduce? One section for each benchmark that has run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bench.report import claims, printed
from bench.report.claims import HOLDS, REVERSED, UNDECIDED, Finding
from bench.report.document import MISSING, Block, Column, Item, Items, Part, Prose, Row, Table, Text, titled
from bench.results.cells import Board, CellResults, Results
from bench.results.statistics import Estimate
from bench.results.trials import trials_of
from bench.schema import PROTOCOL, counted
from bench.studies import Claim, built_in, published
from bench.studies.published import Number

PAPERS = {"gdan": "GDAN", "sa-gan": "SA-GAN"}
"""By the start of their studies' names."""
CLOSE = 3
"""Points of H."""
OTHER_FEATURES = """\
The features of {} are not the papers', which are a ResNet-101's. So a difference from a published number
comes from the features as well as from the protocol, and a claim is tested on other features than it was made
for."""
COLUMNS = (
    "Ours makes every choice on validation classes. The calibrated classifier is the leaderboard's, and the "
    "native one is the method's own, as in its paper. Selected on test keeps the checkpoint and the softmax "
    "length with the best test score, as most published code does. A difference is the column before it, "
    "less the published number."
)
WEAKEST = (
    "Each line is its claim's weakest comparison. A claim holds if every paired interval is above zero, and "
    "is reversed if one is below. Undecided is no evidence against it. Intervals are 95%, and corrected for "
    "the comparisons of their study. The classifier is the native one, except in few-shot learning."
)


@dataclass(frozen=True)
class Reproduction:
    board: Board
    results: Results

    def number(self, own: CellResults) -> Number | None:
        """The method's published H on the dataset of this name."""
        return published.harmonic_mean(published.label(own.cell), own.cell.dataset)

    @property
    def has_other_features(self) -> bool:
        return not any(
            self.results.official(each, self.board.terms.data) for each in published.scores().values()
        )

    @cached_property
    def verdicts(self) -> list[tuple[str, Claim, Finding]]:
        """Each claim that has results here, with its paper and its weakest comparison."""
        found = []
        for study in built_in().values():
            paper = next((name for start, name in PAPERS.items() if study.name.startswith(start)), None)
            for trial in trials_of(study, self.results) if paper and study.claims else []:
                for claim in study.claims if trial.terms == self.board.terms else []:
                    if weakest := _weakest(list(claims.findings(trial, claim))):
                        found.append((str(paper), claim, weakest))
        return found

    def summary(self) -> Items:
        scored = [(own, score) for own in self.board.ranked() if (score := own.estimate("H"))]
        known = [(own, score, number) for own, score in scored if (number := self.number(own))]
        sound = {
            own.cell.label: score.mean - float(n["value"]) for own, score, n in known if published.sound(n)
        }
        short = [f"`{label}`" for label, gap in sound.items() if gap < -CLOSE]
        lines = [f"Highest H: {_named(scored[:3])}."]
        if known[0][0] not in [own for own, _ in scored[:3]]:
            lines.append(f"Highest among the methods with a published number: {_named([known[0][:2]])}.")
        if sound:
            lines.append(
                f"Within {CLOSE} points of the published H, or above it: {len(sound) - len(short)} of "
                f"{len(sound)} methods." + f" Further below: {', '.join(short)}." * bool(short)
            )
        for verdict, title in ((HOLDS, "that hold"), (REVERSED, "that are reversed")):
            if texts := [claim.text for _, claim, finding in self.verdicts if finding.verdict == verdict]:
                lines.append(f"Claims {title}: {'; '.join(texts)}.")
        tested = [each.verdict for *_, each in self.verdicts if each.verdict in (HOLDS, REVERSED, UNDECIDED)]
        if UNDECIDED in tested:
            lines.append(f"Undecided: {tested.count(UNDECIDED)} of {counted(len(tested), 'claim')} tested.")
        if untestable := len(self.verdicts) - len(tested):
            lines.append(f"Untestable with these runs: {counted(untestable, 'claim')}.")
        if self.verdicts:
            lines.append("Zero-shot claims are judged with each paper's own classifier: the native one.")
        return Items([Item(line) for line in lines])

    def scores(self) -> Table:
        rows: list[Row] = []
        for own in (own for own in self.board.ranked() if own.runs):
            number, ours, native = self.number(own), own.estimate("H"), own.estimate("H", "native")
            oracle = Estimate.of(by.values()) if (by := own.by_seed("H", "native", "oracle")) else None
            rows.append(
                [
                    own.cell.label,
                    printed.text(number),
                    Text(ours.format() if ours else MISSING, bold=not rows),
                    printed.difference(_mean(ours), number),
                    *(each.format() if each else MISSING for each in (native, _mean(oracle))),
                    printed.difference(_mean(oracle), number),
                    str(own.seeds),
                ]
            )
        columns = [Column("Method", numeric=False), Column("H", "Published")]
        columns += [Column(label, "Calibrated") for label in ("ours", "difference")]
        columns += [Column(label, "Native") for label in ("ours", "selected on test", "difference")]
        caption = f"{self.board.caption('H in percent')} {COLUMNS}"
        return Table(
            f"reproduction {self.board.terms.name}", caption, [*columns, Column("Seeds")], [Block(rows)]
        )

    def claims(self) -> Table | None:
        blocks = [
            Block(rows, paper)
            for paper in PAPERS.values()
            if (rows := [[c.text, *claims.finding_cells(f, c)] for of, c, f in self.verdicts if of == paper])
        ]
        columns = [Column(label, numeric=False) for label in ("Claim", "Comparison", "Metric")]
        columns += [Column("Difference"), Column("Verdict", numeric=False)]
        caption = f"{self.board.terms.description}. {WEAKEST} The papers' pages have every comparison."
        return Table(f"claims {self.board.terms.name}", caption, columns, blocks) if blocks else None


def reproductions(results: Results, boards: list[Board]) -> list[Reproduction]:
    """Of the boards with a paper's dataset, embedding and split. The fullest comes first."""
    found = [
        Reproduction(board, results)
        for board in boards
        if (board.terms.scores, board.terms.protocol, board.terms.pool) == ("test", PROTOCOL, "none")
        and board.terms.data[2:] == ("att", "proposed", 0)
        and not (board.terms.data.is_fine_tuned or board.terms.earlier)
    ]
    found = [
        each for each in found if any(own.estimate("H") and each.number(own) for own in each.board.cells)
    ]
    return sorted(found, key=lambda each: (-len(each.verdicts), -len(each.board.cells)))


def page(found: list[Reproduction]) -> Iterator[Part]:
    if others := dict.fromkeys(each.board.terms.data.label for each in found if each.has_other_features):
        yield Prose(OTHER_FEATURES.format(" and ".join(others)))
    for each in found:
        yield from titled(2, each.board.terms.title, each.summary(), each.scores(), each.claims())
    numbers = [n for each in found for own in each.board.cells if own.runs and (n := each.number(own))]
    if numbers:
        yield Prose(f"Published numbers are from {'; '.join(published.citations(numbers))}.")


def _weakest(found: list[Finding]) -> Finding | None:
    """A reversed comparison, else an untestable one, else an undecided one: the least favourable such."""
    ranks = {REVERSED: 0, UNDECIDED: 2, HOLDS: 3}
    if not any(finding.gap for finding in found):
        return None
    return min(found, key=lambda each: (ranks.get(each.verdict, 1), each.gap.mean if each.gap else 0))


def _mean(estimate: Estimate | None) -> Estimate | None:
    return estimate and Estimate(estimate.mean, None, estimate.seeds)


def _named(scored: list[tuple[CellResults, Estimate]]) -> str:
    return ", ".join(f"`{own.cell.label}` {score.format()}" for own, score in scored)
