"""The words of an evaluation's first page: its opening answer, its cards and its lists of remarks.

The documents (`report/summary.py`) and the terminal (`report/terminal.py`) lay out these same words.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A `Finding` is what the tests say of one metric of one system by one demographic variable. `MetricFindings` holds a
  metric's findings for all variables.
- A *gap* is an established or a confounded finding, and any other is a *lead*: see `findings/standing.py`.
- A *card* is a box that presents one gap, with a headline, sentences, short verdicts (*marks*) and bars.
- A metric is *exploratory* if the plan lists its metrics and names this one nowhere.
- A *hidden* gap shows only once every group is given the same mix of some condition or other variable.
- An *outlier* is a group that enters no comparison, such as a very small one, and whose figure is far above the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metrics import MetricFindings
from evenmatch.report.document import Card
from evenmatch.report.sentences import explanations, standing, study
from evenmatch.report.sentences.advice import advice_paragraph, advice_pointer
from evenmatch.report.sentences.criteria import criteria_sentence
from evenmatch.report.sentences.gaps import EXPLORATORY_CAVEAT, finding_card
from evenmatch.report.sentences.suspects import WHAT_TO_DO, suspect_sentences
from evenmatch.report.sentences.systems import even_but_worse_warnings, which_system
from evenmatch.report.view import View
from evenmatch.report.wording import first_few, listed, paragraph
from evenmatch.result.base import grouped

_MOST_CARDS = 3
_MOST_REMARKS = 3
"""The number of remarks of one kind."""
_MOST_GRAVE_WARNINGS = 5


@dataclass(frozen=True)
class PageText:
    """The words of an evaluation's first page, in the order in which they are read."""

    grave_warnings: list[str]
    """The signs that the input was misread, which come before all else."""
    lead: str
    """The opening paragraph, which says whether the groups were served equally."""
    cards: dict[str, list[tuple[Finding, Card]]]
    """The first few gaps with their cards, by their heading."""
    remarks: dict[str, list[str]]
    """Lists by their heading: the gaps without a card, the leads, and where and when errors rose. A list may be empty.
    """
    decisions: dict[str, list[str]]
    """Lists by their heading: the advice on thresholds, and which system to choose."""
    limits: list[str]
    """Sentences on what the study cannot show, such as which groups were too small to compare."""
    warnings: list[str]
    """The warnings of the analysis that are not among `grave_warnings`."""


def page_text(view: View) -> PageText:
    """Word the findings of an evaluation for its first page."""
    carded = view.findings.gaps[:_MOST_CARDS]
    limits = study.study_limits(view)
    if confounding := explanations.other_confounding(view, carded):
        limits.insert(0, confounding)
    return PageText(
        grave_warnings=first_few(study.grave_warnings(view), _MOST_GRAVE_WARNINGS),
        lead=paragraph(
            standing.conclusion_sentences(view), _first_alarm_sentence(view), criteria_sentence(view.findings.criteria)
        ),
        cards=_cards(view, carded),
        remarks=_remarks(view, carded),
        decisions=_decisions(view),
        limits=limits,
        warnings=study.note_texts(view, view.findings.caveats.other_warnings),
    )


def _first_alarm_sentence(view: View) -> str:
    """Say when the first alarm was raised and, if that is known, where errors rose most."""
    alarms = view.findings.distinct_alarms
    if not alarms:
        return ""
    sentence = f"An alarm was raised in {min(alarm.first_period for alarm in alarms)}"
    for alarm in alarms:
        if alarm.places:
            return f"{sentence}, and errors rose most at {explanations.place_name(alarm.places[0])}."
    return f"{sentence}."


def _cards(view: View, gaps: Sequence[Finding]) -> dict[str, list[tuple[Finding, Card]]]:
    """Return these gaps with their cards, by their heading."""
    # The caveat on adjusting is given once, on the first card that quotes an adjusted gap.
    first_adjusted = next((gap for gap in gaps if gap.remaining_gaps), None)
    cards = []
    for gap in gaps:
        more = paragraph(
            EXPLORATORY_CAVEAT if gap.exploratory else "",
            explanations.ADJUSTING_CAVEAT if gap is first_adjusted else "",
        )
        cards.append((gap, finding_card(view, gap, more=more, name_system=len(view.systems) > 1)))
    return grouped(cards, lambda carded: _heading_of(carded[0]))


def _heading_of(gap: Finding) -> str:
    """Return the heading under which a gap's card stands."""
    if gap.is_confounded:
        return "Who fared worse, where something else differed too"
    return "Who is served worst" if gap.worst else "Gaps that single out no group"


def _bullets(view: View, texts: Sequence[tuple[SystemMetric, str]], most: int = _MOST_REMARKS) -> list[str]:
    """Turn texts, each about one metric of one system, into at most `most` bullets and a count of the rest.

    A bullet names its systems if it is not about all of them, and says so if its metric is exploratory.
    """
    by_system = []
    for (system, metric), text in texts:
        if view.is_exploratory(metric):
            by_system.append((system, f"{text} This is exploratory."))
        else:
            by_system.append((system, text))
    return first_few(study.with_system_names(view, by_system), most)


