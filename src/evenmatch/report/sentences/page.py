"""The words of an evaluation's first page: its opening answer, its cards and its lists of remarks.

The documents (`report/summary.py`) and the terminal (`report/terminal.py`) lay out these same words.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A `Finding` is what the tests say of one metric of one system by one demographic variable. `MetricFindings` holds a
  metric's findings for all variables.
- A *card* is a box that presents one significant gap, with a headline, sentences, short verdicts (*marks*) and bars.
- A metric is *exploratory* if the plan lists its metrics and this one is not among them.
- A *crude* figure is as it was measured. An *adjusted* figure, or one *in like conditions*, is standardised so that
  every group has the same mix of some condition or other variable, such as the site.
- A *public edition* is a copy of a result made for publishing, from which small groups are *suppressed* (removed).
- A significant gap is *firm* if it stays significant under Bonferroni's correction for all the study's tests of a
  metric by a variable. Otherwise its `may_be_chance_among` is the number of those tests.
- An *outlier* is a group that enters no comparison, such as a very small one, and whose figure is far above the rest.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metrics import MetricFindings
from evenmatch.findings.standing import Conclusion
from evenmatch.report.document import Card
from evenmatch.report.sentences import explanations, study
from evenmatch.report.sentences.advice import advice_paragraph, advice_pointer
from evenmatch.report.sentences.criteria import criteria_sentence
from evenmatch.report.sentences.gaps import EXPLORATORY_CAVEAT, finding_card
from evenmatch.report.sentences.systems import even_but_worse_warnings, which_system
from evenmatch.report.view import View
from evenmatch.report.wording import first_few, listed, paragraph, quoted, system_name

_MOST_CARDS = 3
_MOST_REMARKS = 3
"""The number of remarks of one kind."""
_MOST_GRAVE_WARNINGS = 5
_MOST_EXPLAINED_WITHOUT_CARD = 2


class CardedFinding(NamedTuple):
    """A finding that has a card on the first page."""

    finding: Finding
    card: Card


@dataclass(frozen=True)
class PageText:
    """The words of an evaluation's first page, in the order in which they are read."""

    grave_warnings: list[str]
    """The signs that the input was misread, which come before all else."""
    lead: str
    """The opening paragraph, which says whether the groups were served equally."""
    cards: list[CardedFinding]
    """The cards of the leading gaps. Those that name a worst served group come first."""
    remarks: dict[str, list[str]]
    """Lists of remarks by their heading: gaps that only adjustment shows, outliers, and where and when errors rose. A
    list may be empty.
    """
    decisions: dict[str, list[str]]
    """Lists by their heading: subgroups to study next, the advice on thresholds, and which system to choose."""
    limits: list[str]
    """Sentences on what the study cannot show, such as which groups were too small to compare."""
    warnings: list[str]
    """The warnings of the analysis that are not among `grave_warnings`."""


def page_text(view: View) -> PageText:
    """Word the findings of an evaluation for its first page."""
    cards = _cards(view)
    limits = study.study_limits(view)
    if confounding := explanations.other_confounding(view, [finding for finding, _ in cards]):
        limits.insert(0, confounding)
    return PageText(
        grave_warnings=first_few(study.grave_warnings(view), _MOST_GRAVE_WARNINGS),
        lead=_opening_paragraph(view),
        cards=cards,
        remarks=_remarks(view),
        decisions=_decisions(view),
        limits=limits,
        warnings=study.note_texts(view, view.findings.caveats.other_warnings),
    )


