"""A variable of the plan as the standard sees it: what kind it is, and how its values were established.

Clause 5.2 has rules for each kind of variable, such as sex or ethnicity. They apply whatever the plan calls a variable,
so its kind is also inferred from its name and its columns. A method is the way in which people's values were
established, such as `self_report` or `classifier`.

A *single* variable is one that is not an intersection of several. Its *fields* are its keys in the plan, such as
`method` in `variables.sex.method`. The *subject table* is the input that lists people with their demographics. A
*shortfall* is an `Assessment` which says that a requirement is not met. It is a *deviation* if the tester discloses it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import get_args

from evenmatch.conformance.assessment import (
    Assessment,
    assess_statement,
    declared,
    plan_lacks,
    unmet,
    worst,
)
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.planned import normalised
from evenmatch.conformance.wording import series
from evenmatch.plan.statements import Method, is_answer
from evenmatch.plan.variables import Variable
from evenmatch.vocabulary import VariableKind, english_words, evident_kind, related_kinds

METHODS_FROM_SAMPLE = ("classifier", "inferred_from_sample")
"""The methods that read a person's group off the biometric sample."""
ASSIGNING_METHODS = ("tester_assigned", "imputed", *METHODS_FROM_SAMPLE, "photographic")
"""The methods by which someone or something other than the person decides on a value."""

_CONTINUOUS_KINDS: set[VariableKind] = {"age", "weight", "height", "skin_lightness"}
_BAND_LABEL = re.compile(
    r"""
    (under|over|[<>≤≥]=?) \s* [\d.]+            # "under 30", "<30"
    | [\d.]+ \s* (\+ | (-|–|to) \s* <?[\d.]+)   # "50+", "18-24", "30 to <50"
    """,
    re.VERBOSE | re.IGNORECASE,
)
_evident_kind = lru_cache(maxsize=1024)(evident_kind)
"""Dozens of checks ask for the kind of every variable."""


