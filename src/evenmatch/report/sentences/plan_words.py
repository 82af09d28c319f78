"""The keys and values of a plan in a reader's words.

A *plan key* is a dotted name in the plan's TOML, such as `variables.age.bins`, and its *parts* are the names between
the dots. A *field* is a part that evenmatch names, such as `bins`, and an *entry* is one that the tester names, such as
`age`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report.labels.names import Labels
from evenmatch.report.wording import measure_name, stated, system_name

_CHOICE_WORDS = {
    **{measure: measure_name(measure) for measure in MEASURES},
    "self_report": "self-report",
    "dna": "DNA",
    "id_document": "identity document",
    "cielab_l": "CIELAB L*",
    "ita": "individual typology angle",
    "pairwise_holm": "pairwise tests with Holm’s adjustment",
    "any_group": "the test of all groups",
    "subject": "subject-aware",
    "korn_graubard": "Korn-Graubard",
}
"""The words for the fixed choices whose own name would not be clear."""

_FIELDS_WITH_CHOICES = ("kind", "kinds", "method", "scale", "measure", "measures", "tests", "zero_rule", "interval")
_FIELDS_THAT_NAME_METRICS = (
    "metric",
    "metrics",
    "primary_error",
    "trials_per_subject",
    "subject_share",
    "sd",
    "detectable_effect",
)

_NOUNS = {
    "accuracy": "the threshold-free figures",
    "adjust": "the request for adjusted gaps",
    "advice": "the request for threshold advice",
    "approved": "the date of approval",
    "attacks": "the table of attacks",
    "bins": "the list of cut points",
    "by_group": "the rule for thresholds by group",
    "candidates": "the table of candidates",
    "comparisons": "the table of comparisons",
    "component": "the component under test",
    "confidence": "the confidence level",
    "consequences": "the statement of consequences",
    "control_strategy": "the control strategy",
    "controls": "the statement of controls",
    "deployment": "the projection to a deployment",
    "detectable_effect": "the detectable effect",
    "differences_from_operation": "the statement of differences from operation",
    "discard": "the request for discard curves",
    "each": "the condition",
    "embeddings": "the set of embeddings",
    "evaluation": "the kind of evaluation",
    "exception_procedures": "the statement of exception procedures",
    "factors": "the statement of factors",
    "fmr": "the limit on the FMR",
    "fpir": "the limit on the FPIR",
    "grouping_rationale": "the reason for the groups",
    "groups": "the list of groups",
    "identification": "the set of searches",
    "identity_ground_truth": "the statement of ground truth",
    "impostors": "the table of impostors",
    "inferential_errors": "the statement of what could mislead",
    "interval": "the kind of interval",
    "map": "the group",
    "mated_cohorts": "the statement of mated cohorts",
    "max_attempts": "the number of attempts allowed",
    "measures": "the list of measures",
    "method_statement": "the description of the method",
    "metrics": "the list of metrics",
    "min_subjects": "the least size of a compared group",
    "missing": "the list of values that mean “unknown”",
    "monitor": "the monitoring over time",
    "non_mated_cohorts": "the statement of non-mated cohorts",
    "objectives": "the statement of objectives",
    "options_presented": "the list of choices offered",
    "partners": "the number of non-mated partners",
    "path": "the file",
    "power": "the power",
    "primary_error": "the primary error",
    "proportions": "the share",
    "quantiles": "the number of groups",
    "representativeness": "the statement of representativeness",
    "samples": "the sample table",
    "sd": "the standard deviation",
    "searches": "the table of searches",
    "seed": "the seed",
    "shares": "the share of users",
    "skip": "the list of parts left out",
    "subgroups": "the search for subgroups",
    "subject_share": "the person’s share of the variance",
    "subjects": "the subject table",
    "subjects_per_group": "the target size of a group",
    "target_fmr": "the target FMR",
    "target_fpir": "the target FPIR",
    "target_subjects": "the target size",
    "tests": "the list of tests",
    "transactions": "the log of transactions",
    "trials_per_subject": "the number of trials to a person",
    "use_case": "the use case",
    "validity": "the statement of validity",
    "values": "the value",
    "versus": "the group compared with",
    "versus_system": "the system compared with",
    "zero_rule": "the rule for zero rates",
}
"""What a sentence calls each field whose own name would not do."""
_PLAIN_NOUNS = {
    "analysis",
    "application",
    "baseline",
    "budget",
    "column",
    "data",
    "description",
    "design",
    "difference",
    "direction",
    "gallery",
    "kind",
    "laboratory",
    "level",
    "measure",
    "method",
    "metric",
    "origin",
    "period",
    "rank",
    "ratio",
    "rationale",
    "sample_size",
    "sampling",
    "scale",
    "scope",
    "source",
    "statement",
    "system",
    "threshold",
    "title",
    "unit",
    "value",
    "variable",
    "vendor",
}
"""The fields whose own name reads as a noun. A field in neither list is called a setting."""
_TABLES_LEFT_UNNAMED = ("analysis", "application", "data", "design", "sample_size", "sampling")
"""A field of these tables that is in `_NOUNS` is clear without its table's name."""
_FIELDS_BY_METRIC = ("consequences", "trials_per_subject", "subject_share", "sd", "detectable_effect")
_FIELDS_BY_NAME = ("map", "values", "target_subjects", "shares", "proportions", "inferential_errors")
_TABLES_BY_METRIC = {
    "benchmarks": "the benchmark for the {}",
    "effect": "the gap that matters in the {}",
    "expected": "the expected {}",
}
_TABLES_BY_NAME = {"conditions": "the condition", "intersections": "the intersection", "variables": "the variable"}


