"""The words of an evaluation's first page on its groups: the opening answer, the cards and the lists of remarks.

The words on the vendors are in `verdicts.py` and `trade_offs.py`, and `report/summary.py` lays them all out.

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
from typing import NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metrics import MetricFindings
from evenmatch.report.document import Card, Linked
from evenmatch.report.sentences import explanations, standing, study
from evenmatch.report.sentences.advice import advice_pointer, short_advice
from evenmatch.report.sentences.gaps import EXPLORATORY_CAVEAT, finding_card
from evenmatch.report.sentences.suspects import WHY_THEY_STAY, suspect_sentences
from evenmatch.report.topics import Subject, Topic, topic
from evenmatch.report.view import View
from evenmatch.report.wording import first_few, listed, paragraph
from evenmatch.result.base import grouped

_MOST_CARDS = 3
_MOST_REMARKS = 3
"""The number of remarks of one kind."""
_MOST_GRAVE_WARNINGS = 5


class _Remark(NamedTuple):
    """A text about one metric of one system, with the subject of its evidence."""

    subject: Subject
    about: SystemMetric
    text: str
    variable: str | None = None


@dataclass(frozen=True)
class PageText:
    """The words of an evaluation's first page, in the order in which they are read."""

    grave_warnings: list[str]
    """The signs that the input was misread, which come before all else."""
    lead: str
    """The opening paragraph, which says whether the groups were served equally."""
    lead_evidence: Topic
    cards: dict[str, list[tuple[Finding, Card]]]
    """The first few gaps with their cards, by their heading."""
    other_gaps: dict[str, list[Linked]]
    """The gaps without a card, in lists by their heading. A list may be empty."""
    remarks: dict[str, list[Linked]]
    """More such lists: the hidden gaps, the leads, the suspect identities, and where and when errors rose."""
    thresholds: list[Linked]
    """The advice on which threshold to set."""
    cautions: list[Linked]
    """Sentences on what the study cannot show, such as which groups were too small to compare."""


