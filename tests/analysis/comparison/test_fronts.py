"""Why a system is missing from a short list."""

import polars as pl
import pytest

import evenmatch


def systems(counts):
    rows = [
        {"system": system, "variable": "v", "group": group, "metric": "fnmr", "errors": errors, "trials": trials}
        for system, groups in counts.items()
        for group, (errors, trials) in groups.items()
    ]
    result = evenmatch.compare(pl.DataFrame(rows))
    assert result.rates["independent"].all() and result.differentials["independent"].all()
    return {row["system"]: row for row in result.systems.to_dicts()}


FULL = {"x": (5, 500), "y": (9, 500), "z": (7, 500)}


@pytest.mark.parametrize(
    ("groups", "reason", "words"),
    [
        (FULL | {"z": (1, 5)}, "too_few_subjects", "For “z”, there are too few people."),
        ({"x": (5, 500), "y": (9, 500)}, "not_measured", "no usable rate for “z”"),
        (dict.fromkeys(FULL, (0, 500)), "no_errors", "No group has an error"),
    ],
)
def test_a_system_without_a_gini_has_the_true_reason(groups, reason, words):
    found = systems({"a": FULL, "b": FULL, "odd": groups})
    assert (found["a"]["reason"], found["odd"]["gini"], found["odd"]["reason"]) == (None, None, reason)
    assert words in found["odd"]["note"]


def test_groups_in_common_that_are_all_too_thin_are_named_as_that():
    thin = {"x": (1, 5), "y": (2, 5)}
    assert {row["reason"] for row in systems({"a": thin, "b": thin}).values()} == {"too_few_subjects"}
