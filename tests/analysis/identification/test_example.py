"""The watch-list example shows the effects that its script plants."""

import runpy
from pathlib import Path

import polars as pl

import evenmatch

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "watchlist"


def test_the_planted_effects_are_found_and_no_others():
    result = evenmatch.evaluate(EXAMPLE / "plan.toml")
    ratios = result.differentials.filter(pl.col("measure") == "ratio", pl.col("metric").is_in(["fpir", "fnir"]))
    found = ratios.filter("significant").select("metric", "higher").rows()
    assert {("fpir", "F"), ("fnir", "55+")} == set(found)
    worst = result.false_alerts.filter(pl.col("variable") == "sex").top_k(1, by="errors")
    assert worst.select("probe_group", "candidate_group").row(0) == ("F", "F")
    assert result.gallery.filter(pl.col("variable").is_null()).select("references", "subjects").row(0) == (800, 680)
    assert "stricter_threshold" in result.robustness["check"]


def test_the_tables_are_what_the_script_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE / "make_data.py"))
    for name in ("subjects", "gallery", "searches", "candidates"):
        assert pl.read_csv(f"{name}.csv").equals(pl.read_csv(EXAMPLE / f"{name}.csv"))
