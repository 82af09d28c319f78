"""The section on whole studies runs, and its generator gives the rates and the imbalance that it states."""

from dataclasses import replace

import numpy as np
import pytest

from validation import studies
from validation.measure import measure


def test_the_generator_has_its_rates_and_days():
    generator = np.random.default_rng(0)
    design = studies.StudyDesign(people=20_000, column="site", occasions=2000, ratio=3)
    people = studies.people_of(design, generator)
    scores = studies.scores_of(design, people, generator)
    probes, matches = scores["probe_subject"].to_numpy(), scores["score"].to_numpy() >= 0
    is_mated = probes == scores["reference_subject"].to_numpy()
    in_group = (people["skin"] == "dark").to_numpy()
    rates = [1 - matches[is_mated & chosen[probes]].mean() for chosen in (in_group, ~in_group)]
    assert [*rates, matches[~is_mated].mean()] == pytest.approx([0.06, 0.02, 0.01], rel=0.15)
    on_groups_days = studies.occasions_of(design, in_group, generator) < 1000
    assert [on_groups_days[in_group].mean(), on_groups_days[~in_group].mean()] == pytest.approx([0.8, 0.2], abs=0.03)


def test_a_fair_and_an_unfair_scenario_are_judged():
    chosen = [scenario for scenario in studies.scenarios() if "sites" in scenario.name]
    findings = [found for scenario in chosen for found in measure(replace(scenario, runs=1, rounds=1))]
    assert [found.kind for found in findings if found.judged] == ["false alarms", "established"]
