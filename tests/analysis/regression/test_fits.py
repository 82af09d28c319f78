"""Regressions in an evaluation."""

import tomllib

import numpy as np
import polars as pl
import pytest

from evenmatch.api.evaluate import evaluate
from evenmatch.api.simulate import simulate
from evenmatch.errors import InputError

PEOPLE = 400


@pytest.fixture
def people():
    generator = np.random.default_rng(0)
    age, sex = generator.uniform(20, 80, PEOPLE).round(1), generator.choice(["F", "M"], PEOPLE, p=[0.4, 0.6])
    return pl.DataFrame({"subject": [f"s{index:03}" for index in range(PEOPLE)], "age": age, "sex": sex})


def run(folder, people, scores, metric, models):
    """`scores` has a row for each person and a column for each trial. Below 0 is an error."""
    ids = np.repeat(people["subject"].to_list(), scores.shape[1])
    people.write_csv(folder / "subjects.csv")
    pl.DataFrame({"probe_subject": ids, "reference_subject": ids, "score": scores.ravel()}).write_csv(folder / "s.csv")
    variables = {name: {"quantiles": 2} if people[name].dtype.is_float() else {} for name in people.columns[1:]}
    return evaluate(
        {
            "format": 1, "subjects": {"path": str(folder / "subjects.csv")}, "variables": variables,
            "threshold": {"value": 0}, "systems": {"a": {"comparisons": {"path": str(folder / "s.csv")}}},
            "analysis": {"skip": ["sweep", "robustness"]}, "regressions": [{"metric": metric, "models": models}],
        }
    )  # fmt: skip


def noise(trials=4, share=0.4):
    generator = np.random.default_rng(1)
    return share**0.5 * generator.normal(size=(PEOPLE, 1)) + (1 - share) ** 0.5 * generator.normal(
        size=(PEOPLE, trials)
    )


def columns(people):
    age = people["age"].to_numpy()
    return (age - age.mean())[:, None], (people["sex"] == "F").to_numpy()[:, None]


@pytest.mark.parametrize(("kind", "metric"), [("comparisons", "mated_score"), ("transactions", "acquire_duration")])
def test_it_recovers_the_effects_that_simulate_planted(tmp_path, monkeypatch, kind, metric):
    study = simulate(tmp_path, kind, subjects=3000, rows=30_000, groups=4, mated_share=0.5, continuous=True)
    monkeypatch.chdir(tmp_path)
    plan = tomllib.loads(study.plan.read_text(encoding="utf-8"))
    plan["variables"]["sex"]["baseline"], plan["variables"]["region"]["baseline"] = "F", "R1"
    plan["regressions"] = [{"metric": metric, "models": ["sex", "age + sex", "age + skin_lightness + sex + region"]}]
    plan["analysis"] = {"confidence": 0.999, "skip": ["sweep", "robustness"]}
    result = evaluate(plan)
    best = result.regression_models.filter("selected")["model"].item()
    assert best == "age + skin_lightness + sex + region"
    found = {row["term"]: row for row in result.regression_coefficients.filter(model=best).to_dicts()}
    planted = study.truth.filter(measure="coefficient", metric=metric).filter(pl.col("value") != 0).to_dicts()
    assert len(planted) >= 3
    for truth in planted:
        row = found[truth["variable"] + (f"[{truth['group']}]" if truth["group"] else "")]
        assert row["lower"] < truth["value"] < row["upper"]
        assert truth["group"] or row["lower"] * row["upper"] > 0


def test_a_linear_fit_agrees_with_a_statsmodels_formula(tmp_path, people):
    import pandas as pd
    import statsmodels.formula.api as smf

    age, female = columns(people)
    scores = 5 - 0.002 * age**2 + 0.03 * age * female + noise()
    result = run(tmp_path, people, scores, "mated_score", ["age", "age^2 + age*sex"])
    data = {"y": scores.mean(axis=1), "a": age.ravel(), "f": female.ravel() * 1.0}
    expected = smf.ols("y ~ a + f + I(a**2) + a:f", pd.DataFrame(data)).fit(cov_type="HC3")
    best = result.regression_models.row(0, named=True)
    assert (best["model"], best["selected"]) == ("age + sex + age^2 + age:sex", True)
    assert (best["aic"], best["adjusted_r_squared"]) == pytest.approx((expected.aic, expected.rsquared_adj))
    rows = result.regression_coefficients.filter(model=best["model"])
    assert rows["term"].to_list() == ["(intercept)", "age", "sex[F]", "age^2", "age:sex[F]"]
    assert rows["estimate"].to_list() == pytest.approx(list(expected.params))
    # The degrees of freedom are fewer than statsmodels' infinite ones.
    critical = ((rows["upper"] - rows["estimate"]) / expected.bse.to_numpy()).to_numpy()
    assert ((critical > 1.96) & (critical < 2.06)).all()

    curve = result.regression_effects.filter(variable="age", by_group="F")
    grid = {"a": curve["value"].to_numpy() - people["age"].mean(), "f": np.ones(len(curve))}
    assert curve["estimate"].to_list() == pytest.approx(list(expected.predict(pd.DataFrame(grid))))
    seen = result.regression_observed.filter(variable="age")
    assert seen["subjects"].sum() == PEOPLE
    assert seen["subjects"].min() >= 20
    assert (seen["estimate"] * seen["subjects"]).sum() == pytest.approx(scores.mean(axis=1).sum())


