"""The population, from the subject table or from the trials themselves."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.files import Subjects
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import Variable
from evenmatch.read.formats.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.people import groups, readings
from evenmatch.read.people.discovery import SUBJECT, discover
from evenmatch.read.people.finder import read_samples, subject_text
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import MISSING, Grouping, Population
from evenmatch.read.people.records import Records
from evenmatch.read.trials.sides import variable_columns

_SUMMARY = r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average|count)\s*:?"
_FEW_NUMBERS = 12
"""More numbers than this are more likely measurements than codes of groups."""
Finder = Callable[[str, str | None], str | None]
"""Gives the column of a name. With a plan key, its absence is an error."""


def read_population(plan: Plan, inputs: Inputs) -> Population:
    anonymous, ledger = False, {}
    if plan.subjects is None:
        batch, anonymous = discover(plan, inputs)
        records = _records(batch, batch.frame[SUBJECT])
        records = replace(records, remedy="Correct the rows, or give a subject table.")
        find: Finder = lambda name, key: name  # noqa: E731
    else:
        records, find = _subject_table(plan, plan.subjects, inputs)
        ledger["subjects"] = _counts(len(records.ids), len(records.person)) | dict(records.batch.set_aside)
    if plan.samples is not None:
        samples = read_samples(plan, inputs)
        known = int((IdIndex(records.ids).exact(samples.subjects) >= 0).sum())
        ledger["samples"] = _counts(known, samples.rows, len(samples.subjects) - known) | dict(samples.set_aside)
    maker = _Variables(plan, inputs, records, find)
    groupings = {name: maker.grouping(name, variable) for name, variable in plan.variables.items()}
    for crossing in plan.intersections:
        groupings[crossing.name] = groups.crossed(crossing.name, [groupings[part] for part in crossing.of])
    _check_baselines(plan, groupings)
    changed = maker.changed if records.dates is not None and records.repeats else None
    notes = maker.notes if anonymous else [*maker.notes, *_empty(groupings)]
    return Population(records.ids, groupings, _columns(plan, records, find), changed, anonymous, ledger, tuple(notes))


def _counts(used: int, rows: int, unknown: int = 0) -> dict[str, int]:
    others = {"repeated": rows - used - unknown, "unknown_subject": unknown}
    return {"used": used} | {reason: count for reason, count in others.items() if count}


def _records(batch: Batch, subjects: pl.Series) -> Records:
    ids = subjects.unique().sort().alias("subject")
    return Records(batch, ids, IdIndex(ids).exact(subjects))


def _subject_table(plan: Plan, spec: Subjects, inputs: Inputs) -> tuple[Records, Finder]:
    table = inputs.table(spec, "subjects", [column for column, _ in variable_columns(plan)])
    subject = table.column(spec.subject, "subject")
    batch = table.whole()

    def find(name: str, key: str | None) -> str | None:
        column = table.find(name) if key is None else table.column(name, key)
        if column is not None and column not in batch.frame.columns:
            table.whole([column])  # Says which of the files lacks it.
        return column

    find(subject, "subject")
    ids = batch.required(subject)
    if re.fullmatch(_SUMMARY, ids[-1], re.IGNORECASE):
        raise batch.error(len(ids) - 1, f"{ids[-1]!r} looks like a summary of the rows above, not a person. Remove it.")
    records = _records(batch, subject_text(plan, ids))
    dates = None if spec.date is None else batch.dates(find(spec.date, "date") or "", spec.date_order)
    remedy = 'Correct one row, or set subjects.date to a column of dates and subjects.rule to "first" or "last".'
    return replace(records, dates=dates, rule=spec.rule, remedy=remedy), find


def _columns(plan: Plan, records: Records, find: Finder) -> pl.DataFrame:
    """Null where a person's rows disagree, which is an error only for a column that picks thresholds."""
    if plan.subjects is None:
        return pl.DataFrame()
    thresholds = filter(None, map(plan.threshold_of, plan.systems))
    labels = {find(threshold.by_group.column, None) for threshold in thresholds if threshold.by_group}
    batch = records.batch
    return pl.DataFrame(
        {
            name: records.settle(batch.text(name), name, strict=name in labels)
            for name, dtype in batch.frame.schema.items()
            if not dtype.is_nested() and dtype not in (pl.Object, pl.Binary)
        }
    )


def _empty(groupings: dict[str, Grouping]) -> list[str]:
    return [f"Nobody has a value for {name}." for name, made in groupings.items() if made.labels == (MISSING,)]


