"""A row of the conformance table, and the small parts that checks are made of."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce, wraps
from typing import Any, NamedTuple

from evenmatch.conformance.evidence import Evidence, Family
from evenmatch.conformance.planned import metric_key
from evenmatch.conformance.wording import metric_name, series
from evenmatch.plan.statements_text import is_answer, is_stated
from evenmatch.result.verdicts import ConformanceStatus as Status
from evenmatch.result.verdicts import RequirementLevel as Level

DAMAGED = "systems"
"""The field of a gap that no statement closes: the evaluation has to be run again."""

_BEST_FIRST: tuple[Status, ...] = ("not_applicable", "met", "declared", "deviation", "unmet")
_SHOWN_DETAILS = 3


class Finding(NamedTuple):
    status: Status
    detail: str
    field: str | None = None
    absent: tuple[str, ...] = ()
    """The keys that the plan lacks, where that is all there is to say. Several such findings make one sentence."""

    @property
    def falls_short(self) -> bool:
        return self.status in ("unmet", "deviation")


def met(detail: str) -> Finding:
    return Finding("met", detail)


def declared(detail: str) -> Finding:
    return Finding("declared", detail)


def unmet(detail: str, field: str) -> Finding:
    return Finding("unmet", detail, field)


def lacks(*fields: str) -> Finding:
    return Finding("unmet", f"The plan lacks {series(fields)}.", ", ".join(fields), fields)


def deviation(detail: str, field: str) -> Finding:
    return Finding("deviation", detail, field)


def not_applicable(detail: str) -> Finding:
    return Finding("not_applicable", detail)


AWAITS_DATA = not_applicable("Awaits the data.")
NO_METRICS = unmet("The plan names no metrics.", "analysis.metrics")
NO_VARIABLES = unmet("The plan has no variables.", "variables")
NO_HEAD_COUNT = unmet("The trials do not say how many people took part.", "subjects")

Check = Callable[[Evidence], Finding]


class Condition(NamedTuple):
    holds: Callable[[Evidence], object]
    otherwise: str
    """Why the requirement does not apply."""


@dataclass(frozen=True)
class Rollup:
    """A requirement that is as good as the worst of some others."""

    ids: tuple[str, ...]
    own: Check | None = None


@dataclass(frozen=True)
class Requirement:
    id: str
    level: Level
    text: str
    check: Check | Rollup
    when: tuple[Condition, ...] = ()

    @property
    def clause(self) -> str:
        return self.id.partition("-")[0]


def shall(id: str, text: str, check: Check | Rollup, *when: Condition) -> Requirement:
    return Requirement(id, "shall", text, check, when)


def should(id: str, text: str, check: Check | Rollup, *when: Condition) -> Requirement:
    return Requirement(id, "should", text, check, when)


def may(id: str, text: str, check: Check | Rollup, *when: Condition) -> Requirement:
    return Requirement(id, "may", text, check, when)


def worst(findings: Iterable[Finding], otherwise: Finding | None = None) -> Finding:
    """Several findings as one: the worst status, with the details and fields of all that share it."""
    found = list(findings)
    if not found:
        return otherwise or not_applicable("There is nothing that it applies to.")
    status = max((finding.status for finding in found), key=_BEST_FIRST.index)
    alike = [finding for finding in found if finding.status == status]
    details = list(dict.fromkeys(finding.detail for finding in alike if not finding.absent))
    absent = tuple(dict.fromkeys(key for finding in alike for key in finding.absent))
    if len(details) > _SHOWN_DETAILS + 1:
        details[_SHOWN_DETAILS:] = [f"So too in {len(details) - _SHOWN_DETAILS:,} more cases."]
    fields = [key for finding in found if finding.field for key in finding.field.split(", ")]
    detail = " ".join([*details, *([lacks(*absent).detail] if absent else [])])
    return Finding(status, detail, ", ".join(dict.fromkeys(fields)) or None, () if details else absent)


def statement(text: str | None, field: str, none_answers: bool = False) -> Finding:
    """Whether a text of the plan says something."""
    if text is None:
        return lacks(field)
    if not is_stated(text):
        return unmet(f"A placeholder stands for {field}.", field)
    if not is_answer(text) and not none_answers:
        return unmet(f"{text.strip()!r} is no answer for {field}.", field)
    return declared("Stated in the plan.")


def promise(value: bool | None, field: str) -> Finding:
    """Whether a yes-or-no statement of the plan says yes."""
    if value is None:
        return lacks(field)
    return declared("Stated in the plan.") if value else unmet(f"{field} is false.", field)


def _at(evidence: Evidence, field: str) -> Any:
    return reduce(getattr, field.split("."), evidence.plan)


def stated(field: str, none_answers: bool = False) -> Check:
    """A check that the plan has this text."""
    return lambda evidence: statement(_at(evidence, field), field, none_answers)


def all_of(*checks: Check) -> Check:
    return lambda evidence: worst(check(evidence) for check in checks)


def of_planned(check: Check) -> Check:
    """A check of the study's own metrics, which then says what it has not covered."""

    @wraps(check)
    def limited(evidence: Evidence) -> Finding:
        found = check(evidence)
        if not evidence.exploratory:
            return found
        others = series(map(metric_name, evidence.exploratory))
        remark = f"Not covered, being exploratory: {others}."
        return found._replace(detail=f"{found.detail} {remark}", absent=())

    return limited


def of_measured(check: Check) -> Check:
    """A check of the results of the study's own metrics. A metric that has none does not meet it."""

    @wraps(check)
    def complete(evidence: Evidence) -> Finding:
        absent = [metric_name(metric) for metric in evidence.metrics if not evidence.has(metric)]
        gaps = [unmet(f"No system's inputs give {series(absent)}.", "analysis.metrics")] if absent else []
        return worst([check(evidence), *gaps])

    return of_planned(complete)


def disclosed(evidence: Evidence, id: str, finding: Finding) -> Finding:
    """A gap that the tester owns up to is a deviation."""
    plan = evidence.plan
    recorded = any(entry.field == id and is_answer(entry.reason) for entry in plan.deviations or ())
    weighed = plan.data.origin == "historical" and plan.data.inferential_error(id) is not None
    return finding._replace(status="deviation") if finding.status == "unmet" and (recorded or weighed) else finding


def by_metric(evidence: Evidence, table: Mapping[str, object], key: str) -> Iterator[Finding]:
    """A gap for each of the study's metrics that a table of the plan lacks."""
    for metric in evidence.metrics:
        value, field = table.get(metric), f"{key}.{metric_key(metric)}"
        if (value is None or isinstance(value, str)) and (found := statement(value, field)).falls_short:
            yield found


def for_families(lacking: Iterable[Family], problem: str, field: str, detail: str) -> Finding:
    """Met, unless something is lacking for a system, variable and metric."""
    names = series(f"{metric} of {system!r} by {variable!r}" for system, variable, metric in lacking)
    return unmet(f"{problem}: {names}.", field) if names else met(detail)
