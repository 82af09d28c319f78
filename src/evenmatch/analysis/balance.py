"""Whether devices, sites, operators, dates, methods and forms were the same for all groups (6.10.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools
from evenmatch.analysis.study import Measured, Study
from evenmatch.read.people.population import MISSING, Grouping
from evenmatch.read.trials.facts import CONDITIONS, UNREAD_DATE
from evenmatch.result.base import Row
from evenmatch.result.scenario import BalanceRow, ConfoundingRow
from evenmatch.stats.association import Association
from evenmatch.stats.mover import holm

LEAST_GAP = 0.1
"""A smaller imbalance is not called confounding, however many people show it."""
_SHOWN_LEVELS = 20
_OTHER = "(other)"
_PERIODS = ("%Y-%m-%d", "%G-W%V", "%Y-%m", "%Y-Q%q", "%Y")
_MAX_CELLS = 5_000_000


@dataclass(frozen=True)
class _Factor:
    system: str | None
    name: str
    rows: pl.DataFrame
    """Distinct rows of `subject` and `value`."""


def _trial_conditions(system: Measured) -> dict[str, pl.DataFrame]:
    if not system.facts:
        return {}
    facts = pl.concat([part.lazy() for part in system.facts], how="vertical_relaxed")
    facts = facts.with_columns(pl.col("fact").replace(UNREAD_DATE, "date"))
    found = facts.filter(pl.col("fact").is_in(CONDITIONS)).drop_nulls().unique().collect()
    return {name: rows.drop("fact") for name in CONDITIONS if len(rows := found.filter(fact=name))}


def balance_rows(study: Study, measured: Sequence[Measured], took_part: Bools) -> Iterator[Row]:
    factors = list(_subject_factors(study, took_part))
    for system in measured:
        factors += (_Factor(system.system, name, rows) for name, rows in _trial_conditions(system).items())
    tests = []
    for factor in factors:
        shown = _shown(factor)
        for variable, grouping in study.population.groupings.items():
            if not _is_the_variable(study, factor, variable):
                yield from _shares(factor, shown, variable, grouping)
                tests.append(_test(factor, variable, grouping, study.plan.analysis.min_subjects))
    adjusted = iter(holm([row.p_value for row in tests if row.p_value is not None]))
    for row in tests:
        if row.p_value is not None:
            p_adjusted = next(adjusted)
            confounded = p_adjusted < study.plan.analysis.alpha and (row.gap or 0) >= LEAST_GAP
            row = row.model_copy(
                update={
                    "p_adjusted": p_adjusted,
                    "confounded": confounded,
                    "note": row.note if confounded else None,
                }
            )
        yield row


def _subject_factors(study: Study, took_part: Bools) -> Iterator[_Factor]:
    columns = study.population.columns
    by_name = {column.strip().casefold().replace(" ", "_"): column for column in columns.columns}
    methods = (f"{variable}_method" for variable in study.plan.variables)
    for name in (*CONDITIONS, "method", *methods, "form", "form_version"):
        if column := by_name.get(name.casefold().replace(" ", "_")):
            value = pl.col(column).str.strip_chars().replace("", None)
            if name == "date":
                value = pl.coalesce(value.str.extract(r"^(\d{4}-\d\d-\d\d)"), value)
            rows = columns.select(value=value).with_row_index("subject").filter(took_part).drop_nulls()
            if len(rows):
                yield _Factor(None, name, rows)


def _is_the_variable(study: Study, factor: _Factor, variable: str) -> bool:
    """A study may compare sites or devices on purpose."""
    plan = study.plan
    parts = next((crossed.of for crossed in plan.intersections if crossed.name == variable), (variable,))
    columns = (str(plan.variables[part].column or part) for part in parts)
    return factor.name.casefold() in (column.strip().casefold() for column in columns)


def _shown(factor: _Factor) -> pl.DataFrame:
    """Rows of `subject`, `level` and `part`, with few enough levels to read."""
    rows = factor.rows.with_columns(part=1 / pl.len().over("subject"), level="value")
    if factor.name == "date":
        days = rows["value"].str.to_date("%Y-%m-%d", strict=False)
        if not days.has_nulls():
            periods = (days.dt.strftime(period) for period in _PERIODS)
            rows = rows.with_columns(level=next((p for p in periods if p.n_unique() <= _SHOWN_LEVELS), rows["value"]))
    levels = rows.group_by("level").len().sort("len", "level", descending=[True, False])["level"]
    if len(levels) > _SHOWN_LEVELS:
        common = pl.col("level").is_in(levels[: _SHOWN_LEVELS - 1].implode())
        rows = rows.with_columns(level=pl.when(common).then("level").otherwise(pl.lit(_OTHER)))
    return rows.group_by("subject", "level").agg(pl.sum("part"))


def _shares(factor: _Factor, shown: pl.DataFrame, variable: str, grouping: Grouping) -> Iterator[BalanceRow]:
    cells = shown.group_by(pl.Series("group", grouping.codes[shown["subject"].to_numpy()]), "level")
    found = cells.agg(pl.len(), pl.sum("part")).with_columns(pl.col("part") / pl.sum("part").over("group"))
    counts = {(group, level): (people, share) for group, level, people, share in found.iter_rows()}
    levels = sorted(set(found["level"]), key=lambda level: (level == _OTHER, level))
    for group in sorted(set(found["group"])):
        for level in levels:
            people, share = counts.get((group, level), (0, 0.0))
            yield BalanceRow(
                system=factor.system, variable=variable, factor=factor.name, group=grouping.labels[group],
                level=level, subjects=people, share=round(share, 12),
            )  # fmt: skip


def _test(factor: _Factor, variable: str, grouping: Grouping, min_subjects: int) -> ConfoundingRow:
    """Over the groups that can enter a differential. The note is worded for a verdict of confounding."""
    row = ConfoundingRow(
        system=factor.system, variable=variable, factor=factor.name, levels=factor.rows["value"].n_unique(),
        cramers_v=None, p_value=None, confounded=False,
    )  # fmt: skip
    if row.levels == 1:
        return row.model_copy(update={"note": "Everyone had the same value."})
    sizes = np.bincount(grouping.codes[factor.rows["subject"].unique().to_numpy()], minlength=len(grouping.labels))
    compared = (sizes >= max(2, min_subjects)) & (np.array(grouping.labels) != MISSING)
    if compared.sum() < 2:
        return row.model_copy(update={"note": "Fewer than two groups have enough people to compare."})
    if compared.sum() * row.levels > _MAX_CELLS:
        return row.model_copy(update={"note": "The factor has too many different values to test."})
    rows = factor.rows.filter(compared[grouping.codes[factor.rows["subject"].to_numpy()]]).sort("subject", "value")
    subjects = rows["subject"].to_numpy()
    found = Association.of(
        rows["subject"].rank("dense").to_numpy().astype(np.intp) - 1,
        (np.cumsum(compared) - 1)[grouping.codes[subjects]],
        rows["value"].rank("dense").to_numpy().astype(np.intp) - 1,
    )
    # A small group's gap is large by chance, so the one that is named must also stand out for its size.
    gaps = found.gaps
    group = int(np.argmax(np.round(np.where(gaps >= min(LEAST_GAP, gaps.max()), found.evidence, -1), 9)))
    level = int(np.argmax(np.round(found.shares[group] - found.others[group], 9)))
    label = grouping.labels[np.flatnonzero(compared)[group]]
    value = rows["value"].unique().sort()[level]
    note = (
        f"{found.shares[group, level]:.0%} of group {label} had {factor.name} {value}, against "
        f"{found.others[group, level]:.0%} of the others. A gap by {variable} may be due to {factor.name}."
    )
    return row.model_copy(
        update={
            "cramers_v": found.cramers_v, "p_value": found.p_value, "group": label, "gap": float(gaps[group]),
            "note": note,
        }
    )  # fmt: skip
