"""The grammar of model terms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from evenmatch.plan.regression import Regression, model_name, parse_model


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("1", "1"),
        (" age+sex + age ", "age + sex"),
        ("age ^ 3", "age + age^2 + age^3"),
        ("age*sex + sex:age", "age + sex + age:sex"),
        ("age^2*sex", "age + sex + age^2 + age:sex + age^2:sex"),
        ("log( weight ) + bins(age)", "log(weight) + bins(age)"),
        ("`skin tone + L*` + größe + log", "`skin tone + L*` + größe + log"),
    ],
)
def test_models_bring_their_simpler_terms(text, name):
    assert model_name(parse_model(text)) == name
    assert parse_model(name) == parse_model(text)


@pytest.mark.parametrize(
    "text",
    ["", "age +", "age sex", "age**2", "age^0", "age^9", "age*age", "y ~ age", "exp(age)", "age - 1", "print('x')",
     "*".join("abcdefghijklmnopqrstuvwxyz")],
)  # fmt: skip
def test_anything_else_is_refused_when_the_plan_is_read(text):
    with pytest.raises(ValidationError):
        Regression(metric="fnmr", models=(text,))


@pytest.mark.parametrize(("metric", "reason"), [("fmr", "two people"), ("enrol_duration:p95", "mean duration")])
def test_outcomes_without_one_value_a_person_are_refused(metric, reason):
    with pytest.raises(ValidationError, match=reason):
        Regression(metric=metric)


@given(st.lists(st.sampled_from(["a", "b", "log(", "bins(", ")", "+", "*", ":", "^", "2", "`", " ", "\n"]), max_size=9))
def test_any_text_is_refused_or_reads_back(pieces):
    try:
        model = parse_model("".join(pieces))
    except ValueError:
        return
    assert set(parse_model(model_name(model))) == set(model)
