"""Sentences on the rows of the table `findings`: the opening of the first page, and the lists of gaps and leads.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A row's *standing* is `established`, `confounded` or `lead`, by the rule in `findings/standing.py`.
- A `Finding` has the tests and checks behind a row. Only a row about the groups as they came has one.
- An *outcome* is a reader's word for a metric. Every sentence here names its outcome.
"""

from collections.abc import Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.gaps import Finding
from evenmatch.findings.metrics import MetricFindings
from evenmatch.report.document import Linked
from evenmatch.report.sentences.explanations import (
    at_same,
    passed_over_sentence,
    remainder_words,
    what_else_differed,
    who_differed,
)
from evenmatch.report.sentences.gaps import could_be_missed_sentence
from evenmatch.report.sentences.names import all_listed, all_named, named, vendor_noun
from evenmatch.report.sentences.study import why_not_compared_clause
from evenmatch.report.sentences.suspects import RESTS_ON_SUSPECTS
from evenmatch.report.topics import Topic, topic
from evenmatch.report.view import View
from evenmatch.report.wording import capital, interval, listed, number, paragraph, system_name
from evenmatch.result.base import grouped
from evenmatch.result.findings import FindingRow

_MOST_OTHER_GAPS = 4
_MOST_VENDORS_NAMED = 3
_MOST_DETECTION_LIMITS = 2


def conclusion_sentences(view: View) -> str:
    """Say whether the groups were served equally: the first established finding, and the first confounded one."""
    findings = view.findings
    established = [row for row in findings.table if row.standing == "established"]
    confounded = [row for row in findings.table if row.standing == "confounded"]
    sentences = []
    if established:
        first = established[0]
        sentences.append(
            f"Groups were not served equally{_by_which_systems(view, established)}: "
            f"{_gap_clause(view, first, name_system=len({row.system for row in established}) > 1)}"
            f"{_what_else_clause(view, first)}."
        )
        if finding := findings.finding_of(first):
            sentences.append(passed_over_sentence(view, finding))
        sentences.append(_other_gaps_sentence(view, first))
    if confounded:
        clause = _gap_clause(view, confounded[0], name_system=len(view.systems) > 1)
        sentences.append(f"{capital(clause)}{_what_else_clause(view, confounded[0])}.")
    if not sentences:
        return _no_gap_sentences(view)
    return paragraph(*sentences, "Some results were suppressed." if findings.suppressed else "")


def gaps_beyond_conclusion(view: View) -> list[Linked]:
    """Name the established and confounded gaps of the groups that the conclusion does not name for that system."""
    gaps = [row for row in view.findings.table if row.standing != "lead"]
    in_conclusion = [rows[0] for rows in grouped(gaps, lambda row: row.standing).values()]
    told = {(row.system, row.variable, row.group) for row in in_conclusion}
    return other_gap_items(view, [row for row in gaps if (row.system, row.variable, row.group) not in told])


def findings_topic(rows: Sequence[FindingRow]) -> Topic:
    """Return the topic of the figures behind one finding, or else that of all the findings."""
    if len(rows) != 1:
        return topic("findings")
    (row,) = rows
    return topic("adjusted" if row.by else "gaps", row.metric, row.system, row.variable)


def _by_which_systems(view: View, rows: Sequence[FindingRow]) -> str:
    """Say whose systems have these findings, as in " by 2 of the 3 vendors". A study of one system gets ""."""
    systems = {row.system for row in rows}
    if len(view.systems) == 1:
        return ""
    if len(systems) == 1:
        return f" by {system_name(systems.pop())}"
    noun, total = vendor_noun(view), len(view.findings.vendors)
    vendors = list(dict.fromkeys(view.results.vendor_of(row.system) for row in rows))
    if len(vendors) == total > 1:
        return f" by either {noun}" if total == 2 else f" by any of the {total} {noun}s"
    if len(vendors) <= _MOST_VENDORS_NAMED:
        return f" by {all_listed(map(named, vendors), joiner='or')}"
    return f" by {len(vendors)} of the {total} {noun}s"


def _gap_clause(view: View, row: FindingRow, name_system: bool = False) -> str:
    """Say who fared worse than whom, in which outcome and by what ratio, in words that can stand as a sentence."""
    entry = metric_entry(row.metric)
    where = f"with {system_name(row.system)}, " if name_system else ""
    exploratory = "(an exploratory outcome)" if view.is_exploratory(row.metric) else ""
    if row.group is None:
        return paragraph(f"{where}the {entry.plain_figure}", exploratory, f"differed by {row.variable}")
    finding = view.findings.finding_of(row)
    ratio = finding.leading_pair.span("ratio").estimate if finding and finding.leading_pair else None
    size = f"{number(ratio, 3 if ratio < 1.1 else 2)} times the" if ratio else "a higher"
    other = f"“{row.versus}”" if row.versus else "the rest"
    # The harm is a phrase such as "wrongly rejected more often".
    who = f"{where}group “{row.group}” ({row.variable})"
    clause = f"{who} was {entry.harm} than {other}, with {size} {entry.plain_figure}"
    return paragraph(clause, at_same(view, row.by) if row.by else "", exploratory)


