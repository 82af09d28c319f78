"""A study's sample size in sentences: the answer, the intervals to expect, the assumptions and the warnings.

A `SizeQuestion` is about either a gap or a limit. A *gap* lies between `question.base_value`, which is the better
group's value or a fixed benchmark, and the true value of a *worse* group. A *limit* is an upper bound on a *measure*,
such as each group's rate or the ratio between groups. A `PlannedGroup` is one group of the size that was found, with
its numbers of people (`subjects`), of `trials`, and of trials that each person is in (`subject_trials`).

`stated` shows a number that the user chose with all its digits, whereas `number` and `percent` round a computed one.
"""

import math
from collections.abc import Iterator

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report.wording import counted, number, percent, seconds, stated, stated_percent
from evenmatch.result.base import finite
from evenmatch.sizing.question import MIN_SUBJECTS, SizeQuestion
from evenmatch.stats.estimate import Interval
from evenmatch.stats.power.groups import PlannedGroup
from evenmatch.stats.power.limits import RUNS

_FEWEST_FOR_A_RATIO = 100  # The people per group that ISO/IEC 19795-10 advises for a ratio.
_FEW_ERRORS = 10  # A group that expects fewer errors than this gets a warning that the figures are rough.

# The words for the quantity that a limit on each measure applies to. The braces stand for the name of the metric.
_LIMITED_QUANTITIES = {
    "rate": "every group's {}",
    "difference": "every difference in {}",
    "ratio": "every ratio of {}",
    "ratio_to_overall": "every group's {} over the overall rate",
    "ratio_to_all_trials": "every group's {} over that of all trials",
}
# The labels of the intervals that are of a group's own value.
_GROUP_INTERVALS = {"baseline": "better group", "worse": "worse group", "rate": "each group"}


def _in_units(question: SizeQuestion, value: float | None) -> str:
    """Return a value of the question's metric as a percentage, a plain number or seconds."""
    if question.is_rate:
        return percent(value)
    if question.is_score:
        return number(value)
    return seconds(value)


def answer(question: SizeQuestion, subjects: int, worse_value: float | None) -> str:
    """Return the answer in one sentence.

    `worse_value` is the worse group's true value that `subjects` people per group can detect. It is None for a question
    about a limit, and where no gap is detectable.
    """
    if question.limit is not None:
        return _answer_on_limit(question, subjects, question.limit)
    metric = metric_entry(question.metric).short
    power = stated_percent(question.power)
    people = f"{subjects:,} people per group"
    if worse_value is None:
        return f"{people} cannot detect any gap in {metric} with {power} power."
    if question.is_score:
        unit = "" if question.sd else " standard deviations"
        difference = number(worse_value - question.base_value)
        return f"{people} detect a difference of {difference}{unit} in {metric}, with {power} power."
    base_text = _in_units(question, question.base_value)
    if question.benchmark is not None:
        base_text = f"the benchmark of {base_text}"
    return (
        f"{people} tell {_in_units(question, worse_value)} from {base_text} {metric} "
        f"(a ratio of {number(worse_value / question.base_value)}), with {power} power."
    )


def _answer_on_limit(question: SizeQuestion, subjects: int, limit: float) -> str:
    """Return the sentence that says with what chance so many people show that a limit is met."""
    metric = metric_entry(question.metric).short
    measure = MEASURES[question.limited_measure]
    people = f"{subjects:,} people per group"
    if question.groups == 1:
        people = f"{subjects:,} people"
        quantity = f"their {metric}"
    elif measure.key in _LIMITED_QUANTITIES:
        quantity = _LIMITED_QUANTITIES[measure.key].format(metric)
    else:
        article = "the " if measure.name[0].isupper() else ""
        quantity = f"{article}{measure.name} of {metric}"
    bound = _in_units(question, limit) if measure.in_metric_units else stated(limit)
    return f"{people} give a chance of {stated_percent(question.power)} to show that {quantity} is at most {bound}."


def interval_lines(question: SizeQuestion, intervals: dict[str, Interval]) -> Iterator[str]:
    """Yield a line for each interval to expect, such as "worse group: 4.5% to 7.9%"."""
    for name, interval in intervals.items():
        if name in _GROUP_INTERVALS or name == "difference":
            lower = _in_units(question, finite(interval.lower))
            upper = _in_units(question, finite(interval.upper))
        else:
            lower = number(finite(interval.lower))
            upper = number(finite(interval.upper))
        label = _GROUP_INTERVALS.get(name, name.replace("_", " "))
        yield f"{label}: {lower} or more" if interval.upper == math.inf else f"{label}: {lower} to {upper}"


def assumptions(question: SizeQuestion, group: PlannedGroup) -> Iterator[str]:
    """Yield a sentence for each thing that the answer rests on. `group` is one group of the size that was found."""
    yield from _assumptions_on_test(question)
    yield from _assumptions_on_trials(question, group)
    if not question.is_rate:
        yield _assumption_on_spread(question)
    if question.no_shows:
        yield f"In every group, {stated_percent(question.no_shows)} of the people recruited give no data."
    else:
        yield "Everyone recruited gives data (see --no-shows)."


