"""What an evaluation says of its own power, and what `size` takes from a pilot."""

import subprocess
import sys
import tomllib

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evenmatch.api.evaluate import evaluate
from evenmatch.api.sample_size import size
from evenmatch.api.simulate import simulate
from evenmatch.errors import InputError
from evenmatch.stats.power.gaps import GapTest
from evenmatch.stats.power.groups import SamplingDesign


def single_trials(folder, groups, **plan):
    """Evaluate groups of (people, errors), with one mated trial a person."""
    labels = [label for label, (people, _) in groups.items() for _ in range(people)]
    scores = np.concatenate([np.arange(people) >= errors for people, errors in groups.values()]).astype(float)
    ids = [f"s{index}" for index in range(len(labels))]
    pl.DataFrame({"subject": ids, "g": labels}).write_csv(folder / "subjects.csv")
    pl.DataFrame({"probe_subject": ids, "reference_subject": ids, "score": scores}).write_csv(folder / "scores.csv")
    return evaluate(
        {
            "format": 1, "subjects": {"path": str(folder / "subjects.csv")}, "variables": {"g": {}},
            "threshold": {"value": 0.5}, "systems": {"a": {"comparisons": {"path": str(folder / "scores.csv")}}},
            "analysis": {"skip": ["scores", "sweep", "robustness"]}, **plan,
        }
    )  # fmt: skip


def only(frame, **where):
    return frame.filter(**where).row(by_predicate=pl.lit(True), named=True)


def test_the_reference_size_detects_the_reference_gap(tmp_path):
    """730 people a group is the reference size for 3% against 6%."""
    result = single_trials(
        tmp_path, {"x": (730, 20), "y": (730, 30)}, effect={"fnmr": {"ratio": 2}}, expected={"fnmr": 0.03}
    )
    row = only(result.detectable, metric="fnmr")
    assert (row["baseline"], row["required_subjects"]) == (0.03, 730)
    assert (row["ratio"], row["difference"], row["power"]) == pytest.approx((2, 0.03, 0.8), abs=1e-3)


@pytest.mark.parametrize(("errors", "source"), [(4, "observed"), (120, "observed"), (0, "upper_limit")])
def test_power_follows_the_data_where_they_contradict_the_plan(tmp_path, errors, source):
    groups, effect = {"x": (600, errors), "y": (600, errors)}, {"fnmr": {"ratio": 2}}
    row = only(single_trials(tmp_path, groups, effect=effect, expected={"fnmr": 0.05}).detectable, metric="fnmr")
    # With no errors, Clopper and Pearson's upper limit.
    baseline = errors / 600 or 1 - 0.025 ** (1 / 1200)
    assert (row["baseline"], row["baseline_source"], row["contradicted"]) == (pytest.approx(baseline), source, 0.05)
    assert "contradict the plan" in row["note"]
    agreed = only(
        single_trials(tmp_path, groups, effect=effect, expected={"fnmr": baseline * 0.999999}).detectable, metric="fnmr"
    )
    assert (agreed["baseline_source"], agreed["contradicted"]) == ("plan", None)
    assert (row["power"], row["ratio"]) == pytest.approx((agreed["power"], agreed["ratio"]), rel=2e-3)
    assert (row["power"] > 0.8) == (errors > 30)


def test_the_pooled_rate_is_the_baseline_and_comparisons_share_alpha(tmp_path):
    rows = single_trials(tmp_path, {"x": (500, 10), "y": (500, 15), "z": (500, 20)}).detectable.filter(metric="fnmr")
    assert rows["baseline"].to_list() == [0.03] * 3
    assert rows["ratio"].to_list() == pytest.approx(
        [size("fnmr", baseline=0.03, subjects=500, groups=3).ratio] * 3, 1e-3
    )
    assert rows["power"].is_null().all()


def test_unequal_groups_lie_between_their_sizes_whichever_is_first(tmp_path):
    ratios = [
        only(single_trials(tmp_path, groups).detectable, metric="fnmr")["ratio"]
        for groups in ({"x": (200, 10), "y": (2000, 100)}, {"x": (2000, 100), "y": (200, 10)})
    ]
    assert ratios[0] == ratios[1]
    assert (
        size("fnmr", baseline=0.05, subjects=2000).ratio < ratios[0] < size("fnmr", baseline=0.05, subjects=200).ratio
    )


