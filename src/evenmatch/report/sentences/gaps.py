"""Sentences on gaps between groups: the card that presents a finding, and what is said where no gap was found.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A `Finding` is what the tests say of one metric of one system by one demographic variable. `MetricFindings` holds a
  metric's findings for all variables.
- A *card* is a box that presents one gap, with a headline, sentences, short verdicts (*marks*) and bars.
- A variable's *pool* is the trials of all its groups together. For FMR it lacks the pairs of people from different
  groups.
- A *crude* figure is as it was measured. An *adjusted* figure, or one *in like conditions*, is standardised so that
  every group has the same mix of some condition or other variable, such as the site.
- A *public edition* is a copy of a result made for publishing, from which small groups are *suppressed* (removed).
- A finding's `leading_pair` is the significant pair of groups that has the worst served group. A pair's `higher` and
  `lower` are the names of its groups, by their values.
- A *robustness check* works a finding out again in another way, such as at a stricter threshold. Five are always the
  same (*fixed*), and the others are adjustments.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import GroupPair, adjustment_of
from evenmatch.findings.metric_kinds import is_percentile, is_rate
from evenmatch.findings.metrics import MetricFindings
from evenmatch.findings.sensitivity import DetectionLimit
from evenmatch.report.document import Bar, Card, Mark
from evenmatch.report.sentences.explanations import (
    at_same,
    confounding_beside,
    passed_over_sentence,
    remainder_words,
    what_else_differed,
)
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    capital,
    counted,
    interval,
    lay_format,
    lay_unit,
    lay_value,
    listed,
    number,
    paragraph,
    people,
    per_10000,
    quoted,
    stated,
    system_name,
    value_format,
)
from evenmatch.result.rates import DifferentialRow

CHECK_WORDS = {
    "korn_graubard": "under another published method for the interval (Korn-Graubard)",
    "looser_threshold": "at a looser threshold",
    "stricter_threshold": "at a stricter threshold",
    "without_top_subjects": "without the few people who have most errors",
    "without_suspects": "without the people or samples that may be mislabelled",
}
"""The fixed robustness checks, by their codes in the tables."""
EXPLORATORY_CAVEAT = "This outcome is not named in the plan, so what is found in it is exploratory."

_IMPORTANCE_MARKS = {
    "exceeds": Mark("Large enough to matter", "bad"),
    "inconclusive": Mark("May matter", "unsure"),
    "within": Mark("Too small to matter, by the plan", "good"),
}
"""The marks for how a gap's interval lies against the size of gap that the plan says matters."""
_CLOSE_LIMITS = 1.25
"""Two detectable gaps are given as one if the larger is at most this many times as far from no gap."""


def finding_card(view: View, finding: Finding, more: str = "", aside: str = "", name_system: bool = False) -> Card:
    """Return the card of a gap: its size, the checks that it fails, and its confounders.

    `more` ends the card's text, and `aside` is its small print. With `name_system`, the first mark names the system.
    """
    system, metric = finding.system_metric
    sentences = [_size_sentence(view, finding)]
    passed_over = finding.passed_over.pair.higher if finding.passed_over else None
    sentences.append(passed_over_sentence(view, finding))
    if higher_still := [group for group in finding.higher_still if group != passed_over]:
        sentences.append(
            f"The estimate is higher still for {quoted(higher_still, most=3)}, but that gap is not established."
        )
    if finding.suppressed:
        sentences.append("Some groups are suppressed, and may be served worse.")
    sentences += [_failed_checks_sentence(finding), confounding_beside(view, finding), more]

    marks = _marks(view, finding)
    if name_system:
        marks.insert(0, Mark(capital(system_name(system)), "quiet"))
    unit = lay_unit(metric) or metric_entry(metric).plain_figure
    return Card(
        title=_headline(view, finding),
        text=paragraph(*sentences),
        marks=marks,
        bars=_bars(finding),
        unit=unit,
        aside=aside,
        evidence=topic("gaps", metric, system, finding.variable),
    )


