"""Sentences on the study itself: its notes and warnings, who is left out of the comparisons, and the small print.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A *withheld* group has figures but enters no comparison, for instance because it has too few people.
- A *public edition* is a copy of a result made for publishing, from which small groups are *suppressed* (removed).
- A *note* is a remark that the analysis left in the result. Its level is "notice", "warning" or "note".
- A `WarningSign` is a pattern in the result's tables. A *grave* sign suggests that the input was misread, and a *mild*
  one only limits what the study can say.
- `MISSING` is the label of the group of people who have no value for a variable.
"""

from collections.abc import Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.findings.caveats import WarningSign, WithheldGroups
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.left_out import Outlier
from evenmatch.findings.metrics import MetricFindings
from evenmatch.plan.labels import MISSING
from evenmatch.plan.statements import is_stated
from evenmatch.report.document import Linked
from evenmatch.report.sentences.corrections import corrections_sentence
from evenmatch.report.sentences.names import all_listed, group_names
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    capital,
    counted,
    first_few,
    interval,
    lay_format,
    lay_value,
    listed,
    number,
    paragraph,
    people,
    quoted,
    systems_named,
)
from evenmatch.result.base import grouped
from evenmatch.result.public.edition import public_notices
from evenmatch.result.study import NoteRow

MOST_NOTICES = 6
"""The number of notices on the first page. The section on findings has the rest."""
_MOST_MILD_SIGNS = 3
_PLAIN_WARNINGS = {
    "other_threshold": "The visits were run at another threshold than the one that is judged.",
    "too_many_species": "There are too many kinds of attack to judge each one.",
}
"""A buyer's words for some kinds of warning, by their codes."""


def report_title(view: View) -> str:
    """Return the plan's title, or a general one if it has none or only a placeholder such as "TODO"."""
    if view.plan and is_stated(view.plan.title):
        return view.plan.title
    if len(view.systems) > 1:
        return "Demographic differentials of biometric systems"
    return "Demographic differentials of a biometric system"


def with_system_names(view: View, texts: Sequence[tuple[str | None, str]], singly: bool = False) -> list[str]:
    """Return each distinct text once. A text about only some of the systems is led by their names.

    `texts` holds pairs of a system, or None for the whole study, and a text about it. `singly` is for texts that may
    speak of their system as "it", which must not be read as being about several together.
    """
    systems_by_text: dict[str, list[str]] = {}
    for system, text in texts:
        systems = systems_by_text.setdefault(text, [])
        if system and system not in systems:
            systems.append(system)
    named = []
    for text, systems in systems_by_text.items():
        if singly and 1 < len(systems) < len(view.systems):
            named.append(f"For each of {systems_named(systems)}: {text}")
        elif singly and len(systems) > 1:
            named.append(f"For each system: {text}")
        elif 0 < len(systems) < len(view.systems):
            named.append(f"{capital(systems_named(systems))}: {text}")
        else:
            named.append(text)
    return named


def note_texts(view: View, notes: Sequence[NoteRow]) -> list[str]:
    """Return the texts of some of the result's notes, each once and with the systems that it is about."""
    return with_system_names(view, [(note.system, note.text) for note in notes], singly=True)


def notes_at_level(view: View, level: str) -> list[str]:
    """Return the texts of all the result's notes of one level: "notice", "warning" or "note"."""
    return note_texts(view, [note for note in view.results.notes if note.level == level])


def notices(view: View) -> list[str]:
    """Return what no report may leave off its first page, such as that thresholds differ by group."""
    texts = [corrections_sentence(view), *notes_at_level(view, "notice"), *public_notices(view.results)]
    return [text for text in dict.fromkeys(texts) if text]


def grave_warnings(view: View) -> list[str]:
    """Return the warnings that the input may have been misread, which come before any finding.

    They are the analysis's own grave notes, and then the grave signs that no note already explains.
    """
    caveats = view.findings.caveats
    return [*note_texts(view, caveats.grave_notes), *_sign_texts(view, caveats.unexplained_signs)]


def _sign_texts(view: View, signs: Sequence[WarningSign]) -> list[str]:
    """Word some warning signs, each once and with the systems that show it."""
    return with_system_names(view, [(sign.system, _sign_text(sign)) for sign in signs])