def _what_else_clause(view: View, row: FindingRow) -> str:
    """Say what else differed between a finding's groups and what that leaves of it, to end the finding's sentence."""
    if row.rests_on_suspects:
        return f", but {RESTS_ON_SUSPECTS}"
    finding = view.findings.finding_of(row)
    if finding is None:
        return ""
    what_else = listed(what_else_differed(view, finding), most=5)
    lost = [gap for gap in finding.remaining_gaps if not gap.persists]
    if row.standing == "confounded":
        lost = [gap for gap in lost if gap.by in finding.lost_conditions]
        opening = f", but the groups also differed in {what_else or 'their conditions'}, and"
        if not lost or not (lost[0].overturns or lost[0].is_marginal):
            conditions = dict.fromkeys(name for by in finding.lost_conditions for name in view.results.parts_of(by))
            return f"{opening} this study cannot separate {listed(list(conditions)) or 'that'} from {row.variable}"
        return f"{opening} {at_same(view, lost[0].by)} the gap is {remainder_words(lost[0])}"
    if not what_else:
        return ""
    opening = f"; {who_differed(view, finding)} also differed in {what_else}"
    if lost and (lost[0].overturns or lost[0].is_marginal):
        return f"{opening}, and {at_same(view, lost[0].by)} the gap is {remainder_words(lost[0])}"
    if lost:
        return f"{opening}, and this study cannot separate {listed(lost[0].held_equal)} from {row.variable}"
    if not finding.unadjusted_confounders:
        return f"{opening}, but the gap remains once that is allowed for"
    # A public edition has no checks. Its row says only whether any was not run.
    if view.public and not row.unchecked:
        return opening
    if view.public and len(finding.unadjusted_confounders) > 1:
        return f"{opening}, and the gap was not checked against all of these"
    return f"{opening}, and the gap was not checked against {listed(finding.unadjusted_confounders, most=5)}"


def _other_gaps_sentence(view: View, first: FindingRow) -> str:
    """Name the outcomes of the other established gaps. If they are few, name their variables and systems too."""
    others = [gap for gap in view.findings.gaps if not gap.is_confounded and gap.row != first]
    if not others:
        return ""
    opening = "A gap was also established in" if len(others) == 1 else "Gaps were also established in"
    if len(others) > _MOST_OTHER_GAPS:
        outcomes = all_listed(metric_entry(gap.system_metric.metric).plain for gap in others)
        return f"{opening} these outcomes: {outcomes}."
    several_systems = len({first.system, *(gap.system_metric.system for gap in others)}) > 1
    phrases = []
    for (system, metric), gaps in grouped(others, lambda gap: gap.system_metric).items():
        with_system = f" with {system_name(system)}" if several_systems else ""
        variables = listed([gap.variable for gap in gaps])
        phrases.append(f"the {metric_entry(metric).plain_figure} by {variables}{with_system}")
    return f"{opening} {listed(phrases)}."


def no_gap_items(view: View) -> list[Linked]:
    """Say how little it means that no gap is named for some system or outcome, where one is named for another.

    The page of a lone system needs no such items, since it has a table with every outcome.
    """
    findings = view.findings
    with_gap = {row.system for row in findings.table if row.standing != "lead"}
    if len(view.systems) == 1 or not with_gap:
        return []
    others = [metric for metric in findings.metrics if metric.system_metric.system not in with_gap]
    compared = [metric for metric in others if metric.compared]
    sentence = "Where no gap is named, the study may have been too small to show one."
    if compared:
        names = all_named(metric.system_metric.system for metric in compared)
        sentence = f"No gap was established for {names}. {_missed_sentences(view, compared)}"
    items = [Linked(sentence, topic("detectable"), otherwise=[topic("findings")])]
    not_compared = [metric for metric in findings.metrics if not metric.compared]
    for why, alike in grouped(not_compared, lambda metric: why_not_compared_clause([metric])).items():
        outcomes = all_listed((metric_entry(metric.system_metric.metric).plain for metric in alike), joiner="or")
        names = all_named(metric.system_metric.system for metric in alike)
        items.append(Linked(f"For {names}, groups were not compared in {outcomes}, because {why}.", topic("findings")))
    return items


