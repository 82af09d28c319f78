"""The same attempts give the same rates in every layout. Expected values come from plain loops."""

import numpy as np
import pytest

from tests.analysis.attempts.helpers import (
    LAYOUTS,
    by_loop,
    counts,
    counts_by_level,
    random_attempts,
    run,
    sex_of,
    system_in,
)

ENROLLED = {subject: subject < 16 for subject in range(19)}
POLICIES = [
    {},
    {"max_attempts": 3},
    {"max_attempts": 2, "roll_up": "last"},
    {"roll_up": "first"},
    {"max_attempts": 3, "roll_up": "all"},
]


# Every policy is tried across the join, and two with each other layout.
CASES = [("stages_and_scores", seed) for seed in range(len(POLICIES))]
for index, layout in enumerate(LAYOUTS):
    if layout != "stages_and_scores":
        CASES += [(layout, 1), (layout, 2 + index % 3)]


@pytest.mark.parametrize(("layout", "seed"), CASES)
def test_counts_equal_a_plain_loop(tmp_path, monkeypatch, layout, seed):
    monkeypatch.setattr("evenmatch.analysis.attempts.join._ROWS_AT_ONCE", 50)
    monkeypatch.setattr("evenmatch.analysis.metric._ROWS_AT_ONCE", 50)
    attempts, policy = random_attempts(seed), POLICIES[seed]
    system = system_in(layout, tmp_path, attempts, ENROLLED, **policy)
    result = run(tmp_path, system, conditions={"phone": {}})

    for metric, expected in by_loop(attempts, ENROLLED, **policy).items():
        assert counts(result, metric) == expected, metric
    for metric in ("frr", "false_reject"):
        women = [row for row in attempts if sex_of(row.subject) == "F"]
        assert counts(result, metric, "F") == by_loop(women, **policy)[metric]
        by_phone = {phone: by_loop([row for row in attempts if row.phone == phone], **policy) for phone in "ab"}
        assert counts_by_level(result, metric) == {phone: rates[metric] for phone, rates in by_phone.items()}
    assert "other_threshold" not in result.notes["code"]


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "decisions"])
def test_rates_of_single_stages_equal_a_plain_loop(tmp_path, layout):
    attempts = random_attempts(7)
    result = run(tmp_path, system_in(layout, tmp_path, attempts), conditions={"phone": {}})

    def count(*outcomes):
        return sum(row.outcome in outcomes for row in attempts)

    compared = count("match", "non_match", "no_score")
    assert counts(result, "fnmr") == (count("non_match"), count("match", "non_match"))
    assert counts(result, "comparison_failure") == (count("no_score"), compared)
    assert counts(result, "fnmr_with_failures") == (count("non_match", "no_score"), compared)
    assert sum(trials for _, trials in counts_by_level(result, "fnmr_with_failures").values()) == compared
    # A `verify` row without a score does not say whether liveness was checked. A row of that stage does.
    checks = count("not_live", "non_match", "match") + count("no_score") * (layout == "stages_and_scores")
    assert counts(result, "bpcer") == (count("not_live"), checks)
    assert result.stages["stage"].to_list() == ["acquire", "liveness", "compare"]

    served = {row.subject for row in attempts if row.outcome == "match"}
    assert result.funnel["served"][0] == len(served)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_failure_is_better_than_a_non_match(tmp_path, layout):
    rng = np.random.default_rng(LAYOUTS.index(layout))
    attempts = random_attempts(11)
    changed = []
    for row in attempts:
        other = str(rng.choice(["non_match", "not_acquired", "not_live", "no_score", "gave_up"]))
        changed.append(row._replace(outcome=other) if row.outcome == "non_match" else row)
    result = run(tmp_path, system_in(layout, tmp_path, changed, ENROLLED, max_attempts=3))
    before = by_loop(attempts, ENROLLED, max_attempts=3)
    for metric in ("frr", "gfrr"):
        assert counts(result, metric) == before[metric]
