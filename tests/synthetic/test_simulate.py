"""The simulator against its own truth file. Observed values are counted here, from the files alone."""

import tomllib

import numpy as np
import polars as pl
import pytest

from evenmatch.api.simulate import simulate
from evenmatch.errors import InputError


def truth(simulation, metric, measure="rate", variable=None, system="a"):
    rows = simulation.truth.filter(
        pl.col("variable").eq_missing(variable), metric=metric, measure=measure, system=system
    )
    return rows["value"].item() if variable is None else dict(rows.select("group", "value").iter_rows())


def read(simulation, name):
    return pl.read_parquet(simulation.plan.with_name(f"{name}.parquet"))


def with_people(simulation, frame, column="subject", suffix=""):
    people = read(simulation, "subjects").with_columns(**{"sex+region": pl.col("sex") + "+" + pl.col("region")})
    return frame.join(people.rename(lambda name: name + suffix), left_on=column, right_on="subject" + suffix)


def assert_agrees(frame, value, variable, expected, subject="subject", widen=1.0):
    """Each group's mean is within four cluster-robust standard errors of the truth, and those are small."""
    groups = frame.with_columns(value=value.cast(pl.Float64)).partition_by(variable, as_dict=True)
    assert {group for (group,) in groups} == set(expected)
    for (group,), rows in groups.items():
        mean = rows["value"].mean()
        sums = rows.group_by(subject).agg((pl.col("value") - mean).sum())["value"].to_numpy()
        error = widen * np.sqrt((sums**2).sum()) / len(rows)
        assert abs(mean - expected[group]) < 4 * error < 0.4 * abs(expected[group]), (variable, group)


@pytest.mark.parametrize("kind", ["comparisons", "group_thresholds"])
def test_comparisons_have_their_true_rates(tmp_path, kind):
    simulation = simulate(
        tmp_path, kind, subjects=20_000, rows=700_000, groups=4, systems=2, fmr=0.02, fnmr=0.1,
        mated_share=0.2, continuous=True, format="parquet",
    )  # fmt: skip
    for system in "ab":
        trials = with_people(simulation, read(simulation, f"scores-{system}"), "probe_subject")
        trials = with_people(simulation, trials, "reference_subject", " of reference")
        if kind == "comparisons":
            threshold = truth(simulation, "fmr", "threshold", system=system)
        else:
            values = tomllib.loads(simulation.plan.read_text())["systems"][system]["threshold"]["by_group"]["values"]
            threshold = pl.col(f"sex_by_{system} of reference").replace_strict(values)
            assert (trials["sex"] != trials[f"sex_by_{system}"]).mean() == pytest.approx(0.05, abs=0.01)
        is_mated, match = pl.col("probe_subject") == pl.col("reference_subject"), pl.col("score") >= threshold
        assert (len(trials), len(trials.filter(is_mated))) == (700_000, 140_000)
        for variable in ("sex", "sex+region"):
            alike = trials.filter(~is_mated, pl.col(variable) == pl.col(f"{variable} of reference"))
            fmr, fnmr = (truth(simulation, metric, "rate", variable, system) for metric in ("fmr", "fnmr"))
            assert_agrees(alike, match, variable, fmr, "probe_subject", widen=1.4)
            assert_agrees(trials.filter(is_mated), ~match, variable, fnmr, "probe_subject")


def test_the_options_set_the_truth(tmp_path):
    simulation = simulate(tmp_path, rows=100, fmr=1e-4, fnmr=0.03, ratio=3)
    fnmr, fmr = (truth(simulation, metric, variable="sex+region") for metric in ("fnmr", "fmr"))
    assert (min(fnmr.values()), max(fnmr.values())) == pytest.approx((0.03, 0.09))
    assert max(fmr.values()) / min(fmr.values()) == pytest.approx(3, rel=0.05)
    assert truth(simulation, "fmr") == pytest.approx(1e-4)
    even = simulate(tmp_path, rows=100, ratio=1).truth.filter(pl.col("variable").is_not_null(), measure="rate")
    assert even.group_by("variable", "metric").agg(pl.col("value").std())["value"].max() < 1e-12


def test_scores_have_the_planted_slopes_and_shares_of_variance(tmp_path):
    simulation = simulate(
        tmp_path, subjects=10_000, rows=200_000, mated_share=0.9, subject_share=0.6, groups=4,
        continuous=True, format="parquet",
    )  # fmt: skip
    mated = read(simulation, "scores-a").filter(pl.col("probe_subject") == pl.col("reference_subject"))
    people = mated.group_by(subject="probe_subject").agg(mean=pl.mean("score"), within=pl.var("score"))
    people = with_people(simulation, people)
    design = people.select("age", "skin_lightness", pl.col("sex") == "M", pl.col("region") == "R2", one=1)
    fitted = np.linalg.lstsq(design.cast(pl.Float64).to_numpy(), people["mean"].to_numpy())[0]
    planted = simulation.truth.filter(pl.col("value") != 0, measure="coefficient")
    planted = dict(planted.select("variable", "value").iter_rows())
    assert fitted[:2] == pytest.approx([planted["age"], planted["skin_lightness"]], abs=0.002)
    assert fitted[2:4] == pytest.approx([planted["sex"], planted["region"]], abs=0.05)
    assert people["within"].mean() == pytest.approx(0.4, abs=0.01)