def page_text(view: View) -> PageText:
    """Word the findings of an evaluation for its first page."""
    carded = view.findings.gaps[:_MOST_CARDS]
    firm_rows = [row for row in view.findings.table if row.standing != "lead"]
    return PageText(
        grave_warnings=first_few(study.grave_warnings(view), _MOST_GRAVE_WARNINGS),
        lead=paragraph(standing.conclusion_sentences(view), _first_alarm_sentence(view)),
        lead_evidence=standing.findings_topic(firm_rows),
        cards=_cards(view, carded),
        other_gaps=_other_gaps(view, carded),
        remarks=_remarks(view),
        thresholds=_thresholds(view),
        cautions=_cautions(view, carded),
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


def _bullets(view: View, remarks: Sequence[_Remark], most: int = _MOST_REMARKS) -> list[Linked]:
    """Turn remarks into at most `most` bullets and a count of the rest.

    A bullet names its systems if it is not about all of them, and says so if its metric is exploratory.
    """

    def text_of(remark: _Remark) -> str:
        return f"{remark.text} This is exploratory." if view.is_exploratory(remark.about.metric) else remark.text

    bullets = []
    for text, alike in grouped(remarks, text_of).items():
        (with_names,) = study.with_system_names(view, [(remark.about.system, text) for remark in alike])
        subject, (system, metric), _, variable = alike[0]
        bullets.append(Linked(with_names, topic(subject, metric, system, variable)))
    if len(bullets) <= most:
        return bullets
    rest = Linked(f"And {len(bullets) - most:,} more, in the detailed sections of the full report.", topic("findings"))
    return [*bullets[:most], rest]


def _other_gaps(view: View, carded: Sequence[Finding]) -> dict[str, list[Linked]]:
    """Return every gap that has no card, in lists by their heading."""
    with_card = [gap.row for gap in carded]
    established_card = any(not gap.is_confounded for gap in carded)
    by_standing = grouped((row for row in view.findings.table if row not in with_card), lambda row: row.standing)
    established = standing.other_gap_items(view, by_standing.get("established", []))
    return {
        "Also established" if established_card else "Established": established,
        "Confounded": standing.other_gap_items(view, by_standing.get("confounded", [])),
    }


def _remarks(view: View) -> dict[str, list[Linked]]:
    """Return lists by their heading: the hidden gaps, the leads, the suspect identities, and rises.

    The last list has the alarms (periods in which a rate rose) and the places, such as one site, with most errors.
    """
    findings = view.findings
    alarms = [
        _Remark("monitoring", alarm.system_metric, explanations.alarm_sentences(view, alarm))
        for alarm in findings.distinct_alarms
    ]
    levels = [
        _Remark("conditions", level.system_metric, explanations.worst_level_sentence(level), level.row.by)
        for level in findings.worst_levels
    ]
    suspects = first_few(suspect_sentences(view), _MOST_REMARKS)
    if suspects:
        suspects.append(WHY_THEY_STAY)
    return {
        "In like conditions": _bullets(view, _hidden_gaps(view, leads=False)),
        "Leads": _leads(view),
        "Suspect identities": [Linked(text, topic("suspects")) for text in suspects],
        "Where, and since when" if alarms else "Where": _bullets(view, alarms) + _bullets(view, levels),
    }


def _hidden_gaps(view: View, leads: bool) -> list[_Remark]:
    """Describe the hidden gaps that are leads, or else those that are established."""
    established = {
        (row.system, row.metric, row.variable, row.by) for row in view.findings.table if row.standing != "lead"
    }
    remarks = []
    for gap in view.findings.hidden_gaps:
        is_lead = (*gap.system_metric, gap.variable, gap.by) not in established
        if is_lead == leads:
            text = explanations.hidden_gap_sentences(view, gap)
            remarks.append(_Remark("adjusted", gap.system_metric, text, gap.variable))
    return remarks


def _leads(view: View) -> list[Linked]:
    """Return the first few leads of each kind, so that no kind crowds out another."""
    findings = view.findings
    within_variable = [
        _Remark("gaps", lead.system_metric, standing.lead_sentence(view, lead), lead.variable)
        for lead in findings.leads
    ]
    outliers = [
        _Remark("rates", outlier.system_metric, study.outlier_sentence(outlier), outlier.variable)
        for outlier in findings.outliers
    ]
    # These gaps are mainly due to groups that count in the overall figure, but enter no comparison themselves.
    through_withheld = [
        _Remark("rates", finding.system_metric, study.gap_through_withheld_sentences(view, finding), finding.variable)
        for finding in findings.gaps_through_withheld
    ]
    subgroups = [
        _Remark("subgroups", SystemMetric(row.system, row.metric), explanations.subgroup_lead_sentences(view, row))
        for row in findings.subgroup_leads
    ]
    return [
        *_bullets(view, within_variable),
        *_bullets(view, _hidden_gaps(view, leads=True)),
        *_bullets(view, outliers),
        *_bullets(view, through_withheld, most=2),
        *_bullets(view, subgroups, most=1),
    ]


def _thresholds(view: View) -> list[Linked]:
    """Return the advice on which threshold to set, or else say that some could be had."""
    findings = view.findings
    remarks = [
        _Remark("advice", SystemMetric(advice.system, advice.metric), short_advice(view, advice))
        for advice in findings.advice
    ]
    bullets = _bullets(view, remarks)
    # This is a false positive rate that does not pass its limit, where the plan asks for no advice on thresholds.
    if metric := findings.metric_needing_advice:
        bullets.append(Linked(advice_pointer(metric), topic("criteria", metric)))
    return bullets


def _cautions(view: View, carded: Sequence[Finding]) -> list[Linked]:
    """Return what the study cannot show, and a count of the analysis's warnings, which are written for the tester."""
    cautions = standing.no_gap_items(view)
    if confounding := explanations.other_confounding(view, carded):
        cautions.append(Linked(confounding, topic("confounding"), otherwise=[topic("findings")]))
    cautions += study.study_limit_items(view)
    if view.findings.trade_offs.unlike_strictness:
        sentence = (
            "The systems are not set equally strictly: some let more of the wrong people through, and may reject "
            "fewer genuine people for that reason alone."
        )
        cautions.append(Linked(sentence, topic("comparison")))
    cautions += [Linked(text, topic("findings", "warnings")) for text in study.warning_texts(view)]
    return cautions


def meaning_of_terms(view: View) -> str:
    """Explain the terms of statistics that this result's first page uses."""
    standings = {row.standing for row in view.findings.table}
    sentences = [
        "An interval is the margin of error round a figure. A gap is a difference between groups, and it is "
        "established if it is too large to be chance and no check of the test’s conditions explains it away."
    ]
    if "confounded" in standings:
        sentences.append("It is confounded if it is as large, but something else may explain it.")
    if "lead" in standings:
        sentences.append("A lead may be chance, and needs another look.")
    if any(gap.checks for gap in view.findings.gaps[:_MOST_CARDS]):
        sentences.append("A check works a gap out again in another way.")
    if any(metric.exploratory for metric in view.findings.metrics):
        sentences.append("An exploratory outcome is one that the plan did not set out to study.")
    return paragraph(*sentences)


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
        return f"see {metric_entry(gap.overruled_by).plain}"
    phrase = f"{row.group} ({row.variable})" if row.group else f"none singled out; differs by {row.variable}"
    if gap and gap.is_confounded:
        causes = ["suspect identities"] if gap.rests_on_suspects else explanations.what_else_differed(view, gap)
        return f"{phrase}, confounded with {listed(causes, most=3)}"
    return f"{phrase}, {explanations.at_same(view, row.by)}" if row.by else phrase