def _opening_paragraph(view: View) -> str:
    """Return the opening paragraph, which must not mislead a reader who reads nothing else."""
    findings = view.findings
    conclusion = findings.conclusion
    sentences = [_conclusion_sentences(view), _overturned_sentences(view, conclusion)]
    if conclusion.exploratory_gaps:
        metrics = {gap.system_metric for gap in conclusion.exploratory_gaps}
        gaps = "a gap" if len(metrics) == 1 else "gaps"
        names = _metric_names(conclusion.exploratory_gaps, most=2)
        sentences.append(f"Outside the plan, and so only exploratory: {gaps} in the {names}.")
    if conclusion.suppressed and any(metric_findings.compared for metric_findings in findings.metrics):
        sentences.append("Some results were suppressed.")
    if findings.outliers:
        sentences.append("Some people who enter no comparison fare worse than the rest.")
    if findings.hidden_gaps:
        clearest = findings.hidden_gaps[0]
        where = explanations.at_same(view, clearest.by)
        sentences.append(f"A gap by {clearest.variable} that the crude figures hide shows {where}.")
    sentences += [_first_alarm_sentence(view), criteria_sentence(findings.criteria)]
    return paragraph(*sentences)


def _conclusion_sentences(view: View) -> str:
    """Say whether the groups were served equally in the metrics that the plan names."""
    findings = view.findings
    gaps = findings.conclusion.gaps
    match findings.conclusion.kind:
        case "firm_gaps":
            return (
                f"Groups were not served equally{_by_which_systems(view, gaps)}. "
                f"Gaps too large for chance were found in the {_metric_names(gaps, most=4)}."
            )
        case "possible_gaps":
            return (
                f"Groups may not have been served equally{_by_which_systems(view, gaps)}. "
                f"What stood out in the {_metric_names(gaps, most=4)} may be chance, with so many tests."
            )
        case "exploratory_gaps":
            if any(
                metric_findings.compared and not metric_findings.exploratory for metric_findings in findings.metrics
            ):
                return "No gap stood out in the outcomes that the plan names."
            return ""
        case "no_gap":
            return (
                f"No gap between {_groups_compared_phrase(view)} stood out from chance. "
                "That does not show that all are served equally."
            )
        case "suppressed":
            return (
                "This edition compares no groups, because a result was suppressed. "
                "That does not mean that no gap was found."
            )
        case "not_compared":
            return f"No groups were compared, because {study.why_not_compared_clause(findings.metrics)}."


def _groups_compared_phrase(view: View) -> str:
    """Say among which groups no gap was found, so that the words do not cover those who were left out."""
    findings = view.findings
    if findings.conclusion.suppressed:
        return "the groups that are published"
    every_metric_compared = all(metric_findings.compared for metric_findings in findings.metrics)
    # A gap "through withheld" groups is one that is mainly due to groups that enter no comparison themselves.
    if findings.outliers or findings.gaps_through_withheld or not every_metric_compared:
        return "the groups that were compared"
    return "groups"


def _metric_names(gaps: Sequence[Finding], most: int) -> str:
    """List the metrics of some gaps. More than `most` are cut to `most` places, ending as in "3 other outcomes"."""
    names = list(dict.fromkeys(metric_entry(gap.system_metric.metric).name for gap in gaps))
    if len(names) > most:
        shown = names[: most - 1]
        names = [*shown, f"{len(names) - len(shown)} other outcomes"]
    return listed(names)


def _by_which_systems(view: View, gaps: Sequence[Finding]) -> str:
    """Say which systems show these gaps, in words that can follow "Groups were not served equally".

    An example is " by 2 of the 3 systems". The text is empty if the study has only one system.
    """
    total = len(view.systems)
    systems = {gap.system_metric.system for gap in gaps}
    if total == 1:
        return ""
    if len(systems) == 1:
        return f" by {system_name(systems.pop())}"
    if total == 2:
        return " by either system"
    if len(systems) == total:
        return f" by any of the {total} systems"
    return f" by {len(systems)} of the {total} systems"


