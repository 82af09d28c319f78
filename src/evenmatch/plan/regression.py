"""Regression models that the plan asks for (ISO/IEC 19795-10, 6.8), and the grammar of their terms.

    model  = "1" | term {"+" term}
    term   = factor {("*" | ":") factor}
    factor = name ["^" digit] | "log(" name ")" | "bins(" name ")"
    name   = a word, or any text between backticks

`*` and `:` mean the same, because a term always brings the simpler terms that it contains: "sex:age^2" brings sex,
age, age^2 and sex:age. The text is only parsed, and is never evaluated as code.
"""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from pydantic import Field, field_validator

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.base import MetricName, PlanSection

MAX_POWER = 4
MAX_TERMS = 64

Form = Literal["plain", "log", "bins"]

_NAME = r"(?:[^\W\d]\w*|`[^`]+`)"
_FACTOR_AND_OPERATOR = re.compile(
    rf"\s*(?:(?P<form>log|bins)\s*\(\s*(?P<inner>{_NAME})\s*\)|(?P<name>{_NAME})(?:\s*\^\s*(?P<power>[0-9]{{1,3}}))?)"
    r"\s*(?P<operator>[+*:]|\Z)"
)
"""One factor, and the operator after it. That is empty at the end of the text."""


class Factor(NamedTuple):
    """One variable in a term: as it is or raised to a power, as its logarithm, or cut into its bins."""

    variable: str
    form: Form = "plain"
    power: int = 1

    def __str__(self) -> str:
        name = self.variable if re.fullmatch(_NAME, self.variable) else f"`{self.variable}`"
        if self.form != "plain":
            return f"{self.form}({name})"
        return name if self.power == 1 else f"{name}^{self.power}"


Term = tuple[Factor, ...]
"""A product of factors."""
Model = tuple[Term, ...]
"""A sum of terms. The intercept is always there, and is not listed."""


def model_name(model: Model) -> str:
    """Return a model as text, such as "sex + age + sex:age". The model with no terms is "1"."""
    terms = [":".join(map(str, term)) for term in model]
    return " + ".join(terms) or "1"


def parse_model(text: str) -> Model:
    """Return every term of a model, those that it implies included, with the simplest first."""
    if text.strip() == "1":
        return ()
    too_many_terms = f"{text!r} has more than {MAX_TERMS} terms, counting those that it implies"
    terms: dict[frozenset[Factor], Term] = {}  # Terms with the same factors in another order are the same.
    for written in _written_terms(text):
        if len({factor.variable for factor in written}) < len(written):
            raise ValueError(f"{text!r} multiplies a variable by itself. Write a square as age^2")
        # The implied terms are counted before they are listed, since there could be billions.
        if math.prod(factor.power + 1 for factor in written) - 1 > MAX_TERMS:
            raise ValueError(too_many_terms)
        for term in _implied_terms(written):
            terms.setdefault(frozenset(term), term)
        if len(terms) > MAX_TERMS:
            raise ValueError(too_many_terms)
    return tuple(sorted(terms.values(), key=_complexity))


def _complexity(term: Term) -> tuple[int, int]:
    """Return a term's number of factors and the sum of their powers, by which terms are sorted."""
    return len(term), sum(factor.power for factor in term)


def _written_terms(text: str) -> Iterator[Term]:
    """Yield the terms that a model's text spells out, or raise an error that says where it cannot be read."""
    position = 0
    factors = []
    while match := _FACTOR_AND_OPERATOR.match(text, position):
        power = int(match["power"] or 1)
        if not 1 <= power <= MAX_POWER:
            raise ValueError(f"{text!r}: a power must be from 1 to {MAX_POWER}, not {power}")
        name = (match["inner"] or match["name"]).strip("`")
        factors.append(Factor(name, cast(Form, match["form"] or "plain"), power))
        is_at_end = not match["operator"]
        if is_at_end or match["operator"] == "+":
            yield tuple(factors)
            factors = []
        if is_at_end:
            return
        position = match.end()
    raise ValueError(
        f"{text!r} cannot be read from character {position + 1} on. A model is terms joined by +, such as "
        '"sex + age^2 + log(weight) + sex*bins(age)". Put an unusual name between backticks'
    )


def _implied_terms(term: Term) -> Iterator[Term]:
    """Yield a term, and every term that comes of lowering its powers or leaving out some of its factors."""
    # The factors are reversed so that the first one's power changes fastest. Then "a*b" gives a before b.
    for reversed_powers in itertools.product(*(range(factor.power + 1) for factor in reversed(term))):
        with_powers = zip(term, reversed(reversed_powers), strict=True)
        implied = tuple(factor._replace(power=power) for factor, power in with_powers if power > 0)
        if implied:
            yield implied


class Regression(PlanSection):
    """Candidate models of one outcome."""

    metric: MetricName
    """The outcome, with one value per person: `mated_score`, a mean duration, or any rate but `fmr`."""
    models: tuple[str, ...] = Field((), max_length=50)
    """The candidates, such as "sex + age^2" or "sex*skin_lightness". The model with no terms is always added.
    Default: each variable alone, all of them, and all of them with the squares of the continuous ones."""

    @field_validator("metric")
    @classmethod
    def _one_value_per_person(cls, metric: str) -> str:
        """Refuse a metric that does not give each person a value of their own.

        These are the metrics of non-mated trials, such as FMR, and statistics of a duration other than its mean, such
        as `enrol_duration:median`.
        """
        entry = metric_entry(metric)
        if entry.has_two_people:
            raise ValueError(
                f"{metric} cannot be regressed, since each of its trials belongs to two people. "
                "Bin the variable and compare the groups"
            )
        mean_metric, _, statistic = metric.partition(":")
        if statistic and entry.kind == "duration":
            raise ValueError(f"regression models each person's mean duration. Use {mean_metric!r}")
        return metric

    @field_validator("models")
    @classmethod
    def _well_formed(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        """Refuse a model that cannot be parsed."""
        for model in models:
            parse_model(model)  # It raises `ValueError` for a bad one.
        return models

    @property
    def variables(self) -> list[str]:
        """The variables that the models name."""
        names = []
        for model in self.models:
            for term in parse_model(model):
                names += [factor.variable for factor in term]
        return list(dict.fromkeys(names))