def test_thin_groups_benchmarks_and_no_errors(tmp_path):
    groups = {"x": (300, 0), "y": (300, 0), "thin": (2, 0)}
    rows = single_trials(tmp_path, groups, benchmarks=[{"metric": "fnmr", "value": 0.01}]).detectable.filter(
        metric="fnmr"
    )
    assert only(rows, group="thin")["withheld"]
    pair = only(rows, group="x", versus="y")
    # Clopper and Pearson's upper limit of 0 in 602.
    assert pair["baseline"] == pytest.approx(1 - 0.025 ** (1 / 602))
    assert "no errors" in pair["note"]
    assert 0.01 < pair["difference"] < 0.05
    against = rows.filter(pl.col("versus").is_null())
    assert against["ratio"].to_list() == pytest.approx([size("fnmr", benchmark=0.01, subjects=300).ratio] * 2, 1e-3)


def test_an_effect_that_would_pass_a_rate_of_one_is_noted(tmp_path):
    result = single_trials(tmp_path, {"x": (100, 60), "y": (100, 60)}, effect={"fnmr": {"ratio": 2}})
    row = only(result.detectable, metric="fnmr")
    assert row["power"] is None
    assert "no possible value" in row["note"]


def test_more_people_would_settle_a_criterion(tmp_path):
    """The binomial chance, worked out directly, that the larger study's exact interval is under the limit."""
    criteria = [{"metric": "fnmr", "limit": 0.05, "scope": "groups"}]
    result = single_trials(tmp_path, {"x": (300, 9), "y": (3000, 30)}, criteria=criteria)
    assert only(result.criteria, group="y")["more_subjects"] is None
    more = only(result.criteria, group="x")["more_subjects"]
    passing = [x for x in range(80) if stats.binomtest(9 + x, 300 + more).proportion_ci().high <= 0.05]
    assert stats.binom.cdf(max(passing), more, 0.03) == pytest.approx(0.8, abs=0.08)


def test_more_people_is_given_just_where_the_verdict_is_open(tmp_path):
    effect = {"fnmr": {"ratio": 1.5, "difference": 0.2}}
    rows = single_trials(tmp_path, {"x": (400, 20), "y": (400, 22), "z": (400, 30)}, effect=effect).differentials
    rows = rows.filter(metric="fnmr")
    at_the_limit = only(rows, measure="ratio", group="x", versus="z")
    assert at_the_limit["more_subjects"] is None
    assert "would not settle" in at_the_limit["note"]
    assert set(rows.filter(pl.col("more_subjects") > 0)["measure"]) == {"ratio", "ratio_to_overall", "max_over_geomean"}
    assert rows.filter(operational="within")["more_subjects"].is_null().all()
    near, far = (only(rows, measure="ratio", group=a, versus=b)["more_subjects"] for a, b in ("yz", "xy"))
    assert near > 5 * far


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pilot")
    study = simulate(
        folder, subjects=1500, rows=90_000, groups=2, ratio=1, fnmr=0.05, fmr=0.02, mated_share=0.2,
        subject_share=0.45, format="parquet",
    )  # fmt: skip
    result = evaluate(study.plan, skip=["sweep", "robustness"])
    result.write(folder, formats=["json"])
    return result, folder / "results.json"


@pytest.mark.parametrize(
    ("metric", "gap", "share"),
    [
        ("fnmr", "ratio", 0.45),
        ("mated_score", "difference", 0.45),
        ("fmr", "ratio", 0.15),
        ("non_mated_score", "difference", 0.15),
    ],
)
def test_a_pilot_gives_the_share_that_was_planted(pilot, metric, gap, share):
    found = size(metric, pilot=pilot[1], trials_per_subject=5, **{gap: 2 if gap == "ratio" else 0.1})
    assert found.subject_share == pytest.approx(share, rel=0.2)
    assert any("subject share is the pilot's" in line for line in found.assumptions)


def test_given_values_win_over_the_pilot_and_absent_ones_are_named(pilot):
    assert (
        size(
            "fnmr", pilot=pilot[1], baseline=0.03, ratio=2, trials_per_subject=10, subject_share=0.5
        ).subjects_per_group
        == 225
    )
    with pytest.raises(InputError, match="did not measure fter"):
        size("fter", pilot=pilot[1], ratio=2)


def test_every_comparison_has_a_detectable_gap(pilot):
    key = ["system", "variable", "metric", "group", "versus"]
    result = pilot[0]
    compared = result.differentials.filter(pl.col("measure").is_in(["difference", "mean_difference"]))
    assert sorted(result.detectable.select(key).rows()) == sorted(compared.select(key).rows())
    assert (result.detectable["difference"] > 0).all()


