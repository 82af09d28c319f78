"""Where in a report the evidence for each requirement of the standard stands.

A requirement about the plan goes to the plan's statement, one about a variable to what the plan says of that variable,
and one about results to their table. Each has a list of topics (see `report/topics.py`), and its link goes to the first
of them that the report has. So a test plan, which has no results, can link to a statement in their place.
"""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from evenmatch.catalogue.metrics import metric_keys
from evenmatch.conformance.checks import demographics
from evenmatch.conformance.checks.measures import TRANSACTION_METRICS
from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.planned import DECISION_RATES, SEARCH_RATES
from evenmatch.conformance.variables import VariableEvidence, study_variables
from evenmatch.report.document import Linked
from evenmatch.report.sections.selection import asks_for_gaps
from evenmatch.report.topics import Subject, Topic, clause_topic, method_topic, statement_topic, topic
from evenmatch.report.view import View
from evenmatch.result.verdicts import ConformanceRow
from evenmatch.vocabulary import VariableKind

_STATEMENTS = {
    "approved": "5.1-a 6.10.3-c",
    "objectives": "5.1-b",
    "variables": "5.1-c 5.1-h 5.2.1-a 5.2.1-d 5.2.1-f 7.3-g 7.3-h",
    "intersections": "5.2.4-b",
    "analysis.metrics": "5.1-d 6.6-a",
    "analysis.measures": "5.1-e 6.4.1-b 6.5.1-c 7.2-c",
    "analysis.confidence": "5.1-m",
    "analysis.description": "5.1-n",
    "analysis.tests": "5.1-p",
    "analysis.zero_rule": "6.5.2-d",
    "analysis.zero_rule_rationale": "7.4.2-j",
    "effect": "5.1-f 6.10.3-b",
    "data.description": "5.1-g",
    "data.origin": "5.2.1-e 7.4.1-a 7.4.1-b",
    "data.demographic_changes": "7.3-i",
    "design.factors": "5.1-i",
    "design.controls": "5.1-j",
    "design.mated_cohorts": "5.1-l",
    "design.validity": "5.1-q",
    "sampling": "6.10.2-a 6.10.2-b",
    "sampling.representativeness": "6.10.2-c",
    "sampling.same_capture": "6.10.2-d",
    "sampling.same_measurement": "6.10.2-e",
    "sampling.same_options": "6.10.2-f",
    "sampling.control_strategy": "6.10.2-g",
    "sample_size.subjects_per_group": "5.1-k",
    "sample_size.rationale": "6.10.3-d",
    "sample_size.detectable_effect": "6.10.3-h",
    "gallery.design": "6.2.3-d",
    "gallery.rationale": "7.3-j",
    "threshold.operational": "6.3-b",
    "threshold.rationale": "7.4.2-f",
    "threshold.group_method": "7.4.5-a",
    "application.differences_from_operation": "5.1-r",
    "application.use_case": "7.2-a",
    "application.component": "7.2-b",
    "application.consequences": "7.2-d",
    "application.exception_procedures": "7.6-a",
    "benchmarks": "7.4.3-b",
    "deviations": "7.1-b",
}
"""By plan key, the requirements that the statement under it answers."""
_CLAUSE_OF_PLAN_TABLE = {"application": "7.2", "data": "7.3", "variables": "7.3", "gallery": "7.3"}
"""The clause of the section that prints a table of the plan, where that is not the section of the test plan (7.1)."""
_OF_A_SYSTEM = re.compile(r"^systems\..+\.(?=threshold\b)")
"""The start of the plan key of one system's threshold."""

