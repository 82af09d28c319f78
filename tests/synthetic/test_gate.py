"""The simulated gate, against plain counts of its own files."""

import polars as pl
import pytest

import evenmatch


def test_the_files_have_the_true_rates_by_group_site_and_month(tmp_path):
    made = evenmatch.simulate(tmp_path, "gate", subjects=400, rows=240_000, fnmr=0.05, ratio=3, subject_share=0)
    log = pl.read_csv(tmp_path / "gate-a-*.csv").join(pl.read_csv(tmp_path / "subjects.csv"), on="subject")
    log = log.with_columns(period=pl.col("timestamp").str.head(7), failed=pl.col("score") < 0.6)
    for variable in ("sex", "region", "site", "period"):
        truth = made.truth.filter(variable=variable, measure="rate").select("group", "value")
        assert dict(log.group_by(variable).agg(pl.mean("failed")).rows()) == pytest.approx(dict(truth.rows()), rel=0.05)
    for where, ratio in made.truth.filter(measure="planted_ratio").select("group", "value").rows():
        assert ratio == 3 and where.split()[0] in log.columns


def test_only_what_is_asked_for_is_planted(tmp_path):
    truth = evenmatch.simulate(tmp_path, "gate", subjects=400, rows=600, plant="change").truth
    assert truth.filter(measure="planted_ratio")["variable"].to_list() == ["change"]
    assert truth.filter(variable="site")["value"].round(9).n_unique() == 1
    assert truth.filter(variable="period")["value"].round(9).rle_id().to_list() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(("kind", "plant", "message"), [("gate", "chnage", "'change'"), ("searches", "change", "gate")])
def test_a_wrong_plant_is_refused(tmp_path, kind, plant, message):
    with pytest.raises(evenmatch.InputError, match=message):
        evenmatch.simulate(tmp_path, kind, plant=[plant])