@dataclass(frozen=True)
class VariableEvidence:
    """One of the plan's single variables, with all that is known of it."""

    evidence: Evidence
    name: str
    entry: Variable
    """What the plan has under the variable's name."""

    @cached_property
    def kinds(self) -> set[VariableKind]:
        """The kinds of variable, such as sex or age, whose rules apply to this one. It may be empty.

        They are the plan's `kind`, any kind that the name shows (`age_band` is age), age if it comes from a birth date,
        and skin lightness if it has a `scale`. Only if all these give nothing are the names of its columns consulted.
        """
        candidates = [self.entry.kind, _evident_kind(self.section)]
        if self.entry.birth_date:
            candidates.append("age")
        if self.entry.scale:
            candidates.append("skin_lightness")
        kinds: set[VariableKind] = {kind for kind in candidates if kind is not None and kind != "other"}
        if kinds:
            return kinds
        return {kind for kind in map(_evident_kind, self.columns) if kind is not None}

    @property
    def section(self) -> str:
        """The name of its section of the plan, which for "race:Asian" is "race"."""
        return self.evidence.plan.section_of(self.name)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that hold its values."""
        return self.entry.columns_of(self.name)

    @property
    def labels(self) -> tuple[str, ...]:
        """Its groups in the data, and then those in the plan."""
        return (*self.evidence.group_sizes[self.name], *self.evidence.planned_groups(self.name))

    @property
    def is_banded(self) -> bool:
        """Whether its groups are ranges of a continuous value.

        That is so if the plan cuts it into bins or quantiles, if all its labels look like "18-24" or "50+", or if it is
        of a continuous kind such as age and is not on the Monk or the Fitzpatrick scale.
        """
        if self.entry.continuous:
            return True
        if self.labels and all(_BAND_LABEL.fullmatch(label) for label in self.labels):
            return True
        is_on_named_scale = self.entry.scale in ("monk", "fitzpatrick")
        return bool(self.kinds & _CONTINUOUS_KINDS) and not is_on_named_scale

    @cached_property
    def recorded_methods(self) -> set[str]:
        """The methods that the subject table records for it, in the column `NAME_method`.

        A column `method` also counts if the plan has only one variable. Values that are not among the plan's words for
        methods are ignored.
        """
        method_columns = [f"{self.section}_method"]
        if len(set(map(self.evidence.plan.section_of, self.evidence.plan.variables))) == 1:
            method_columns.append("method")
        methods = set()
        for column in method_columns:
            for value in self.evidence.factor_levels.get((self.name, column), ()):
                # Free text such as "Self-reported" is turned into the plan's word, `self_report`.
                methods.add("_".join(english_words(value)).replace("self_reported", "self_report"))
        return methods.intersection(get_args(Method))

    @property
    def methods(self) -> set[str]:
        """The methods that the plan or the subject table gives for it."""
        if self.entry.method:
            return self.recorded_methods | {self.entry.method}
        return self.recorded_methods

    @property
    def is_self_reported(self) -> bool:
        """Whether people gave the value themselves, according to the plan or the subject table."""
        return "self_report" in self.methods

    def source_kinds(self) -> set[VariableKind]:
        """Return the variable's own kinds, and the kinds of whatever its values come from. An extra kind is a proxy.

        The sources are the other variables that share a column with it, whatever its `derived_from` names, and what its
        columns' names suggest. For example, ethnicity read from a column `postcode` also has the kind residence.
        """
        # The origin is "" if the plan names none.
        origin = self.entry.derived_from if is_answer(self.entry.derived_from) else ""
        columns = set(map(normalised, self.columns))
        sources: set[VariableKind] = set()
        for other in study_variables(self.evidence):
            shares_column = not columns.isdisjoint(map(normalised, other.columns))
            is_origin = normalised(other.section) == normalised(origin)
            if other.section != self.section and (shares_column or is_origin):
                # "other" stands for a source of none of the kinds that the standard lists.
                sources |= other.kinds or {"other"}
        if origin and not sources:
            sources = related_kinds(origin) or {"other"}

        # The columns' names are ignored if they also suggest the variable's own kind, as `ethnicity_by_postcode` does.
        column_kinds = related_kinds(" ".join(self.columns))
        if column_kinds.isdisjoint(related_kinds(self.section) | self.kinds):
            sources |= column_kinds
        return sources | self.kinds

    # ---- Assessing it

    def plan_key(self, field: str) -> str:
        """Return the plan key of one of its fields."""
        return f"variables.{self.section}.{field}"

    def assess_statements(self, *fields: str) -> Assessment:
        """Assess whether the plan has a real answer, and not a blank or a placeholder, in each of these fields."""
        return worst(assess_statement(getattr(self.entry, field), self.plan_key(field)) for field in fields)

    def shortfall(self, problem: str, field: str) -> Assessment:
        """Return an `unmet` assessment whose remedy is one of the variable's fields.

        `problem` is the words that follow the variable's name in a sentence, such as "has no unit".
        """
        return unmet(f"{self.section!r} {problem}.", self.plan_key(field))

    def breach(self, problem: str, field: str) -> Assessment:
        """Return a shortfall for a rule that the variable breaks, with the same arguments as `shortfall`.

        It is a deviation if the variable has both a `deviation_reason` and `inferential_errors`, and otherwise `unmet`.
        """
        shortfall = self.shortfall(problem, field)
        is_explained = is_answer(self.entry.deviation_reason) and is_answer(self.entry.inferential_errors)
        return shortfall.as_deviation() if is_explained else shortfall

    def assess_method(self, is_allowed: Callable[[str], bool]) -> Assessment:
        """Assess the variable's method: the plan must name an allowed one, and the subject table no forbidden one."""
        method = self.entry.method
        if method is None:
            return plan_lacks(self.plan_key("method"))
        if not is_allowed(method):
            return self.breach(f"has the method {method}", "method")
        forbidden = sorted(recorded for recorded in self.recorded_methods if not is_allowed(recorded))
        if forbidden:
            return self.breach(f"has the method {method} in the plan, and {series(forbidden)} in the data", "method")
        return declared(f"The plan gives {self.section!r} the method {method}.")


def study_variables(evidence: Evidence) -> list[VariableEvidence]:
    """Return the plan's single variables, without its intersections."""
    return [VariableEvidence(evidence, name, entry) for name, entry in evidence.plan.variables.items()]
