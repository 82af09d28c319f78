"""The population tables and the checks of balance."""

import itertools
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from evenmatch.analysis.census import census_rows
from evenmatch.analysis.pipeline import measure_system
from evenmatch.analysis.study import Measurements
from evenmatch.result.scenario import BalanceRow, ConfoundingRow, PopulationRow
from evenmatch.stats.association import Association, Spread, p_values_of_tables
from tests.read.transactions.helpers import rows_of, study_of


def association(groups, levels_of_people):
    rows = [(person, level) for person, own in enumerate(levels_of_people) for level in own]
    spread = Spread.of(*(np.unique(column, return_inverse=True)[1] for column in np.array(rows).T))
    return Association.of(spread, np.unique(groups, return_inverse=True)[1])


@given(st.lists(st.sets(st.integers(0, 3), min_size=1), min_size=6, max_size=6))
def test_the_chance_moments_are_those_of_every_permutation(levels):
    parts = np.array([[(level in own) / len(own) for level in set().union(*levels)] for own in levels])
    statistics = []
    for groups in set(itertools.permutations([0, 0, 0, 1, 1, 2])):
        table = np.eye(3)[list(groups)].T @ parts
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / 6
        statistics.append(((table - expected) ** 2 / expected).sum() / 6)
    found = association(groups, levels)
    assert (found.statistic, found.chance_mean, found.chance_variance) == pytest.approx(
        (statistics[-1], np.mean(statistics), np.var(statistics)), abs=1e-12
    )


@pytest.mark.parametrize("level_count", [12, 300])
def test_few_levels_and_many_give_the_traces_of_the_whole_matrix(level_count, monkeypatch):
    """The expected values come from the matrix of people by people, as it is defined."""
    monkeypatch.setattr("evenmatch.stats.association._CELLS_AT_ONCE", 500)
    met = np.random.default_rng(0).random((600, level_count)) < 1 / level_count
    met[np.arange(600), np.arange(600) % level_count] = True
    parts = met / met.sum(axis=1, keepdims=True)
    matrix = (parts / parts.sum(axis=0)) @ parts.T - 1 / 600
    traces = Spread.of(*np.nonzero(met.T)[::-1]).traces
    assert (traces.trace, traces.trace_of_square) == pytest.approx((np.trace(matrix), (matrix**2).sum()))


