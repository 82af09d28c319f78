"""Each person's errors in a log of attempts, taken from the counts by person that every rate has.

The rates of a log overlap: a false reject may also be a failure to acquire. Each gets its own two columns, and only
rates that do not overlap are added up into a person's `trials` and `errors`.
"""

from collections.abc import Mapping

import polars as pl

from evenmatch.analysis.inspection.cases import Cases
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.study import Measurements
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.result.inspection import ERROR_KINDS

_RATES_TO_ADD_UP = (("fter",), ("frr", "fnmr", "ftar", "bpcer"), ("far", "fmr"), ("iapar",))
"""The rates of enrolments, genuine use, impostors and attacks. Of each, the first that a system has is added up."""


def log_cases(measurements: Measurements) -> Cases:
    """Return the cases of a system that has only a log. They are people, since a log compares no named samples."""
    rates = _rates_with_trials(measurements)
    added_up = []
    for alternatives in _RATES_TO_ADD_UP:
        present = [name for name in alternatives if name in rates]
        added_up += present[:1]
    notes = ["This system has no scores, so it has no samples or pairs to list, and no suspects were looked for."]
    if added_up:
        kinds = ", ".join(ERROR_KINDS[name].words for name in added_up)
        notes.append(f"A person's errors add up these kinds: {kinds}.")
    frames = [_by_person(metric, is_added_up=name in added_up) for name, metric in rates.items()]
    return Cases(_summed(frames), pl.DataFrame(), pl.DataFrame(), notes)


def with_other_rates(cases: Cases, measurements: Measurements) -> Cases:
    """Return the cases of trials or searches, with columns for the rates that they do not count, such as a log's."""
    frames = [cases.people]
    for name, metric in _rates_with_trials(measurements).items():
        column = ERROR_KINDS[name].trials
        is_counted = column in cases.people.columns and cases.people[str(column)].sum() > 0
        if not is_counted:
            # A log may give the FNMR of a system whose trials are all non-mated.
            frames.append(_by_person(metric, is_added_up=metric_entry(name).error_type is not None))
    return cases if len(frames) == 1 else cases._replace(people=_summed(frames))


def _rates_with_trials(measurements: Measurements) -> Mapping[str, Metric]:
    """Return the system's rates that are of a listed kind of error and have trials, except those of searches."""
    metrics = [metric for metric in measurements.metrics if len(metric.overall.subjects)]
    listed = [metric for metric in metrics if metric.name in ERROR_KINDS]
    return {metric.name: metric for metric in listed if not metric_entry(metric.name).is_of_searches}


def _by_person(metric: Metric, is_added_up: bool) -> pl.DataFrame:
    """Return each person's trials and errors of one rate. With `is_added_up`, they count towards the totals too."""
    counts, kind = metric.overall, ERROR_KINDS[metric.name]
    columns = {"subject": counts.subjects, str(kind.trials): counts.trials, kind.errors: counts.errors}
    if is_added_up:
        columns |= {"trials": counts.trials, "errors": counts.errors}
    return pl.DataFrame(columns).with_columns(suspect=False)


def _summed(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Return one row for each subject, with the sums of their counts in all the frames."""
    if not frames:
        return pl.DataFrame()
    rows = pl.concat(frames, how="diagonal_relaxed")
    return rows.group_by("subject").agg(pl.exclude("suspect").sum(), pl.col("suspect").any())
