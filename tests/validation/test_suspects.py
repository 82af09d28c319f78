"""The section on suspects runs, and its generator plants the gaps that it states."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from validation import page, suspects
from validation.measure import measure


@pytest.mark.parametrize(("truth", "rate"), [("fmr", 0.005), ("fnmr", 0.02)])
def test_the_planted_gaps_are_threefold(truth, rate):
    generator, is_mated = np.random.default_rng(0), pl.col("probe_subject") == pl.col("reference_subject")
    tables = []
    for _ in range(20):
        scores, people, _ = suspects.planted_study(suspects.Matcher(), 3, truth, generator)
        trials = scores.filter(is_mated == (truth == "fnmr"))
        tables.append(trials.with_columns(people["skin"].gather(trials["probe_subject"])))
    errors = pl.concat(tables).group_by("skin").agg(((pl.col("score") >= suspects.THRESHOLD) != is_mated).mean())
    assert dict(errors.rows()) == pytest.approx({"dark": 3 * rate, "light": rate}, rel=0.15)


def test_a_usual_matcher_meets_the_targets():
    findings = []
    for scenario in suspects.scenarios():
        if scenario.name.startswith("Usual matcher (EER 1%), 3 trials"):
            findings += measure(replace(scenario, runs=20 if "rule" in scenario.name else 1, rounds=1))
    assert {found.kind for found in findings if found.judged} == {"listed", "innocents", "misled", "lost"}
    assert not any(found.failed for found in findings)
    assert "3 trials a pair" in page.section(findings)
