"""Checks that are made variable by variable."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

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
from evenmatch.conformance.wording import listed, series
from evenmatch.plan.statements import Method
from evenmatch.plan.statements_text import is_answer, is_stated
from evenmatch.plan.variables import Kind, Variable

FROM_SAMPLE = ("classifier", "inferred_from_sample")
_CONTINUOUS: set[Kind] = {"age", "weight", "height", "skin_lightness"}
_BAND = re.compile(r"(under|over|[<>≤≥]=?)\s*[\d.]+ | [\d.]+\s*(\+ | (-|–|to)\s*<?[\d.]+)", re.VERBOSE | re.IGNORECASE)
_NAMES: dict[str, Kind] = {kind.replace("_", " "): kind for kind in get_args(Kind) if kind != "other"} | {
    "race": "ethnicity", "ethnic": "ethnicity", "race ethnicity": "ethnicity", "place birth": "birthplace",
    "birth place": "birthplace", "country birth": "birthplace", "birth country": "birthplace",
    "place residence": "residence", "country residence": "residence", "mother tongue": "native_language",
    "first language": "native_language", "skin": "skin_lightness", "fitzpatrick": "skin_lightness",
    "monk": "skin_lightness", "sex birth": "sex", "gender identity": "gender",
}  # fmt: skip
# Words that leave the name of a variable what it is, as in `age_band`. `template_age` is something else.
_QUALIFIERS = frozenset({
    "group", "groups", "band", "bands", "bin", "bins", "range", "bracket", "category", "class", "cohort", "label",
    "self", "reported", "subject", "participant", "probe", "of", "at", "in", "years", "cm", "kg", "tone", "type",
    "colour", "color", "scale", "biological", "code", "estimated", "perceived",
})  # fmt: skip

_WORDS: dict[Kind, set[str]] = {
    "ethnicity": {"ethnicity", "ethnic", "race", "racial"},
    "birthplace": {"birthplace", "birth", "born", "nationality", "citizenship"},
    "residence": {"residence", "address", "postcode", "zip", "zipcode"},
    "native_language": {"language", "accent"},
    "skin_lightness": {"skin", "fitzpatrick", "monk"},
    "other": {"surname", "religion"},
}


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def kinds_in(name: str) -> set[Kind]:
    """The kinds of variable that the name of a column or a source speaks of."""
    return {kind for kind, known in _WORDS.items() if known.intersection(_words(name))}


def _named_kinds(*names: str) -> set[Kind]:
    wanting = (" ".join(word for word in _words(name) if word not in _QUALIFIERS) for name in names)
    return {_NAMES[name] for name in wanting if name in _NAMES}


@dataclass(frozen=True)
class Var:
    """One of the plan's variables, with what is known of it."""

    evidence: Evidence
    name: str
    spec: Variable

    @cached_property
    def kinds(self) -> set[Kind]:
        """Whose rules apply: the stated kind's, and those of the kind that a reader will take it for."""
        spec = self.spec
        shown: dict[Kind, object] = {"age": spec.birth_date, "skin_lightness": spec.scale}
        kinds = {spec.kind or "other", *_named_kinds(self.name), *(kind for kind in shown if shown[kind])} - {"other"}
        return kinds or _named_kinds(*spec.columns_of(self.name))

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.evidence.sizes[self.name], *(self.evidence.planned_groups(self.name) or ()))

    @property
    def banded(self) -> bool:
        """Whether its groups are cut from a continuous value, by the plan or before the data were given."""
        if self.spec.continuous or (self.labels and all(map(_BAND.fullmatch, self.labels))):
            return True
        return bool(self.kinds & _CONTINUOUS) and self.spec.scale not in ("monk", "fitzpatrick")

    @cached_property
    def recorded_methods(self) -> set[str]:
        """The methods that the subject table gives for it, where they are among those that a plan can name."""
        columns = [f"{self.name}_method", *(["method"] if len(self.evidence.plan.variables) == 1 else [])]
        levels = (level for column in columns for level in self.evidence.levels.get((self.name, column), ()))
        methods = {"_".join(_words(level)).replace("self_reported", "self_report") for level in levels}
        return methods.intersection(get_args(Method))

    @property
    def methods(self) -> set[str]:
        return self.recorded_methods | ({self.spec.method} if self.spec.method else set())

    @property
    def columns(self) -> set[str]:
        return {planned.folded(column) for column in self.spec.columns_of(self.name)}

    @property
    def self_reported(self) -> bool:
        return "self_report" in self.methods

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
        explained = is_answer(self.spec.deviation_reason) and is_answer(self.spec.inferential_errors)
        return self.gap(problem, field)._replace(status="deviation" if explained else "unmet")

    def method_is(self, allowed: Callable[[str], bool]) -> Finding:
        method = self.spec.method
        if method is None:
            return lacks(self.key("method"))
        if not allowed(method):
            return self.breach(f"has the method {method}", "method")
        if others := sorted(other for other in self.recorded_methods if not allowed(other)):
            return self.breach(f"has the method {method} in the plan, and {series(others)} in the data", "method")
        return declared(f"The plan gives {self.name!r} the method {method}.")


Rule = Callable[[Var], Finding]


def variables(evidence: Evidence) -> list[Var]:
    return [Var(evidence, name, spec) for name, spec in evidence.plan.variables.items()]


def each(rule: Rule, kind: Kind | None = None, where: Callable[[Var], object] | None = None) -> Check:
    """A check that holds every variable of a kind to a rule, or only those that meet a condition."""

    def check(evidence: Evidence) -> Finding:
        chosen = [var for var in variables(evidence) if kind is None or kind in var.kinds]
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
    method, described = var.method_is(lambda method: method == var.spec.method), var.says("method_statement")
    return worst([method, described]) if method.falls_short else described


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
    origin = var.spec.derived_from if is_answer(var.spec.derived_from) else ""
    found: set[Kind] = set()
    for other in variables(var.evidence):
        is_source = other.columns & var.columns or planned.folded(other.name) == planned.folded(origin)
        if is_source and other.name != var.name:
            found |= other.kinds or {"other"}
    if origin and not found:
        found = kinds_in(origin) or {"other"}
    named = kinds_in(" ".join(var.spec.columns_of(var.name)))
    if not named & kinds_in(var.name) and not named & var.kinds:
        found |= named
    return found | var.kinds
