"""What the public edition of a revised report says of the issue that it supersedes.

It gives the two revisions and their dates, and the verdicts for everyone that changed. It names no system with them,
because an alias need not stand for the same system in two editions, and it may be well known who resubmitted. The
tester's reason, the rates and the verdicts on groups stay private, since they may show a system or a few people.
"""

from evenmatch.result.base import SUPPRESSED, Row
from evenmatch.result.diff import ComparedResultRow, VerdictChangeRow
from evenmatch.result.model import Results

_RESULT_COLUMNS = {"side", "revision", "created", "version"}
_VERDICT_COLUMNS = {
    *VerdictChangeRow.key,
    "old",
    "new",
    "old_limit",
    "new_limit",
    "old_level",
    "new_level",
    "at_old_limit",
    "change",
}


def public_revision_rows(full: Results, public: Results) -> list[Row]:
    """Return the rows that a public edition gains if the full report supersedes another."""
    # A change is published only where this edition has the same verdict under the same name.
    published = {
        (row.metric, row.measure, row.limit, row.verdict) for row in public.criteria if not (row.variable or row.by)
    }
    changes = []
    for row in full.verdict_changes:
        is_for_everyone = not (row.variable or row.by or row.rule or row.versus_system)
        if is_for_everyone and row.old and (row.metric, row.measure, row.new_limit, row.new) in published:
            changes.append(VerdictChangeRow(**row.model_dump(include=_VERDICT_COLUMNS) | {"system": SUPPRESSED}))
    # The original order of the rows would tell which system is which.
    changes.sort(key=lambda row: row.model_dump_json())
    return [*(ComparedResultRow(**row.model_dump(include=_RESULT_COLUMNS)) for row in full.compared_results), *changes]