def _sign_text(sign: WarningSign) -> str:
    """Say what a warning sign is, and what it means for the results.

    According to the kind of sign, `sign.about` names a metric, a variable or an input table.
    """
    share = f"{sign.count:,} of {sign.total:,}"
    # Only the signs that are about a metric use this. Its `unit` names its trials, such as "genuine attempts".
    metric = metric_entry(sign.about)
    match sign.kind:
        case "no_mated_trials":
            return (
                f"There are no mated trials ({metric.unit}), so there is no {metric.plain_figure}. If there should be "
                "some, the two sides probably name people in different ways."
            )
        case "no_non_mated_trials":
            return (
                f"There are no non-mated trials ({metric.unit}), so there is no {metric.plain_figure}, and nothing "
                "shows that the system keeps anyone out."
            )
        case "few_subjects":
            return (
                f"The trials name only {people(sign.count)}. If more took part, something else, such as a folder or "
                "a group, was read as the person."
            )
        case "mostly_ungrouped":
            return f"Most people ({share}) have no value for {sign.about}, so its groups are a minority."
        case "mostly_set_aside":
            return (
                f"Most rows of the {sign.about} ({share}) were set aside, chiefly as "
                f"“{sign.cause.replace('_', ' ')}”. Every figure rests on the rest."
            )
        case "nearly_all_wrong":
            return (
                f"Nearly all {metric.unit} ({share}) are errors, so even rates would mean nothing. Check the "
                "threshold and the direction of the scores."
            )
        case "some_unknown":
            return f"{share} rows of the {sign.about} name someone whom the tables lack, and count nowhere."
        case "own_attempts":  # The input logs only people's attempts as themselves, and so no non-mated trials.
            return (
                f"The log has no {metric.unit}, so it cannot show how often the wrong person gets in, nor what a "
                "looser threshold would cost."
            )


def outlier_sentence(outlier: Outlier) -> str:
    """Point out a group that enters no comparison, and whose figure is far above everyone else's."""
    metric = outlier.system_metric.metric
    value = outlier.value
    # A rate, which has errors, is set against the other groups. A duration is set against everyone's.
    rest = "everyone else" if value.errors is not None else "everyone"
    figures = (
        f"{metric_entry(metric).plain_figure} is {lay_value(metric, value.estimate)}, against "
        f"{lay_format(metric)(outlier.others)} for {rest}."
    )
    size = people(value.subjects or 0)
    if outlier.group == MISSING:
        return f"The {size} with no value for {outlier.variable} enter no comparison, but their {figures}"
    if value.reason == "too_few_subjects":
        why = "too few people to compare"
    elif value.reason:
        why = f"not compared because {REASONS[value.reason]}"
    else:
        why = "not compared"
    return f"Group “{outlier.group}” ({outlier.variable}, {size}): {why}, but worth a look. Its {figures}"


def gap_through_withheld_sentences(view: View, finding: Finding) -> str:
    """Explain a group's significant ratio to the overall figure that is mainly due to withheld or suppressed groups.

    Those groups count in the overall figure, although they are not compared themselves.
    """
    ratio = finding.gap_through_withheld
    assert ratio is not None
    name = metric_entry(ratio.metric).plain_figure
    if finding.suppressed:
        return (
            f"Group “{ratio.group}” ({ratio.variable}) has {number(ratio.estimate)} times the {name} of all groups "
            f"together ({view.confidence_label} interval {interval(ratio.lower, ratio.upper)}). That gap rests on "
            "groups that are suppressed."
        )
    withheld = [(ratio.variable, group) for group, value in finding.groups.items() if value.withheld and value.trials]
    sentence = (
        f"By {ratio.variable}, the gap to the overall {name} rests on people who enter no comparison: "
        f"{group_names(withheld)}."
    )
    if not finding.compared:
        return sentence
    compared = [group for group, value in finding.groups.items() if not value.withheld]
    return f"{sentence} No gap stood out between {quoted(compared, most=4)}."


def why_not_compared_clause(metrics: Sequence[MetricFindings]) -> str:
    """Say why no groups were compared in these metrics, in words that can follow "because"."""
    if not metrics:
        return "there are no trials to count"
    reasons = []
    for metric_findings in metrics:
        reasons += [REASONS[reason] for reason in metric_findings.why_not_compared]
    if not reasons:
        return "there is no demographic variable"
    return listed(list(dict.fromkeys(reasons)), joiner="or")


def warning_texts(view: View) -> list[str]:
    """Word the warnings that are not grave for a buyer. Those that only the tester can act on are counted."""
    warnings = view.findings.caveats.other_warnings
    known = [(note.system, _PLAIN_WARNINGS[note.code]) for note in warnings if note.code in _PLAIN_WARNINGS]
    texts = with_system_names(view, known)
    if others := note_texts(view, [note for note in warnings if note.code not in _PLAIN_WARNINGS]):
        texts.append(
            f"The analysis gave {counted(len(others), 'warning')} about the data, which may bear on these figures. "
            f"The detailed sections of the full report have {'it' if len(others) == 1 else 'them'}."
        )
    return texts


def study_limits(view: View) -> list[str]:
    """Return the sentences on what the study cannot show, without their evidence."""
    return [item.text for item in study_limit_items(view)]