def _overturned_sentences(view: View, conclusion: Conclusion) -> str:
    """Say so if a gap in the most pressing metric is reversed or mostly gone after adjustment. Otherwise return "".

    A second sentence names the other variables by which that metric has a gap.
    """
    overturned = conclusion.overturned
    if overturned is None:
        return ""
    system, metric = overturned.system_metric
    remaining = overturned.remaining_gaps[0]
    is_one_of_several = bool(view.system_label(system))
    where = f" in {system_name(system)}" if is_one_of_several else ""
    sentence = (
        f"But the gap in the {metric_entry(metric).name} by {overturned.variable}{where} is "
        f"{explanations.REMAINDER_WORDS[remaining.remainder]} {explanations.at_same(view, remaining.by)}."
    )
    variables = [gap.variable for gap in conclusion.leading_metric_gaps if gap is not overturned]
    if not variables:
        return sentence
    return f"{sentence} Groups also differ by {listed(variables, most=5)}."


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


def _cards(view: View) -> list[CardedFinding]:
    """Return a card for each of the first few gaps that deserve a headline.

    A metric may have gaps by several variables. The card of its first (*leading*) gap also mentions those of its gaps
    that get no card, and the variables by which it has no gap.
    """
    carded = sorted(view.findings.headline_gaps[:_MOST_CARDS], key=lambda finding: finding.worst is None)
    cards = []
    adjusting_explained = False
    for finding in carded:
        metric_gaps = [gap for gap in view.findings.gaps if gap.system_metric == finding.system_metric]
        carded_variables = {gap.variable for gap in carded if gap.system_metric == finding.system_metric}
        is_leading = finding is metric_gaps[0]
        without_card = [gap for gap in metric_gaps if is_leading and gap.variable not in carded_variables]

        sentences = _chance_and_exploration_caveats(finding)
        sentences.append(_gaps_without_card(view, without_card, carded_variables))
        # The caveat on adjusting is given once, on the first card that quotes an adjusted gap.
        explained = [finding, *without_card[:_MOST_EXPLAINED_WITHOUT_CARD]]
        if not adjusting_explained and any(gap.remaining_gaps for gap in explained):
            sentences.append(explanations.ADJUSTING_CAVEAT)
            adjusting_explained = True
        without_gap = view.findings.variables_without_any_gap(finding.system_metric)
        if is_leading and without_gap:
            sentences.append(f"No gap stood out by {listed(without_gap, most=5, joiner='or')}.")

        card = finding_card(view, finding, more=paragraph(*sentences), name_system=len(view.systems) > 1)
        cards.append(CardedFinding(finding, card))
    return cards


def _chance_and_exploration_caveats(finding: Finding) -> list[str]:
    """Return the sentences that say that a gap may be chance, or is only exploratory."""
    sentences = []
    if finding.may_be_chance_among:
        sentences.append(
            f"As one of {finding.may_be_chance_among:,} tests of an outcome by a variable, it may be chance."
        )
    if finding.exploratory:
        sentences.append(EXPLORATORY_CAVEAT)
    return sentences


def _gaps_without_card(view: View, gaps: Sequence[Finding], carded_variables: Collection[str]) -> str:
    """Name the variables of a metric's gaps that have no card.

    For the first few of those gaps, also give the adjustment that takes most from the gap or, if there is none, its
    confounders. A confounder in `carded_variables` has a card of its own and is not named.
    """
    variables_by_verb: dict[str, list[str]] = {}
    for gap in gaps:
        verb = "may also differ" if gap.may_be_chance_among else "also differ"
        variables_by_verb.setdefault(verb, []).append(gap.variable)
    sentences = [f"Groups {verb} by {listed(variables, most=5)}." for verb, variables in variables_by_verb.items()]

    for gap in gaps[:_MOST_EXPLAINED_WITHOUT_CARD]:
        confounders = [confounder for confounder in gap.confounders if confounder not in carded_variables]
        if gap.remaining_gaps:
            sentence = explanations.remaining_gap_sentence(view, gap, gap.remaining_gaps[0])
            sentences.append(f"By {gap.variable}: {sentence[0].lower()}{sentence[1:]}")
        elif confounders:
            sentences.append(f"In these data {gap.variable} goes with {listed(confounders, most=3)}.")
    return paragraph(*sentences)