def test_durations_have_power_more_people_and_a_pilot(tmp_path, monkeypatch):
    study = simulate(tmp_path, "transactions", subjects=400, groups=2, ratio=1)
    monkeypatch.chdir(tmp_path)
    effect = {name: {"ratio": 1.05} for name in ("acquire_duration", "acquire_duration:median")}
    result = evaluate(tomllib.loads(study.plan.read_text(encoding="utf-8")) | {"effect": effect})
    for metric in effect:
        assert only(result.differentials, metric=metric, measure="ratio", variable="sex")["more_subjects"] > 0
    # The achieved interval and the planning formula are two separate ways to the same size.
    result.write(tmp_path, formats=["json"])
    trials = only(result.durations, metric="acquire_duration", group="F", variable="sex")
    planned = size(
        "acquire_duration", ratio=1.05, pilot=tmp_path / "results.json",
        trials_per_subject=trials["trials"] / trials["subjects"],
    )  # fmt: skip
    achieved = only(result.detectable, metric="acquire_duration", variable="sex")
    assert achieved["required_subjects"] == pytest.approx(planned.subjects_per_group, rel=0.2)
    assert achieved["power"] < 0.8


def test_power_imports_nothing_slow():
    code = "import sys, evenmatch.analysis.power.detectable, evenmatch.analysis.regression.models; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy.stats", "scipy.optimize", "statsmodels", "matplotlib"} & set(loaded)


@pytest.mark.parametrize(("metric", "hub_trials"), [("fmr", 4000), ("fnmr", 4000), ("fmr", 0)])
def test_no_number_of_people_is_promised_where_one_has_nearly_all_the_trials(metric, hub_trials):
    random = np.random.default_rng(0)
    probes = np.append(np.zeros(hub_trials, int), np.arange(200))
    others = np.append(random.integers(1, 200, hub_trials), np.roll(np.arange(200), 1))
    wrong = np.arange(len(probes)) % 50 == 0
    sides = {"probe_subject": probes, "reference_subject": others if metric == "fmr" else probes}
    trials = pl.DataFrame(sides | {"ok": wrong if metric == "fmr" else ~wrong})
    plan = {"format": 1, "systems": {"a": {"comparisons": {"path": trials, "decision": "ok"}}}}
    row = only(evaluate(plan | {"criteria": [{"metric": metric, "limit": 0.04}]}).criteria, verdict="inconclusive")
    assert (row["more_subjects"] is None) == bool(hub_trials)
    assert ("more evenly" in (row["note"] or "")) == bool(hub_trials)


def test_one_persons_many_trials_add_no_power():
    def power(hub_trials):
        probes = np.append(np.zeros(hub_trials, int), np.tile(np.arange(400), 5))
        others = (probes + 2 * np.random.default_rng(0).integers(1, 199, len(probes))) % 400
        trials = {"probe_subject": probes, "reference_subject": others, "ok": np.arange(len(probes)) % 19 == 0}
        plan = {
            "format": 1, "subjects": {"path": pl.DataFrame({"subject": range(400), "g": ["F", "M"] * 200})},
            "variables": {"g": {}}, "effect": {"fmr": {"ratio": 2}},
            "systems": {"a": {"comparisons": {"path": pl.DataFrame(trials), "decision": "ok"}}},
        }  # fmt: skip
        result = evaluate(plan)
        upper = only(result.differentials, metric="fmr", measure="ratio")["upper"]
        return only(result.detectable, metric="fmr")["power"], upper

    (even_power, even_upper), (hub_power, hub_upper) = power(0), power(2000)
    # The groups are equal. An interval that still reaches past 2 could not dependably have shown that ratio.
    assert even_upper < 2 < hub_upper
    assert hub_power < 0.8 < even_power


def test_rows_that_are_solved_together_agree_with_each_solved_alone(tmp_path):
    groups = {"w": (300, 9), "x": (150, 7), "y": (900, 30), "z": (40, 2)}
    rows = single_trials(tmp_path, groups, effect={"fnmr": {"ratio": 3}}).detectable.filter(metric="fnmr")
    assert len(rows) == 6
    for row in rows.iter_rows(named=True):
        first, second = (SamplingDesign().of(groups[row[side]][0]) for side in ("group", "versus"))
        tests = [GapTest(row["baseline"], *both, alpha=0.05 / 6) for both in ((first, second), (second, first))]
        assert row["baseline"] + row["difference"] == pytest.approx(max(t.detectable(0.8) for t in tests), rel=2e-3)
        assert row["power"] == pytest.approx(min(t.powers(3 * row["baseline"]) for t in tests), abs=1e-4)