def _remarks(view: View, carded: Sequence[Finding]) -> dict[str, list[str]]:
    """Return lists by their heading: every gap that has no card, the leads, the suspect identities, and rises.

    The last list has the alarms (periods in which a rate rose) and the places, such as one site, with most errors.
    """
    findings = view.findings
    with_card = [gap.row for gap in carded]
    established_card = any(not gap.is_confounded for gap in carded)
    by_standing = grouped((row for row in findings.table if row not in with_card), lambda row: row.standing)
    established = standing.other_gap_items(view, by_standing.get("established", []))
    alarms = [(alarm.system_metric, explanations.alarm_sentences(view, alarm)) for alarm in findings.distinct_alarms]
    levels = [(level.system_metric, explanations.worst_level_sentence(level)) for level in findings.worst_levels]
    suspects = suspect_sentences(view)
    return {
        "Also established" if established_card else "Established": established,
        "Confounded": standing.other_gap_items(view, by_standing.get("confounded", [])),
        "In like conditions": _bullets(view, _hidden_gap_texts(view, leads=False)),
        "Leads": _leads(view),
        "Suspect identities": [*first_few(suspects, _MOST_REMARKS), WHAT_TO_DO] if suspects else [],
        "Where, and since when" if alarms else "Where": _bullets(view, alarms) + _bullets(view, levels),
    }


def _hidden_gap_texts(view: View, leads: bool) -> list[tuple[SystemMetric, str]]:
    """Describe the hidden gaps that are leads, or else those that are established."""
    established = {
        (row.system, row.metric, row.variable, row.by) for row in view.findings.table if row.standing != "lead"
    }
    texts = []
    for gap in view.findings.hidden_gaps:
        is_lead = (*gap.system_metric, gap.variable, gap.by) not in established
        if is_lead == leads:
            texts.append((gap.system_metric, explanations.hidden_gap_sentences(view, gap)))
    return texts


def _leads(view: View) -> list[str]:
    """Return the first few leads of each kind, so that no kind crowds out another."""
    findings = view.findings
    within_variable = [(lead.system_metric, standing.lead_sentence(view, lead)) for lead in findings.leads]
    outliers = [(outlier.system_metric, study.outlier_sentence(outlier)) for outlier in findings.outliers]
    # These gaps are mainly due to groups that count in the overall figure, but enter no comparison themselves.
    through_withheld = [
        (finding.system_metric, study.gap_through_withheld_sentences(view, finding))
        for finding in findings.gaps_through_withheld
    ]
    subgroups = [
        (SystemMetric(subgroup.system, subgroup.metric), explanations.subgroup_lead_sentences(view, subgroup))
        for subgroup in findings.subgroup_leads
    ]
    return [
        *_bullets(view, within_variable),
        *_bullets(view, _hidden_gap_texts(view, leads=True)),
        *_bullets(view, outliers),
        *_bullets(view, through_withheld, most=2),
        *_bullets(view, subgroups, most=1),
    ]


def _decisions(view: View) -> dict[str, list[str]]:
    """Return the lists on which threshold to set and which system to choose.

    If several systems were not ranked, the last list only warns of those that look even but serve no group better.
    """
    findings = view.findings
    advice_texts = [
        (SystemMetric(advice.system, advice.metric), advice_paragraph(view, advice)) for advice in findings.advice
    ]
    thresholds = _bullets(view, advice_texts)
    # This is a false positive rate that does not pass its limit, where the plan asks for no advice on thresholds.
    if findings.metric_needing_advice:
        thresholds.append(advice_pointer(findings.metric_needing_advice))
    systems = []
    if len(view.systems) > 1:
        systems = which_system(view) or even_but_worse_warnings(view)
    return {"Which threshold?": thresholds, "Which system?": systems}


def served_worst_phrase(view: View, metric_findings: MetricFindings) -> str:
    """Say in a few words who is served worst in a metric, or why nobody is named, for a table cell."""
    rows = view.findings.rows_of(metric_findings.system_metric)
    if not rows or rows[0].standing == "lead":
        if not metric_findings.compared:
            phrase = f"not compared: {study.why_not_compared_clause([metric_findings])}"
        else:
            phrase = "no gap established" + (" in what is published" if metric_findings.suppressed else "")
        return f"{phrase}; see the leads" if rows else phrase

    row = rows[0]
    gap = view.findings.finding_of(row)
    if gap and gap.overruled_by:  # Its worst group changes once refused attempts are counted.
        return f"see {metric_entry(gap.overruled_by).short}"
    phrase = f"{row.group} ({row.variable})" if row.group else f"none singled out; differs by {row.variable}"
    if gap and gap.is_confounded:
        causes = ["suspect identities"] if gap.rests_on_suspects else explanations.what_else_differed(view, gap)
        return f"{phrase}, confounded with {listed(causes, most=3)}"
    return f"{phrase}, {explanations.at_same(view, row.by)}" if row.by else phrase