def _check_baselines(plan: Plan, groupings: dict[str, Grouping]) -> None:
    for name, grouping in groupings.items():
        baseline = plan.baseline_of(name)
        labels = [label for label in grouping.labels if label != MISSING]
        if baseline is not None and baseline not in labels:
            key = f"variables.{name}" if name in plan.variables else "intersections"
            raise InputError(
                f"{key}.baseline: nobody is in the group {baseline!r} of {name}. {suggestion(baseline, labels)}"
            )


@dataclass
class _Variables:
    plan: Plan
    inputs: Inputs
    records: Records
    find: Finder
    notes: list[str] = field(default_factory=list)
    changed: dict[str, int] = field(default_factory=dict)

    def grouping(self, name: str, variable: Variable) -> Grouping:
        key = f"variables.{name}.{'birth_date' if variable.birth_date else 'column'}"
        columns = [self.find(column, key) or column for column in variable.columns_of(name)]
        missing = (*variable.missing, *(self.plan.subjects.missing if self.plan.subjects else ()))
        if not variable.continuous:
            return self._named(name, variable, columns[0], missing)
        if variable.birth_date is not None:
            values = self._ages(name, variable, columns[0], missing)
        else:
            values = self._measured(name, variable, columns, missing)
        edges = variable.bins or groups.quantile_edges(values, variable.quantiles or 1)
        if variable.quantiles and len(edges) + 1 < variable.quantiles:
            self.notes.append(
                f"So many people share a value of {name} that its {variable.quantiles} quantiles make only "
                f"{len(edges) + 1} group{'s' if edges else ''}."
            )
        return groups.binned(name, values, edges)

    def _settled(self, name: str, values: pl.Series, remedy: str = "") -> pl.Series:
        records = replace(self.records, remedy=self.records.remedy + remedy)
        self.changed[name] = int(records.varying(values).sum()) if records.repeats else 0
        return records.settle(values, name)

    def _named(self, name: str, variable: Variable, column: str, missing: tuple[str | float, ...]) -> Grouping:
        records = self.records
        labels, notes = groups.labels_of(name, variable, records.batch.text(column), records.person, missing)
        self.notes += notes
        labels = self._settled(name, labels)
        numbers = labels.cast(pl.Float64, strict=False)
        numeric = numbers.null_count() == labels.null_count()
        if numeric and (count := labels.drop_nulls().n_unique()) > _FEW_NUMBERS:
            self.notes.append(
                f"Each of the {count:,} different numbers in {name} is a group of its own. To have ranges, set "
                f"variables.{name}.bins or quantiles in a plan."
            )
        if variable.kind_of(name) not in readings.POSSIBLE or not numeric:
            return groups.categorical(name, labels)
        values = numbers.to_numpy()
        self.notes += readings.impossible(name, variable.kind_of(name), values[:, None], np.arange(len(values)))
        return groups.categorical(name, labels, np.where(np.isinf(values), np.nan, values))

    def _measured(self, name: str, variable: Variable, columns: list[str], missing: tuple[str | float, ...]) -> Floats:
        records = self.records
        values = readings.readings(records.batch, name, columns, missing)
        self.notes += readings.impossible(name, variable.kind_of(name), values, records.person)
        sums, counts = np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1)
        if variable.average:
            return records.means(pl.Series(sums), counts).to_numpy()
        # Rounded, so that readings whose mean is a cut point do not fall just short of it.
        means = values[:, 0] if len(columns) == 1 else np.round(sums / np.where(counts, counts, np.nan), 10)
        remedy = f" To take their mean, set variables.{name}.average = true."
        return self._settled(name, pl.Series(means).fill_nan(None), remedy).to_numpy()

    def _ages(self, name: str, variable: Variable, born: str, missing: tuple[str | float, ...]) -> Floats:
        records, plan = self.records, self.plan
        assert variable.capture_date is not None
        key = None if plan.samples else f"variables.{name}.capture_date"
        columns = [born, *filter(None, [self.find(variable.capture_date, key)])]
        batch = records.batch.blanked(columns, missing)
        dates = readings.dates_of(batch, columns, plan.subjects.date_order if plan.subjects else None)
        if len(dates) > 1:
            captures = pl.DataFrame({"person": records.person, "date": dates[1]})
        else:
            captures = readings.first_captures(plan, self.inputs, name, records.ids)
        values = readings.ages(records, name, dates[0], captures).to_numpy()
        self.notes += readings.impossible(name, "age", values[:, None], np.arange(len(values)))
        return values
