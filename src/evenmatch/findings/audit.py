"""What the audit shows of the aggregates: FDR, the Inequity Rate and GARBE.

An aggregate merges the unevenness of FMR and of FNMR into one number, with a weight from 0 to 1 on FMR. Whatever that
weight says, one of the two terms may be so much smaller than the other that the aggregate hardly responds to it.

The *audit* is a table of how each aggregate behaves across the systems, at each of several weights. Its
`false_match_share` is the median, over the systems, of the share of the aggregate's unevenness that is due to FMR.
"""

from typing import Literal, NamedTuple

from evenmatch.result.comparison import AggregateAuditRow
from evenmatch.result.model import Results

_SUBSTANTIAL_WEIGHT = 0.25
"""An error rate with at least this weight is meant to count."""
_NEGLIGIBLE_SHARE = 0.1
"""An error rate that makes up less than this share of the median system's departure from even does not count."""


class AuditFinding(NamedTuple):
    """How one aggregate behaves across the systems, at the weight that the user chose."""

    row: AggregateAuditRow
    drowned_out: Literal["fmr", "fnmr"] | None
    """The error rate to which the aggregate hardly responds, although it has a substantial weight."""


def audit_findings(results: Results, variable: str) -> list[AuditFinding]:
    """Return a finding for each aggregate over this variable's groups. The result must have aggregates."""
    weight = results.aggregates[0].weight  # All the rows of this table are at the weight that the user chose.
    rows = [row for row in results.aggregate_audit if row.variable == variable and row.weight == weight]
    return [AuditFinding(row, _drowned_out(row)) for row in rows]


def _drowned_out(row: AggregateAuditRow) -> Literal["fmr", "fnmr"] | None:
    """Return the error rate, if either, that has a substantial weight and yet a negligible share."""
    share = row.false_match_share
    if share is None:
        return None
    if row.weight >= _SUBSTANTIAL_WEIGHT and share < _NEGLIGIBLE_SHARE:
        return "fmr"
    if row.weight <= 1 - _SUBSTANTIAL_WEIGHT and share > 1 - _NEGLIGIBLE_SHARE:
        return "fnmr"
    return None
