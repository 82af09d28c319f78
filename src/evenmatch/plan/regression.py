"""Regression models that the plan asks for (6.8), and the grammar of their terms.

    model  = "1" | term {"+" term}
    term   = factor {("*" | ":") factor}
    factor = name ["^" digit] | "log(" name ")" | "bins(" name ")"
    name   = a word, or any text between backticks

A term always brings the simpler terms that it contains. Nothing is ever evaluated.
"""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from pydantic import Field, field_validator

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.base import MetricName, Section

MAX_POWER = 4
MAX_TERMS = 64

Form = Literal["plain", "log", "bins"]

_NAME = r"(?:[^\W\d]\w*|`[^`]+`)"
_FACTOR = re.compile(
    rf"\s*(?:(?P<form>log|bins)\s*\(\s*(?P<inner>{_NAME})\s*\)|(?P<name>{_NAME})(?:\s*\^\s*(?P<power>[0-9]{{1,3}}))?)"
    r"\s*(?P<operator>[+*:]|\Z)"
)


class Factor(NamedTuple):
    variable: str
    form: Form = "plain"
    power: int = 1

    def __str__(self) -> str:
        name = self.variable if re.fullmatch(_NAME, self.variable) else f"`{self.variable}`"
        if self.form != "plain":
            return f"{self.form}({name})"
        return name if self.power == 1 else f"{name}^{self.power}"


Term = tuple[Factor, ...]
Model = tuple[Term, ...]


def model_name(model: Model) -> str:
    return " + ".join(":".join(map(str, term)) for term in model) or "1"


def parse_model(text: str) -> Model:
    """Every term of a model, simplest first."""
    if text.strip() == "1":
        return ()
    terms: dict[frozenset[Factor], Term] = {}
    for written in _written_terms(text):
        if len({factor.variable for factor in written}) < len(written):
            raise ValueError(f"{text!r} multiplies a variable by itself. Write a square as age^2")
        if math.prod(factor.power + 1 for factor in written) <= MAX_TERMS + 1:
            for term in _contained(written):
                terms.setdefault(frozenset(term), term)
            if len(terms) <= MAX_TERMS:
                continue
        raise ValueError(f"{text!r} has more than {MAX_TERMS} terms, counting those that it implies")
    return tuple(sorted(terms.values(), key=lambda term: (len(term), sum(factor.power for factor in term))))


def _written_terms(text: str) -> Iterator[Term]:
    position, factors = 0, []
    while found := _FACTOR.match(text, position):
        power = int(found["power"] or 1)
        if not 1 <= power <= MAX_POWER:
            raise ValueError(f"{text!r}: a power must be from 1 to {MAX_POWER}, not {power}")
        name = (found["inner"] or found["name"]).strip("`")
        factors.append(Factor(name, cast(Form, found["form"] or "plain"), power))
        if found["operator"] in ("+", ""):
            yield tuple(factors)
            factors = []
        if not found["operator"]:
            return
        position = found.end()
    raise ValueError(
        f"{text!r} cannot be read from character {position + 1} on. A model is terms joined by +, such as "
        '"sex + age^2 + log(weight) + sex*bins(age)". Put an unusual name between backticks'
    )


def _contained(term: Term) -> Iterator[Term]:
    for powers in itertools.product(*(range(factor.power + 1) for factor in reversed(term))):
        if any(powers):
            kept = zip(term, reversed(powers), strict=True)
            yield tuple(factor._replace(power=power) for factor, power in kept if power)


class Regression(Section):
    """Candidate models of one outcome."""

    metric: MetricName
    """The outcome, with one value per person: `mated_score`, a mean duration, or any rate but `fmr`."""
    models: tuple[str, ...] = Field((), max_length=50)
    """The candidates, such as "sex + age^2" or "sex*skin_lightness". The model with no terms is always added.
    Default: each variable alone, all of them, and all of them with the squares of the continuous ones."""

    @field_validator("metric")
    @classmethod
    def _one_value_per_person(cls, metric: str) -> str:
        entry = metric_entry(metric)
        if entry.paired:
            raise ValueError(
                f"{metric} cannot be regressed, since each of its trials belongs to two people. "
                "Bin the variable and compare the groups"
            )
        stage, _, statistic = metric.partition(":")
        if statistic and entry.kind == "duration":
            raise ValueError(f"regression models each person's mean duration. Use {stage!r}")
        return metric

    @field_validator("models")
    @classmethod
    def _well_formed(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        for model in models:
            parse_model(model)
        return models

    @property
    def variables(self) -> list[str]:
        """The variables that the models name."""
        terms = (term for model in self.models for term in parse_model(model))
        return list(dict.fromkeys(factor.variable for term in terms for factor in term))