def test_a_large_table_agrees_with_scipy():
    table = np.array([[400, 350, 250], [450, 300, 260]])
    cells = np.repeat(np.arange(6), table.ravel())
    found = Association.of(Spread.of(np.arange(len(cells)), cells % 3), cells // 3)
    assert found.p_value == pytest.approx(chi2_contingency(table).pvalue, rel=0.02)


def test_tables_of_several_shapes_are_tested_together_and_agree_with_scipy():
    random = np.random.default_rng(0)
    tables = [random.poisson(3000, shape) for shape in [(2, 2), (3, 4), (2, 2), (4, 3), (3, 4)]]
    expected = [chi2_contingency(table, correction=False).pvalue for table in tables]
    assert p_values_of_tables(tables) == pytest.approx(expected, rel=0.01)
    assert p_values_of_tables([np.eye(4, dtype=int)]) == [1]


@pytest.mark.parametrize(("levels", "visits"), [(2, 1), (60, 1), (5, 4)])
def test_false_alarms_stay_near_alpha_with_thin_cells_and_repeated_visits(levels, visits):
    random, groups = np.random.default_rng(0), np.repeat([0, 1, 2], [20, 40, 140])
    alarms = [
        association(groups, [set(row) for row in random.integers(0, levels, (200, visits))]).p_value < 0.05
        for _ in range(400)
    ]
    assert 0.02 < np.mean(alarms) < 0.08


def census(log, people, **keys):
    study = study_of(log.with_columns(stage=pl.lit("enrol"), outcome=pl.lit("ok")), people, **keys)
    measured = measure_system(study, "gate").measurements
    return list(census_rows(study, [measured])), measured


PEOPLE = pl.DataFrame({"subject": [f"s{n:03}" for n in range(200)], "sex": ["F"] * 100 + ["M"] * 100})


def test_a_device_that_goes_with_a_group_is_flagged_and_a_balanced_site_is_not():
    log = PEOPLE.select("subject").with_columns(
        device=pl.Series(["old"] * 80 + ["new"] * 90 + ["old"] * 30),
        site=pl.Series(["x", "y"] * 100),
        operator=pl.lit("o"),
    )
    rows, _ = census(pl.concat([log, log[:50]]), PEOPLE)
    device, site, operator = rows_of(rows, ConfoundingRow)
    assert (device.confounded, device.gap, device.group) == (True, pytest.approx(0.5), "F")
    assert device.note.startswith("80% of group “F” had “device” at “old”, against 30% of the others.")
    assert (site.confounded, site.cramers_v, site.note) == (False, 0, None)
    assert (operator.confounded, operator.levels, operator.p_value) == (False, 1, None)
    shares = {(row.group, row.level): (row.subjects, row.share) for row in rows_of(rows, BalanceRow, factor="device")}
    assert shares == {
        ("F", "new"): (20, 0.2),
        ("F", "old"): (80, 0.8),
        ("M", "new"): (70, 0.7),
        ("M", "old"): (30, 0.3),
    }


def test_everyone_on_every_device_is_balanced():
    rows, _ = census(PEOPLE.select("subject").join(pl.DataFrame({"device": list("xyz")}), how="cross"), PEOPLE)
    assert [(row.p_value, row.cramers_v, row.confounded) for row in rows_of(rows, ConfoundingRow)] == [(1, 0, False)]
    assert [row.share for row in rows_of(rows, BalanceRow)] == pytest.approx([1 / 3] * 6)


def test_methods_and_forms_come_from_the_subject_table_for_those_who_took_part():
    people = PEOPLE.with_columns(
        pl.Series("Sex method", ["self"] * 100 + ["document"] * 100),
        form_version=pl.Series(["2"] + ["1"] * 199),
        site=pl.Series(["x", "y"] * 100),
    )
    rows, _ = census(PEOPLE.select("subject")[1:], people, plan={"variables": {"sex": {}, "site": {}}})
    found = {
        (row.variable, row.factor): (row.levels, row.confounded) for row in rows_of(rows, ConfoundingRow, system=None)
    }
    assert found == {
        ("sex", "site"): (2, False),
        ("site", "sex"): (2, False),
        ("sex", "sex_method"): (2, True),
        ("site", "sex_method"): (2, False),
        ("sex", "form_version"): (1, False),
        ("site", "form_version"): (1, False),
    }


def test_many_dates_are_shown_by_period_and_tested_by_day():
    days = [date(2025, 1, 6) + timedelta(7 * (n % 12) + (n >= 100)) for n in range(200)]  # Women on Mondays.
    log = PEOPLE.select("subject", start=pl.Series([f"{day} 10:00" for day in days]))
    rows, measured = census(log, PEOPLE)
    assert {row.level for row in rows_of(rows, BalanceRow)} == {f"2025-W{week:02}" for week in range(2, 14)}
    assert [(row.levels, row.confounded) for row in rows_of(rows, ConfoundingRow)] == [(24, True)]
    assert measured.first_date == "2025-01-06"


def test_dates_of_unknown_order_serve_as_labels_only():
    rows, measured = census(
        PEOPLE.select("subject", date=pl.Series(["03/04/2025"] * 100 + ["04/03/2025"] * 100)), PEOPLE
    )
    assert [(row.factor, row.confounded) for row in rows_of(rows, ConfoundingRow)] == [("date", True)]
    assert measured.first_date is None


def test_rare_levels_are_shown_together():
    rows, _ = census(PEOPLE.select("subject", operator="subject"), PEOPLE)
    women = rows_of(rows, BalanceRow, group="F")
    assert (len(women), women[-1].level, sum(row.subjects for row in women)) == (20, "(other)", 100)
    assert not rows_of(rows, ConfoundingRow)[0].confounded


def test_people_and_samples_are_counted_once_by_role():
    study = study_of(pl.DataFrame({"subject": ["a"], "exception": "x"}))
    facts = pl.DataFrame({"subject": [0, 0, 3], "fact": "probe_sample", "value": ["1", "2", "1"]})
    roles = {"probe": np.isin(range(6), [0, 3]), "reference": np.isin(range(6), [0, 5])}
    rows = list(census_rows(study, [Measurements("gate", roles=roles, facts=[facts, facts[:1]])]))
    found = {(row.role, row.group): (row.subjects, row.samples) for row in rows_of(rows, PopulationRow)}
    assert [found["all", group][0] for group in (None, "F", "M", "(missing)")] == [3, 1, 1, 1]
    assert [found["probe", group] for group in (None, "F", "M", "(missing)")] == [
        (2, 3),
        (1, 2),
        (1, 1),
        (0, 0),
    ]
    assert found["reference", "M"] == (0, None)
