"""Sentences on the verdicts that differ between two results.

A `VendorChangeRow` has one vendor's old and new verdict. A `VerdictChangeRow` has those of one figure under one
criterion, such as a group's FNMR. A criterion is *binding* if its level is "shall".
"""

from collections.abc import Sequence

from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.findings.criteria import GRAVEST_FIRST, AcceptanceRule, worst_verdict
from evenmatch.report.document import Linked
from evenmatch.report.sentences.criteria import limit_with_unit
from evenmatch.report.sentences.grounds import demand_words
from evenmatch.report.sentences.names import all_named, group_name, named
from evenmatch.report.topics import Topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, listed, paragraph, system_name
from evenmatch.result.base import Verdict, grouped
from evenmatch.result.diff import Side, VendorChangeRow, VerdictChangeRow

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


def vendor_sentence(view: View, row: VendorChangeRow) -> str:
    """Say how a vendor's verdict changed, what it may rest on, and which of its systems came or went."""
    moved = f"still {_IS[row.new]}" if row.old == row.new else f"{_WAS[row.old]}, and now {_IS[row.new]}"
    doubts = ["only under eased criteria"] if row.eased else []
    if row.refused:
        doubts.append("that may be owed to refusing or leaving out more people or attempts")
    but = f", but {', and '.join(doubts)}" if doubts else ""
    sentences = [capital(f"{named(row.vendor)} {moved}{but}.")]
    if row.old and row.new:
        sentences += [*_new_system_sentences(view, row), *_withdrawal_sentences(view, row)]
    return paragraph(*sentences)


def changes_of(view: View, vendor: VendorChangeRow) -> list[VerdictChangeRow]:
    """Return the changes in the verdicts of a vendor's systems."""
    return [row for row in view.results.verdict_changes if row.vendor == vendor.vendor]


def _only_in(view: View, side: Side) -> set[str | None]:
    """Return the systems that only one of the two results has."""
    return {row.system for row in view.results.unmatched if row.metric is None and row.only_in == side}


def _withdrawal_sentences(view: View, vendor: VendorChangeRow) -> list[str]:
    """Name a vendor's judged systems that the new result lacks, with their old verdicts."""
    gone = _only_in(view, "old")
    rows = [row for row in changes_of(view, vendor) if row.system in gone and row.old_level == "shall"]
    verdicts = {
        system: worst_verdict(row.old for row in alike if row.old)
        for system, alike in grouped(rows, lambda row: row.system).items()
    }
    sentences = []
    for verdict in GRAVEST_FIRST:
        if systems := [system for system in verdicts if verdicts[system] == verdict]:
            was = "was" if len(systems) == 1 else "were"
            stood = _WAS[verdict].replace("was", was)
            sentences.append(capital(f"{all_named(systems)}, which {stood}, {was} withdrawn or renamed."))
    return sentences


def _new_system_sentences(view: View, vendor: VendorChangeRow) -> list[str]:
    """Name a vendor's new systems that give it a verdict other than a pass, each with a criterion that does so."""
    came = _only_in(view, "new")
    rows = [row for row in changes_of(view, vendor) if row.system in came and row.new_level == "shall"]
    deciding = [row for row in rows if row.new == vendor.new and row.new != "pass"]
    return [
        capital(f"{named(system)} is new, and {_IS[vendor.new]} under “{criterion_words(alike[0])}”.")
        for system, alike in grouped(deciding, lambda row: row.system).items()
    ]


def earlier_verdict_words(row: VendorChangeRow) -> str:
    """Say what a vendor's verdict was, to stand under the new one."""
    return "As before" if row.old == row.new else f"Before, it {_WAS[row.old]}"


def vendor_flags(view: View, row: VendorChangeRow) -> list[str]:
    """Return what a reader of a diff must know before trusting a vendor's new verdict."""
    flags = _change_flags(view, row, "the old result")
    if row.amended:
        flags.append("The new plan was changed after it was registered.")
    return flags


