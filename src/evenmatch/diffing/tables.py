"""All the tables of what changed between two results, and the checks that two results can be compared."""

from collections.abc import Sequence

from evenmatch.diffing.inputs import input_change_rows, plan_difference_rows
from evenmatch.diffing.matching import Matching, matched_systems
from evenmatch.diffing.notes import change_note_rows
from evenmatch.diffing.rates import rate_change_rows
from evenmatch.diffing.verdicts import finding_change_rows, vendor_change_rows, verdict_change_rows
from evenmatch.errors import InputError
from evenmatch.plan.statements import is_stated
from evenmatch.result.base import Row
from evenmatch.result.diff import ComparedResultRow, Side
from evenmatch.result.model import Results

_WHY_NOT_OF_KIND = {
    "plan": "is a test plan, which has no rates yet",
    "comparison": "is a comparison of figures that were measured elsewhere, without their plans",
    "diff": "is itself a diff of two results",
}


def check_is_evaluation(results: Results, source: str) -> None:
    """Raise `InputError` unless this is the full result of an evaluation. `source` names it in the message."""
    provenance = results.provenance
    if provenance.kind != "evaluation":
        raise InputError(f"{source}: {_WHY_NOT_OF_KIND[provenance.kind]}.", "Give the results.json of an evaluation.")
    if provenance.public:
        raise InputError(
            f"{source}: is a public edition, whose aliases need not stand for the same systems in another edition.",
            "Give the results.json of the full report.",
        )
    if results.plan is None:
        raise InputError(f"{source}: has no plan.", "Give the results.json that evenmatch wrote.")


def check_shares_a_system(old: Sequence[str], new: Sequence[str], sources: str) -> None:
    """Raise `InputError` if no system of one list can be matched with one of the other. `sources` names the two."""
    if not matched_systems(old, new):
        raise InputError(
            f"{sources} have no system in common: the old has {_names(old)}, and the new has {_names(new)}.",
            "Systems are matched by their names in the plans, so give a system the same name in both.",
        )


def _names(systems: Sequence[str]) -> str:
    return ", ".join(repr(system) for system in systems)


def change_rows(old: Results, new: Results, old_sha256: str, new_sha256: str | None) -> list[Row]:
    """Return the rows of every table of changes between two evaluations, given the hashes of their files."""
    matching = Matching(old, new)
    rate_changes = rate_change_rows(matching)
    verdict_changes = list(verdict_change_rows(matching, rate_changes))
    return [
        _compared_result("old", old, old_sha256),
        _compared_result("new", new, new_sha256),
        *vendor_change_rows(matching, verdict_changes),
        *verdict_changes,
        *rate_changes,
        *finding_change_rows(matching),
        *plan_difference_rows(matching),
        *input_change_rows(matching),
        *matching.unmatched_rows(),
        *change_note_rows(matching),
    ]


def _compared_result(side: Side, results: Results, sha256: str | None) -> ComparedResultRow:
    """Return the row by which a reader can tell which result this is."""
    plan = results.plan
    assert plan is not None
    return ComparedResultRow(
        side=side,
        title=plan.title if is_stated(plan.title) else None,
        number=plan.report.number if is_stated(plan.report.number) else None,
        revision=plan.report.revision,
        created=results.provenance.created,
        version=results.provenance.version,
        sha256=sha256,
    )
