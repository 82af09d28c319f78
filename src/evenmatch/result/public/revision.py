"""What the public edition of a revised report says of the issue that it supersedes.

It gives the two revisions and their dates, and flags a verdict that stands on looser limits, fewer systems or more
refusals. It gives no earlier verdict and none under an old limit, since the earlier issue's public edition may have
suppressed it to protect a few people. The tester's reason and the rates stay private too.
"""

from evenmatch.result.base import Row
from evenmatch.result.diff import ComparedResultRow, VendorChangeRow
from evenmatch.result.model import Results
from evenmatch.result.public.edition import published_aliases

_RESULT_COLUMNS = {"side", "revision", "created", "version"}
_FLAGS = {"amended", "loosened", "withdrawn", "refused"}


def public_revision_rows(full: Results, public: Results) -> list[Row]:
    """Return the rows that a public edition gains if the full report supersedes another."""
    if not full.compared_results:
        return []
    real_vendor = {public.vendor_of(alias): full.vendor_of(name) for name, alias in published_aliases(full).items()}
    changes = {row.vendor: row for row in full.vendor_changes}
    rows: list[Row] = [ComparedResultRow(**row.model_dump(include=_RESULT_COLUMNS)) for row in full.compared_results]
    verdicts = {row.vendor: row.verdict for row in public.verdicts}
    # The order is that of the aliases, since the original one would tell which vendor is which.
    for alias, vendor in real_vendor.items():
        change = changes.get(vendor)
        if change and (change.loosened or change.withdrawn or change.refused):
            flags = change.model_dump(include=_FLAGS)
            rows.append(VendorChangeRow(vendor=alias, old=None, new=verdicts.get(alias), eased=None, **flags))
    return rows