_PLACES: dict[Topic, str] = {
    topic("criteria"): "5.1-s",
    topic("population", "groups"): "5.2.1-b 5.2.1-c 6.10.1-a 6.10.3-a 6.10.3-i 7.3-a 7.3-e 7.3-f",
    topic("population", "roles"): "7.3-b 7.3-c",
    topic("demographic_changes"): "7.3-i",
    topic("gallery"): "6.2.3-b",
    topic("gallery", "groups"): "6.1-a 6.1-b 6.2.3-a 6.2.3-c 6.6-b 7.3-d 7.4.2-g",
    topic("thresholds"): "6.3-b 6.6-d 7.4.2-e 7.4.4-a",
    topic("detectable"): "6.5.2-a 6.10.3-f 6.10.3-j 7.4.2-d",
    topic("forecast"): "5.1-o 6.10.3-e 6.10.3-g 6.10.3-j",
    topic("zero_rates"): "6.5.2-d",
    topic("regression"): "6.8-b",
    topic("departures"): "7.1-b 7.4.2-c",
    topic("hypotheses"): "7.4.2-n",
    topic("benchmarks"): "7.4.3-a 7.4.3-b 7.4.3-c",
    topic("sweep", "table"): "7.4.4-b",
    topic("rates_by_label"): "7.4.5-b",
    topic("label_agreement"): "7.4.5-e 7.4.5-h",
    topic("exceptions"): "7.6-b",
    method_topic("difference_and_ratio"): "7.4.2-l",
    method_topic("summaries"): "6.5.2-e 6.5.3-a",
    method_topic("trial_level"): "6.5.2-b 6.10.1-b",
    clause_topic("7.1"): "7.1-a",
    clause_topic("7.4.1"): "7.4.1-a 7.4.1-b",
    clause_topic("7.4.5"): "7.4.5-g",
}
"""By topic, the requirements that one table, section or paragraph answers for the whole study."""


class _Outcomes(NamedTuple):
    """Requirements that a table of results answers, with the table's subject and the metrics that it may be of."""

    ids: str
    subject: Subject
    metrics: Collection[str] = ()
    """If it is empty, any metric will do."""
    of_varying_systems: bool = False
    """Whether it must be of a system that varies its threshold by group."""


_OUTCOMES = (
    _Outcomes("6.3-a 7.4.2-h", "rates"),
    _Outcomes("6.4.3-a 6.5.2-c 7.4.2-b", "counts"),
    _Outcomes("6.2.2-a", "rates", ("fmr",)),
    _Outcomes("6.6-a", "rates", SEARCH_RATES),
    _Outcomes("6.7-a", "rates", TRANSACTION_METRICS),
    _Outcomes("6.4.2-b 6.4.3-b 7.4.2-m", "pairs"),
    _Outcomes("6.4.1-a 6.4.1-b", "pairs", DECISION_RATES),
    _Outcomes("6.4.2-a", "pairs", ("fmr", "fpir")),
    _Outcomes("7.4.5-c", "rates", DECISION_RATES, of_varying_systems=True),
    _Outcomes("7.4.5-d 7.4.5-f", "pairs", DECISION_RATES, of_varying_systems=True),
    _Outcomes("6.4.2-b 6.4.3-b 7.2-c 7.4.2-a 7.4.2-i 7.4.2-k 7.4.2-m", "gaps"),
    _Outcomes("6.4.1-a 6.4.1-b", "gaps", DECISION_RATES),
    _Outcomes("6.4.2-a", "gaps", ("fmr", "fpir")),
    _Outcomes("6.6-c", "gaps", SEARCH_RATES),
    _Outcomes("6.7-b", "gaps", TRANSACTION_METRICS),
    _Outcomes("6.9-a 6.9-b 7.5-a 7.5-b", "gaps", metric_keys("score")),
    _Outcomes("6.5.1-a 6.5.1-c", "summaries", DECISION_RATES),
    _Outcomes("6.5.1-b", "summary_tests"),
    _Outcomes("6.5.1-b", "summaries"),
)
"""A requirement that is listed twice goes to the first table, or to the second where the report has no such table."""

