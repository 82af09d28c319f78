"""What suspect identities mean for a result: how many errors they made, and which gaps rest on them.

A *suspect* is a likely error of ground truth: two ids that score like one person, or a sample that scores like a mate
of someone else. A *check* works a significant gap out again under other assumptions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.metric_kinds import original_of
from evenmatch.result.base import grouped
from evenmatch.result.rates import RobustnessRow
from evenmatch.result.suspects import SuspectRow

WITHOUT_SUSPECTS = "without_suspects"
"""The name of the check that leaves the suspects' trials out."""


@dataclass(frozen=True)
class SystemSuspects:
    """The suspects in one system's trials."""

    system: str
    pairs: int
    samples: int
    errors: Sequence[tuple[SuspectRow, int]]
    """For each main error rate in which they made errors: everyone's row, and the rate's errors in all."""


def find_suspects(index: ResultIndex) -> list[SystemSuspects]:
    """Return an item for each system in which any suspect was found."""
    of_everyone = [row for row in index.results.suspects if row.variable is None]
    found = []
    for system, rows in grouped(of_everyone, lambda row: row.system).items():
        errors = []
        for row in rows:
            overall = index.overall(SystemMetric(system, row.metric))
            if row.errors and original_of(row.metric) == row.metric and overall and overall.errors:
                errors.append((row, overall.errors))
        pairs, samples = max(row.pairs for row in rows), max(row.samples for row in rows)
        if pairs or samples:
            found.append(SystemSuspects(system, pairs, samples, errors))
    return found


def is_lost_without_suspects(checks: Sequence[RobustnessRow]) -> bool:
    """Return whether a gap was checked without the suspects, and did not survive."""
    return any(check.check == WITHOUT_SUSPECTS and not check.survives for check in checks)
