"""Sentences on the verdicts that differ between two results.

A `VendorChangeRow` has one vendor's old and new verdict. A `VerdictChangeRow` has those of one figure under one
criterion, such as a group's FNMR. A criterion is *binding* if its level is "shall".
"""

from collections.abc import Sequence

from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.findings.criteria import AcceptanceRule
from evenmatch.report.sentences.criteria import limit_with_unit
from evenmatch.report.sentences.grounds import demand_words
from evenmatch.report.sentences.names import group_name, named
from evenmatch.report.topics import Topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, listed, paragraph, system_name
from evenmatch.result.base import Verdict, grouped
from evenmatch.result.diff import VendorChangeRow, VerdictChangeRow

VERDICTS_TOPIC: Topic = ("changes", "verdicts")

_MOST_FIGURES_NAMED = 3
_IS: dict[Verdict | None, str] = {
    "pass": "passes",
    "fail": "fails",
    "inconclusive": "is not shown to pass",
    None: "has no verdict",
}
_WAS: dict[Verdict | None, str] = {
    "pass": "passed",
    "fail": "failed",
    "inconclusive": "was not shown to pass",
    None: "had no verdict",
}
_WOULD: dict[Verdict, str] = {"pass": "pass", "fail": "fail", "inconclusive": "not be shown to pass"}


def whom(variable: str | None, group: str | None, versus: str | None = None) -> str:
    """Name the people whom a figure is about: everyone, a group, two groups, or all the groups of a variable."""
    if variable is None:
        return "everyone together"
    if group and versus:
        return f"“{group}” against {group_name(variable, versus)}"
    return group_name(variable, group) if group else f"the groups by {variable}"


def figure_words(row: VerdictChangeRow) -> str:
    """Name the people, and any level of a condition, that a row judges."""
    words = whom(row.variable, row.group, row.versus)
    if row.by_level is None:
        return words
    level = f"“{row.by_level}” ({'kind of attack' if row.by == SPECIES else row.by})"
    return f"{words} with {level}" if row.variable else level


def rule_of(row: VerdictChangeRow) -> AcceptanceRule:
    """Return the criterion of a row as it is now, or as it was if it went."""
    limit = row.old_limit if row.new_limit is None else row.new_limit
    level = row.new_level or row.old_level or "shall"
    return AcceptanceRule(row.metric, row.measure, limit or 0.0, level, row.rule, row.versus_system)


def criterion_words(row: VerdictChangeRow) -> str:
    """Say what a row's criterion demands, and whether it is only recommended."""
    rule = rule_of(row)
    return demand_words(rule) + (", as a recommendation" if rule.level == "should" else "")


def limit_words(row: VerdictChangeRow, limit: float | None) -> str:
    """Show one of a row's limits with its unit, or "" for None."""
    return "" if limit is None else limit_with_unit(AcceptanceRule(row.metric, row.measure, limit))


def vendor_sentence(row: VendorChangeRow) -> str:
    """Say how a vendor's verdict changed."""
    eased = ", but only under eased criteria" if row.eased else ""
    if row.old == row.new:
        return capital(f"{named(row.vendor)} still {_IS[row.new]}{eased}.")
    return capital(f"{named(row.vendor)} {_WAS[row.old]}, and now {_IS[row.new]}{eased}.")


def earlier_verdict_words(row: VendorChangeRow) -> str:
    """Say what a vendor's verdict was, to stand under the new one."""
    return "As before" if row.old == row.new else f"Before, it {_WAS[row.old]}"


def vendor_flags(row: VendorChangeRow) -> list[str]:
    """Return what a reader must know before trusting a vendor's new verdict."""
    flags = []
    if row.eased:
        flags.append("A criterion that it would not meet was loosened, or is no longer applied.")
    if row.amended:
        flags.append("The new plan was changed after it was registered.")
    return flags


def verdict_sentences(view: View, rows: Sequence[VerdictChangeRow], names_systems: bool = True) -> list[str]:
    """Return a paragraph for each criterion and change of verdict, with the gravest first.

    A system that only one result has is left to the vendors' verdicts and the tables.
    """
    unmatched = {row.system for row in view.results.unmatched if row.metric is None}
    has_several = view.plan is not None and len(view.plan.systems) > 1
    paragraphs = []
    for alike in _alike([row for row in rows if row.system not in unmatched]):
        first = alike[0]
        prefix = f"{system_name(first.system)}: " if names_systems and has_several else ""
        figures = listed([figure_words(row) for row in alike], _MOST_FIGURES_NAMED)
        scope = "" if first.rule else f"for {figures}, "
        paragraphs.append(capital(prefix + scope + _change_paragraph(first)))
    return paragraphs


def public_verdict_sentences(rows: Sequence[VerdictChangeRow]) -> list[str]:
    """Return a paragraph for each change of a verdict for everyone, with the number of systems and not their names."""
    paragraphs = []
    for alike in _alike(rows):
        systems = "one system" if len(alike) == 1 else f"{len(alike):,} systems"
        paragraphs.append(f"With {systems}, for everyone together, {_change_paragraph(alike[0])}")
    return paragraphs


def _alike(rows: Sequence[VerdictChangeRow]) -> list[list[VerdictChangeRow]]:
    """Return the rows in sets that differ only in their figures, with the gravest set first."""

    def likeness(row: VerdictChangeRow) -> tuple[object, ...]:
        return row.system, rule_of(row), row.old, row.new, row.old_limit, row.old_level, row.at_old_limit

    def gravity(alike: list[VerdictChangeRow]) -> tuple[bool, ...]:
        row = alike[0]
        is_binding = "shall" in (row.old_level, row.new_level)
        is_worse, has_flipped = row.change == "worse", row.old != row.new
        return is_binding, is_worse, is_worse and row.new == "fail", has_flipped and row.is_loosened, has_flipped

    return sorted(grouped(rows, likeness).values(), key=gravity, reverse=True)


def _change_paragraph(row: VerdictChangeRow) -> str:
    """Say how the verdict on a criterion changed, but not for whom."""
    criterion = f"“{criterion_words(row)}”"
    if row.old is None:
        return f"{criterion} is newly judged, and {_IS[row.new]}."
    if row.new is None:
        return f"{criterion} {_WAS[row.old]}, and is no longer judged."
    if row.old == row.new:
        sentences = [f"{criterion} still {_IS[row.new]}."]
    else:
        sentences = [f"{criterion} {_WAS[row.old]}, and now {_IS[row.new]}."]
    if row.old_limit is not None and row.new_limit is not None and row.at_old_limit:
        verb = "loosened" if row.new_limit > row.old_limit else "tightened"
        moved = f"Its limit was {verb} from {limit_words(row, row.old_limit)} to {limit_words(row, row.new_limit)}"
        sentences.append(f"{moved}, and under the old limit it would {_WOULD[row.at_old_limit]}.")
    if row.old_level != row.new_level:
        sentences.append("It is now binding." if row.new_level == "shall" else "It is no longer binding.")
    return paragraph(*sentences)
