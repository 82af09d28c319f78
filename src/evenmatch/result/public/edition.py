"""A result fit to publish.

Nothing is copied unless it is named here, and no note or statement is copied at all: a table or column added
elsewhere stays private until someone lists it.
"""

import re
from collections.abc import Iterator, Mapping
from string import ascii_uppercase
from typing import Any, TypeVar

from evenmatch.plan.model import Plan
from evenmatch.result.base import Row
from evenmatch.result.public import notes
from evenmatch.result.public.cells import Disclosure
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.results import Provenance, Results
from evenmatch.result.study import NAMELESS
from evenmatch.result.verdicts import ConformanceRow, CriterionRow

SUPPRESSED = "(suppressed)"
_LIMITS = ("estimate", "lower", "upper")
_RATE = (
    "variable", "group", "subjects", "trials", "errors", *_LIMITS, "trial_lower", "trial_upper", "design_effect",
    "withheld",
)  # fmt: skip
_GAP = ("variable", "measure", "group", "versus", *_LIMITS)
_DIFFERENTIAL = (
    *_GAP, "magnitude", "higher", "trial_lower", "trial_upper", "p_value", "p_adjusted", "significant",
    "operational", "more_subjects", "chance_median", "chance_p95", "ceiling",
)  # fmt: skip
_CRITERION = (*_GAP, "limit", "verdict", "point_verdict", "more_subjects")
_CONFORMANCE = ("id", "clause", "level", "requirement", "status")
_PROVENANCE = {"version", "created", "kind", "seed", "confidence", "registered", "anonymous"}
_ANALYSIS = {"confidence", "power", "min_subjects", "zero_rule", "interval", "seed"}

R = TypeVar("R", bound=Row)


def make_public(results: Results) -> Results:
    """The rates, differentials, criteria and conformance, with systems blinded and small groups suppressed."""
    if results.provenance.public:
        return results
    disclosure = Disclosure(results)
    rates = list(_rates(results, disclosure))
    aliases = _aliases(results, rates)
    provenance = Provenance(**results.provenance.model_dump(include=_PROVENANCE), public=True)
    plan = results.plan and _outline(results.plan, disclosure, aliases)
    public = Results(provenance=provenance, plan=plan)
    order = {system: position for position, system in enumerate(aliases)}
    rows: list[RateRow | DifferentialRow | CriterionRow] = [
        *rates,
        *_differentials(results, disclosure),
        *_criteria(results, disclosure),
    ]
    public.add(
        row.model_copy(update={"system": aliases[row.system], "metric": _metric(row.metric, aliases)})
        for row in sorted(rows, key=lambda row: order[row.system])
    )
    public.add(
        _only(ConformanceRow, row, _CONFORMANCE, detail=notes.STATUSES[row.status]) for row in results.conformance
    )
    return public


def public_notices(results: Results) -> list[str]:
    """What the first page of a public report must say. Nothing for any other report."""
    if not results.provenance.public:
        return []
    said = [(row.system, row.note or "") for row in results.rates if row.group is None]
    treating = dict.fromkeys(system for system, note in said if notes.TREATMENT in note)
    notices = [notes.EDITION, *(f"{system}: {notes.TREATMENT}" for system in treating)]
    if results.provenance.anonymous:
        notices.append(NAMELESS)
    if results.provenance.kind == "comparison":
        notices.append(notes.NOT_AN_EVALUATION)
    if any(notes.SOME_SUPPRESSED in note for _, note in said):
        notices.append(notes.SUPPRESSION)
    return notices


def _only(kind: type[R], row: Row, columns: tuple[str, ...], **others: Any) -> R:
    return kind(**({column: getattr(row, column) for column in columns} | others))


def _rates(results: Results, disclosure: Disclosure) -> Iterator[RateRow]:
    variables = {row.variable for row in results.rates}
    for row in results.rates:
        if disclosure.shows(row.system, row.metric, row.variable, row.group):
            within = () if row.group is not None else variables if row.variable is None else (row.variable,)
            thinned = any(disclosure.suppresses(row.system, row.metric, variable) for variable in within)
            note = notes.of_rate(results, row, thinned)
            yield _only(RateRow, row, _RATE, system=row.system, metric=row.metric, note=note)


def _differentials(results: Results, disclosure: Disclosure) -> Iterator[DifferentialRow]:
    for row in results.differentials:
        where = (row.system, row.metric, row.variable)
        if disclosure.shows_gap(*where, row.group, row.versus):
            # Holm's adjustment can copy a suppressed comparison's p-value into this row.
            thinned = disclosure.suppresses(*where, compared=True)
            changes = {"p_adjusted": None, "more_subjects": None} if thinned else {}
            note = notes.of_differential(row, thinned, disclosure.suppresses(*where))
            yield _only(DifferentialRow, row, _DIFFERENTIAL, system=row.system, metric=row.metric, note=note, **changes)


