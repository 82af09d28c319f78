"""Checks that are made variable by variable."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from evenmatch.conformance import planned
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.requirement import (
    Check,
    Finding,
    declared,
    lacks,
    met,
    not_applicable,
    promise,
    statement,
    unmet,
    worst,
)
from evenmatch.conformance.wording import listed
from evenmatch.plan.statements_text import is_stated
from evenmatch.plan.variables import Kind, Variable

FROM_SAMPLE = ("classifier", "inferred_from_sample")

_WORDS: dict[Kind, set[str]] = {
    "ethnicity": {"ethnicity", "ethnic", "race", "racial"},
    "birthplace": {"birthplace", "birth", "born", "nationality", "citizenship"},
    "residence": {"residence", "address", "postcode", "zip", "zipcode"},
    "native_language": {"language", "accent"},
    "skin_lightness": {"skin", "fitzpatrick", "monk"},
    "other": {"surname", "religion"},
}


def kinds_in(text: str) -> set[Kind]:
    """The kinds of variable that a name or a sentence speaks of."""
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()))
    return {kind for kind, known in _WORDS.items() if words & known}


@dataclass(frozen=True)
class Var:
    """One of the plan's variables, with what is known of it."""

    evidence: Evidence
    name: str
    spec: Variable

    @property
    def kind(self) -> Kind | None:
        return self.spec.kind_of(self.name)

    @property
    def columns(self) -> set[str]:
        return {planned.folded(column) for column in self.spec.columns_of(self.name)}

    @property
    def self_reported(self) -> bool:
        return self.spec.method == "self_report"

    def key(self, field: str) -> str:
        return f"variables.{self.name}.{field}"

    def says(self, *fields: str) -> Finding:
        return worst(statement(getattr(self.spec, field), self.key(field)) for field in fields)

    def promises(self, field: str) -> Finding:
        return promise(getattr(self.spec, field), self.key(field))

    def gap(self, problem: str, field: str) -> Finding:
        return unmet(f"{self.name!r} {problem}.", self.key(field))

    def breach(self, problem: str, field: str) -> Finding:
        """A broken rule. Explaining it makes it a deviation, which still does not conform."""
        explained = is_stated(self.spec.deviation_reason) and is_stated(self.spec.inferential_errors)
        return self.gap(problem, field)._replace(status="deviation" if explained else "unmet")

    def method_is(self, allowed: Callable[[str], bool]) -> Finding:
        if self.spec.method is None:
            return lacks(self.key("method"))
        if not allowed(self.spec.method):
            return self.breach(f"has the method {self.spec.method}", "method")
        return met(f"The plan gives {self.name!r} the method {self.spec.method}.")


Rule = Callable[[Var], Finding]


def variables(evidence: Evidence) -> list[Var]:
    return [Var(evidence, name, spec) for name, spec in evidence.plan.variables.items()]


def each(rule: Rule, kind: Kind | None = None, where: Callable[[Var], object] | None = None) -> Check:
    """A check that holds every variable of a kind to a rule, or only those that meet a condition."""

    def check(evidence: Evidence) -> Finding:
        chosen = [var for var in variables(evidence) if kind in (None, var.kind)]
        if not chosen:
            return not_applicable(f"No variable is of the kind {kind}." if kind else "The plan has no variables.")
        found = (rule(var) for var in chosen if where is None or where(var))
        return worst(found, not_applicable(f"It does not arise for {listed(var.name for var in chosen)}."))

    return check


def says(*fields: str) -> Rule:
    return lambda var: var.says(*fields)


def method_in(*methods: str) -> Rule:
    return lambda var: var.method_is(lambda method: method in methods)


def method_not_in(*methods: str) -> Rule:
    return lambda var: var.method_is(lambda method: method not in methods)


def volunteered_or(*methods: str) -> Rule:
    def rule(var: Var) -> Finding:
        if var.self_reported and var.spec.voluntary is None:
            return var.gap("is self-reported, and the plan does not say that answering was voluntary", "voluntary")
        if var.self_reported and not var.spec.voluntary:
            return var.breach("had to be answered", "voluntary")
        return method_in("self_report", *methods)(var)

    return rule


def how_established(var: Var) -> Finding:
    return worst([var.method_is(lambda method: True), var.says("method_statement")])


def has_groups(var: Var) -> Finding:
    if planned.group_count(var.evidence.plan, var.name) is None:
        return var.gap("has no planned groups", "groups")
    return met("The groups are set in the plan.")


def options_recorded(var: Var) -> Finding:
    options = var.spec.options_presented
    if not options or not all(is_stated(option) or len(option) == 1 for option in options):
        return var.gap("has no list of the choices that were offered", "options_presented")
    offered = {
        *map(planned.folded, planned.groups_from(var.evidence.plan, var.spec, options)),
        planned.MULTIPLE,
    }
    if foreign := [label for label in var.evidence.sizes[var.name] if planned.folded(label) not in offered]:
        return var.gap(f"has {listed(foreign)}, which nobody was offered", "options_presented")
    return declared(f"The choices for {var.name!r} are {listed(options)}.")


def sources_of(var: Var) -> set[Kind]:
    """The kinds of variable that its values come from, going by its kind, its column and its derivation."""
    origin = var.spec.derived_from if is_stated(var.spec.derived_from) else ""
    found = {
        other.kind or "other"
        for other in variables(var.evidence)
        if other.name != var.name
        and (other.columns & var.columns or planned.folded(other.name) == planned.folded(origin))
    }
    if origin and not found:
        found = kinds_in(origin) or {"other"}
    named = kinds_in(" ".join(var.spec.columns_of(var.name)))
    if not named & kinds_in(var.name) and var.kind not in named:
        found |= named
    return found | ({var.kind} if var.kind else set())