def _headline(view: View, finding: Finding) -> str:
    """Say which group is served worst, or else only that the groups differ. A confounded gap says what else does."""
    entry = metric_entry(finding.system_metric.metric)
    if finding.worst is None:
        headline = f"The {entry.plain_figure} differs by {finding.variable}, with no group shown to be served worst"
    else:
        # The harm is a phrase such as "wrongly rejected more often".
        headline = f"Group “{finding.worst}” ({finding.variable}) is {entry.harm}"
    if finding.rests_on_suspects:
        return f"{headline}, but mislabelled identities may account for that"
    if finding.is_confounded and (what_else := what_else_differed(view, finding)):
        return f"{headline}, but the groups also differ in {listed(what_else, most=3)}"
    return headline


def _size_sentence(view: View, finding: Finding) -> str:
    """Say how large a significant gap is, with its interval.

    The gap is that of two groups if a pair is significant, or else of one group to the pool. If neither is significant,
    only a measure of all the groups together, such as the Gini, shows that they differ.
    """
    if finding.overruled_by:
        return (
            "This rate leaves out refused attempts, and which group fares worst does not hold once they are counted: "
            f"see the {metric_entry(finding.overruled_by).plain_figure}."
        )
    if finding.leading_pair:
        return _size_of_pair(view, finding, finding.leading_pair)
    if finding.gap_to_pool:
        return _size_against_pool(view, finding, finding.gap_to_pool)
    if finding.summary_shows_size:  # The lower limit of such a measure is above its value for equal groups.
        return "Some groups differ, but the data do not show which."
    return "Some groups differ, but the data do not show which, or by how much."


def _size_of_pair(view: View, finding: Finding, pair: GroupPair) -> str:
    """Give two groups' values, and their ratio and difference with intervals."""
    metric = finding.system_metric.metric
    show = lay_format(metric)
    ratio = pair.span("ratio")
    difference = pair.span("difference")
    if is_rate(metric):
        ratio_words, difference_words = "as often", "more per 10,000"
    else:
        ratio_words, difference_words = "as long", "longer"
    opening = _values_of_pair(finding, pair)
    excess = f"{show(difference.estimate)} {difference_words}"
    excess_limits = interval(difference.lower, difference.upper, show)

    if ratio.estimate is None:  # The lower group has no errors, so the ratio has at most a lower limit.
        at_least = f", and at least {number(ratio.lower)} times the rate" if ratio.lower and is_rate(metric) else ""
        return f"{opening} {excess} ({view.confidence_label} interval {excess_limits}){at_least}."
    times = f"{number(ratio.estimate)} times {ratio_words}"
    ratio_limits = interval(ratio.lower, ratio.upper)
    return f"{opening} {times} ({view.confidence_label} interval {ratio_limits}), or {excess} ({excess_limits})."


def _values_of_pair(finding: Finding, pair: GroupPair) -> str:
    """Give two groups' values, in words that end in "is" so that the size of their gap can follow."""
    metric = finding.system_metric.metric
    name = metric_entry(metric).plain_figure
    if not is_rate(metric) and not is_percentile(metric):
        name = f"mean {name}"
    higher_value = finding.estimate_of(pair.higher)
    if higher_value is None:  # A public edition has the gaps between durations, and not their values.
        return f"Against “{pair.lower}”, the {name} is"
    show = lay_format(metric)
    higher = lay_value(metric, higher_value) if is_rate(metric) else f"The {name} is {show(higher_value)}"
    return f"{higher}, against {show(finding.estimate_of(pair.lower))} for “{pair.lower}”. That is"


def _size_against_pool(view: View, finding: Finding, ratio: DifferentialRow) -> str:
    """Give one group's value and its ratio to all the groups together.

    If the finding has no worst served group, the group that stands out is one that is served better than the rest.
    """
    verb = "has" if finding.worst else "is served better than the rest, with"
    value = lay_value(ratio.metric, finding.estimate_of(ratio.group))
    available = "published" if finding.suppressed else "compared"
    return (
        f"“{ratio.group}” {verb} {value}, {number(ratio.estimate)} times the figure for all groups together "
        f"({view.confidence_label} interval {interval(ratio.lower, ratio.upper)}). No pair that was {available} "
        "stands apart on its own."
    )


