"""What one criterion demands and what its verdict rests on, in a buyer's words.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A criterion either limits a figure, or makes a demand on the study itself (`rule.condition`).
- A criterion covers several *results* (`CriterionRow`), such as each group's rate. A result passes if its whole
  interval is within the limit, fails if it is wholly beyond it, and is otherwise inconclusive, or *unsettled*.
- A `CriterionVerdict` is one criterion applied to one system. Its verdict is the worst of its results' verdicts, and
  its `deciding` result is the highest of those that have that verdict.
- A *level* is one value of a condition, such as one phone or one species of attack.
- A public edition may give a result's verdict without its figures, or without its group.
"""

from collections.abc import Sequence

from evenmatch.catalogue.measures import EVENNESS, MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.catalogue.reasons import REASONS, Reason
from evenmatch.findings.criteria import AcceptanceRule, CriterionVerdict, higher_first
from evenmatch.findings.index import SystemMetric, adjustment_of, seen_from
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.plan.labels import MISSING
from evenmatch.report.sentences.criteria import CONDITION_WORDS, limit_with_unit
from evenmatch.report.sentences.explanations import at_same
from evenmatch.report.sentences.names import all_listed, group_name, group_names, named
from evenmatch.report.view import View
from evenmatch.report.wording import capital, count, listed, number, paragraph, per_10000, percent, quoted, value_format
from evenmatch.result.base import SUPPRESSED
from evenmatch.result.refusals import stages_in_words
from evenmatch.result.verdicts import CriterionRow

_NEAR_THE_LIMIT = 0.02
"""An estimate within this share of its limit is so near that a test of any practical size may not settle it."""
_MOST_LEVELS = 4

_UNSETTLED_BECAUSE: dict[Reason, str] = {
    "unscored": "It would not pass if the attempts that gave no score counted as errors{of_whom}. Scores for those "
    "attempts would settle it.",
    "refused": "It may owe its figure to attempts that it left out{of_whom}. Results for those would settle it.",
    "baseline_refused": "The system that it is held against may owe its lower rate to attempts that it left "
    "out{of_whom}. Results for those would settle it.",
    "other_threshold": "The visits were run at another threshold than the one that is judged. A run at that one would "
    "settle it.",
    "suppressed": "This edition leaves out some of its results, and they may fail. The full report has them.",
    "not_measured": "It was not measured{of_whom}. Measuring it would settle it.",
    "no_level": "Some attempts have no record of their conditions. Recording those would settle it.",
    "no_trials": "There were no such attempts{of_whom}, so some must be made.",
    "too_few_subjects": "There were too few people to judge{of_whom}, so more are needed.",
    "too_few_groups": "Fewer than two groups could be compared{of_whom}, so more people are needed.",
    "dominant_subject": "One person made most of the attempts{of_whom}, so more people are needed.",
    "no_errors": "There were no errors to compare{of_whom}, so a larger test is needed.",
}
"""Why results are unsettled and what would settle them. `of_whom` names their groups, and is empty for everyone."""
_UNSETTLED_DEMANDS = {
    "one_threshold": "It is not known to use one threshold for everyone. Disclosing the threshold would settle it.",
    "kinds": "Its groups could not be compared by every required kind of variable. More people would settle it.",
    "gallery_share": "The size of the gallery in real use is not stated. Stating it would settle it.",
}


# What a criterion demands


def criterion_name(rule: AcceptanceRule) -> str:
    """Name a criterion without its limit, as in "failed enrolments"."""
    if rule.condition:
        return CONDITION_WORDS[rule.condition]
    plain = metric_entry(rule.metric).plain
    if rule.versus_system:
        return f"{plain} against {named(rule.versus_system)}"
    if not MEASURES[rule.measure].compares_groups:
        return plain
    match rule.measure:
        case "difference" | "ratio":
            return f"the {rule.measure} between two groups in {plain}"
        case "gini":
            return f"the unevenness of {plain}"
        case _:
            return f"the ratio of a group to {_yardstick(rule.metric, rule.measure)} in {plain}"