def _no_gap_sentences(view: View) -> str:
    """Say that no gap was established and how large a one could have been missed, or why no groups were compared."""
    findings = view.findings
    compared = [metric for metric in findings.metrics if metric.compared]
    if not compared and findings.suppressed:
        return (
            "This edition compares no groups, because a result was suppressed. "
            "That does not mean that no gap was found."
        )
    if not compared:
        return f"No groups were compared, because {why_not_compared_clause(findings.metrics)}."

    groups = "groups"
    if findings.suppressed:
        groups = "the groups that are published"
    elif findings.outliers or findings.gaps_through_withheld or len(compared) < len(findings.metrics):
        groups = "the groups that were compared"
    return paragraph(
        f"No gap was established between {groups}.",
        _missed_sentences(view, compared),
        "Some results were suppressed." if findings.suppressed else "",
        "What needs a closer look is listed under “Leads”." if findings.table else "",
    )


def _missed_sentences(view: View, compared: Sequence[MetricFindings]) -> str:
    """Say how large a gap could have been missed in the first few outcomes, each in the system that shows least."""

    def blindness(metric: MetricFindings) -> float:
        limit = metric.detection_limit
        return limit.best if limit and limit.best is not None else float("inf")

    with_limit = [metric for metric in compared if metric.detection_limit]
    with_limit.sort(key=lambda metric: not view.is_planned(metric.system_metric.metric))
    sentences: list[str] = []
    for metric_name, of_systems in grouped(with_limit, lambda metric: metric.system_metric.metric).items():
        limit = max(of_systems, key=blindness).detection_limit
        sentences.append(could_be_missed_sentence(metric_name, limit, follows_another=bool(sentences)))
    return paragraph(*sentences[:_MOST_DETECTION_LIMITS]) or "That does not show that all are served equally."


def other_gap_items(view: View, rows: Sequence[FindingRow]) -> list[Linked]:
    """Name every one of these findings, with an item for each group. Systems that have the same findings share one.

    The intersections that only repeat one of their variables come last, and name no group: that would blame their
    other variables too.
    """
    own: dict[tuple[str, str, str | None, str], list[FindingRow]] = {}
    repeating: dict[tuple[str, str], list[FindingRow]] = {}
    for row in rows:
        finding = view.findings.finding_of(row)
        if finding and finding.explained_by:
            repeating.setdefault((row.system, row.variable), []).append(row)
        else:
            own.setdefault((row.system, row.variable, row.group, _qualification(view, row)), []).append(row)

    rows_by_sentence: dict[str, list[FindingRow]] = {}
    for (_, variable, group, qualification), alike in own.items():
        who = f"Group “{group}” ({variable}) fares worse" if group else f"There is a gap by {variable}"
        rows_by_sentence.setdefault(f"{who} in {_outcomes(alike)}{qualification}.", []).extend(alike)
    for (_, intersection), alike in repeating.items():
        parts = listed(view.results.parts_of(intersection), joiner="or")
        sentence = f"By {intersection}, a gap by {parts} shows again in {_outcomes(alike)}."
        rows_by_sentence.setdefault(sentence, []).extend(alike)

    items = []
    for sentence, alike in rows_by_sentence.items():
        prefix = f"{capital(all_named(row.system for row in alike))}: " if len(view.systems) > 1 else ""
        items.append(Linked(prefix + sentence, findings_topic(alike)))
    return items


def _outcomes(rows: Sequence[FindingRow]) -> str:
    """List the outcomes of all these findings."""
    return all_listed(f"the {metric_entry(row.metric).plain_figure}" for row in rows)


def _qualification(view: View, row: FindingRow) -> str:
    """Return the words that must follow a finding's outcome in a list: what was held equal, or what else differed."""
    if row.rests_on_suspects:
        return f", but {RESTS_ON_SUSPECTS}"
    finding = view.findings.finding_of(row)
    if finding and (what_else := what_else_differed(view, finding)):
        joiner = "but" if finding.is_confounded else "and"
        return f", {joiner} {who_differed(view, finding)} also differed in {listed(what_else, most=5)}"
    return f" {at_same(view, row.by)}" if row.by else ""


def lead_sentence(view: View, lead: Finding) -> str:
    """Give a gap that is significant only within its variable."""
    name = metric_entry(lead.system_metric.metric).plain_figure
    if lead.worst is None:
        sentence = f"The {name} stands out by {lead.variable}"
    else:
        sentence = f"Group “{lead.worst}” ({lead.variable}) stands out in the {name}"
    if lead.worst and lead.leading_pair:
        ratio = lead.leading_pair.span("ratio")
        if ratio.estimate is not None:
            limits = f"{view.confidence_label} interval {interval(ratio.lower, ratio.upper)}"
            sentence += f", at {number(ratio.estimate)} times that of “{lead.leading_pair.lower}” ({limits})"
    sentence += ", but with so many comparisons that may be chance."
    if lead.rests_on_suspects:
        return f"{sentence} Also, {RESTS_ON_SUSPECTS}."
    if lead.differed_in:
        return f"{sentence} {capital(who_differed(view, lead))} also differed in {listed(lead.differed_in, most=4)}."
    return sentence
