"""A few scenarios of the sections on explaining a gap, held to the targets within their error."""

from dataclasses import replace

import pytest

from tests.validation.test_small_run import clear_misses
from validation import adjusted, monitoring, subgroups
from validation.measure import OURS, measure


@pytest.mark.parametrize(
    ("section", "words", "runs"),
    [
        (adjusted, "mated, strata of people, 100 errors, ratio 1", 4),
        (subgroups, "mated, 300 errors, ratio 1", 40),
        (monitoring, "the same people, 50 errors, no change", 25),
    ],
)
def test_strong_clustering_meets_the_targets_where_the_naive_method_does_not(section, words, runs):
    scenario = next(each for each in section.scenarios() if words in each.name and "strong" in each.name)
    findings = measure(replace(scenario, runs=runs, rounds=1))
    assert any(found.judged for found in findings) and not clear_misses(findings)
    assert min(found.margin for found in findings if found.method != OURS) < -0.1