def _assumptions_on_test(question: SizeQuestion) -> Iterator[str]:
    """Yield the sentences on the groups, and on how the gap is tested or the limit is judged."""
    groups = counted(question.groups, "group")
    if question.groups > 1:
        groups += " of equal size"
    if question.limit is not None:
        truth = "the same mean" if question.is_score else f"a true value of {_in_units(question, question.base_value)}"
        yield f"{groups}, each with {truth}. Any real gap makes the limit harder to meet."
        if question.limited_measure == "rate" and question.groups > 1:
            yield "The limit holds for each group. For one on everyone together, give --groups 1."
        yield f"It is met when every {stated_percent(1 - question.alpha)} interval lies wholly inside it."
        yield f"The size is from {RUNS:,} simulated studies (seed {question.seed}), good to about 5%."
    elif question.test_count == 1:
        yield f"{groups}, and one two-sided test at alpha = {stated(question.alpha)}."
    else:
        yield (
            f"{groups}, and {question.test_count:,} two-sided comparisons that share alpha = "
            f"{stated(question.alpha)}. Each is tested at {number(question.alpha_per_test)}, as "
            "Holm's method tests a lone gap."
        )
    if question.limit is None and question.benchmark is None and not question.is_score and not question.comparisons:
        yield (
            "A report's first page counts all the study's tests before it calls a gap established. To size for that, "
            "give --comparisons: the pairs of groups, times the variables, the outcomes and the systems."
        )


def _assumptions_on_trials(question: SizeQuestion, group: PlannedGroup) -> Iterator[str]:
    """Yield the sentences on how many trials each person has, and on how alike one person's trials are."""
    sampling = group.sampling
    entry = metric_entry(question.metric)
    if entry.of_whole_transactions:
        yield f"Trials are {entry.unit}, however many attempts each has."
    elif question.is_rate:
        yield f"Trials are {entry.unit}."
    if entry.needs_log:
        yield "People who cannot enrol count among those who give data, and fail every transaction."
    noun = "trial" if question.trials_per_subject == 1 else "trials"
    trials = f"{stated(question.trials_per_subject)} {noun}"
    if not sampling.per_pair:  # `per_pair` is the trials of each pair of people. Here each trial has one person.
        yield f"Each person has {trials}."
    else:
        partners = "everyone else"
        if question.partners:
            partners = f"{round(float(group.subject_trials / sampling.per_pair)):,} others"
        yield f"Each person is paired with {partners} in their group, and each pair has {trials}."

    if group.subject_trials > 1:
        subject_share = percent(float(sampling.subject_share))
        shares = f"{subject_share} of the variance of the underlying values is due to the person"
        if sampling.per_pair > 1:
            shares += f", and {percent(float(sampling.pair_share))} to the pair"
        if question.subject_share is None:
            shares += " (a default: measure it with --pilot)"
        design_effect = float(group.effect(question.base_value))
        yield f"{shares}. That is a design effect of {number(design_effect)}."


def _assumption_on_spread(question: SizeQuestion) -> str:
    """Return the sentence on the standard deviation of one score or duration."""
    if question.sd is None:
        return "No --sd was given, so differences are in standard deviations of one score."
    sd = _in_units(question, question.sd)
    if question.is_score:
        return f"One score has a standard deviation of {sd} in every group."
    return f"One duration has a standard deviation of {sd}, which grows in step with the mean."


def warnings(question: SizeQuestion, group: PlannedGroup, needed: int | None) -> Iterator[str]:
    """Yield the warnings about an answer.

    `needed` is the people per group that power alone calls for, before it is raised to `MIN_SUBJECTS`. It is None if
    the question gave the number of people.
    """
    if needed is not None and needed < MIN_SUBJECTS:
        yield f"{needed} people would do, but an evaluation withholds groups under {MIN_SUBJECTS} by default."
    elif group.subjects < MIN_SUBJECTS:
        yield f"An evaluation withholds groups under {MIN_SUBJECTS} people, unless `min_subjects` is lowered."
    if group.subjects < _FEWEST_FOR_A_RATIO and not question.is_score:
        yield f"The standard advises at least {_FEWEST_FOR_A_RATIO} people per group for a ratio (6.10.1)."
    expected_errors = float(group.trials) * question.base_value
    if question.is_rate and expected_errors < _FEW_ERRORS:
        yield f"A group at the baseline expects only {number(expected_errors, 2)} errors, so these figures are rough."
    compares_group_with_pool = MEASURES[question.limited_measure].computed_from == "reference"
    if question.limit and compares_group_with_pool and question.limit >= question.groups:
        yield f"One of {question.groups} equal groups cannot exceed {question.groups} times the pooled rate."