_KIND_OF_CLAUSE: dict[str, VariableKind] = {
    "5.2.2.1": "sex",
    "5.2.2.2": "gender",
    "5.2.2.3": "ethnicity",
    "5.2.2.4": "birthplace",
    "5.2.2.5": "residence",
    "5.2.2.6": "native_language",
    "5.2.3.1": "age",
    "5.2.3.2": "weight",
    "5.2.3.3": "height",
    "5.2.3.4": "skin_lightness",
}
_VARIABLES_CONCERNED: dict[str, Callable[[VariableEvidence], bool]] = {
    "5.2.1-g": demographics.is_read_off_sample,
    "5.2.1-h": demographics.is_read_off_sample,
    "5.2.1-i": demographics.is_read_off_sample,
    "5.2.1-j": demographics.is_banded,
    "5.2.4-a": demographics.is_of_unlisted_kind,
    "6.8-a": demographics.is_banded,
}
"""Which variables a requirement is about, where its clause is not about one kind."""
_VARIABLE_FIELDS = {
    "method": (
        "5.2.2.1-b 5.2.2.2-a 5.2.2.2-c 5.2.2.3-c 5.2.2.3-d 5.2.2.3-g 5.2.2.3-i 5.2.2.4-a 5.2.2.4-e 5.2.2.5-a 5.2.2.5-c "
        "5.2.3.1-a 5.2.3.2-a 5.2.3.2-b 5.2.3.3-a 5.2.3.3-b"
    ),
    "method_statement": "5.2.1-g 5.2.2.1-c 5.2.2.3-a 5.2.2.4-b 5.2.2.5-b 5.2.2.6-a 5.2.4-a",
    "capture_correlation": "5.2.1-h 5.2.1-i",
    "unit": "5.2.1-j",
    "groups": "5.2.2.1-a",
    "options_presented": "5.2.2.2-b 5.2.2.3-b 5.2.2.3-f 5.2.2.4-c 5.2.2.6-b",
    "multi_select": "5.2.2.3-e",
    "deviation_reason": "5.2.2.2-d 5.2.2.3-h 5.2.3.4-d",
    "grouping_rationale": "5.2.2.4-d 6.8-a",
    "scale": "5.2.3.4-a",
    "instrument": "5.2.3.4-b",
    "calibrated_in_environment": "5.2.3.4-c",
    "inferential_errors": "5.2.3.4-e",
}
"""By the field of a variable, the requirements that it answers."""


def evidence_links(view: View) -> dict[str, Linked | str]:
    """Return the link to each requirement's evidence, by the requirement's id. It is "" where none is known."""
    plan = view.raw.plan
    variables = study_variables(Evidence(view.raw, plan)) if plan else []
    links: dict[str, Linked | str] = {}
    for row in view.raw.conformance:
        topics = [*_result_topics(view, row.id), *_statement_topics(row, variables)]
        links[row.id] = Linked("", topics[0], topics[1:]) if topics else ""
    return links


def _result_topics(view: View, requirement_id: str) -> list[Topic]:
    """Return the topics of the tables and paragraphs that answer a requirement, those of planned metrics first."""
    topics = [place for place, ids in _PLACES.items() if requirement_id in ids.split()]
    varying = {row.system for row in view.results.thresholds if row.system_group is not None}
    for outcomes in _OUTCOMES:
        if requirement_id not in outcomes.ids.split():
            continue
        for system, metric in sorted(view.system_metrics, key=lambda pair: _fullest_first(view, pair.metric)):
            if outcomes.of_varying_systems and system not in varying:
                continue
            if metric in outcomes.metrics or not outcomes.metrics:
                topics.append(topic(outcomes.subject, metric, system))
    return topics


def _fullest_first(view: View, metric: str) -> tuple[bool, ...]:
    """Return the key that sorts first the planned metrics whose tables have the most, such as the planned effect."""
    has_effect = view.plan is not None and metric in view.plan.effect
    return view.is_exploratory(metric), not asks_for_gaps(view, metric), not has_effect


def _statement_topics(row: ConformanceRow, variables: list[VariableEvidence]) -> list[Topic]:
    """Return the topics of the plan's statements that answer a requirement. The keys that close a gap come first.

    The last topic is that of the section where the statement would stand, for a plan that does not make it.
    """
    # The report has the statements on every system's threshold in one place.
    keys = [_OF_A_SYSTEM.sub("", key) for key in row.plan_keys]
    for field, ids in _VARIABLE_FIELDS.items():
        if row.id in ids.split():
            keys += [variable.plan_key(field) for variable in variables if _concerns(row, variable)]
            keys.append("variables")
    keys += [key for key, ids in _STATEMENTS.items() if row.id in ids.split()]
    if not keys:
        return []
    plan_table, _, _ = keys[0].partition(".")
    return [*map(statement_topic, keys), clause_topic(_CLAUSE_OF_PLAN_TABLE.get(plan_table, "7.1"))]


def _concerns(row: ConformanceRow, variable: VariableEvidence) -> bool:
    """Return whether a requirement on variables is about this one."""
    if row.id in _VARIABLES_CONCERNED:
        return _VARIABLES_CONCERNED[row.id](variable)
    return _KIND_OF_CLAUSE[row.clause] in variable.kinds