def test_a_pair_keeps_its_effect_in_either_order(tmp_path):
    simulation = simulate(tmp_path, subjects=100, groups=2, rows=200_000, pair_share=0.4, format="parquet")
    trials = read(simulation, "scores-a").filter(pl.col("probe_subject") != pl.col("reference_subject"))
    ids = ("probe_subject", "reference_subject")
    pairs = trials.group_by(low=pl.min_horizontal(ids), high=pl.max_horizontal(ids)).agg(pl.var("score"))
    assert pairs["score"].mean() == pytest.approx(1 - 2 * 0.1 - 0.4, abs=0.01)


def test_searches_have_their_true_rates(tmp_path):
    simulation = simulate(
        tmp_path, "searches", subjects=10_000, rows=1_000_000, groups=4, fmr=0.1, fnmr=0.1, format="parquet"
    )
    candidates, gallery = read(simulation, "candidates-a"), read(simulation, "gallery")
    assert len(candidates) == len(candidates.unique(["search", "reference"])) == 1_000_000
    searches = read(simulation, "searches")
    alerts = candidates.filter(pl.col("score") >= truth(simulation, "fpir", "threshold"))
    found = alerts.join(gallery, on="reference").join(searches, on=["search", "subject"])
    searches = with_people(simulation, searches)
    is_mated = pl.col("subject").is_in(gallery["subject"].implode())
    fpir, fnir = (truth(simulation, metric, variable="sex+region") for metric in ("fpir", "fnir"))
    assert_agrees(searches.filter(~is_mated), pl.col("search").is_in(alerts["search"].implode()), "sex+region", fpir)
    assert_agrees(searches.filter(is_mated), ~pl.col("search").is_in(found["search"].implode()), "sex+region", fnir)


def test_logs_have_their_true_rates_and_durations(tmp_path):
    simulation = simulate(
        tmp_path,
        "transactions",
        subjects=40_000,
        rows=120_000,
        groups=4,
        fnmr=0.1,
        continuous=True,
        format="parquet",
    )
    log = read(simulation, "log-a")
    people = with_people(simulation, log.group_by("subject").agg(pl.max("exception")))
    for kind in ("opt_out", "assisted"):
        expected = truth(simulation, f"exception:{kind}", variable="sex")
        assert_agrees(people, pl.col("exception").eq_missing(kind), "sex", expected)
    for stage, metric in (("enrol", "fter"), ("acquire", "ftar")):
        rows = log.filter(stage=stage).group_by("subject", "transaction")
        rows = with_people(simulation, rows.agg(pl.sum("duration"), failed=(pl.col("outcome") == "failure").all()))
        assert_agrees(rows, pl.col("failed"), "sex+region", truth(simulation, metric, variable="sex+region"))
        assert_agrees(rows, pl.col("duration"), "sex", truth(simulation, f"{stage}_duration", "mean", "sex"))
        for measure, share in (("median", 0.5), ("p95", 0.95)):
            below = rows["duration"] < truth(simulation, f"{stage}_duration", measure)
            assert below.mean() == pytest.approx(share, abs=0.008)


def test_embeddings_have_their_true_rates(tmp_path):
    simulation = simulate(
        tmp_path, "embeddings", subjects=4000, rows=16_000, groups=4, fmr=0.01, fnmr=0.15, format="parquet"
    )
    vectors = np.load(tmp_path / "vectors-a.npy").reshape(4000, 4, 512)
    people = with_people(simulation, read(simulation, "samples")[::4]).sort("subject")
    threshold = truth(simulation, "fmr", "threshold")
    first, second = np.triu_indices(4, 1)
    fnmr = ((vectors @ vectors.transpose(0, 2, 1))[:, first, second] < threshold).mean(axis=1)
    expected = truth(simulation, "fnmr", variable="sex+region")
    assert_agrees(people.with_columns(fnmr=fnmr), pl.col("fnmr"), "sex+region", expected)
    assert max(expected.values()) == pytest.approx(0.3, rel=0.05)
    for group, fmr in truth(simulation, "fmr", variable="sex+region").items():
        own = vectors[(people["sex+region"] == group).to_numpy(), 0]
        assert ((own @ own.T)[np.triu_indices(len(own), 1)] >= threshold).mean() == pytest.approx(fmr, rel=0.06)


@pytest.mark.parametrize(
    "kind", ["comparisons", "group_thresholds", "searches", "transactions", "embeddings", "attempts"]
)
def test_the_seed_decides_every_byte(tmp_path, kind):
    def content(folder, seed):
        files = simulate(tmp_path / folder, kind, subjects=8, groups=2, systems=2, seed=seed).files
        return [path.read_bytes() for path in files]

    assert content("first", 1) == content("again", 1) != content("other", 2)


def test_it_replaces_its_own_files_and_never_the_users(tmp_path, cli):
    arguments = ("simulate", "--out", tmp_path, "--subjects", 40, "--rows", "1e3")
    assert cli(*arguments).exit_code == cli(*arguments, "--seed", 1).exit_code == 0
    (tmp_path / "subjects.csv").write_text("subject,sex\nmine,F\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    refused = cli(*arguments)
    assert refused.exit_code == 2
    assert "subjects.csv" in refused.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "bad",
    [{"groups": 3}, {"subjects": 5}, {"rows": 1e6}, {"fmr": 0}, {"fnmr": float("nan")}, {"ratio": 0.5},
     {"pair_share": 0.9}, {"kind": "search"}, {"format": "xlsx"}, {"seed": -1}, {"systems": 0}],
)  # fmt: skip
def test_bad_options_are_named(tmp_path, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        simulate(tmp_path, **bad)
    assert not list(tmp_path.iterdir())