def missed_words(criterion: CriterionVerdict) -> str:
    """Name a failed criterion with its figure and limit, as in "false matches (1.20%, where the limit is 0.5%)"."""
    name = criterion_name(criterion.rule)
    if criterion.rule.condition:
        return name
    limit = f"the limit is {_limit(criterion.rule)}"
    figure = figure_words(criterion.deciding)
    return f"{name} ({figure}, where {limit})" if figure else f"{name} ({limit})"


def demand_words(rule: AcceptanceRule) -> str:
    """Say what a criterion demands, as in "Failed enrolments (FtER): at most 3%"."""
    if rule.condition:
        return capital(CONDITION_WORDS[rule.condition])
    limit = _limit(rule)
    match rule.measure:
        case "rate":
            demand = f"at most {limit}"
        case "difference":
            demand = f"no two groups over {limit} apart"
        case "ratio" | "max_over_min":
            demand = f"no group over {limit} another"
        case "ratio_to_system":
            demand = f"at most {limit} the figure of {named(rule.versus_system or '')}"
        case "gini":
            demand = f"unevenness at most {limit}, on a scale from 0 to 1"
        case _:
            demand = f"no group over {limit} the figure for {_yardstick(rule.metric, rule.measure)}"
    return f"{capital(metric_entry(rule.metric).plain_label)}: {demand}"


def scope_words(criterion: CriterionVerdict) -> str:
    """Say whom and what a criterion covers, or return "" where its demand says so already."""
    rule = criterion.rule
    if rule.condition or criterion.is_unmeasured:
        return ""
    parts = []
    variables = [variable for variable in criterion.variables if variable != SUPPRESSED]
    if criterion.is_partial and variables:
        parts.append(f"by {listed(variables, most=4)}")
    elif not MEASURES[rule.measure].compares_groups:
        parts.append("in every group" if criterion.variables else "overall")
    parts += [f"for each {_condition_noun(condition)}" for condition in criterion.conditions]
    return all_listed(parts)


def _condition_noun(condition: str) -> str:
    return "kind of attack" if condition == SPECIES else condition


def _yardstick(metric: str, measure: str) -> str:
    """Name what a measure divides a group's figure by, unless that is another group or another system."""
    if measure == "max_over_geomean":
        return "a typical group"
    if measure == "max_over_min":
        return "the best served group"
    # Where a trial has two people, as in FMR, this ratio's divisor leaves out the pairs from different groups.
    if measure == "ratio_to_overall" and metric_entry(metric).has_two_people:
        return "all same-group pairs"
    return "everyone"


def _limit(rule: AcceptanceRule) -> str:
    """Show a limit with its unit, which for a ratio is "times"."""
    return f"{limit_with_unit(rule)} times" if MEASURES[rule.measure].is_ratio else limit_with_unit(rule)


# A result's figure


def _shown(row: CriterionRow, value: float | None) -> str:
    """Show a value of a result in the unit of its limit."""
    measure = MEASURES[row.measure]
    if measure.is_ratio:
        return f"{number(value)} times"
    if measure.in_metric_units and measure.compares_groups and is_rate(row.metric):
        return f"{per_10000(value)} per 10,000"
    return value_format(row.metric, row.measure)(value)


def figure_words(row: CriterionRow) -> str:
    """Show a result's figure, or "" if it has none. A ratio of some errors to none has only a lower limit.

    That limit is shown if it fails the criterion, and otherwise says nothing.
    """
    span = higher_first(row).span
    if span.estimate is not None:
        return _shown(row, span.estimate)
    return f"at least {_shown(row, span.lower)}" if span.lower and span.lower > row.limit else ""


def deed_words(view: View, system_metric: SystemMetric, amount: str) -> str:
    """Say what a system did, as in "failed to enrol 6% of people" for the amount "6% of"."""
    entry = metric_entry(system_metric.metric)
    overall = view.overall(system_metric)
    if entry.deed_to_people and overall and overall.trials and overall.trials == overall.subjects:
        return entry.deed_to_people.format(amount)
    return entry.deed.replace("{}", amount, 1)


