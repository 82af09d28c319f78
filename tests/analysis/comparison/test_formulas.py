import math
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evenmatch
from evenmatch.stats.aggregates import fdr, garbe, inequity_rate
from evenmatch.stats.pareto import on_front
from tests.analysis.comparison.helpers import one

FMR, FNMR = [0.001, 0.002, 0.004], [0.02, 0.02, 0.18]


def long(rates):
    rows = [(s, f"g{g}", m, r) for s, by in rates.items() for m, each in by.items() for g, r in enumerate(each)]
    return pl.DataFrame(rows, schema=["system", "group", "metric", "rate"], orient="row")


def beaten(point, points):
    return any(other[0] <= point[0] and other[1] <= point[1] and other != point for other in points)


def test_aggregates_match_values_worked_by_hand():
    # Ranges 0.003 and 0.16; ratios 4 and 9; Ginis 0.006 / (2 * 0.007) = 3/7 and 0.32 / (2 * 0.22) = 8/11.
    assert fdr(FMR, FNMR) == pytest.approx(0.9185)
    assert fdr(FMR, FNMR, 0.25) == pytest.approx(0.87925)
    assert inequity_rate(FMR, FNMR) == pytest.approx(6)
    assert inequity_rate(FMR, FNMR, 1) == pytest.approx(4)
    assert garbe(FMR, FNMR) == pytest.approx(89 / 154)
    assert garbe(FMR, FNMR, 0.25) == pytest.approx(3 / 28 + 6 / 11)


def test_zero_rates():
    assert math.isnan(inequity_rate([0, 0.1], [0.1, 0.2]))
    assert garbe([0, 0.1], [0.1, 0.1]) == 0.5
    assert math.isnan(garbe([0, 0], [0.1, 0.2]))


@pytest.mark.parametrize("arguments", [([0.1], FNMR), (FMR, [1, 2]), (FMR, FNMR, 1.5), (FMR, FNMR, math.nan)])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(evenmatch.InputError):
        fdr(*arguments)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=14))
def test_front_equals_brute_force(points):
    assert on_front(points) == [not beaten(point, points) for point in points]


@given(st.lists(st.lists(st.sampled_from([1, 2, 3, 6, 7]), min_size=3, max_size=3), min_size=2, max_size=10))
def test_fronts_of_a_table_equal_brute_force_in_exact_fractions(table):
    def point(counts):
        gaps = sum(abs(a - b) for a in counts for b in counts)
        return Fraction(sum(counts), 300), Fraction(gaps, 4 * sum(counts))

    points = {f"s{number}": point(counts) for number, counts in enumerate(table)}
    result = evenmatch.compare(long({f"s{n}": {"fnmr": [c / 100 for c in row]} for n, row in enumerate(table)}))
    front = {name for name, at in points.items() if not beaten(at, points.values())}
    assert set(result.systems.filter("pareto")["system"]) == front
    corners = sorted({points[name] for name in front})
    steps = result.front_steps.to_dicts()
    assert len(steps) == len(corners) - 1
    for step, here, there in zip(steps, corners, corners[1:], strict=False):
        assert (points[step["system"]], points[step["next"]]) == (here, there)
        assert step["estimate_change"] == pytest.approx(float(there[0] - here[0]))
        assert step["measure_change"] == pytest.approx(float(there[1] - here[1]))


@pytest.mark.parametrize(
    ("fmr", "fnmr", "flag"),
    [(1, 0, "accepts_everyone"), (0, 1, "rejects_everyone"), (0.5, 0.5, "no_better_than_chance")],
)
def test_a_perfectly_even_useless_system_is_flagged_and_on_no_front(fmr, fnmr, flag):
    useless = {"fmr": [float(fmr)] * 3, "fnmr": [float(fnmr)] * 3}
    result = evenmatch.compare(long({"real": {"fmr": FMR, "fnmr": FNMR}, "useless": useless}), aggregate=True)
    assert result.systems.filter("pareto")["system"].to_list() == ["real", "real"]
    assert set(result.systems.filter(system="useless")["degenerate"]) == {flag}
    assert result.aggregates.filter("pareto")["system"].to_list() == ["real"]


def test_a_system_that_omits_its_worst_group_is_not_ranked():
    result = evenmatch.compare(long({"a": {"fnmr": FNMR}, "b": {"fnmr": FNMR}, "coy": {"fnmr": FNMR[:2]}}))
    coy = one(result.systems, system="coy")
    assert (coy["pareto"], coy["gini"]) == (False, None)
    assert "g2" in coy["note"]


def test_a_system_without_errors_is_on_the_front_and_beats_no_one():
    result = evenmatch.compare(long({"a": {"fnmr": FNMR}, "perfect": {"fnmr": [0.0] * 3}}))
    assert result.systems["pareto"].all()
    assert one(result.systems, system="perfect")["gini"] is None


def test_audit_matches_values_worked_by_hand():
    rates = {
        "a": {"fmr": [0.001, 0.004], "fnmr": [0.01, 0.02]},
        "b": {"fmr": [0.001, 0.003], "fnmr": [0.02, 0.04]},
        "c": {"fmr": [0.001, 0.002], "fnmr": [0.04, 0.08]},
        "d": {"fmr": [0.0, 0.001], "fnmr": [0.08, 0.16]},
    }
    result = evenmatch.compare(long(rates), aggregate=True, weight=0.5)
    # FDR is 0.9935, 0.989, 0.9795 and 0.9595, of which FMR makes up 3/13, 1/11, 1/41 and 1/81.
    spread = one(result.aggregate_audit, measure="fdr", weight=0.5)
    assert [spread[k] for k in ("minimum", "median", "maximum")] == pytest.approx([0.9595, 0.98425, 0.9935])
    assert spread["false_match_share"] == pytest.approx((1 / 11 + 1 / 41) / 2)
    assert one(result.aggregate_audit, measure="fdr", weight=1.0)["minimum"] == pytest.approx(0.997)
    ratios = one(result.aggregate_audit, measure="ir", weight=0.5)
    assert (ratios["systems"], ratios["undefined"], ratios["median"]) == (3, 1, pytest.approx(math.sqrt(6)))
    assert one(result.aggregates, system="a", measure="ir")["false_match_share"] == pytest.approx(2 / 3)
    # From best to worst FDR ranks a b c d, the Inequity Rate c b a, and GARBE c b a d.
    assert one(result.aggregate_agreement, measure="fdr", versus="ir")["estimate"] == pytest.approx(-1)
    assert one(result.aggregate_agreement, measure="fdr", versus="garbe")["estimate"] == pytest.approx(0)
    assert one(result.aggregate_agreement, measure="fdr", versus="fnmr")["estimate"] == pytest.approx(1)
    assert result.aggregates.filter("pareto")["system"].to_list() == ["a", "b", "c"]
    assert result.aggregates["note"].str.starts_with("Outside").all()


def test_aggregates_come_only_on_request():
    result = evenmatch.compare(long({"a": {"fmr": FMR, "fnmr": FNMR}, "b": {"fmr": FMR, "fnmr": FNMR}}))
    assert not [name for name in result.tables if name.startswith("aggregate")]
