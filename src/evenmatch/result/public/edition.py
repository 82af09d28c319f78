"""A result fit to publish.

Nothing is copied unless it is named here, and no note or statement is copied at all: a table or column added
elsewhere stays private until someone lists it.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeVar

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import NoteCode
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import System
from evenmatch.result.base import Row
from evenmatch.result.labels import MISSING, NOT_LOST, SUPPRESSED, TREATMENT
from evenmatch.result.public import notes
from evenmatch.result.public.cells import Disclosure
from evenmatch.result.public.names import Names, system_alias
from evenmatch.result.rates import DifferentialRow, RateRow
from evenmatch.result.results import Provenance, Results
from evenmatch.result.scenario import ConfoundingRow
from evenmatch.result.study import NAMELESS, NoteRow
from evenmatch.result.verdicts import ConformanceRow, CriterionRow

_WHERE = ("system", "metric", "variable", "group")
_LIMITS = ("estimate", "lower", "upper")
_RATE = (
    *_WHERE, "subjects", "trials", "errors", *_LIMITS, "trial_lower", "trial_upper", "design_effect", "withheld",
    "independent", "reason",
)  # fmt: skip
_GAP = (*_WHERE, "measure", "versus", *_LIMITS, "more_subjects", "reason")
_DIFFERENTIAL = (
    *_GAP, "magnitude", "higher", "trial_lower", "trial_upper", "p_value", "p_adjusted", "significant",
    "operational", "chance_median", "chance_p95", "ceiling", "independent",
)  # fmt: skip
_CRITERION = (*_GAP, "limit", "rule", "level", "verdict", "point_verdict")
# With the groups' sizes, any figure of association could give the few people in a cell of the two.
_CONFOUNDING = ("system", "variable", "factor", "between_variables", "by_trials", "confounded")
_CONFORMANCE = ("id", "clause", "level", "requirement", "status")
_PROVENANCE = {"version", "created", "kind", "seed", "confidence", "registered", "anonymous"}
_ANALYSIS = {"confidence", "power", "min_subjects", "zero_rule", "interval", "seed", "measures"}
_CRITERION_KEYS = {"measure", "limit", "scope", "level", "one_threshold", "kinds", "gallery_share"}
_HANDFUL = 20

R = TypeVar("R", bound=Row)


def make_public(results: Results) -> Results:
    """The findings and what must be read with them, with systems blinded and small groups suppressed."""
    if results.provenance.public:
        return results
    disclosure, plan = Disclosure.of(results), results.plan
    rates = list(_rates(results, disclosure))
    intersections = {crossed.name: crossed.of for crossed in plan.intersections} if plan else {}
    names = Names(_aliases(results, rates), intersections, disclosure.rare)
    rows: list[Any] = [
        *rates,
        *_differentials(results, disclosure),
        *_criteria(results, disclosure),
        *(
            _only(ConfoundingRow, row, _CONFOUNDING, cramers_v=None, p_value=None)
            for row in results.confounding
            if row.confounded and row.variable not in disclosure.left_out
        ),
        *_notes(results, disclosure),
    ]
    order = {system: position for position, system in enumerate((None, *names.aliases))}
    renamed = [_renamed(row, names) for row in sorted(rows, key=lambda row: order[row.system])]
    kept = results.provenance.model_dump(include=_PROVENANCE)
    provenance = Provenance(**kept, public=True, suppressed=disclosure.suppresses_anything)
    public = Results(provenance=provenance, plan=plan and _outline(results, plan, disclosure, names))
    # Rows that stand for different suppressed things may now be the same.
    public.add({(type(row), *(getattr(row, column) for column in row.key)): row for row in renamed}.values())
    public.add(
        _only(ConformanceRow, row, _CONFORMANCE, detail=notes.STATUSES[row.status]) for row in results.conformance
    )
    return public


def public_notices(results: Results) -> list[str]:
    """What the first page of a public report must say beside its own notes. Nothing for any other report."""
    provenance = results.provenance
    notices = {
        notes.EDITION: True,
        notes.NOT_AN_EVALUATION: provenance.kind == "comparison",
        notes.SUPPRESSION: provenance.suppressed,
    }
    return [notice for notice, applies in notices.items() if applies and provenance.public]


def _only(kind: type[R], row: Row, columns: tuple[str, ...], **others: Any) -> R:
    return kind(**({column: getattr(row, column) for column in columns} | others))


def _renamed(row: Row, names: Names) -> Row:
    renames = {"system": names.aliases.__getitem__, "metric": names.metric, "variable": names.variable}
    renames |= dict.fromkeys(("group", "versus", "higher", "factor"), names.label)
    texts = {column: vars(row).get(column) for column in renames}
    return row.model_copy(update={column: renames[column](text) for column, text in texts.items() if text is not None})


def _rates(results: Results, disclosure: Disclosure) -> Iterator[RateRow]:
    variables = {row.variable for row in results.rates}
    for row in results.rates:
        if disclosure.shows(row.system, row.metric, row.variable, row.group):
            within = () if row.group is not None else variables if row.variable is None else (row.variable,)
            thinned = any(disclosure.suppresses(row.system, row.metric, variable) for variable in within)
            reason = "suppressed" if thinned else row.reason
            yield _only(RateRow, row, _RATE, reason=reason, note=notes.of_rate(results, row, thinned))


def _shows_gap(disclosure: Disclosure, row: DifferentialRow | CriterionRow) -> bool:
    """Whether every value behind a differential or a verdict may be shown."""
    where = (row.system, row.metric, row.variable)
    if row.variable is not None and row.group is None:
        gone = row.variable in disclosure.left_out or row.metric in disclosure.rare
        return not gone and not disclosure.suppresses(*where, compared=True)
    # A ratio to the pool gives the pool.
    other = None if row.measure == "ratio_to_overall" else row.versus or row.group
    return disclosure.shows(*where, row.group) and disclosure.shows(*where, other)


def _differentials(results: Results, disclosure: Disclosure) -> Iterator[DifferentialRow]:
    for row in results.differentials:
        where = (row.system, row.metric, row.variable)
        if _shows_gap(disclosure, row):
            # Holm's adjustment can copy a suppressed comparison's p-value into this row.
            thinned = disclosure.suppresses(*where, compared=True)
            changes = {"p_adjusted": None, "more_subjects": None} if thinned else {}
            note = notes.of_differential(row, thinned, disclosure.suppresses(*where))
            yield _only(DifferentialRow, row, _DIFFERENTIAL, note=note, **changes)


def _criteria(results: Results, disclosure: Disclosure) -> Iterator[CriterionRow]:
    """What cannot be shown leaves one row without a verdict, so that suppression never turns into a pass."""
    for row in results.criteria:
        thinned = disclosure.suppresses(row.system, row.metric, row.variable)
        if (row.variable is None and row.estimate is None) or _shows_gap(disclosure, row):
            changes = {"more_subjects": None} if thinned else {}
            yield _only(CriterionRow, row, _CRITERION, note=notes.of_criterion(row), **changes)
            continue
        untried = row.reason == "no_trials" and not thinned
        yield _only(
            CriterionRow, row, ("system", "metric", "measure", "limit", "level"), **dict.fromkeys(("versus", *_LIMITS)),
            variable=SUPPRESSED if row.variable in disclosure.left_out else row.variable, group=SUPPRESSED,
            verdict="inconclusive", point_verdict="inconclusive", reason=row.reason if untried else "suppressed",
            note=notes.of_criterion(row) if untried else notes.NO_VERDICT,
        )  # fmt: skip


def _notes(results: Results, disclosure: Disclosure) -> Iterator[NoteRow]:
    for system, code in _unseen_signs(results, disclosure):
        yield NoteRow(system=system, code=code, text=notes.OF_STUDY[code])
    for row in results.notes:
        if row.code is not None and row.code in notes.OF_STUDY:
            yield _only(NoteRow, row, ("system", "level", "code"), text=notes.OF_STUDY[row.code])
    # These two notices follow from the tables, whatever became of the notes.
    for system in dict.fromkeys(row.system for row in results.thresholds if row.system_group is not None):
        yield NoteRow(system=system, level="notice", code="differential_treatment", text=TREATMENT)
    if results.provenance.anonymous:
        yield NoteRow(system=None, level="notice", code="nameless", text=NAMELESS)
    if disclosure.unproven:
        yield NoteRow(system=None, level="notice", text=notes.UNPROVEN)


def _unseen_signs(results: Results, disclosure: Disclosure) -> Iterator[tuple[str | None, NoteCode]]:
    """Signs of a misread study that a report would see in rows which this edition lacks."""
    kept: Counter[tuple[str | None, str]] = Counter()
    for entry in results.ledger:
        kept[entry.system, entry.table] += entry.rows if entry.reason in NOT_LOST else -entry.rows
    yield from ((system, "mostly_set_aside") for (system, _), surplus in kept.items() if surplus < 0)
    overall = {(row.system, row.metric): row.subjects or 0 for row in results.rates if row.variable is None}
    if not results.provenance.anonymous and 0 < max(overall.values(), default=0) < min(disclosure.least, _HANDFUL):
        yield None, "few_subjects"
    for row in results.rates:
        most = row.group == MISSING and 2 * (row.subjects or 0) > overall.get((row.system, row.metric), math.inf)
        if most and not disclosure.shows(row.system, row.metric, row.variable, row.group):
            yield None, "mostly_ungrouped"


def _aliases(results: Results, rates: list[RateRow]) -> dict[str, str]:
    """Letters in the order of the figures published, since the plan's order or the alphabet would tell."""
    tables = (
        results.rates, results.differentials, results.criteria, results.confounding, results.notes, results.thresholds
    )  # fmt: skip
    names = [*(results.plan.systems if results.plan else ()), *(row.system for rows in tables for row in rows)]
    figures: dict[str, list[tuple[bool, bool, str, str, str, float]]] = {name: [] for name in names if name is not None}
    for row in rates:
        rank = (row.variable is not None, metric_entry(row.metric).error != "false_negative")
        figures[row.system].append((*rank, row.metric, row.variable or "", row.group or "", row.estimate or 0))
    gaps: dict[str, list[float]] = {name: [] for name in figures}
    for gap in results.differentials:
        gaps[gap.system].append(gap.estimate or 0)
    ordered = sorted(figures, key=lambda name: (sorted(figures[name]), gaps[name]))
    return {name: system_alias(position) for position, name in enumerate(ordered)}


