"""A rule holds whatever the plan calls things, and only where the plan or the data truly break it."""

import polars as pl
import pytest

import evenmatch
from evenmatch.result.decide import RepresentationRow
from evenmatch.result.explain import AdjustedRateRow
from evenmatch.result.study import NoteRow
from tests.conformance.helpers import DROP, SAID, added, altered, changed, confounded, gaps, rejudged, row_of

TOLD = {"method": "self_report", "method_statement": SAID}
PLAN = {
    "format": 1, "approved": "2025-02-03", "subjects": {"path": "subjects.csv"}, "threshold": {"value": 0.5},
    "variables": {"sex": TOLD}, "systems": {"a": {"comparisons": {"path": "scores.csv"}}},
    "sampling": {"control_strategy": "balanced"}, "effect": {"fnmr": {"ratio": 2}}, "expected": {"fnmr": 0.1},
    "analysis": {"metrics": ["fnmr"], "skip": ["scores", "sweep", "robustness"]},
}  # fmt: skip


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Sixty women, then sixty men. Each has ten mated trials, and every `period`-th of all these is an error."""
    monkeypatch.chdir(tmp_path)

    def results_of(changes=None, period=10, untested=(), **columns):
        ids = [f"p{number}" for number in range(120)]
        people = pl.DataFrame({"subject": ids, "sex": ["F"] * 60 + ["M"] * 60, **columns})
        extra = (pl.DataFrame({"subject": f"u{sex}", "sex": sex}) for sex in untested)
        pl.concat([people, *extra], how="diagonal").write_csv("subjects.csv")
        mated = [(ids[trial // 10], ids[trial // 10], float(trial % period > 0)) for trial in range(1200)]
        others = [(ids[number], ids[number - 1], float(number % 20 == 5)) for number in range(120)]
        pl.DataFrame(mated + others, ["probe_subject", "reference_subject", "score"], orient="row").write_csv(
            "scores.csv"
        )
        return evenmatch.evaluate(changed(PLAN, changes or {}))._results

    return results_of


def statuses(results, *ids):
    return [row_of(results, id).status for id in ids]


@pytest.mark.parametrize(
    "variable",
    [
        {"sex": {"kind": "other"}},
        {"sex": {"kind": "gender"}},
        {"Sex group": {"column": "sex"}},
        {"cohort": {"column": "sex", "kind": "other"}},
    ],
)
def test_no_label_switches_off_the_rules_of_sex(study, variable):
    variables = {name: spec | {"method": "tester_assigned"} for name, spec in variable.items()}
    assert statuses(study({"variables": variables}), "5.2.2.1-b") == ["unmet"]


def test_groups_of_sex_under_another_name_are_questioned(study):
    results = study({"variables": {"g": {"kind": "other"}}}, g=["female", "male"] * 60)
    assert "sex or gender" in gaps(results)["5.2.1-a"]


def test_the_age_of_something_else_is_not_age(study):
    results = study({"variables": {"template_age": {"kind": "other"}}}, template_age=["fresh", "stale"] * 60)
    assert statuses(results, "5.2.3.1-a", "6.8-a") == ["not_applicable"] * 2


@pytest.mark.parametrize(("name", "bands"), [("age", ["young", "old"]), ("bmi", ["18-24", "25+"])])
def test_bands_that_come_with_the_data_need_their_reasons(study, name, bands):
    assert statuses(study({f"variables.{name}": TOLD}, **{name: bands * 60}), "6.8-a") == ["unmet"]


@pytest.mark.parametrize(("recorded", "status"), [("classifier", "unmet"), ("Self-reported", "declared")])
def test_the_subject_table_can_contradict_a_method_and_nothing_proves_one(study, recorded, status):
    results = study(sex_method=["self_report"] * 110 + [recorded] * 10)
    assert statuses(results, "5.1-h", "5.2.1-f", "5.2.2.1-b") == [status] * 3


@pytest.mark.parametrize(("unknown", "status"), [(12, "met"), (13, "unmet")])
def test_a_tenth_of_people_at_most_may_lack_a_value(study, unknown, status):
    assert statuses(study(sex=[None] * unknown + (["F", "M"] * 60)[unknown:]), "5.2.1-c") == [status]


def test_a_gallery_that_is_mostly_unlabelled_has_no_known_make_up(full):
    clauses = ("6.1-b", "6.2.3-a", "6.2.3-c", "6.6-b", "7.3-d", "7.4.2-g")
    unlabelled = altered("gallery", {"group": "(missing)"}, variable="sex", group="F")
    results = rejudged(full, {}, unlabelled)
    assert set(statuses(results, *clauses)) == {"unmet"}
    assert "(50%)" in row_of(results, "6.2.3-c").detail
    owned = rejudged(full, {"deviations": [{"field": "6.2.3-a", "reason": SAID}]}, unlabelled)
    assert set(statuses(owned, *clauses)) == {"deviation"}


def test_a_metric_outside_the_plan_is_named_as_not_covered(study):
    results = study()
    assert (results.is_exploratory("fmr"), results.is_exploratory("fnmr")) == (True, False)
    assert all("exploratory: FMR" in row_of(results, id).detail for id in ("6.10.3-f", "6.10.3-j", "7.2-d"))


def test_a_hypothesis_brings_its_metric_into_the_plan(study):
    hypothesis = {"id": "H", "statement": SAID, "metric": "fmr", "variable": "sex", "expect": "different"}
    assert statuses(study({"hypotheses": [hypothesis]}), "5.1-f", "6.10.3-j") == ["unmet"] * 2


def test_size_is_judged_at_the_observed_rate(study):
    assert statuses(study(), "6.10.3-j") == ["met"]
    assert "observed" in gaps(study(period=200))["6.10.3-j"]


def test_the_bootstrap_stands_in_for_size_under_max_over_geomean(study):
    results = study({"analysis.measures": ["max_over_geomean"]}, period=200)
    assert statuses(results, "6.5.2-a", "6.10.3-j") == ["met", "unmet"]


def test_a_measure_outside_the_standard_is_not_enough(study):
    assert statuses(study({"analysis.measures": ["max_over_min"]}), "5.1-e") == ["unmet"]


@pytest.mark.parametrize(
    ("planned", "verdicts"), [({}, {"pass"}), ({"groups": ["F", "M", "X"]}, {"pass", "inconclusive"})]
)
def test_a_person_without_trials_holds_nothing_back_unless_the_plan_names_the_group(study, planned, verdicts):
    results = study({"variables.sex": planned, "criteria": [{"metric": "fnmr", "limit": 0.5}]}, untested=["X"])
    assert {row.verdict for row in results.criteria} == verdicts
    assert {row.reason for row in results.criteria if row.verdict != "pass"} <= {"no_trials"}
    assert any(row.group == "X" or "'X'" in (row.note or "") for row in results.criteria)
    assert statuses(results, "6.10.3-j") == ["unmet" if planned else "met"]


def test_variables_that_go_together_are_not_balanced(study):
    age = [20] * 55 + [70] * 60 + [20] * 5
    assert "'age' goes with 'sex'" in gaps(study({"variables.age": {"bins": [50]}}, age=age))["6.10.2-g"]
    assert "6.10.2-g" not in gaps(study({"variables.gender": {}}, gender=["woman"] * 60 + ["man"] * 60))


@pytest.mark.parametrize(
    ("strategy", "adjusted", "status"),
    [
        ("fixed", None, "unmet"),
        ("population", None, "declared"),
        ("balanced", {}, "declared"),
        ("balanced", {"planned": False}, "unmet"),
        ("balanced", {"estimate": None}, "unmet"),
        ("balanced", {"by": "page"}, "unmet"),
    ],
)
def test_a_planned_adjustment_controls_another_variable(full, strategy, adjusted, status):
    where = {"system": "one", "variable": "sex", "group": "F", "metric": "fnmr", "by": "site+age"}
    rate = AdjustedRateRow(**where, estimate=0.1, lower=0, upper=1, share_kept=1)
    edits = [] if adjusted is None else [added("adjusted_rates", rate.model_copy(update=adjusted))]
    results = rejudged(full, {"sampling.control_strategy": strategy}, confounded("age", between_variables=True), *edits)
    assert statuses(results, "6.10.2-g", "6.10.2-d") == [status, "declared"]


@pytest.mark.parametrize(
    ("strategy", "subjects", "status"),
    [("population", 360, "unmet"), ("balanced", 360, "declared"), ("balanced", 0, "unmet")],
)
def test_a_deployment_tests_the_mix_of_the_sample(full, strategy, subjects, status):
    row = RepresentationRow(
        system="one", variable="sex", group="F", subjects=subjects, sample_share=0.5, stated_share=0.9, departs=True
    )
    found = row_of(rejudged(full, {"sampling.control_strategy": strategy}, added("representation", row)), "6.10.2-c")
    assert (found.status, "'F'" in found.detail) == (status, True)


def test_thresholds_that_the_plan_does_not_declare_bring_in_their_clause(full):
    hidden = added("notes", NoteRow(system="one", text="", code="hidden_thresholds"))
    results = rejudged(full, {"systems.varying.threshold": DROP}, hidden)
    assert {"6.3-b", "7.4.2-e", *(f"7.4.5-{letter}" for letter in "abcdefgh")} <= set(gaps(results))


def test_a_late_registration_stands_beside_the_typed_date(full):
    detail = row_of(rejudged(full, {"data.started": "2025-02-05"}, registered={}), "5.1-a").detail
    assert all(day in detail for day in ("2025-02-03", "2025-02-05", "2025-02-10"))


@pytest.mark.parametrize("text", ["n/a", "N.A.", "None known.", "not applicable", "-"])
def test_saying_nothing_discloses_nothing(full, text):
    historical = {"data.origin": "historical", "data.inferential_errors": {"5.1": text}}
    results = rejudged(
        full, {"design.controls": DROP, "deviations": [{"field": "5.1-j", "reason": text}], **historical}
    )
    assert statuses(results, "5.1-j", "7.4.1-b") == ["unmet"] * 2
    breach = {"method": "classifier", "deviation_reason": SAID, "inferential_errors": text}
    assert statuses(rejudged(full, {"variables.sex": breach}), "5.2.2.1-b") == ["unmet"]