def _figure_clause(view: View, row: CriterionRow, name: str) -> str:
    """Give a result that has a figure as something that a system did, in words that can stand as a sentence."""
    entry = metric_entry(row.metric)
    figure = figure_words(row)
    groups = higher_first(row).groups
    for_group = f" for {group_name(row.variable, groups[0])}" if groups else ""
    where = _level_words(row)
    if row.measure == "rate" and entry.deed:
        deed = deed_words(view, SystemMetric(row.system, row.metric), f"{figure} of")
        return f"{capital(name)} {deed}{where}{for_group}"

    opening = f"With {name}, the {entry.plain_figure}{where}"
    if row.measure == "rate":
        return f"{opening} was {figure}{for_group}"
    if row.measure == EVENNESS:
        return f"{opening} had an unevenness of {figure} by {row.variable}, on a scale from 0 to 1"
    if row.versus_system:
        return f"{opening} was {figure} that of {named(row.versus_system)}{for_group}"
    if row.versus:
        comparison = "higher for {} than for {}" if row.measure == "difference" else "as high for {} as for {}"
        higher, lower = (group_name(row.variable, group) for group in groups)
        return f"{opening} was {figure} {comparison.format(higher, lower)}"
    for_group = for_group or f" for the worst served group by {row.variable}"
    return f"{opening} was {figure} as high{for_group} as for {_yardstick(row.metric, row.measure)}"


def _level_words(row: CriterionRow) -> str:
    """Return the words that name a result's level, as in " with phone “A”", or "" if it is of all the trials."""
    if row.by is None:
        return ""
    if row.by_level is None:
        return f" by {_condition_noun(row.by)}"
    if row.by_level in (MISSING, SUPPRESSED):
        return f" with an unnamed {_condition_noun(row.by)}"
    return f" of the kind “{row.by_level}”" if row.by == SPECIES else f" with {row.by} “{row.by_level}”"


def _of_whom(rows: Sequence[CriterionRow], preposition: str = "for") -> str:
    """Name the groups, variables and levels of some results, as in " for “60+” (age)". It is "" for everyone."""
    groups = [(row.variable, group) for row in rows for group in higher_first(row).groups]
    variables = [row.variable for row in rows if row.variable and not row.group]
    phrases = []
    if groups:
        phrases.append(f" {preposition} {group_names(groups)}")
    if variables:
        shown = ["a variable that this edition does not show" if name == SUPPRESSED else name for name in variables]
        phrases.append(f" in the groups by {all_listed(shown)}")
    whom = " and".join(phrases)
    if not all(row.by for row in rows):
        return whom
    levels = [f"attacks{_level_words(row)}" if row.by == SPECIES else f"attempts{_level_words(row)}" for row in rows]
    return f"{whom} among {listed(list(dict.fromkeys(levels)), most=_MOST_LEVELS)}"


# What a verdict rests on


def verdict_grounds(view: View, criterion: CriterionVerdict, subject: str = "") -> str:
    """Say why a criterion fails or is unsettled, or what its pass does not show.

    `subject` is what the sentences call the system, by default its name. A pass that needs no caveat gets no text.
    """
    name = subject or named(criterion.system)
    if criterion.verdict == "pass":
        return paragraph(*pass_caveats(criterion), _refusals_caveat(criterion))
    if condition := criterion.rule.condition:
        if criterion.verdict == "fail":
            return paragraph(
                f"{capital(name)} fails the demand for {_demanded(condition)}.", criterion.deciding.note or ""
            )
        return f"{capital(name)} is not shown to meet a demand. {_UNSETTLED_DEMANDS[condition]}"
    if criterion.verdict == "fail":
        return _why_failed(view, criterion, name)
    return _why_unsettled(view, criterion, name)


