"""A variable of the plan as the standard sees it: what kind it is, and how its values were established.

Clause 5.2 has rules for each kind of variable, such as sex or ethnicity. They apply whatever the plan calls a variable,
so its kind is also inferred from its name and its columns. A method is the way in which people's values were
established, such as `self_report` or `classifier`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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


@dataclass(frozen=True)
class VariableEvidence:
    """One of the plan's single variables, with all that is known of it."""

    evidence: Evidence
    name: str
    entry: Variable
    """What the plan has under the variable's name."""

    @cached_property
    def kinds(self) -> set[VariableKind]:
        """The kinds whose rules apply: the stated one, and any that a reader would take the variable for.

        It is empty for a variable of none of the standard's kinds.
        """
        candidates = [self.entry.kind, evident_kind(self.name)]
        if self.entry.birth_date:
            candidates.append("age")
        if self.entry.scale:
            candidates.append("skin_lightness")
        kinds: set[VariableKind] = {kind for kind in candidates if kind is not None and kind != "other"}
        if kinds:
            return kinds
        return {kind for kind in map(evident_kind, self.columns) if kind is not None}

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
        """Whether its groups are cut from a continuous value, by the plan or before the data were given."""
        if self.entry.continuous:
            return True
        if self.labels and all(_BAND_LABEL.fullmatch(label) for label in self.labels):
            return True
        is_on_named_scale = self.entry.scale in ("monk", "fitzpatrick")
        return bool(self.kinds & _CONTINUOUS_KINDS) and not is_on_named_scale

    @cached_property
    def recorded_methods(self) -> set[str]:
        """The methods that the subject table gives for it, as far as they are ones that a plan can name."""
        method_columns = [f"{self.name}_method"]
        if len(self.evidence.plan.variables) == 1:
            method_columns.append("method")
        methods = set()
        for column in method_columns:
            for value in self.evidence.factor_levels.get((self.name, column), ()):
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
        """Return the kinds of variable that its values come from, going by its kind, its columns and `derived_from`."""
        origin = self.entry.derived_from if is_answer(self.entry.derived_from) else ""
        columns = set(map(normalised, self.columns))
        sources: set[VariableKind] = set()
        for other in study_variables(self.evidence):
            shares_column = not columns.isdisjoint(map(normalised, other.columns))
            is_origin = normalised(other.name) == normalised(origin)
            if other.name != self.name and (shares_column or is_origin):
                sources |= other.kinds or {"other"}
        if origin and not sources:
            sources = related_kinds(origin) or {"other"}

        # A column's name counts only if it speaks of nothing that the variable claims to be.
        column_kinds = related_kinds(" ".join(self.columns))
        if column_kinds.isdisjoint(related_kinds(self.name) | self.kinds):
            sources |= column_kinds
        return sources | self.kinds

    # ---- Assessing it

    def plan_key(self, field: str) -> str:
        """Return the plan key of one of its fields."""
        return f"variables.{self.name}.{field}"

    def assess_statements(self, *fields: str) -> Assessment:
        """Return whether the plan really says something in each of these fields."""
        return worst(assess_statement(getattr(self.entry, field), self.plan_key(field)) for field in fields)

    def gap(self, problem: str, field: str) -> Assessment:
        """Return a gap that one of its fields closes. `problem` is the words that follow its name in a sentence."""
        return unmet(f"{self.name!r} {problem}.", self.plan_key(field))

    def breach(self, problem: str, field: str) -> Assessment:
        """Return the gap of a broken rule. It is a deviation if the plan gives the reason and warns of the errors."""
        gap = self.gap(problem, field)
        is_explained = is_answer(self.entry.deviation_reason) and is_answer(self.entry.inferential_errors)
        return gap.as_deviation() if is_explained else gap

    def assess_method(self, is_allowed: Callable[[str], bool]) -> Assessment:
        """Return whether the plan gives it an allowed method, and the subject table none that is not allowed."""
        method = self.entry.method
        if method is None:
            return plan_lacks(self.plan_key("method"))
        if not is_allowed(method):
            return self.breach(f"has the method {method}", "method")
        forbidden = sorted(recorded for recorded in self.recorded_methods if not is_allowed(recorded))
        if forbidden:
            return self.breach(f"has the method {method} in the plan, and {series(forbidden)} in the data", "method")
        return declared(f"The plan gives {self.name!r} the method {method}.")


def study_variables(evidence: Evidence) -> list[VariableEvidence]:
    """Return the plan's single variables, without its intersections."""
    return [VariableEvidence(evidence, name, entry) for name, entry in evidence.plan.variables.items()]
