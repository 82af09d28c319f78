"""Each requirement is shown to hold, and then to turn unmet for one change to the plan or to the result."""
# ruff: noqa: E501

import csv
import re

import pytest

from evenmatch.conformance.table import REQUIREMENTS
from evenmatch.result.comparison import AggregateRow
from evenmatch.result.rates import ZeroRuleRow
from tests.conformance.helpers import DROP, SAID, added, altered, confounded, gaps, rejudged, row_of, without

EXPLAINED = {"deviation_reason": SAID, "inferential_errors": SAID}
SEX = {"system": "one", "variable": "sex", "metric": "fnmr"}
MERGED = added("aggregates", AggregateRow(system="one", variable="sex", measure="fdr", weight=0.5, estimate=0.9))
NO_GALLERY = without("gallery", variable=None)
LOST_GROUP = without("gallery", variable="sex", group="F")
WEAK = altered("detectable", {"power": 0.5}, **SEX)
NO_BOOTSTRAP = altered("differentials", {"trial_lower": None}, measure="max_over_geomean")
NO_COUNTS = without("rates", **SEX, group="F")
NO_INTERVAL = altered("differentials", {"lower": None, "upper": None}, **SEX)
BUDGET = {"analysis.metrics": ["fnmr"], "sample_size.budget": 720}
HISTORICAL = {"data.origin": "historical", "design.controls": DROP, "data.inferential_errors": {"5.1": SAID}}
ZERO = (
    altered("rates", {"estimate": 0.0, "errors": 0}, **SEX, group="M"),
    added("zero_rules", ZeroRuleRow(**SEX, rule="one_over_trials", estimate=9.0, note="")),
)


def of(variable, **fields):
    return {f"variables.{variable}.{field}": value for field, value in fields.items()}


def drop(*keys):
    return dict.fromkeys(keys, DROP)