def _demanded(condition: str) -> str:
    """Name a demand on the study, in words that can follow "the demand for"."""
    return "the required kinds of variable" if condition == "kinds" else CONDITION_WORDS[condition]


def _why_failed(view: View, criterion: CriterionVerdict, name: str) -> str:
    """Give the highest result that fails, where else the criterion fails, and any doubt about the failure."""
    row = criterion.deciding
    failing = [result for result in criterion.rows if result.verdict == "fail"]
    limit = _limit(criterion.rule)
    if not figure_words(row):
        return f"{capital(name)} went over the limit of {limit} on {criterion_name(criterion.rule)}{_of_whom(failing)}."
    sentences = [f"{_figure_clause(view, row, name)}; the limit is {limit}."]
    other_groups = [other for other in failing if other.group and not other.versus and other.group != row.group]
    other_levels = [other for other in failing if other.by and other.by_level != row.by_level and not other.group]
    for others in (other_groups, other_levels):
        if others:
            sentences.append(f"It also fails{_of_whom(others)}.")
    sentences.append(_doubt_from_conditions(view, criterion))
    if criterion.suspects_check:
        sentences.append("It does not fail without the people or samples that may be mislabelled: check those first.")
    return paragraph(*sentences)


def _doubt_from_conditions(view: View, criterion: CriterionVerdict) -> str:
    """Give the failing figure in like conditions if it no longer fails there. Otherwise return ""."""
    check, row = criterion.adjusted_check, criterion.deciding
    if check is None or check.survives:
        return ""
    groups = higher_first(row).groups
    # The adjusted figure takes the two groups in the same order as the measured one.
    estimate = seen_from(groups[0] if groups else None, check).estimate
    figure = "" if estimate is None else f" is {_shown(row, estimate)} and"
    opening = capital(at_same(view, adjustment_of(check) or ""))
    return f"{opening} it{figure} is not shown to fail, but the verdict goes by the figure as measured."


def _why_unsettled(view: View, criterion: CriterionVerdict, name: str) -> str:
    """Say whether the estimate meets the limit, why that settles nothing, and what would settle it."""
    rule, row = criterion.rule, criterion.doubtful
    if criterion.is_unmeasured:
        alike = f" alike for it and {named(rule.versus_system)}" if rule.versus_system else ""
        figure = metric_entry(rule.metric).plain_figure
        return f"For {name}, the {figure} was not measured{alike}, so it cannot pass until that is done."
    if row is None:
        sentences = [f"{capital(name)} is not shown to meet the limit of {_limit(rule)} on {criterion_name(rule)}."]
        if criterion.point_verdict == "fail":  # The estimate is then a ratio of some errors to none, or is withheld.
            sentences.append("By the estimates alone it would fail.")
    else:
        sentences = [f"{_figure_clause(view, row, name)}: {_against_limit(rule, row)}."]
    for reason, rows in sorted(criterion.unsettled.items(), key=lambda item: item[0] is not None):
        if reason is None:  # Nothing is wrong with these results, except that their intervals include the limit.
            sentences.append(_larger_test_sentence(rows, is_only_reason=len(criterion.unsettled) == 1))
        elif reason == "not_measured" and criterion.lacking_stages:
            stages = stages_in_words(criterion.lacking_stages)
            sentences.append(f"Failures at {stages} must be measured for it, as they were for another system.")
        else:
            template = _UNSETTLED_BECAUSE.get(reason, f"It cannot be judged{{of_whom}}, because {REASONS[reason]}.")
            sentences.append(template.format(of_whom=_of_whom(rows)))
    if criterion.guard:
        sentences.append(f"With them counted, everyone’s rate is {percent(criterion.guard.estimate)}.")
    return paragraph(*sentences)


