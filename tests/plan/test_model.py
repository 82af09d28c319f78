"""A bad plan says what to change, whichever way it is made."""

import pickle

import pytest
from pydantic import ValidationError

from evenmatch import InputError, Plan

PLAN = {
    "format": 1,
    "variables": {"sex": {}},
    "threshold": {"value": 0.5},
    "systems": {"a": {"comparisons": {"path": "scores.csv"}}},
}


@pytest.mark.parametrize("make", [lambda keys: Plan(**keys), Plan.model_validate])
def test_a_bad_plan_is_an_input_error_and_still_pydantics(make):
    with pytest.raises(InputError, match=r"unknown key 'titel'\. Did you mean 'title'") as caught:
        make(PLAN | {"titel": ""})
    assert isinstance(caught.value, ValidationError)
    assert [(problem["type"], problem["loc"]) for problem in caught.value.errors()] == [("extra_forbidden", ("titel",))]
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), InputError)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"criteria": [{"metric": "eer", "limit": 0.1}]}, "does not allow it as a differential"),
        ({"effect": {"fnmr_at_fmr:0.001": {"ratio": 2}}}, "does not allow it as a differential"),
        ({"criteria": [{"metric": "FRR", "limit": 0.1}]}, "Did you mean 'frr'"),
        ({"criteria": [{"metric": "false rejection rate", "limit": 0.1}]}, "Did you mean 'frr'"),
        ({"criteria": [{"metric": "False_Reject", "limit": 0.1}]}, "Did you mean 'false_reject'"),
        ({"criteria": [{"metric": "false_accept", "limit": 0.1}]}, "Did you mean 'far'"),
        ({"criteria": [{"metric": "frm", "limit": 0.1}]}, "Did you mean 'fmr'"),
        ({"criteria": [{"metric": "FTE", "limit": 0.1}]}, "Did you mean 'fter'"),
        ({"criteria": [{"metric": "fmr", "measure": "emd", "limit": 1}]}, "'max_over_min'"),
        ({"criteria": [{"metric": "fmr", "measure": "max_over_min", "limit": 0.8}]}, "must be at least 1,"),
        ({"conditions": {"sex": {}}}, "both a variable and a condition"),
        ({"adjust": [{"by": ["camera"]}]}, r"add \[conditions.camera\]"),
        ({"adjust": [{"variable": "sex", "by": ["sex"]}]}, "adjusted for itself"),
        ({"adjust": [{"variable": "sx", "by": ["site"]}]}, "adjust.variable: 'sx' is not a variable"),
        ({"conditions": {"pose": {}}, "subgroups": {"variables": ["pose"]}}, "'pose' is a condition"),
        ({"advice": {"variable": "age", "fmr": 0.01}}, "advice.variable: 'age' is not"),
        ({"deployment": {"variable": "age", "shares": {"old": 1.0}}}, "deployment.variable: 'age' is not"),
    ],
)
def test_what_a_plan_may_not_say(keys, message):
    with pytest.raises(InputError, match=message):
        Plan(**PLAN | keys)


def test_attack_metrics_and_undeclared_conditions_are_known():
    criteria = [{"metric": metric, "limit": 0.07} for metric in ("iapar", "bpcer")]
    plan = Plan(**PLAN | {"criteria": criteria, "variables": {"site": {}}, "adjust": [{"by": ["device"]}]})
    assert plan.condition_names == ["device", "operator"]