def study_limit_items(view: View) -> list[Linked]:
    """Return the sentences on what the study cannot show, each with its evidence.

    They cover the mild warning signs, very wide intervals, withheld groups, a gallery of unknown make-up, and a sample
    whose mix of people is not the deployment's.
    """
    caveats = view.findings.caveats
    signs = first_few(_sign_texts(view, caveats.mild_signs), _MOST_MILD_SIGNS)
    items = [Linked(text, topic("population")) for text in signs]
    for reason, rates in caveats.wide_intervals.items():
        items.append(Linked(_wide_interval_sentence(view, reason, rates), topic("rates", rates[0].metric)))
    for reason, groups in caveats.withheld.items():
        items.append(Linked(_withheld_sentence(view, reason, groups), topic("population")))
    if unknown := caveats.unknown_gallery:
        variables = all_listed((share.variable for share in unknown), joiner="or")
        most = max(share.share for share in unknown)
        sentence = f"For up to {most:.0%} of the gallery that was searched, the {variables} is not known."
        items.append(Linked(sentence, topic("gallery"), otherwise=[topic("population")]))
    if caveats.unrepresentative:
        sentence = "The overall rates are for another mix of people than the deployment’s."
        items.append(Linked(sentence, topic("population")))
    return items


def _wide_interval_sentence(view: View, reason: Reason, rates: Sequence[SystemMetric]) -> str:
    """Name the overall rates whose intervals span most of the range from 0 to 1, and give `reason` as the cause."""
    names = [metric_entry(metric).plain + view.caption_suffix(system) for system, metric in rates]
    why = "one person is in most of the trials, or a few are" if reason == "dominant_subject" else REASONS[reason]
    return f"The interval for {listed(names, most=4)} spans most of the possible range, because {why}."


def _withheld_sentence(view: View, reason: Reason, groups: WithheldGroups) -> str:
    """Name the groups that are withheld for this reason, each with its metrics unless it is withheld in all of them.

    `groups` maps each (variable, group) to the (system, metric) pairs in which it is withheld.
    """
    if reason == "missing_value":
        questions = dict.fromkeys(view.labels.question(variable) for variable, _ in groups)
        variables = listed(list(questions), most=6, joiner="or")
        return f"People with no value for {variables} count overall, and enter no comparison by it."
    reported = {metric_findings.system_metric.metric for metric_findings in view.findings.metrics}
    names = []
    for (variable, group), withheld_in in groups.items():
        metrics = list(dict.fromkeys(metric for _, metric in withheld_in))
        if len(metrics) < len(reported):
            outcomes = listed([metric_entry(metric).plain for metric in metrics])
            names.append(f"“{group}” ({variable}, in {outcomes if len(metrics) <= 2 else 'some outcomes'})")
        else:
            names.append(f"“{group}” ({variable})")
    if reason == "too_few_subjects":
        return f"Too few people to compare: {listed(names, most=8)}."
    return f"Not compared, because {REASONS[reason]}: {listed(names, most=8)}."


def gallery_sentence(view: View, system: str, most_variables: int = 3) -> str:
    """Give the size and make-up of a system's gallery, which must stand beside every 1:N result.

    The make-up is given by the first `most_variables` variables. The text is empty if the system has no gallery.
    """
    by_variable = grouped(view.rows(view.results.gallery, system), lambda row: row.variable)
    if None not in by_variable:
        return ""
    whole = by_variable.pop(None)[0]  # The row without a variable is the whole gallery.
    size = f"{counted(whole.references, 'reference')} of {people(whole.subjects)}"
    sentences = [f"Search results hold for this gallery only: {size}."]
    for variable, rows in list(by_variable.items())[:most_variables]:
        groups = [f"{row.references:,} “{row.group}”" for row in rows]
        sentences.append(f"By {variable}: {listed(groups, most=10)}.")
    return paragraph(*sentences)


def small_print(view: View) -> str:
    """Return the last paragraph of the first page, on what the intervals mean and what the report does not show."""
    sentences = []
    if view.census:
        sentences.append(
            "Everyone who uses the system was tested, so the rates are exact for these attempts, and the "
            "intervals are about future attempts."
        )
    elif not view.anonymous:  # Anonymous trials do not say whose they are, so their intervals cannot count people.
        sentences.append("Intervals count people, not attempts.")

    galleries = {gallery_sentence(view, system, most_variables=0) for system in view.systems} - {""}
    if len(galleries) == 1:  # One gallery's size holds for every system that has a gallery.
        sentences.append(galleries.pop())
    elif any(metric_entry(metric).is_of_searches for _, metric in view.system_metrics):
        sentences.append("Search results hold for the tested gallery only.")

    sentences.append("This report shows where outcomes differ, not what causes that, and it certifies nothing.")
    return paragraph(*sentences)