def _criteria(results: Results, disclosure: Disclosure) -> Iterator[CriterionRow]:
    """What cannot be shown leaves one row without a verdict, so that suppression never turns into a pass."""
    placeholders: dict[CriterionRow, None] = {}
    for row in results.criteria:
        where = (row.system, row.metric, row.variable)
        names = {"system": row.system, "metric": row.metric}
        unmeasured = row.variable is None and row.estimate is None
        if unmeasured or disclosure.shows_gap(*where, row.group, row.versus):
            changes = {"more_subjects": None} if disclosure.suppresses(*where) else {}
            yield _only(CriterionRow, row, _CRITERION, **names, note=notes.of_criterion(row), **changes)
            continue
        blank = dict.fromkeys(("versus", *_LIMITS)) | dict.fromkeys(("verdict", "point_verdict"), "inconclusive")
        placeholder = _only(
            CriterionRow, row, ("measure", "limit"), **names, **blank, group=SUPPRESSED, note=notes.NO_VERDICT,
            variable=SUPPRESSED if row.variable in disclosure.left_out else row.variable,
        )  # fmt: skip
        placeholders[placeholder] = None
    yield from placeholders


def _aliases(results: Results, rates: list[RateRow]) -> dict[str, str]:
    """Letters in the order of the figures published, since the plan's order or the alphabet would tell."""
    tables = (results.rates, results.differentials, results.criteria)
    names = [*(results.plan.systems if results.plan else ()), *(row.system for rows in tables for row in rows)]
    figures: dict[str, list[tuple[bool, bool, str, str, str, float]]] = {name: [] for name in names}
    for row in rates:
        rank = (row.variable is not None, row.metric not in ("fnmr", "fnir"))
        figures[row.system].append((*rank, row.metric, row.variable or "", row.group or "", row.estimate or 0))
    gaps: dict[str, list[float]] = {name: [] for name in figures}
    for gap in results.differentials:
        gaps[gap.system].append(gap.estimate or 0)
    ordered = sorted(figures, key=lambda name: (sorted(figures[name]), gaps[name]))
    return {name: f"System {_letters(position)}" for position, name in enumerate(ordered)}


def _letters(position: int) -> str:
    more, last = divmod(position, len(ascii_uppercase))
    return (_letters(more - 1) if more else "") + ascii_uppercase[last]


def _metric(metric: str, aliases: Mapping[str, str]) -> str:
    """A metric's name. The kind of an exception comes from the system's log, and may name the system."""
    prefix = "exception:"
    by_folded = {name.lower(): alias for name, alias in aliases.items() if len(name) > 2}
    if not metric.startswith(prefix) or not by_folded:
        return metric
    names = "|".join(map(re.escape, sorted(by_folded, key=len, reverse=True)))
    return prefix + re.sub(
        rf"(?<![^\W_])({names})(?![^\W\d_])",
        lambda found: by_folded.get(found[0].lower(), SUPPRESSED),
        metric.removeprefix(prefix),
        flags=re.IGNORECASE,
    )


def _outline(plan: Plan, disclosure: Disclosure, aliases: Mapping[str, str]) -> Plan:
    """The plan's settings and limits. Its systems are placeholders, and it has no statements."""
    kept = set(plan.variable_names) - disclosure.left_out
    criteria = [c for c in plan.criteria if c.variable is None or c.variable in kept]
    return Plan.model_validate(
        {
            **plan.model_dump(include={"format", "evaluation", "population"}, exclude_unset=True),
            "analysis": plan.analysis.model_dump(include=_ANALYSIS),
            "variables": {n: v.model_dump(include={"kind"}) for n, v in plan.variables.items() if n in kept},
            "intersections": [{"of": crossed.of} for crossed in plan.intersections if crossed.name in kept],
            "systems": {
                alias: {"comparisons": {"path": SUPPRESSED, "decision": SUPPRESSED}} for alias in aliases.values()
            },
            "effect": {
                _metric(metric, aliases): effect.model_dump(include={"ratio", "difference"})
                for metric, effect in plan.effect.items()
            },
            "criteria": [
                {
                    "metric": _metric(c.metric, aliases),
                    **c.model_dump(include={"measure", "limit", "variable", "scope"}),
                }
                for c in criteria
            ],
            "benchmarks": [{"metric": _metric(b.metric, aliases), "value": b.value} for b in plan.benchmarks],
        }
    )
