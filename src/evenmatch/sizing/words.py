"""A size, its assumptions and its warnings, in sentences."""

from collections.abc import Iterator

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report.wording import counted, number, percent, seconds, stated, stated_percent
from evenmatch.result.base import finite
from evenmatch.sizing.question import Question
from evenmatch.stats.estimate import Interval
from evenmatch.stats.power.groups import Group
from evenmatch.stats.power.limits import RUNS

MIN_SUBJECTS = 20
_FEW_FOR_A_RATIO = 100
_FEW_ERRORS = 10
_LIMITED = {
    "rate": "every group's {}",
    "difference": "every difference in {}",
    "ratio": "every ratio of {}",
    "ratio_to_overall": "every group's {} over the overall rate",
    "ratio_to_all_trials": "every group's {} over that of all trials",
}


def value(question: Question, x: float | None) -> str:
    """A value in the metric's units."""
    return percent(x) if question.is_rate else number(x) if question.is_score else seconds(x)


def answer(question: Question, subjects: int, worse: float | None) -> str:
    name, chance = metric_entry(question.metric).short, stated_percent(question.power)
    start = f"{subjects:,} people per group"
    if question.limit is not None:
        entry = MEASURES[question.limited]
        limit = value(question, question.limit) if entry.in_metric_units else stated(question.limit)
        article = "the " if entry.name[0].isupper() else ""
        what = _LIMITED.get(entry.key, f"{article}{entry.name} of {{}}").format(name)
        if question.groups == 1:
            start, what = f"{subjects:,} people", f"their {name}"
        return f"{start} give a chance of {chance} to show that {what} is at most {limit}."
    if worse is None:
        return f"{start} cannot detect any gap in {name} with {chance} power."
    if question.is_score:
        unit = "" if question.sd else " standard deviations"
        gap = number(worse - question.level)
        return f"{start} detect a difference of {gap}{unit} in {name}, with {chance} power."
    against = "" if question.benchmark is None else "the benchmark of "
    return (
        f"{start} tell {value(question, worse)} from {against}{value(question, question.level)} {name} "
        f"(a ratio of {number(worse / question.level)}), with {chance} power."
    )


def expected(question: Question, intervals: dict[str, Interval]) -> Iterator[str]:
    names = {"baseline": "better group", "worse": "worse group", "rate": "each group"}
    for name, limits in intervals.items():
        in_units = name in names or name == "difference"
        lower, upper = (value(question, x) if in_units else number(x) for x in map(finite, limits))
        ends = f"{lower} or more" if limits.upper == float("inf") else f"{lower} to {upper}"
        yield f"{names.get(name, name.replace('_', ' '))}: {ends}"


def assumptions(question: Question, group: Group) -> Iterator[str]:
    yield from _of_the_test(question)
    yield from _of_the_trials(question, group)
    if not question.is_rate:
        if question.sd is None:
            yield "No --sd was given, so differences are in standard deviations of one score."
        elif question.is_score:
            yield f"One score has a standard deviation of {number(question.sd)} in every group."
        else:
            sd = value(question, question.sd)
            yield f"One duration has a standard deviation of {sd}, which grows in step with the mean."
    if question.no_shows:
        yield f"In every group, {stated_percent(question.no_shows)} of the people recruited give no data."
    else:
        yield "Everyone recruited gives data (see --no-shows)."


def _of_the_test(question: Question) -> Iterator[str]:
    groups = f"{counted(question.groups, 'group')}{' of equal size' if question.groups > 1 else ''}"
    if question.limit is not None:
        truth = "the same mean" if question.is_score else f"a true value of {value(question, question.level)}"
        yield f"{groups}, each with {truth}. Any real gap makes the limit harder to meet."
        if question.limited == "rate" and question.groups > 1:
            yield "The limit holds for each group. For one on everyone together, give --groups 1."
        yield f"It is met when every {stated_percent(1 - question.alpha)} interval lies wholly inside it."
        yield f"The size is from {RUNS:,} simulated studies (seed {question.seed}), good to about 5%."
    elif question.tests == 1:
        yield f"{groups}, and one two-sided test at alpha = {stated(question.alpha)}."
    else:
        yield (
            f"{groups}, and {question.tests:,} two-sided comparisons that share alpha = "
            f"{stated(question.alpha)}. Each is tested at {number(question.alpha / question.tests)}, as "
            "Holm's method tests a lone gap."
        )


def _of_the_trials(question: Question, group: Group) -> Iterator[str]:
    sampling, trials = group.sampling, stated(question.trials_per_subject)
    trials += " trial" if question.trials_per_subject == 1 else " trials"
    if sampling.per_pair is None:
        yield f"Each person has {trials}."
    else:
        partners = (
            f"{round(group.subject_trials / sampling.per_pair):,} others" if question.partners else "everyone else"
        )
        yield f"Each person is paired with {partners} in their group, and each pair has {trials}."
    if group.subject_trials > 1:
        shares = f"{percent(sampling.subject_share)} of the variance of the underlying values is due to the person"
        if (sampling.per_pair or 1) > 1:
            shares += f", and {percent(sampling.pair_share)} to the pair"
        default = " (a default: measure it with --pilot)" if question.subject_share is None else ""
        yield f"{shares}{default}. That is a design effect of {number(group.effect(question.level))}."


def warnings(question: Question, group: Group, needed: int | None) -> Iterator[str]:
    if needed is not None and needed < MIN_SUBJECTS:
        yield f"{needed} people would do, but an evaluation withholds groups under {MIN_SUBJECTS} by default."
    elif group.subjects < MIN_SUBJECTS:
        yield f"An evaluation withholds groups under {MIN_SUBJECTS} people, unless `min_subjects` is lowered."
    if group.subjects < _FEW_FOR_A_RATIO and not question.is_score:
        yield f"The standard advises at least {_FEW_FOR_A_RATIO} people per group for a ratio (6.10.1)."
    if question.is_rate and group.trials * question.level < _FEW_ERRORS:
        errors = number(group.trials * question.level, 2)
        yield f"A group at the baseline expects only {errors} errors, so these figures are rough."
    if question.limit and MEASURES[question.limited].arity == "reference" and question.limit >= question.groups:
        yield f"One of {question.groups} equal groups cannot exceed {question.groups} times the pooled rate."