def _placeholder(system: System | None) -> dict[str, Any]:
    """It tells only whether the trials are people's own attempts, which have no non-mated ones among them."""
    own = system is not None and system.comparisons is not None and system.comparisons.subject is not None
    return {"comparisons": dict.fromkeys(("path", "decision", *(["subject"] if own else [])), SUPPRESSED)}


def _outline(results: Results, plan: Plan, disclosure: Disclosure, names: Names) -> Plan:
    """The plan's settings and limits. Its systems are placeholders, and it has no statements."""
    kept = set(plan.variable_names) - disclosure.left_out
    metrics = list(dict.fromkeys(map(names.metric, results.planned_metrics)))
    return Plan.model_validate(
        {
            **plan.model_dump(include={"format", "evaluation", "population"}, exclude_unset=True),
            "analysis": plan.analysis.model_dump(include=_ANALYSIS) | {"metrics": metrics},
            "variables": {
                names.variable(name): variable.model_dump(include={"kind"})
                for name, variable in plan.variables.items()
                if name in kept
            },
            "intersections": [
                {"of": list(map(names.variable, crossed.of))}
                for crossed in plan.intersections
                if kept.issuperset((crossed.name, *crossed.of))
            ],
            "systems": {alias: _placeholder(plan.systems.get(name)) for name, alias in names.aliases.items()},
            "effect": {
                names.metric(metric): effect.model_dump(include={"ratio", "difference"})
                for metric, effect in plan.effect.items()
            },
            "criteria": [
                criterion.model_dump(include=_CRITERION_KEYS)
                | {
                    "metric": names.metric(criterion.metric),
                    "variable": criterion.variable and names.variable(criterion.variable),
                }
                for criterion in plan.criteria
                if criterion.variable in (None, *kept)
            ],
            "benchmarks": [
                {"metric": names.metric(benchmark.metric), "value": benchmark.value}
                for benchmark in plan.benchmarks
                if benchmark.metric not in disclosure.rare
            ],
        }
    )