def _against_limit(rule: AcceptanceRule, row: CriterionRow) -> str:
    """Say on which side of the limit an unsettled estimate lies, and how far its interval reaches to the other."""
    estimate, lower, upper = higher_first(row).span
    limit = _limit(rule)
    if row.point_verdict == "fail" or (estimate or 0) > rule.limit:
        if lower is None or lower > rule.limit:
            return f"over the limit of {limit}, but not shown to fail"
        return f"over the limit of {limit}, but the true figure could be as low as {_shown(row, lower)}"
    if upper is None or upper <= rule.limit:
        return f"within the limit of {limit}, but the true figure could be beyond it"
    return f"within the limit of {limit}, but the true figure could be as high as {_shown(row, upper)}"


def _larger_test_sentence(rows: Sequence[CriterionRow], is_only_reason: bool) -> str:
    """Say what more it would take to settle results whose intervals include the limit.

    If the criterion is also unsettled for another reason, this alone would not settle it.
    """
    of_groups = [row for row in rows if row.variable]
    needed = max(row.more_subjects or 0 for row in rows) if all(row.more_subjects for row in rows) else None
    if of_groups:
        how_many = f": up to about {count(needed)} more in each group" if needed else ""
        return f"Settling it needs more people{_of_whom(of_groups, 'in')}{how_many}."
    if species := [row.by_level for row in rows if row.by == SPECIES and row.by_level]:
        more = f"More attacks of the kind {quoted(species, most=_MOST_LEVELS)}"
    elif needed:
        more = f"About {count(needed)} more people{_of_whom(rows)}"
    elif all(row.estimate and abs(row.estimate - row.limit) <= _NEAR_THE_LIMIT * row.limit for row in rows):
        return "So near the limit, even a far larger test may not settle it."
    else:
        more = "More attacks" if metric_entry(rows[0].metric).trial_kind == "attack" else "More people"
        more += _of_whom(rows)
    return f"{more} would settle it." if is_only_reason else f"{more} are needed."


def refusals_sentences(criterion: CriterionVerdict, name: str) -> str:
    """Say how many attempts a system gave no score for, and what its rate is once they are counted."""
    rule, counted = criterion.rule, criterion.with_refusals
    if counted is None:
        return f"{capital(name)} gave no score for some attempts, and its figure for {criterion_name(rule)} omits them."
    share = percent(counted.unscored) if counted.unscored else "some"
    whose = f" for {group_name(counted.variable, counted.group)}" if counted.group else ""
    limit = f"; the limit is {_limit(rule)}" if rule.measure == "rate" else ""
    return (
        f"{capital(name)} gave no score for {share} of the genuine attempts{whose}. With those counted as wrong "
        f"rejections, the rate is {percent(counted.rate)}{limit}."
    )


def _refusals_caveat(criterion: CriterionVerdict) -> str:
    """Give the rate that counts what a verdict on FNMR leaves out, or return "" if there is none."""
    if criterion.frr is None:
        return ""
    return (
        "Wrong rejections leave out attempts that reached no comparison. Counting those and retries, it turned "
        f"genuine users away in {percent(criterion.frr.estimate)} of visits."
    )


def pass_caveats(criterion: CriterionVerdict) -> list[str]:
    """Say what a pass does not show: the people whom it does not cover, and the comparisons that it did not test.

    A group `cannot_fail` if it has so many of the trials that its ratio to the overall rate cannot reach the limit.
    """
    the_pass = f"The pass on {criterion_name(criterion.rule)}"
    sentences = []
    if criterion.untested_groups:
        sentences.append(f"{the_pass} leaves out {quoted(criterion.untested_groups, most=6)}, with no such attempts.")
    if criterion.often_missing and all(row.group != MISSING for row in criterion.rows):
        variables = all_listed(criterion.often_missing, joiner="or")
        sentences.append(f"{the_pass} says nothing of those with no value for {variables}.")
    if criterion.cannot_fail:
        groups = group_names([(row.variable, row.group or "") for row in criterion.cannot_fail if row.group])
        sentences.append(f"{the_pass} was certain for {groups or 'these groups'}, with so many of the attempts.")
    if criterion.baseline_only:
        variables = all_listed(criterion.baseline_only)
        sentences.append(f"{the_pass} compares the groups by {variables} with one of them, and not with each other.")
    return sentences