def _bullets(view: View, texts: Sequence[tuple[SystemMetric, str]], most: int = _MOST_REMARKS) -> list[str]:
    """Turn texts, each about one metric of one system, into at most `most` bullets and a count of the rest.

    A bullet names its systems if it is not about all of them, and says so if its metric is exploratory.
    """
    by_system = []
    for (system, metric), text in texts:
        if view.results.is_exploratory(metric):
            by_system.append((system, f"{text} This is exploratory."))
        else:
            by_system.append((system, text))
    return first_few(study.with_system_names(view, by_system), most)


def _remarks(view: View) -> dict[str, list[str]]:
    """Return lists by their heading: gaps that only adjustment shows, people outside the comparisons, and rises.

    The last list has the alarms (periods in which a rate rose) and the places, such as one site, with most errors.
    """
    findings = view.findings
    hidden = [(gap.system_metric, explanations.hidden_gap_sentences(view, gap)) for gap in findings.hidden_gaps]
    outliers = [(outlier.system_metric, study.outlier_sentence(outlier)) for outlier in findings.outliers]
    # These gaps are mainly due to groups that count in the overall figure, but enter no comparison themselves.
    through_withheld = [
        (finding.system_metric, study.gap_through_withheld_sentences(view, finding))
        for finding in findings.gaps_through_withheld
    ]
    alarms = [(alarm.system_metric, explanations.alarm_sentences(view, alarm)) for alarm in findings.distinct_alarms]
    levels = [(level.system_metric, explanations.worst_level_sentence(level)) for level in findings.worst_levels]
    where_heading = "Where, and since when" if alarms else "Where"
    return {
        "In like conditions": _bullets(view, hidden),
        "Outside the comparisons": _bullets(view, outliers) + _bullets(view, through_withheld, most=2),
        where_heading: _bullets(view, alarms) + _bullets(view, levels),
    }


def _decisions(view: View) -> dict[str, list[str]]:
    """Return the lists on whom to study next, which threshold to set and which system to choose.

    If several systems were not ranked, the last list only warns of those that look even but serve no group better.
    """
    findings = view.findings
    leads = [
        (SystemMetric(subgroup.system, subgroup.metric), explanations.subgroup_lead_sentences(view, subgroup))
        for subgroup in findings.subgroup_leads
    ]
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
    return {"Who else?": _bullets(view, leads, most=1), "Which threshold?": thresholds, "Which system?": systems}


def served_worst_phrase(view: View, metric_findings: MetricFindings) -> str:
    """Say in a few words who is served worst in a metric, or why nobody is named, for a table cell or a short list."""
    if metric_findings.significant:
        phrase = _worst_group_phrase(metric_findings.significant)
    elif not metric_findings.compared:
        phrase = f"not compared: {study.why_not_compared_clause([metric_findings])}"
    elif metric_findings.suppressed:
        phrase = "no gap found in what is published"
    else:
        phrase = "no gap found"
    # These are the outliers, and the groups that fare worse only in like conditions.
    other_groups = view.findings.other_groups_of_concern(metric_findings.system_metric)
    if other_groups:
        phrase += f"; but see {quoted(other_groups, most=2)}"
    return phrase


def _worst_group_phrase(gaps: Sequence[Finding]) -> str:
    """Name the worst served group and the variable of the first of a metric's gaps.

    The phrase also names that variable's confounders, and ends in "perhaps by chance" if none of the gaps is firm.
    """
    leading = gaps[0]
    if leading.overruled_by:  # Its worst group changes once refused attempts are counted.
        return f"see {metric_entry(leading.overruled_by).short}"
    variable = leading.variable
    if leading.confounders:
        variable += f", which goes with {listed(leading.confounders, most=2)}"
    phrase = f"{leading.worst} ({variable})" if leading.worst else f"none singled out; differs by {variable}"
    if all(gap.may_be_chance_among for gap in gaps):
        phrase += ", perhaps by chance"
    return phrase
