"""The fair sample that the first pass draws of scores without a lower tail. A pass of its own is the reference."""

from contextlib import contextmanager

import numpy as np
import polars as pl

from evenmatch.analysis.pipeline import measure_system
from evenmatch.analysis.study import Study
from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.read.trials.comparisons import read_comparisons
from evenmatch.tally.limits import Limits
from evenmatch.tally.pilot import fair_pilot
from evenmatch.tally.runner import LocalRunner
from evenmatch.tally.target import TargetPool


def test_scores_without_a_lower_tail_are_sampled_in_the_first_pass(tmp_path):
    random = np.random.default_rng(0)
    probe, reference = random.integers(100, size=(2, 20_000))
    scores = random.random(len(probe)) + 2 * (probe == reference)
    trials = pl.DataFrame({"probe_subject": probe, "reference_subject": reference, "score": scores})
    trials.write_csv(tmp_path / "scores.csv")
    pl.DataFrame({"subject": range(100), "sex": ["F", "M"] * 50}).write_csv(tmp_path / "people.csv")
    settings = {
        "format": 1,
        "subjects": {"path": "people.csv"},
        "variables": {"sex": {}},
        "threshold": {"target_fmr": 0.01},
        "systems": {"a": {"comparisons": {"path": "scores.csv"}}},
    }
    labels = []

    @contextmanager
    def progress(label, rows):
        labels.append(label)
        yield lambda done: None

    plan, inputs = parse_plan(settings, "the plan"), Inputs(tmp_path)
    study = Study(plan, inputs, read_population(plan, inputs), LocalRunner(progress), Limits(pilot_rows=4000))
    counted = measure_system(study, "a").trials
    sample = counted.passes.fair_sample(counted.first_pass)
    assert not counted.first_pass.pilot.fair
    assert "Sampling" not in labels[labels.index("Counting") :]

    source = read_comparisons(plan, "a", inputs, study.population)
    expected = fair_pilot(LocalRunner(), source, TargetPool(count_failures=False), 4000)
    assert np.array_equal(sample.mated, expected.mated)
    assert np.array_equal(sample.non_mated, expected.non_mated)
