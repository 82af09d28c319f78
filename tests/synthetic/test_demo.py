"""The demo finds the effects that its plan says are planted, and whole evaluations agree with the truth."""

import polars as pl
import pytest

import evenmatch
from tests.demo import demo_folder


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return demo_folder(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def result(demo):
    return evenmatch.load(demo)


PLANTED = {
    ("installed", "ftar", "skin_lightness"): "<45",
    ("installed", "fnmr", "skin_lightness"): "<45",
    ("installed", "fmr", "sex"): "F",
    ("installed", "exception:opt_out", "sex"): "F",
    ("installed", "exception:assisted", "age"): "50+",
    ("installed", "acquire_duration", "age"): "50+",
    ("installed", "enrol_duration", "age"): "50+",
}


def test_each_planted_effect_is_found_in_the_right_group(result):
    for (system, metric, variable), worst in PLANTED.items():
        ratios = result.differentials.filter(system=system, metric=metric, variable=variable, measure="ratio")
        largest = ratios.sort("magnitude").row(-1, named=True)
        assert (largest["higher"], largest["significant"]) == (worst, True), metric


# These rates add up the failures of several stages, so they inherit the gaps that are planted in those.
FOLLOWING = [("installed", metric, "skin_lightness") for metric in ("false_reject", "frr", "gfrr")]


def test_no_gap_is_established_where_nothing_is_planted(result):
    found = result.findings.filter(pl.col("variable") != "sex+age", pl.col("standing") != "lead")
    assert set(found.select("system", "metric", "variable").iter_rows()) == {*PLANTED, *FOLLOWING}
    assert not result.confounding["confounded"].any()


def test_regression_recovers_the_planted_slopes(result):
    for metric, term, slope in (("mated_score", "skin_lightness", 0.0016), ("acquire_duration", "age", 0.05)):
        fitted = result.regression_coefficients.filter(system="installed", metric=metric, model=term, term=term)
        assert 0 < fitted["lower"].item() < slope < fitted["upper"].item()


def test_the_plan_meets_every_shall(result):
    statuses = set(result.conformance.filter(level="shall")["status"])
    assert {"met", "declared"} <= statuses <= {"met", "declared", "not_applicable"}


def test_the_funnel_and_the_ledger_account_for_everyone(demo, result):
    log, scores = pl.read_csv(demo / "kiosk-log.csv"), pl.read_csv(demo / "scores-installed.csv")
    threshold = result.thresholds.filter(system="installed")["value"].item()
    mated = scores.filter(pl.col("probe_subject") == pl.col("reference_subject"))
    matched = mated.filter(pl.col("score") >= threshold)["probe_subject"].n_unique()
    funnel = result.funnel.filter(pl.col("variable").is_null()).row(0, named=True)
    assert (funnel["took_part"], funnel["served"], funnel["unfinished"]) == (6000, matched, 0)
    assert funnel["not_matched"] == mated["probe_subject"].n_unique() - matched
    assert funnel["opted_out"] == len(log.filter(exception="opt_out"))
    assert result.ledger.filter(table="transactions")["rows"].sum() == len(log)


@pytest.mark.parametrize("kind", ["comparisons", "group_thresholds", "searches", "transactions", "embeddings"])
def test_a_simulated_plan_runs_and_its_intervals_cover_the_truth(tmp_path, kind):
    simulation = evenmatch.simulate(tmp_path, kind, subjects=600, groups=4, fmr=0.02, fnmr=0.1, format="parquet")
    plan = simulation.plan.read_text().replace("\ntarget_", "\n# target_").replace("# value", "value")
    simulation.plan.write_text(plan + "[analysis]\nconfidence = 0.999\n")
    result = evenmatch.evaluate(simulation.plan, skip=["scores", "sweep", "robustness"])
    found = pl.concat([result.rates, result.durations], how="diagonal_relaxed")
    truth = simulation.truth.filter(pl.col("measure").is_in(["rate", "mean"]), ~pl.col("metric").str.ends_with("score"))
    # A variable's pool has no true value, and is not in the truth file.
    both = truth.join(found, on=["system", "variable", "group", "metric"], nulls_equal=True)
    assert len(both) == len(truth) >= 18
    assert both["value"].is_between(both["lower"], both["upper"]).all()