# Values


def in_words(field: str, value: Any) -> str:
    """Return a value of any type as one line of text. The field's name says how to read a string or a number."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return cut_point(value) if field == "bins" else stated(value)
    if isinstance(value, Mapping):
        return "; ".join(f"{in_words(field, key)}: {in_words(field, item)}" for key, item in value.items())
    if isinstance(value, tuple | list):
        return ", ".join(in_words(field, item) for item in value) or "none"
    if field in _FIELDS_THAT_NAME_METRICS:
        return metric_entry(value).short
    if field in _FIELDS_WITH_CHOICES:
        return _CHOICE_WORDS.get(value, value.replace("_", " "))
    return str(value).strip()


def cut_point(value: float) -> str:
    """Return the edge of a bin without a thousands separator, since it may be a year and stands in a list."""
    return stated(value).replace(",", "")


# Keys


def key_words(parts: Sequence[str], labels: Labels) -> str:
    """Name what a plan key sets, such as "the list of cut points of the variable “age”"."""
    owner = _entry_words(parts[0], parts[1], labels) if len(parts) > 1 else None
    if owner is not None:
        return owner if (parts[0], parts[-1]) == ("benchmarks", "value") else field_words(parts[2:], owner)
    if len(parts) > 1 and parts[0] in _TABLES_LEFT_UNNAMED and parts[1] in _NOUNS:
        return field_words(parts[1:], "")
    return field_words(parts, "")


def field_words(fields: Sequence[str], owner: str) -> str:
    """Name the setting that these parts of a key lead to within an `owner`, which is "" for the plan itself."""
    words = owner
    for position, field in enumerate(fields):
        before = fields[position - 1] if position else ""
        if before in _FIELDS_BY_METRIC:
            return f"{words} for the {metric_entry(field).name}"
        if before in _FIELDS_BY_NAME or (fields[0], before) == ("deployment", "gallery"):
            return f"{words} for “{'.'.join(fields[position:])}”"
        if (before, field) != ("threshold", "value"):
            words = f"{_noun(field)} of {words}" if words else _noun(field)
    return words


def _noun(field: str) -> str:
    """Return what a sentence calls a field."""
    if field in _NOUNS:
        return _NOUNS[field]
    name = field.replace("_", " ")
    return f"the {name}" if field in _PLAIN_NOUNS else f"the setting “{name}”"


def _entry_words(table: str, name: str, labels: Labels) -> str | None:
    """Name an entry of a top-level table, such as one system. Return None if the table has fields and no entries."""
    if table == "systems":
        return system_name(labels.system(name))
    if table in _TABLES_BY_NAME:
        return f"{_TABLES_BY_NAME[table]} “{labels.variable(name)}”"
    if table in _TABLES_BY_METRIC:
        return _TABLES_BY_METRIC[table].format(metric_entry(name).name)
    singular = {"criteria": "criterion", "hypotheses": "hypothesis", "regressions": "regression"}.get(table)
    return f"{singular} {name}" if singular else None
