"""What a public edition, the publishable copy of a result, discloses of the tester's corrections to ids.

It says how many corrections were made, what they did to everyone's rates, and which verdicts and findings they changed.
It leaves out their reasons, and every count or rate of a group, since a difference there could describe one person. A
`Disclosure` says which groups may be shown. Nothing is copied unless it is named here.
"""

from collections.abc import Iterator

from evenmatch.result.base import Row, grouped
from evenmatch.result.corrections import CorrectedFigureRow, CorrectedFindingRow, CorrectedVerdictRow, CorrectionRow
from evenmatch.result.model import Results
from evenmatch.result.public.disclosure import Disclosure
from evenmatch.result.public.rows import shows_gap
from evenmatch.result.study import NoteRow

_CHANGE_COLUMNS = {"system", "variable", "group", "metric", "before", "after"}
_VERDICT_COLUMNS = {*_CHANGE_COLUMNS, "versus", "versus_system", "measure", "limit", "rule"}


def public_correction_counts(results: Results) -> Iterator[CorrectionRow]:
    """Yield the number of corrections of each kind, whatever their reasons."""
    for (action, scope), rows in grouped(results.corrections, lambda row: (row.action, row.scope)).items():
        yield CorrectionRow(action=action, scope=scope, reason="", corrections=sum(row.corrections for row in rows))


def public_changes(results: Results, disclosure: Disclosure) -> Iterator[Row]:
    """Yield the changes that may be shown, and a notice that counts the changed verdicts and findings that may not."""
    for figure in results.corrected_figures:
        is_overall_rate = figure.variable is None and figure.metric != "threshold"
        if is_overall_rate and disclosure.shows(figure.system, figure.metric, None, None):
            yield CorrectedFigureRow(**figure.model_dump(include=_CHANGE_COLUMNS))

    hidden = 0
    for verdict in results.corrected_verdicts:
        if verdict.by is None and shows_gap(disclosure, verdict):
            yield CorrectedVerdictRow(**verdict.model_dump(include=_VERDICT_COLUMNS))
        else:
            hidden += 1
    for finding in results.corrected_findings:
        if disclosure.shows(finding.system, finding.metric, finding.variable, finding.group):
            yield CorrectedFindingRow(**finding.model_dump(include=_CHANGE_COLUMNS))
        else:
            hidden += 1
    if hidden:
        text = f"The tester's corrections changed {hidden:,} of the verdicts and findings that this edition leaves out."
        yield NoteRow(system=None, level="notice", text=text)