def _failed_checks_sentence(finding: Finding) -> str:
    """Name the fixed robustness checks that a finding does not survive, if there are any."""
    # A check that adjusts for nothing is a fixed one.
    failed = [check for check in finding.checks if not check.survives and adjustment_of(check) is None]
    if not failed:
        return ""
    return f"The finding does not hold {' or '.join(CHECK_WORDS[check.check] for check in failed)}."


def _marks(view: View, finding: Finding) -> list[Mark]:
    """Return the short verdicts that stand on a finding's card."""
    marks = [Mark("Confounded", "unsure") if finding.is_confounded else Mark("Established", "bad")]
    if finding.exploratory:
        marks.append(Mark("Exploratory", "unsure"))
    if finding.importance:
        marks.append(_IMPORTANCE_MARKS[finding.importance])
    if robustness := _robustness_mark(view, finding):
        marks.append(robustness)
    # The size is None unless a named group is small. In anonymous trials, which name nobody, it only counts trials.
    if finding.small_group_size and not view.anonymous:
        marks.append(Mark(f"Only {people(finding.small_group_size)} in one group", "unsure"))
    return marks


def _robustness_mark(view: View, finding: Finding) -> Mark | None:
    """Return the mark that says how well a finding holds, or None if it was not checked.

    Usually the mark counts the checks that the finding survives. That count would falsely reassure if the gap is not
    shown to remain without the suspects or after an adjustment, or if it has a confounder that was not adjusted for.
    The mark then says so instead.
    """
    if finding.rests_on_suspects:
        return Mark("Rests on suspect identities", "unsure")
    if finding.remaining_gaps and not finding.remaining_gaps[0].persists:
        remaining = finding.remaining_gaps[0]
        return Mark(f"{capital(at_same(view, remaining.by))}: {remainder_words(remaining)}", "unsure")
    if finding.unadjusted_confounders:
        return Mark(f"Goes with {listed(finding.unadjusted_confounders, most=3)}", "unsure")
    if not finding.checks:
        return None
    surviving = sum(1 for check in finding.checks if check.survives)
    text = f"Survives {surviving} of {counted(len(finding.checks), 'check')}"
    return Mark(text, "quiet" if surviving == len(finding.checks) else "unsure")


def _bars(finding: Finding) -> list[Bar]:
    """Return a bar for each group of the leading pair, or none unless both have values."""
    pair = finding.leading_pair
    if pair is None:
        return []
    higher = finding.estimate_of(pair.higher)
    lower = finding.estimate_of(pair.lower)
    if higher is None or lower is None:
        return []
    show = lay_format(finding.system_metric.metric)
    longest = max(higher, lower) or 1  # If both are 0, both bars are empty.
    return [Bar(pair.higher, show(higher), higher / longest), Bar(pair.lower, show(lower), lower / longest)]


def importance_sentences(view: View, finding: Finding) -> str:
    """Say whether the leading pair's gap is beyond the ratio, and the difference, that the plan says matter.

    The plan gives those sizes as its `effect`, and a row's `operational` is the verdict of its interval against them.
    """
    metric = finding.system_metric.metric
    effect = view.effect(metric)
    if effect is None or finding.leading_pair is None:
        return ""
    sentences = []
    for measure, limit in (("ratio", effect.ratio), ("difference", effect.difference)):
        row = finding.leading_pair.rows.get(measure)
        if row is None or limit is None or row.operational is None:
            continue
        size = stated(limit) if measure == "ratio" else value_format(metric, measure)(limit)
        what_matters = f"the {measure} of {size} that the plan says matters"
        if row.operational == "exceeds":
            sentences.append(f"The gap is beyond {what_matters}.")
        elif row.operational == "within":
            sentences.append(f"The gap is smaller than {what_matters}.")
        else:
            remedy = f"; about {row.more_subjects:,} more people a group would tell" if row.more_subjects else ""
            sentences.append(f"It is not settled whether the gap reaches {what_matters}{remedy}.")
    return paragraph(*sentences)


