"""The *funnel*, which shows where people are lost between taking part and being matched.

It counts the people in a system's log. A *subject* is a person, known by a number, and a *mask* says something of each
subject. An *exception* is anything in the log that needed special handling, such as opting out.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.census import group_counts
from evenmatch.analysis.metric import Counts
from evenmatch.analysis.study import Measurements, Study
from evenmatch.read.people.population import Population
from evenmatch.read.transactions.log import Log
from evenmatch.result.base import Row
from evenmatch.result.scenario import FunnelRow
from evenmatch.result.study import NoteRow

_STEPS = {
    "not_enrolled": ("fter",),
    "not_acquired": ("ftar",),
    "not_live": ("bpcer",),
    "not_matched": ("frr", "false_reject", "fnmr", "fnir"),
}
"""Each step at which people can be lost, with the rates that can show it. The first of them that has trials is used."""
_OF_COMPARISONS = ("fnmr", "comparison_failure", "fnir")
"""The rates whose trials have reached the last step."""


def funnel_rows(study: Study, log: Log, measurements: Measurements) -> Iterator[Row]:
    """Yield the funnel of a system, for everyone and by group, and any warnings about it.

    `measurements` must hold the rates of all the system's inputs.
    """
    system, population = measurements.system, study.population
    settings = study.plan.systems[system].transactions
    assert settings is not None
    opted_out = _opted_out(population, log, settings.opt_out)
    counts = {metric.name: metric.overall for metric in measurements.metrics if len(metric.overall.subjects)}
    people = _people_by_step(population, counts, took_part=log.present, opted_out=opted_out)

    if_not_measured = {"not_enrolled": 0, "not_acquired": 0, "not_live": 0, "not_matched": None}
    for variable, group, counts_by_step in group_counts(population, people):
        identifying_columns = {"system": system, "variable": variable, "group": group}
        yield FunnelRow.model_validate(identifying_columns | if_not_measured | counts_by_step)

    absent = int((measurements.roles.get("probe", log.present) & ~log.present).sum())
    if absent:
        text = f"The funnel leaves out those people who have trials and no row in the log: {absent:,}."
        yield NoteRow(system=system, text=text)
    plan_lists_opt_out_kinds = "opt_out" in settings.model_fields_set and bool(settings.opt_out)
    if plan_lists_opt_out_kinds and not opted_out.any():
        yield NoteRow(system=system, text="The log has no exception of the kinds that the plan counts as opting out.")


def _people_by_step(
    population: Population, counts_by_metric: Mapping[str, Counts], took_part: Bools, opted_out: Bools
) -> dict[str, Bools]:
    """Return a mask for each column of the funnel that the rates can show.

    Each person who took part is counted once: as having opted out, or else at the first step where they tried and never
    succeeded. A person who is lost at no step is *served* if they succeeded at the last step that was measured, and
    *unfinished* if they never reached that step. A step that no metric measures is skipped.
    """
    compared = np.zeros(len(population), dtype=bool)
    for name in _OF_COMPARISONS:
        if name in counts_by_metric:
            compared[counts_by_metric[name].subjects] = True

    people = {"took_part": took_part, "opted_out": opted_out}
    remaining = took_part & ~opted_out
    succeeded = np.ones(len(population), dtype=bool)
    for step, metric_names in _STEPS.items():
        counts = next((counts_by_metric[name] for name in metric_names if name in counts_by_metric), None)
        if counts is None:
            continue
        # A person who only ever gave up has a failed transaction, and yet never tried to be matched.
        tried = compared if step == "not_matched" else _as_mask(population, counts.subjects)
        succeeded = _as_mask(population, counts.subjects[counts.errors < counts.trials])
        if step in ("not_acquired", "not_live") and not succeeded.any():
            succeeded = compared  # The log lists only the failures, so the comparisons show who got through.
        people[step] = remaining & tried & ~succeeded
        remaining = remaining & ~people[step]
    people["unfinished"] = remaining & ~succeeded
    people["served"] = remaining & succeeded
    return people


def _opted_out(population: Population, log: Log, opt_out_kinds: Sequence[str]) -> Bools:
    """Return which subjects had an exception of one of `opt_out_kinds`, ignoring case, spaces and punctuation."""
    spellings = {_letters_and_digits(kind) for kind in opt_out_kinds}
    opted_out = np.zeros(len(population), dtype=bool)
    for kind, rows in log.exception_rows.items():
        if _letters_and_digits(kind) in spellings:
            opted_out[log.row_subjects[rows]] = True
    return opted_out


def _letters_and_digits(text: str) -> str:
    """Return a text without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


def _as_mask(population: Population, subjects: Ints) -> Bools:
    """Return, for each person of the population, whether they are among these subjects."""
    mask = np.zeros(len(population), dtype=bool)
    mask[subjects] = True
    return mask
