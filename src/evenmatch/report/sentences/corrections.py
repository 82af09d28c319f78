"""The words that disclose the tester's corrections, on the first page, in the brief and in the terminal.

A *correction* excludes a person or a sample, or says that an id or a sample is another person's. A *standing* says how
firmly the study shows a gap between groups.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report.sentences.criteria import CONDITION_WORDS
from evenmatch.report.view import View
from evenmatch.report.wording import counted, listed, paragraph, people, stated, value_format
from evenmatch.result.base import grouped
from evenmatch.result.corrections import CorrectedFindingRow, CorrectedVerdictRow

_MOST_CHANGES_NAMED = 3
_STANDING_WORDS = {"established": "established", "confounded": "confounded", "lead": "a lead", None: "not found"}
_VERDICTS_WORST_FIRST = ("fail", "inconclusive", "pass", None)
NOT_COMPARED = "The inputs cannot be evaluated without them, so what they changed is not known."


def corrections_sentence(view: View) -> str:
    """Say that the tester made corrections, and which verdicts and findings those changed, or "" with none."""
    results = view.results
    if not results.corrections:
        return ""
    opening = f"The figures follow the tester’s corrections: {corrections_made(view)}."
    if not results.corrected_figures and not results.provenance.suppressed:
        return paragraph(opening, NOT_COMPARED)
    verdicts, findings = changed_verdicts(view), changed_findings(view)
    if not verdicts and not findings:
        # A public edition may leave out a change that is about a small group.
        return paragraph(opening, "" if view.public else "They change no verdict and no established gap.")
    changes = [*verdicts[:_MOST_CHANGES_NAMED], *findings[:_MOST_CHANGES_NAMED]]
    unnamed = len(verdicts) + len(findings) - len(changes)
    if unnamed:
        changes.append(f"and {unnamed:,} more, which the section on corrections lists")
    return paragraph(opening, f"They change {'; '.join(changes)}.")


def corrections_made(view: View) -> str:
    """Say how many corrections of each kind were made, as in "1 person excluded and 2 ids merged"."""
    kinds = []
    for (action, scope), rows in grouped(view.results.corrections, lambda row: (row.action, row.scope)).items():
        number = sum(row.corrections for row in rows)
        if scope == "sample":
            kinds.append(f"{counted(number, 'sample')} {'excluded' if action == 'exclude' else 'reassigned'}")
        else:
            kinds.append(f"{people(number)} excluded" if action == "exclude" else f"{counted(number, 'id')} merged")
    return listed(kinds)


def changed_verdicts(view: View) -> list[str]:
    """Word each verdict that the corrections changed, beginning with the failures that they removed."""
    rows = sorted(view.results.corrected_verdicts, key=lambda row: _VERDICTS_WORST_FIRST.index(row.before))
    return [
        f"the verdict on {_criterion(view, row)} from {row.before or 'none'} to {row.after or 'none'}" for row in rows
    ]


def changed_findings(view: View) -> list[str]:
    """Word each finding that the corrections changed, beginning with the established gaps that they removed."""
    rows = sorted(view.results.corrected_findings, key=lambda row: list(_STANDING_WORDS).index(row.before))
    return [f"{_gap(view, row)} from {_STANDING_WORDS[row.before]} to {_STANDING_WORDS[row.after]}" for row in rows]


def _criterion(view: View, row: CorrectedVerdictRow) -> str:
    """Name the figure that a verdict is about, with its limit and whose it is."""
    figure = metric_entry(row.metric).plain_label
    if row.rule is not None:
        figure = f"“{CONDITION_WORDS[row.rule]}” for {figure}"
    elif row.measure != "rate":
        figure = f"{figure} against another system" if row.versus_system else f"the gap in {figure}"
    limit = value_format(row.metric, row.measure)(row.limit) if row.rule is None else stated(row.limit)
    groups = " and ".join(f"“{group}”" for group in (row.group, row.versus) if group is not None)
    whose = f"by {row.variable}" if row.variable else "for everyone"
    if groups:
        whose = f"for {row.variable} {groups}"
    details = f"limit {limit}{view.caption_suffix(row.system)}"
    if row.versus_system is not None:
        details += f" against “{row.versus_system}”"
    if row.by_level is not None:
        details += f", {row.by} “{row.by_level}”"
    return f"{figure} {whose} ({details})"


def _gap(view: View, row: CorrectedFindingRow) -> str:
    """Name a gap between groups, with the group that fared worse."""
    details = [f"worse for “{row.group}”"] if row.group else []
    if view.system_label(row.system):
        details.append(f"system “{row.system}”")
    words = f"the gap in {metric_entry(row.metric).plain_label} by {row.variable}"
    return f"{words} ({', '.join(details)})" if details else words