def other_pairs_sentences(finding: Finding) -> str:
    """Count the significant pairs, and name the groups besides the worst served that are the higher one in any of them.

    The text is empty unless at least two pairs are significant.
    """
    significant = [pair for pair in finding.pairs if pair.significant]
    if len(significant) < 2:
        return ""
    sentence = f"Significant pairs: {len(significant):,} of {len(finding.pairs):,}."
    others = list(dict.fromkeys(pair.higher for pair in significant if pair.higher != finding.worst))
    if not others:
        return sentence
    return f"{sentence} Also higher than at least one other group: {quoted(others, most=6)}."


def baseline_caveat(finding: Finding) -> str:
    """Say so if a variable's groups were all compared with one of them, and not with each other."""
    if finding.sole_baseline is None:
        return ""
    return f"By {finding.variable}, groups were compared with “{finding.sole_baseline}” and not with each other."


def could_be_missed_sentence(metric: str, limit: DetectionLimit | None, follows_another: bool = False) -> str:
    """Say how large a gap in a metric the study could have missed or, if that is unknown, that it may have missed one.

    `follows_another` says that the sentence comes after one like it.
    """
    if limit is None:
        return "That does not show that the groups are served equally."
    opening = "It could also have missed" if follows_another else "The study could have missed"
    name = metric_entry(metric).plain_figure
    if limit.best is None:
        return f"{opening} a gap of any size in the {name}."
    best, worst, unit = _shown_limits(limit)
    sentence = f"{opening} a gap of up to {best} {unit} in the {name}"
    if limit.worst is None:
        return f"{sentence}, and for some groups one of any size."
    if best == worst:
        return f"{sentence}."
    return f"{sentence}, and for some groups one of up to {worst} {unit}."


def detection_limit_phrase(limit: DetectionLimit | None) -> str:
    """Give the smallest gap that the study would detect with the planned power, as in "2.0 to 3.5 times".

    The range runs from the best sampled pair of groups to the worst. Where `best` or `worst` is None, that pair could
    miss a gap of any size.
    """
    if limit is None:
        return ""
    if limit.best is None:
        return "any size"
    best, worst, unit = _shown_limits(limit)
    if limit.worst is None:
        return f"{best} {unit} (for some groups, any size)"
    return f"{best} {unit}" if best == worst else f"{best} to {worst} {unit}"


def _shown_limits(limit: DetectionLimit) -> tuple[str, str, str]:
    """Return the best and the worst limit as text, and their unit. Where they are close, the worst stands for both."""
    best = limit.best or 0.0
    worst = limit.worst or best
    no_gap = 1 if limit.measure == "ratio" else 0
    if worst - no_gap <= _CLOSE_LIMITS * (best - no_gap):
        best = worst
    show, unit = (_rounded_ratio, "times") if limit.measure == "ratio" else (per_10000, "per 10,000")
    return show(best), show(worst), unit


def _rounded_ratio(value: float) -> str:
    """Show a ratio to two digits, or to three where two would make it look like 1."""
    return number(value, 3 if value < 1.1 else 2)


def low_power_sentence(metric_findings: MetricFindings) -> str:
    """Say so if the study had little chance of finding the gap that it was planned for."""
    low_power = metric_findings.low_power
    if low_power is None:
        return ""
    chance = f"{low_power.best_power:.0%}" if low_power.best_power >= 0.01 else "under 1%"
    ending = f"chance of finding the gap that the plan says matters was {chance} at best."
    if low_power.contradicted is None:
        return f"The {ending}"
    # `contradicted` is the value that the plan expected the metric to have.
    expected = value_format(metric_findings.system_metric.metric)(low_power.contradicted)
    return f"The data contradict the plan’s expected {expected}. At the observed value, the {ending}"
