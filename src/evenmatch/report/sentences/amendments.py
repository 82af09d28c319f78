"""Sentences on what changed in the plan after it was registered, which stand beside the verdicts.

An *amendment* is such a change that could have moved a verdict: see `conformance/amendments.py`.
"""

from collections.abc import Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.criteria import AcceptanceRule, CriterionVerdict
from evenmatch.report.sentences.criteria import limit_with_unit
from evenmatch.report.wording import listed, stated, stated_percent
from evenmatch.result.verdicts import AmendmentRow

AMENDED = "changed after registration"
"""The flag that stands beside a verdict where there is no room for a sentence."""

_WHAT_A_TABLE_SETS = {
    "analysis": "the settings of the statistics",
    "conditions": "the conditions",
    "intersections": "the groups",
    "samples": "the data",
    "subjects": "the data",
    "systems": "the systems or their data",
    "variables": "the groups",
}


def amendment_sentences(amendments: Sequence[AmendmentRow]) -> list[str]:
    """Return a sentence for each amendment to a criterion or a threshold, and one for all the others."""
    clauses = [_clause(row) for row in amendments if row.change != "other"]
    others = dict.fromkeys(_WHAT_A_TABLE_SETS.get(row.field, row.field) for row in amendments if row.change == "other")
    if others:
        clauses.append(f"there were changes to {listed(list(others))}")
    return [f"After the plan was registered, {clause}." for clause in dict.fromkeys(clauses)]


def amendments_of(criterion: CriterionVerdict, amendments: Sequence[AmendmentRow]) -> list[AmendmentRow]:
    """Return the amendments to this criterion, and to the threshold of its system."""
    rule = criterion.rule
    concerning = []
    for row in amendments:
        is_this_criterion = (row.metric, row.measure, row.new) == (rule.metric, rule.measure, rule.limit)
        is_this_criterion = is_this_criterion and row.new_level in (None, rule.level)
        if row.system == criterion.system and (is_this_criterion or row.change == "threshold"):
            concerning.append(row)
    return concerning


def _clause(row: AmendmentRow) -> str:
    """Say what one amendment to a criterion or a threshold was."""
    if row.change == "threshold":
        return _threshold_clause(row)
    if row.metric is None or row.measure is None:  # A result of release 1.1 does not say which criterion it was.
        return "a criterion was removed"
    name = metric_entry(row.metric).plain_figure
    what = f"limit on the {name}" if row.measure == "rate" else f"limit on gaps in the {name}"
    if row.is_of_recommendation:
        what = f"recommended {what}"
    old, new = (_limit(row.metric, row.measure, value) for value in (row.old, row.new))
    if row.change == "added":
        return f"a {what} was added"
    if row.change == "removed":
        return f"a {what} ({old}) was removed"
    changes = []
    if row.old is not None and row.new is not None and row.old != row.new:
        changes.append(f"was {'loosened' if row.new > row.old else 'tightened'} from {old} to {new}")
    if row.lifts_requirement:
        changes.append("was made a recommendation, so it is no longer required")
    elif (row.old_level, row.new_level) == ("should", "shall"):
        changes.append("was made a requirement")
    if not changes:
        return f"the terms of the {what} were changed"
    clause = f"the {what} {' and '.join(changes)}"
    return f"{clause}, and its terms were changed" if row.change == "criterion" else clause


def lifted_words(amendments: Sequence[AmendmentRow]) -> str:
    """Say what became of the required limits that these amendments lifted, or return "" if they lifted none."""
    fates = [
        "removed" if row.change == "removed" else "made recommendations" for row in amendments if row.lifts_requirement
    ]
    return " or ".join(sorted(set(fates), reverse=True))


def _limit(metric: str, measure: str, value: float | None) -> str:
    """Show a limit with its unit, or "" for None."""
    return "" if value is None else limit_with_unit(AcceptanceRule(metric, measure, value))


def _threshold_clause(row: AmendmentRow) -> str:
    """Say how a threshold changed, with the figures where the result has them."""
    if row.measure is None or row.old is None or row.new is None:
        return "the threshold was changed"
    if row.measure == "value":
        return f"the threshold was changed from {stated(row.old)} to {stated(row.new)}"
    name = metric_entry(row.measure.removeprefix("target_")).plain_figure
    return f"the {name} that sets the threshold was changed from {stated_percent(row.old)} to {stated_percent(row.new)}"