# By id: what breaks the requirement, and then what it needs in order to apply at all.
CASES = {
    "5.1-a": [{"approved": "2025-03-04"}],
    "5.1-b": [{"objectives": "TBD"}],
    "5.1-c": [of("glasses", options_presented=DROP)],
    "5.1-d": [{"analysis.metrics": ["fnmr", "exception:lost"]}],
    "5.1-e": [drop("analysis.measures")],
    "5.1-f": [drop("effect.fpir")],
    "5.1-g": [{"data.description": " "}],
    "5.1-h": [of("age", method=DROP)],
    "5.1-i": [drop("design.factors"), {"design.factors": "None"}],
    "5.1-j": [{"design.controls": "None"}],
    "5.1-k": [drop("sample_size.subjects_per_group")],
    "5.1-l": [drop("design.non_mated_cohorts")],
    "5.1-m": [drop("analysis.power")],
    "5.1-n": [drop("analysis.description")],
    "5.1-o": [drop("expected.fmr")],
    "5.1-p": [without("regression_coefficients"), {"analysis.tests": ["regression"]}],
    "5.1-q": [drop("design.validity")],
    "5.1-r": [drop("application.differences_from_operation")],
    "5.1-s": [{"criteria.0.metric": "exception:lost"}],
    "5.2.1-a": [of("glasses", kind=DROP)],
    "5.2.1-b": [of("ethnicity", groups=["A", "B"])],
    "5.2.1-c": [without("population")],
    "5.2.1-d": [of("sex", collected_with_samples=False)],
    "5.2.1-e": [drop("data.identity_ground_truth")],
    "5.2.1-f": [of("glasses", method="classifier")],
    "5.2.1-g": [of("glasses", method_statement="TODO"), of("glasses", method="classifier")],
    "5.2.1-h": [of("glasses", capture_correlation=""), of("glasses", method="classifier", capture_correlation=SAID)],
    "5.2.1-i": [of("glasses", capture_correlation="?"), of("glasses", method="classifier", capture_correlation=SAID)],
    "5.2.1-j": [of("age", resolution=DROP)],
    "5.2.2.1-a": [of("sex", options_presented=DROP)],
    "5.2.2.1-b": [of("sex", method="id_document"), of("sex", method="dna")],
    "5.2.2.1-c": [of("sex", method_statement=DROP)],
    "5.2.2.2-a": [of("gender", method="id_document")],
    "5.2.2.2-b": [of("gender", options_presented=["man", "other"])],
    "5.2.2.2-c": [of("gender", method="tester_assigned")],
    "5.2.2.2-d": [of("gender", inferential_errors="TODO"), of("gender", method="id_document", **EXPLAINED)],
    "5.2.2.3-a": [of("ethnicity", method_statement=DROP)],
    "5.2.2.3-b": [of("ethnicity", options_presented=DROP)],
    "5.2.2.3-c": [of("ethnicity", method="id_document")],
    "5.2.2.3-d": [of("ethnicity", method="document"), {"evaluation": "operational", **of("ethnicity", method="id_document")}],
    "5.2.2.3-e": [of("ethnicity", multi_select=DROP)],
    "5.2.2.3-f": [of("ethnicity", options_presented=DROP)],
    "5.2.2.3-g": [of("ethnicity", method="tester_assigned")],
    "5.2.2.3-h": [of("ethnicity", deviation_reason=""), of("ethnicity", voluntary=False, **EXPLAINED)],
    "5.2.2.3-i": [of("ethnicity", derived_from="surname")],
    "5.2.2.4-a": [of("birthplace", voluntary=DROP)],
    "5.2.2.4-b": [of("birthplace", method_statement=DROP)],
    "5.2.2.4-c": [of("birthplace", options_presented=["FR", "TODO"])],
    "5.2.2.4-d": [of("birthplace", grouping_rationale=DROP)],
    "5.2.2.4-e": [of("ethnicity", column="Birthplace")],
    "5.2.2.5-a": [of("residence", method="imputed"), of("residence", method="document")],
    "5.2.2.5-b": [of("residence", grouping_rationale=DROP)],
    "5.2.2.5-c": [of("birthplace", derived_from="residence")],
    "5.2.2.6-a": [of("native_language", method_statement=DROP)],
    "5.2.2.6-b": [of("native_language", options_presented=DROP)],
    "5.2.3.1-a": [of("age", method="id_document")],
    "5.2.3.2-a": [of("weight", unit=DROP)],
    "5.2.3.2-b": [of("weight", method="imputed")],
    "5.2.3.3-a": [of("height", method="id_document")],
    "5.2.3.3-b": [of("height", method="tester_assigned")],
    "5.2.3.4-a": [of("skin_lightness", bins=[128])],
    "5.2.3.4-b": [of("skin_lightness", instrument=DROP)],
    "5.2.3.4-c": [of("skin_lightness", calibrated_in_environment=False), of("skin_lightness", method="photographic", calibrated_in_environment=True)],
    "5.2.3.4-d": [of("skin_lightness", deviation_reason=""), of("skin_lightness", scale="monk", **EXPLAINED)],
    "5.2.3.4-e": [of("skin_lightness", inferential_errors=""), of("skin_lightness", scale="monk", **EXPLAINED)],
    "5.2.4-a": [of("glasses", method_statement=DROP)],
    "5.2.4-b": [{"intersections.0.method_statement": ""}, {"intersections.0.method_statement": SAID, **of("sex", method_statement=DROP)}],
    "6.1-a": [without("population", system="many", role="probe")],
    "6.1-b": [LOST_GROUP],
    "6.2.2-a": [altered("cross_group", {"trials": 1}, probe_group="F", reference_group="F")],
    "6.2.3-a": [altered("gallery", {"group": "(missing)"}, variable="sex")],
    "6.2.3-b": [NO_GALLERY],
    "6.2.3-c": [LOST_GROUP],
    "6.2.3-d": [drop("gallery.design")],
    "6.3-a": [altered("rates", {"estimate": 0.9}, **SEX, group="M")],
    "6.3-b": [{"threshold.operational": False}],
    "6.4.1-a": [without("differentials", **SEX, measure="ratio")],
    "6.4.1-b": [MERGED],
    "6.4.2-a": [{"analysis.measures": ["difference"]}, altered("rates", {"estimate": 0.001}, metric="fmr", group="M")],
    "6.4.2-b": [altered("differentials", {"estimate": 0.0}, **SEX, measure="difference")],
    "6.4.3-a": [NO_INTERVAL],
    "6.4.3-b": [altered("differentials", {"magnitude": 0.33}, **SEX, measure="ratio")],
    "6.5.1-a": [without("differentials", variable="ethnicity", measure="gini")],
    "6.5.1-b": [NO_BOOTSTRAP],
    "6.5.1-c": [MERGED],
    "6.5.2-a": [NO_BOOTSTRAP, WEAK],
    "6.5.2-b": [NO_BOOTSTRAP],
    "6.5.2-c": [NO_COUNTS],
    "6.5.2-d": [without("zero_rules"), *ZERO],
    "6.5.2-e": [altered("differentials", {"estimate": 1.0}, **SEX, measure="max_over_geomean")],
    "6.5.3-a": [altered("differentials", {"estimate": 0.0}, **SEX, measure="gini")],
    "6.6-a": [without("rates", metric="fpir")],
    "6.6-b": [LOST_GROUP],
    "6.6-c": [without("differentials", metric="fnir")],
    "6.6-d": [without("thresholds", system="many")],
    "6.7-a": [without("rates", metric="fter")],
    "6.7-b": [without("differentials", metric="enrol_duration", measure="ratio")],
    "6.8-a": [of("age", inferential_errors=DROP)],
    "6.8-b": [without("regression_models")],
    "6.9-a": [without("differentials", measure="mean_difference")],
    "6.9-b": [without("differentials", measure="emd")],
    "6.10.1-a": [altered("rates", {"subjects": 99}, **SEX, group="F"), {"analysis.metrics": ["fnmr"]}],
    "6.10.1-b": [NO_BOOTSTRAP],
    "6.10.2-a": [{"sampling.same_capture": False}],
    "6.10.2-b": [drop("sampling.representativeness")],
    "6.10.2-c": [drop("sampling.representativeness")],
    "6.10.2-d": [confounded("site")],
    "6.10.2-e": [confounded("sex_method")],
    "6.10.2-f": [confounded("form_version")],
    "6.10.2-g": [confounded("age", between_variables=True)],
    "6.10.3-a": [of("sex", target_subjects={"F": 361})],
    "6.10.3-b": [drop("expected.fnmr")],
    "6.10.3-c": [drop("approved")],
    "6.10.3-d": [drop("sample_size.rationale")],
    "6.10.3-e": [{"effect.fnmr.ratio": 1.2}],
    "6.10.3-f": [WEAK],
    "6.10.3-g": [drop("expected.fnmr"), BUDGET],
    "6.10.3-h": [{"sample_size.detectable_effect.fnmr": 1.3}, BUDGET | {"sample_size.detectable_effect.fnmr": 2.2}],
    "6.10.3-i": [without("detectable", variable="sex+ethnicity")],
    "6.10.3-j": [altered("detectable", {"withheld": True}, **SEX)],
    "7.1-a": [drop("objectives")],
    "7.1-b": [drop("deviations")],
    "7.2-a": [drop("application.use_case")],
    "7.2-b": [drop("application.component")],
    "7.2-c": [without("differentials")],
    "7.2-d": [{"application.consequences.fter": "TODO"}],
    "7.3-a": [without("population", system=None, variable=None)],
    "7.3-b": [without("population", system="varying", role="probe")],
    "7.3-c": [without("population", system="one", role="reference")],
    "7.3-d": [without("population", role="gallery")],
    "7.3-e": [without("groups", variable="age")],
    "7.3-f": [without("population", system=None, variable="age")],
    "7.3-g": [of("age", grouping_rationale=DROP)],
    "7.3-h": [of("glasses", method=DROP)],
    "7.3-i": [drop("data.demographic_changes")],
    "7.3-j": [drop("gallery.rationale")],
    "7.4.1-a": [drop("data.origin"), HISTORICAL],
    "7.4.1-b": [{"data.inferential_errors": {"5.1-k": SAID}}, HISTORICAL],
    "7.4.2-a": [altered("differentials", {"versus": None}, **SEX, measure="ratio")],
    "7.4.2-b": [NO_COUNTS],
    "7.4.2-c": [{"deviations": []}, of("sex", target_subjects=400), {"deviations": [{"field": "sample_size", "reason": SAID}]}],
    "7.4.2-d": [without("detectable", **SEX)],
    "7.4.2-e": [without("thresholds", system="one")],
    "7.4.2-f": [drop("systems.varying.threshold.rationale")],
    "7.4.2-g": [NO_GALLERY],
    "7.4.2-h": [without("rates", **SEX)],
    "7.4.2-i": [without("differentials", **SEX)],
    "7.4.2-j": [drop("analysis.zero_rule_rationale"), *ZERO],
    "7.4.2-k": [NO_INTERVAL],
    "7.4.2-l": [NO_INTERVAL],
    "7.4.2-m": [altered("differentials", {"operational": None}, metric="fnmr")],
    "7.4.2-n": [{"hypotheses": [{"id": "H", "statement": SAID}]}, {"hypotheses": [{"id": "H", "statement": SAID, "outcome": "refuted"}]}],
    "7.4.3-a": [drop("threshold.rationale")],
    "7.4.3-b": [{"benchmarks.0.source": "TBD"}],
    "7.4.3-c": [without("differentials", measure="ratio_to_benchmark")],
    "7.4.4-a": [without("thresholds", system="one")],
    "7.4.4-b": [without("sweep_differentials")],
    "7.4.5-a": [drop("systems.varying.threshold.group_method")],
    "7.4.5-b": [without("thresholds", system_group="F")],
    "7.4.5-c": [without("rates", system="varying", metric="fmr")],
    "7.4.5-d": [without("differentials", system="varying", metric="fnmr")],
    "7.4.5-e": [without("label_agreement")],
    "7.4.5-f": [without("differentials", system="varying", variable="sex", metric="fmr")],
    "7.4.5-g": [without("notes", level="notice")],
    "7.4.5-h": [{"systems.varying.threshold.by_group.column": "Sex"}],
    "7.5-a": [without("differentials", measure="emd")],
    "7.5-b": [without("differentials", measure="ks")],
    "7.6-a": [drop("application.exception_procedures")],
    "7.6-b": [without("rates", metric="exception:assisted")],
}  # fmt: skip


def under(results, steps):
    changes = {key: value for step in steps if isinstance(step, dict) for key, value in step.items()}
    return rejudged(results, changes, *(step for step in steps if callable(step)))


@pytest.mark.parametrize("id", REQUIREMENTS)
def test_requirement_can_fail(full, id):
    fault, *context = CASES[id]
    before, after = row_of(under(full, context) if context else full, id), row_of(under(full, [*context, fault]), id)
    assert before.status in ("met", "declared"), before.detail
    # The merged measures carry their own notice, so they are always disclosed.
    assert after.status == ("deviation" if fault is MERGED else "unmet"), after.detail
    assert before.field is None
    assert {re.split(r"[.,]", key)[0] for key in after.field.split(", ")} <= set(type(full.plan).model_fields)


def test_the_full_plan_leaves_no_shall_open(full):
    assert gaps(full) == {}


def test_ids_and_levels_are_those_of_the_list_of_requirements(shared_data):
    with (shared_data.parent / "requirements.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["clause"] != "deck"]
    assert [(row["id"], row["clause"], row["level"]) for row in rows] == [
        (entry.id, entry.clause, entry.level) for entry in REQUIREMENTS.values()
    ]