def test_a_logistic_fit_agrees_with_trial_level_clustered_statsmodels(tmp_path, people):
    import statsmodels.api as sm

    age, female = columns(people)
    scores = 1.2 - 0.02 * age + noise(10, 0.6)
    result = run(tmp_path, people, scores, "fnmr", ["age + sex"])
    design = np.repeat(np.column_stack([np.ones(PEOPLE), age, female]), 10, axis=0)
    clusters = {"groups": np.repeat(np.arange(PEOPLE), 10)}
    expected = sm.Logit((scores < 0).ravel() * 1.0, design).fit(disp=0, cov_type="cluster", cov_kwds=clusters)
    rows = result.regression_coefficients.filter(model="age + sex")
    assert rows["estimate"].to_list() == pytest.approx(list(expected.params), abs=1e-6)
    assert (rows["upper"] - rows["estimate"]).to_list() == pytest.approx(list(2.05 * expected.bse), rel=0.12)
    errors = (scores < 0).sum(axis=1)
    grouped = sm.GLM(np.column_stack([errors, 10 - errors]), design[::10], family=sm.families.Binomial()).fit()
    best, dispersion = result.regression_models.row(0, named=True), grouped.pearson_chi2 / grouped.df_resid
    assert best["aic"] == pytest.approx(-2 * grouped.llf / dispersion + 6)
    assert best["adjusted_r_squared"] == pytest.approx(1 - grouped.deviance / 397 / (grouped.null_deviance / 399))
    curve = result.regression_effects.filter(variable="age")
    assert curve["estimate"].is_sorted()
    assert ((curve["lower"] > 0) & (curve["lower"] < curve["estimate"]) & (curve["upper"] < 1)).all()


def test_clustered_errors_do_not_select_terms_with_no_effect(tmp_path, people):
    generator = np.random.default_rng(2)
    people = people.with_columns(**{f"x{index}": generator.normal(size=PEOPLE) for index in range(8)})
    models = run(tmp_path, people, 1 + noise(60, 0.8), "fnmr", [" + ".join(people.columns[1:])]).regression_models
    assert models.filter("selected")["model"].item() == "1"


def test_default_candidates_share_the_same_people_and_name_the_rest(tmp_path, people):
    number = pl.int_range(PEOPLE)
    people = people.with_columns(
        age=pl.when(number >= 7).then("age"), sex=pl.when(number >= 395).then(pl.lit("X")).otherwise("sex")
    )
    models = run(tmp_path, people, 5 + noise(), "mated_score", []).regression_models
    assert set(models["model"]) == {"1", "age", "sex", "age + sex", "age + sex + age^2"}
    assert set(models["subjects"]) == {388}
    assert models["aic"].is_sorted()
    assert "7 with no value of age" in models["note"][0]
    assert "5 in groups of sex with fewer than 20 people (X)" in models["note"][0]


def test_models_that_the_data_cannot_support_get_a_reason(tmp_path, people):
    people = people.with_columns(
        months=pl.col("age") * 12, centred=pl.col("age") - 50, same=pl.lit("one"),
        site=pl.when(pl.col("sex") == "F").then(pl.lit("north")).otherwise(pl.lit("south")),
    )  # fmt: skip
    reasons = {
        "age + months": "collinear: months follows from age",
        "sex + site": "collinear: site[north] follows from sex[F]",
        "sex*site": "needs 20 people in every combination",
        "sex^2": "needs a continuous variable",
        "log(centred)": "needs values above 0",
        "same": "one group of same",
        "sex + age": "separated: sex[F] picks out",
    }
    scores = 1 + 50 * columns(people)[1] + noise()
    models = run(tmp_path, people, scores, "fnmr", [*reasons, "age"]).regression_models
    assert set(models.filter(pl.col("aic").is_not_null())["model"]) == {"1", "age"}
    for note, reason in zip(models.filter(pl.col("aic").is_null())["note"], reasons.values(), strict=True):
        assert reason in note


@pytest.mark.parametrize(
    ("metric", "slope", "model", "reason"),
    [("fnmr", 0, "1", "No trial is an error"), ("mated_score", 0, "1", "same value"), ("fnmr", 1, "age", "separated"),
     ("mated_score", 1, "age", "exactly")],
)  # fmt: skip
def test_outcomes_without_noise_get_a_reason(tmp_path, people, metric, slope, model, reason):
    scores = 1 + slope * columns(people)[0]
    assert reason in run(tmp_path, people, scores, metric, ["age"]).regression_models.filter(model=model)["note"].item()


def test_an_unmeasured_outcome_is_noted_and_an_unknown_variable_refused(tmp_path, people):
    assert any("no fter was measured" in text for text in run(tmp_path, people, noise(), "fter", []).notes["text"])
    with pytest.raises(InputError, match="Did you mean 'age'"):
        run(tmp_path, people, noise(), "fnmr", ["agee"])