def revision_flags(view: View, vendor: str) -> list[Linked]:
    """Return what stands beside a vendor's verdict in a revised report. There is nothing in any other."""
    flags = []
    for row in view.results.vendor_changes:
        if row.vendor == vendor:
            flags += _change_flags(view, row, "the last issue")
    return [Linked(flag, VERDICTS_TOPIC) for flag in flags]


def _change_flags(view: View, row: VendorChangeRow, earlier: str) -> list[str]:
    """Say which of looser limits, fewer systems and more refusals a verdict has had since the `earlier` result."""
    flags = []
    if row.eased:
        flags.append(f"Since {earlier}, a required limit that it would not meet was loosened, or is no longer applied.")
    elif row.loosened:
        flags.append(f"Since {earlier}, a required limit was loosened, or is no longer applied.")
    if row.withdrawn and view.public:
        flags.append(f"Since {earlier}, one or more of its systems were withdrawn or renamed.")
    elif row.withdrawn and row.new:
        flags += _withdrawal_sentences(view, row)
    if row.refused:
        flags.append(
            f"More people or attempts were refused or left out than in {earlier}, and a verdict may rest on that."
        )
        systems = {change.system for change in changes_of(view, row) if change.refused}
        flags += [note.text for note in view.results.change_notes if note.code == "lost" and note.system in systems]
    return list(dict.fromkeys(flags))


def revision_caveats(view: View) -> list[str]:
    """Return the sentences that follow a revised report's opening verdict, on the vendors that do not fail."""
    rows = [row for row in view.results.vendor_changes if row.new in ("pass", "inconclusive")]
    vendors_by_caveat = {
        "comes after a required limit was eased since the last issue": [row.vendor for row in rows if row.loosened],
        "leaves out a system that the last issue judged": [row.vendor for row in rows if row.withdrawn],
        "may be owed to refusing or leaving out more than in the last issue": [
            row.vendor for row in rows if row.refused
        ],
    }
    return [
        f"The verdict on {all_named(vendors)} {caveat}." for caveat, vendors in vendors_by_caveat.items() if vendors
    ]


def verdict_sentences(view: View, rows: Sequence[VerdictChangeRow], names_systems: bool = True) -> list[str]:
    """Return a paragraph for each criterion and change of verdict, with the gravest first.

    The passes of a system that only one result has are left to the tables.
    """
    unmatched = _only_in(view, "old") | _only_in(view, "new")
    has_several = any(unmatched) or (view.plan is not None and len(view.plan.systems) > 1)
    paragraphs = []
    for alike in _alike([row for row in rows if row.system not in unmatched or "pass" not in (row.old, row.new)]):
        first = alike[0]
        prefix = f"{system_name(first.system)}: " if names_systems and has_several else ""
        figures = listed([figure_words(row) for row in alike], _MOST_FIGURES_NAMED)
        scope = "" if first.rule else f"for {figures}, "
        paragraphs.append(capital(prefix + scope + _change_paragraph(first)))
    return paragraphs


def _alike(rows: Sequence[VerdictChangeRow]) -> list[list[VerdictChangeRow]]:
    """Return the rows in sets that differ only in their figures, with the gravest set first."""

    def likeness(row: VerdictChangeRow) -> tuple[object, ...]:
        return row.system, rule_of(row), row.old, row.new, row.old_limit, row.old_level, row.at_old_limit, row.refused

    def gravity(alike: list[VerdictChangeRow]) -> tuple[bool, ...]:
        row = alike[0]
        is_binding = "shall" in (row.old_level, row.new_level)
        is_worse, has_flipped = row.change == "worse", row.old != row.new
        is_in_doubt = has_flipped and (row.is_loosened or row.refused)
        return is_binding, is_worse, is_worse and row.new == "fail", is_in_doubt, has_flipped, row.new == "fail"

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
    if row.refused:
        sentences.append("That may be owed to refusing or leaving out more people or attempts.")
    if row.old_level != row.new_level:
        sentences.append("It is now binding." if row.new_level == "shall" else "It is no longer binding.")
    return paragraph(*sentences)
