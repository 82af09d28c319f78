"""Every requirement of clauses 5 to 7 of ISO/IEC 19795-10.

Each entry of the table gives, in this order:

1. how binding the requirement is: `shall`, `should` or `may`;
2. its id, which is its clause and a letter;
3. its gist, in our words;
4. its check, or a `Rollup` of other requirements;
5. any preconditions without which it does not apply.

A *check* is a function that takes a result with its test plan (an `Evidence`) and returns a status such as `met` or
`unmet`, with an explanation (an `Assessment`). Some are built by helpers:

- `plan_states(key)` checks that the plan has a real statement under that key.
- `each_variable(rule, kind, where=...)` applies a rule to every demographic variable, or to those of one kind.
- `measures.computed(measures, metrics)` checks that groups were compared by those measures in those metrics.
- `all_of(...)` gives the worst outcome of several checks.
- `of_planned_metrics(check)` adds a sentence that names the metrics which the plan did not choose, and which the check
  therefore does not cover. `of_measured_metrics` also requires data for every metric that the plan chose.
"""

from dataclasses import dataclass

from evenmatch.catalogue.metrics import metric_keys
from evenmatch.conformance import preconditions as when
from evenmatch.conformance.checks import (
    demographics,
    differentials,
    gallery,
    measures,
    planning,
    reporting,
    sample_size,
    sampling,
    thresholds,
)
from evenmatch.conformance.checks.common import Check, all_of, of_measured_metrics, of_planned_metrics, plan_states
from evenmatch.conformance.checks.demographics import each_variable
from evenmatch.conformance.planned import DECISION_RATES, SEARCH_RATES, STANDARD_SUMMARIES, measures_of_clause
from evenmatch.conformance.preconditions import Precondition
from evenmatch.conformance.variables import ASSIGNING_METHODS, METHODS_FROM_SAMPLE
from evenmatch.result.verdicts import RequirementLevel


@dataclass(frozen=True)
class Rollup:
    """A stand-in for a check, which gives the worst status among the requirements `ids` and any `own_check`."""

    ids: tuple[str, ...]
    own_check: Check | None = None


@dataclass(frozen=True)
class Requirement:
    """One thing that the standard asks of an evaluation or of its report."""

    id: str
    level: RequirementLevel
    text: str
    check: Check | Rollup
    preconditions: tuple[Precondition, ...] = ()

    @property
    def clause(self) -> str:
        """The clause of the standard, such as "5.1" for the id "5.1-a"."""
        return self.id.partition("-")[0]


def shall(id: str, text: str, check: Check | Rollup, *preconditions: Precondition) -> Requirement:
    """Return a requirement that an evaluation must meet in order to conform."""
    return Requirement(id, "shall", text, check, preconditions)


def should(id: str, text: str, check: Check | Rollup, *preconditions: Precondition) -> Requirement:
    """Return something that the standard recommends."""
    return Requirement(id, "should", text, check, preconditions)


def may(id: str, text: str, check: Check | Rollup, *preconditions: Precondition) -> Requirement:
    """Return something that the standard permits."""
    return Requirement(id, "may", text, check, preconditions)


DIFFERENCE_AND_RATIO = measures_of_clause("6.4")
MEAN_DIFFERENCE_AND_EMD = measures_of_clause("6.9")
MEASURES_OF_RATES = (*DIFFERENCE_AND_RATIO, *STANDARD_SUMMARIES)

# The ids of the requirements that others roll up.
_RULES_OF_SAMPLING = tuple(f"6.10.2-{letter}" for letter in "cdefg")
_DESCRIPTION_OF_PEOPLE = tuple(f"7.3-{letter}" for letter in "efghi")
_REPORT_OF_A_DIFFERENTIAL = tuple(f"7.4.2-{letter}" for letter in "abcdefghijklmn")
_STATEMENTS_ON_VARIABLES = (
    "5.2.1-i",
    "5.2.2.1-c",
    "5.2.2.2-b",
    "5.2.2.2-d",
    "5.2.2.3-a",
    "5.2.2.3-b",
    "5.2.2.3-h",
    "5.2.2.4-b",
    "5.2.2.4-c",
    "5.2.2.4-d",
    "5.2.2.5-b",
    "5.2.2.6-a",
    "5.2.2.6-b",
    "5.2.3.4-d",
    "5.2.4-a",
    "5.2.4-b",
    "6.8-a",
)

_TABLE = (
    # ---- 5.1: the test plan
    shall("5.1-a", "The plan comes before the trials", planning.planned_in_time),
    shall("5.1-b", "The plan sets out its objectives and hypotheses", planning.aims_stated),
    shall("5.1-c", "The plan lists its variables and their groups", planning.groups_planned),
    shall("5.1-d", "The plan chooses its metrics", of_planned_metrics(planning.metrics_chosen)),
    shall("5.1-e", "The plan chooses its differential measures", planning.measures_chosen),
    shall("5.1-f", "Each metric has an effect magnitude", of_planned_metrics(planning.effects_stated)),
    shall("5.1-g", "The plan says what data it needs", plan_states("data.description")),
    shall("5.1-h", "The plan gives each variable's source", each_variable(demographics.method_named_and_described)),
    shall("5.1-i", "The plan sets out the design's factors", plan_states("design.factors", may_say_none=True)),
    shall("5.1-j", "The plan sets out its controls", plan_states("design.controls")),
    shall("5.1-k", "Each group has a target size", planning.targets_stated, when.HAS_VARIABLES),
    shall(
        "5.1-l", "The choice of mated and non-mated cohorts has a reason", planning.cohorts_justified, when.HAS_MATCHING
    ),
    shall("5.1-m", "The plan fixes its confidence and its power", planning.confidence_and_power_stated),
    should("5.1-n", "The plan says what will be analysed, and to what end", plan_states("analysis.description")),
    should(
        "5.1-o",
        "The width of the intervals is known in advance",
        of_planned_metrics(planning.interval_widths_forecast),
        when.HAS_VARIABLES,
    ),
    should("5.1-p", "The plan chooses its tests", planning.tests_chosen),
    should("5.1-q", "Internal validity is weighed against external", plan_states("design.validity")),
    shall(
        "5.1-r",
        "Differences from real use are disclosed",
        plan_states("application.differences_from_operation", may_say_none=True),
    ),
    may(
        "5.1-s",
        "Limits on a differential come from outside the standard",
        planning.criteria_judged,
        when.HAS_CRITERIA,
        when.HAS_DATA,
    ),
    # ---- 5.2: demographic variables
    shall("5.2.1-a", "It is clear which variables are studied", demographics.variables_identified),
    shall("5.2.1-b", "Every value falls in a planned group", each_variable(demographics.values_in_planned_groups)),
    shall(
        "5.2.1-c",
        "A group is a fact about a known person",
        demographics.groups_belong_to_people,
        when.HAS_VARIABLES,
        when.HAS_DATA,
    ),
    should(
        "5.2.1-d", "Demographics and samples are recorded together", each_variable(demographics.collected_with_samples)
    ),
    should(
        "5.2.1-e", "The data are collected for the purpose, with known identities", demographics.collected_for_purpose
    ),
    should(
        "5.2.1-f", "No group is read off the sample", each_variable(demographics.method_is_not(*METHODS_FROM_SAMPLE))
    ),
    should(
        "5.2.1-g",
        "A group that is read off the sample has a described method",
        each_variable(demographics.source_described, where=demographics.is_read_off_sample),
    ),
    should(
        "5.2.1-h",
        "The sway of capture on a group that is read off the sample is considered",
        each_variable(demographics.states("capture_correlation"), where=demographics.is_read_off_sample),
    ),
    shall(
        "5.2.1-i",
        "The sway of capture on a group that is read off the sample is on record, with its effect",
        each_variable(demographics.states("capture_correlation"), where=demographics.is_read_off_sample),
    ),
    should(
        "5.2.1-j",
        "A continuous variable has a unit and a resolution",
        each_variable(demographics.unit_and_resolution_stated, where=demographics.is_banded),
    ),
    should(
        "5.2.2.1-a",
        "The categories of sex are chosen for the study",
        each_variable(demographics.has_planned_groups, "sex"),
    ),
    shall(
        "5.2.2.1-b",
        "Sex is self-reported or found from DNA",
        each_variable(demographics.method_is("self_report", "dna"), "sex"),
    ),
    shall("5.2.2.1-c", "The source of sex is described", each_variable(demographics.source_described, "sex")),
    should("5.2.2.2-a", "Gender is self-reported", each_variable(demographics.method_is("self_report"), "gender")),
    shall(
        "5.2.2.2-b",
        "The options for self-reported gender are on record",
        each_variable(demographics.options_recorded, "gender", where=demographics.is_self_reported),
    ),
    should(
        "5.2.2.2-c",
        "Nobody assigns gender to the subjects",
        each_variable(demographics.method_is_not(*ASSIGNING_METHODS), "gender"),
    ),
    shall(
        "5.2.2.2-d",
        "Gender from another source has a reason and a warning",
        each_variable(demographics.departure_explained, "gender", where=demographics.is_not_only_self_reported),
    ),
    shall(
        "5.2.2.3-a", "The source of ethnicity is described", each_variable(demographics.source_described, "ethnicity")
    ),
    shall(
        "5.2.2.3-b",
        "The options for self-reported ethnicity are on record",
        each_variable(demographics.options_recorded, "ethnicity", where=demographics.is_self_reported),
    ),
    shall(
        "5.2.2.3-c",
        "In a technology or scenario test, people freely give their own ethnicity",
        each_variable(demographics.ethnicity_source_allowed, "ethnicity", where=demographics.outside_operational_test),
    ),
    shall(
        "5.2.2.3-d",
        "In an operational test, ethnicity is freely given or comes from identity data",
        each_variable(demographics.ethnicity_source_allowed, "ethnicity", where=demographics.in_operational_test),
    ),
    should(
        "5.2.2.3-e",
        "A person can give several ethnicities",
        each_variable(demographics.several_choices_allowed, "ethnicity", where=demographics.is_self_reported),
    ),
    should(
        "5.2.2.3-f",
        "The options for ethnicity are part of the plan",
        each_variable(demographics.options_in_plan, "ethnicity", where=demographics.is_self_reported),
    ),
    shall(
        "5.2.2.3-g",
        "Nobody assigns ethnicity to the subjects",
        each_variable(demographics.method_is_not(*ASSIGNING_METHODS), "ethnicity"),
    ),
    shall(
        "5.2.2.3-h",
        "Ethnicity from another source has a reason and a warning",
        each_variable(demographics.departure_explained, "ethnicity", where=demographics.has_other_source_of_ethnicity),
    ),
    shall("5.2.2.3-i", "Nothing serves as a proxy for ethnicity", demographics.no_proxy_for("ethnicity")),
    shall(
        "5.2.2.4-a",
        "Birthplace is freely given or comes from documents",
        each_variable(demographics.volunteered_or("id_document", "document"), "birthplace"),
    ),
    shall(
        "5.2.2.4-b", "The source of birthplace is described", each_variable(demographics.source_described, "birthplace")
    ),
    shall(
        "5.2.2.4-c",
        "The options for self-reported birthplace are on record",
        each_variable(demographics.options_recorded, "birthplace", where=demographics.is_self_reported),
    ),
    shall(
        "5.2.2.4-d",
        "Regions of birth within a country are explained",
        each_variable(demographics.granularity_explained, "birthplace", where=demographics.may_be_finer_than_country),
    ),
    shall(
        "5.2.2.4-e",
        "Birthplace is not passed off as ethnicity",
        demographics.no_proxy_for("ethnicity", source="birthplace"),
    ),
    shall(
        "5.2.2.5-a",
        "Residence is freely given or comes from documents",
        each_variable(demographics.volunteered_or("id_document", "document"), "residence"),
    ),
    shall(
        "5.2.2.5-b",
        "The source and the grouping of residence are described",
        each_variable(demographics.states("method_statement", "grouping_rationale"), "residence"),
    ),
    shall(
        "5.2.2.5-c",
        "Residence is not passed off as ethnicity or birthplace",
        demographics.no_proxy_for("ethnicity", "birthplace", source="residence"),
    ),
    shall(
        "5.2.2.6-a",
        "The source of native language is described",
        each_variable(demographics.source_described, "native_language"),
    ),
    shall(
        "5.2.2.6-b",
        "The options for self-reported language are on record",
        each_variable(demographics.options_recorded, "native_language", where=demographics.is_self_reported),
    ),
    shall(
        "5.2.3.1-a",
        "Age is self-reported, whatever checks it later",
        each_variable(demographics.method_is("self_report"), "age"),
    ),
    shall(
        "5.2.3.2-a",
        "Weight is given by the person or read from scales",
        each_variable(demographics.reported_or_measured_with_unit, "weight"),
    ),
    shall(
        "5.2.3.2-b",
        "Nobody estimates a subject's weight",
        each_variable(demographics.method_is_not(*ASSIGNING_METHODS), "weight"),
    ),
    shall(
        "5.2.3.3-a",
        "Height is given by the person or read from a gauge",
        each_variable(demographics.reported_or_measured_with_unit, "height"),
    ),
    shall(
        "5.2.3.3-b",
        "Nobody estimates a subject's height",
        each_variable(demographics.method_is_not(*ASSIGNING_METHODS), "height"),
    ),
    should(
        "5.2.3.4-a",
        "Skin lightness is a measured L*",
        each_variable(demographics.lightness_is_l_star, "skin_lightness"),
    ),
    should(
        "5.2.3.4-b",
        "A calibrated instrument reads skin lightness",
        each_variable(demographics.lightness_read_by_instrument, "skin_lightness"),
    ),
    shall(
        "5.2.3.4-c",
        "A camera gives skin lightness only if it is calibrated for colour where it is used",
        each_variable(demographics.camera_calibrated, "skin_lightness"),
    ),
    shall(
        "5.2.3.4-d",
        "A scale of lightness other than measured L* has a reason",
        each_variable(
            demographics.states("deviation_reason"), "skin_lightness", where=demographics.is_not_measured_l_star
        ),
    ),
    should(
        "5.2.3.4-e",
        "A scale of lightness other than measured L* carries a warning",
        each_variable(
            demographics.states("inferential_errors"), "skin_lightness", where=demographics.is_not_measured_l_star
        ),
    ),
    shall(
        "5.2.4-a",
        "The source of a variable that the standard does not list is described",
        each_variable(demographics.source_described, where=demographics.is_of_unlisted_kind),
    ),
    shall(
        "5.2.4-b",
        "The source of every intersection is described",
        demographics.intersections_established,
        when.HAS_INTERSECTIONS,
    ),
    # ---- 6.1 to 6.9: trials, thresholds and measures
    shall(
        "6.1-a",
        "The gallery is counted apart from the probes",
        gallery.counted_apart_from_probes,
        when.HAS_SEARCHES,
        when.HAS_DATA,
    ),
    shall(
        "6.1-b", "The gallery's groups are in the report", gallery.counted_by_group, when.HAS_SEARCHES, when.HAS_DATA
    ),
    shall(
        "6.2.2-a",
        "A group's FMR comes from pairs inside that group",
        measures.fmr_within_groups,
        when.HAS_VARIABLES,
        when.HAS_FMR,
        when.HAS_DATA,
    ),
    shall(
        "6.2.3-a",
        "The groups of the gallery's people are known",
        gallery.groups_known,
        when.HAS_SEARCHES,
        when.HAS_DATA,
    ),
    shall("6.2.3-b", "The size of the gallery is known", gallery.size_known, when.HAS_SEARCHES, when.HAS_DATA),
    shall(
        "6.2.3-c",
        "Each group's share of the gallery is known",
        gallery.counted_by_group,
        when.HAS_SEARCHES,
        when.HAS_DATA,
    ),
    may(
        "6.2.3-d",
        "The gallery is like the real one, or is balanced",
        gallery.representative_or_balanced,
        when.HAS_SEARCHES,
    ),
    shall("6.3-a", "Groups are compared by their errors", measures.rates_count_errors, when.HAS_DATA, when.HAS_RATES),
    shall(
        "6.3-b",
        "The threshold is that of real use, or meets a target on everyone together",
        thresholds.well_chosen,
        when.HAS_MATCHING,
    ),
    shall(
        "6.4.1-a",
        "Two groups are compared by difference or by ratio",
        measures.computed(DIFFERENCE_AND_RATIO, DECISION_RATES),
        when.HAS_DATA,
    ),
    shall(
        "6.4.1-b",
        "No figure for two groups mixes false positives with false negatives",
        measures.error_kinds_kept_apart,
        when.HAS_MATCHING,
        when.HAS_VARIABLES,
    ),
    should(
        "6.4.2-a",
        "A difference of false positives is read with their scale in mind",
        measures.differences_read_with_scale,
        when.HAS_DATA,
    ),
    shall(
        "6.4.2-b",
        "Differences are worked out as defined",
        measures.differences_as_defined,
        when.HAS_DATA,
        when.HAS_GROUP_PAIRS,
    ),
    should(
        "6.4.3-a",
        "A ratio is read with its counts in mind",
        of_planned_metrics(measures.ratios_read_with_counts),
        when.HAS_DATA,
        when.rests_on("ratio"),
    ),
    shall(
        "6.4.3-b",
        "Ratios are worked out as defined, the larger rate over the smaller",
        measures.ratios_as_defined,
        when.HAS_DATA,
        when.HAS_GROUP_PAIRS,
    ),
    shall(
        "6.5.1-a",
        "More groups are summed up by max over geomean or by Gini",
        measures.computed(STANDARD_SUMMARIES, DECISION_RATES, least_groups=3),
        when.HAS_DATA,
    ),
    shall(
        "6.5.1-b",
        "Each summary has the interval of 6.10.1",
        measures.standard_interval_given(*STANDARD_SUMMARIES),
        when.HAS_DATA,
        when.HAS_SUMMARIES,
    ),
    shall(
        "6.5.1-c",
        "No summary mixes false positives with false negatives",
        measures.error_kinds_kept_apart,
        when.HAS_MATCHING,
        when.HAS_VARIABLES,
    ),
    shall(
        "6.5.2-a",
        "Max over geomean rests on groups of adequate size",
        of_planned_metrics(sample_size.sized_for_geomean),
        when.HAS_DATA,
        when.rests_on("max_over_geomean"),
    ),
    shall(
        "6.5.2-b",
        "The variance of max over geomean is bootstrapped, in case a group is too small",
        measures.standard_interval_given("max_over_geomean"),
        when.HAS_DATA,
        when.rests_on("max_over_geomean"),
    ),
    shall(
        "6.5.2-c",
        "Max over geomean comes with its groups' sizes",
        measures.group_sizes_given,
        when.HAS_DATA,
        when.rests_on("max_over_geomean"),
    ),
    may(
        "6.5.2-d",
        "A small value takes the place of a zero rate in the geometric mean",
        measures.replaced_zeros_shown,
        when.HAS_DATA,
        when.ZERO_REPLACED,
    ),
    shall(
        "6.5.2-e",
        "Every group has the same weight in the geometric mean",
        measures.max_over_geomean_as_defined,
        when.HAS_DATA,
        when.HAS_SUMMARIES,
    ),
    shall(
        "6.5.3-a",
        "Gini is worked out as defined, corrected for few groups",
        measures.gini_as_defined,
        when.HAS_DATA,
        when.HAS_SUMMARIES,
    ),
    shall("6.6-a", "A 1:N system is measured by FPIR and FNIR", measures.both_search_rates, when.HAS_SEARCHES),
    shall(
        "6.6-b",
        "FPIR and FNIR come with the gallery's counts",
        gallery.counted_by_group,
        when.HAS_SEARCHES,
        when.HAS_DATA,
    ),
    shall(
        "6.6-c",
        "FPIR and FNIR get the same measures as FMR and FNMR",
        measures.computed(MEASURES_OF_RATES, SEARCH_RATES),
        when.HAS_SEARCHES,
        when.HAS_DATA,
    ),
    may(
        "6.6-d",
        "A search is judged at a threshold, a rank or both",
        thresholds.operating_point_given,
        when.HAS_SEARCHES,
        when.HAS_DATA,
    ),
    shall(
        "6.7-a",
        "FtER, FtAR and durations are given by group",
        measures.transactions_by_group,
        when.HAS_LOGS,
        when.HAS_DATA,
    ),
    shall(
        "6.7-b",
        "FtER, FtAR and durations are compared by difference or by ratio",
        measures.computed(DIFFERENCE_AND_RATIO, measures.TRANSACTION_METRICS),
        when.HAS_LOGS,
        when.HAS_DATA,
    ),
    shall(
        "6.8-a",
        "Cut points have a reason and a warning",
        each_variable(demographics.states("grouping_rationale", "inferential_errors"), where=demographics.is_banded),
    ),
    may(
        "6.8-b",
        "Regression models a continuous variable without cutting it",
        measures.regressions_fitted,
        when.HAS_REGRESSIONS,
        when.HAS_DATA,
    ),
    may(
        "6.9-a",
        "Groups' mean scores are compared",
        measures.computed(("mean_difference",), metric_keys("score")),
        when.HAS_SCORES,
        when.HAS_DATA,
    ),
    may(
        "6.9-b",
        "Groups' scores are compared by Earth Mover's Distance",
        measures.computed(("emd",), metric_keys("score")),
        when.HAS_SCORES,
        when.HAS_DATA,
    ),
    # ---- 6.10: uncertainty, sampling and sample size
    should(
        "6.10.1-a",
        "A ratio has 100 or more people on each side",
        of_planned_metrics(sample_size.enough_for_ratios),
        when.HAS_VARIABLES,
        when.rests_on("ratio"),
    ),
    may(
        "6.10.1-b",
        "Uncertainty is propagated or bootstrapped",
        measures.standard_interval_given(*MEASURES_OF_RATES),
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
    ),
    shall("6.10.2-a", "The rules of sampling hold for each group", Rollup(_RULES_OF_SAMPLING), when.HAS_VARIABLES),
    shall(
        "6.10.2-b",
        "The rules of sampling hold for each cell of an intersection",
        Rollup(_RULES_OF_SAMPLING),
        when.HAS_INTERSECTIONS,
    ),
    shall("6.10.2-c", "The subjects are typical of their groups", sampling.sample_representative),
    shall("6.10.2-d", "Capture does not differ by group", sampling.promise_kept("same_capture")),
    shall(
        "6.10.2-e",
        "The way that a variable is established does not differ by group",
        sampling.promise_kept("same_measurement"),
    ),
    shall("6.10.2-f", "The questions do not differ by person", sampling.everyone_asked_alike, when.HAS_SELF_REPORT),
    shall("6.10.2-g", "Other influences on performance are under control", sampling.influences_controlled),
    should(
        "6.10.3-a", "Each group reaches its target size", sample_size.targets_reached, when.HAS_VARIABLES, when.HAS_DATA
    ),
    should(
        "6.10.3-b",
        "A sample is designed around an effect and an expected value",
        of_planned_metrics(sample_size.effect_and_expectation_stated),
        when.IS_SAMPLE,
    ),
    shall(
        "6.10.3-c",
        "The effect magnitude and the expected value are chosen before the data",
        of_planned_metrics(sample_size.effect_and_expectation_chosen_early),
    ),
    shall(
        "6.10.3-d",
        "The effect magnitude and the expected value are in the plan, with reasons",
        of_planned_metrics(all_of(sample_size.effect_and_expectation_stated, plan_states("sample_size.rationale"))),
    ),
    shall(
        "6.10.3-e",
        "The target sizes follow from the effect, the expected value, the confidence and the power",
        of_planned_metrics(sample_size.targets_suffice),
        when.IS_SAMPLE,
        when.HAS_VARIABLES,
    ),
    shall(
        "6.10.3-f",
        "A group that is too small is not compared",
        of_planned_metrics(sample_size.small_groups_withheld),
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
    ),
    should(
        "6.10.3-g",
        "A budget is turned into a detectable effect",
        sample_size.budget_effect_known,
        when.HAS_BUDGET,
        when.HAS_VARIABLES,
    ),
    should(
        "6.10.3-h",
        "The plan owns up to the effect that its budget can detect",
        sample_size.budget_effect_stated,
        when.HAS_BUDGET,
        when.HAS_VARIABLES,
    ),
    should(
        "6.10.3-i",
        "The thinness of an intersection's cells is known",
        sample_size.cell_sizes_known,
        when.HAS_INTERSECTIONS,
        when.HAS_DATA,
    ),
    shall(
        "6.10.3-j",
        "The chosen groups can show the effect with the planned power",
        of_measured_metrics(sample_size.groups_adequate),
        when.HAS_VARIABLES,
    ),
    # ---- 7: the report
    shall("7.1-a", "The report holds the plan", reporting.plan_included),
    shall("7.1-b", "The report says where the plan was not followed", reporting.departures_explained),
    shall("7.2-a", "The report says what the system is for", plan_states("application.use_case")),
    shall("7.2-b", "The report says what part of the system was tested", plan_states("application.component")),
    shall("7.2-c", "The report names its differential measures", reporting.measures_reported, when.HAS_DATA),
    shall(
        "7.2-d",
        "The report spells out what a differential would do to people",
        of_planned_metrics(reporting.consequences_stated),
    ),
    shall("7.3-a", "The report says who took part, and how many", reporting.people_counted, when.HAS_DATA),
    shall(
        "7.3-b",
        "The probes or capture subjects are described",
        Rollup(_DESCRIPTION_OF_PEOPLE, reporting.probes_counted),
        when.HAS_DATA,
    ),
    shall(
        "7.3-c",
        "The references of 1:1 trials are described",
        Rollup(_DESCRIPTION_OF_PEOPLE, reporting.references_counted),
        when.HAS_VERIFICATION,
        when.HAS_DATA,
    ),
    shall(
        "7.3-d",
        "The gallery of 1:N searches is described",
        Rollup(_DESCRIPTION_OF_PEOPLE, all_of(reporting.gallery_people_counted, gallery.counted_by_group)),
        when.HAS_SEARCHES,
        when.HAS_DATA,
    ),
    shall("7.3-e", "The population is described by variable and group", reporting.groups_listed, when.HAS_DATA),
    shall("7.3-f", "The population's groups are counted", reporting.groups_counted, when.HAS_VARIABLES, when.HAS_DATA),
    shall(
        "7.3-g",
        "The population comes with the statements that each variable needs",
        Rollup(_STATEMENTS_ON_VARIABLES),
        when.HAS_VARIABLES,
    ),
    shall(
        "7.3-h",
        "The population comes with each variable's method",
        each_variable(demographics.method_named_and_described),
    ),
    shall(
        "7.3-i",
        "The number of people whose demographics changed is given",
        reporting.changes_counted,
        when.HAS_VARIABLES,
        when.HAS_DATA,
    ),
    shall("7.3-j", "The gallery's size and groups have a reason", plan_states("gallery.rationale"), when.HAS_SEARCHES),
    shall(
        "7.4.1-a",
        "The shortfalls of historical data are listed",
        reporting.shortfalls_listed,
        when.HISTORICAL_DATA_FALL_SHORT,
    ),
    shall(
        "7.4.1-b",
        "Each shortfall of historical data comes with the errors that it may cause",
        reporting.shortfalls_warned_of,
        when.HISTORICAL_DATA_FALL_SHORT,
    ),
    shall(
        "7.4.2-a",
        "A differential comes with its groups",
        differentials.groups_named,
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
    ),
    shall(
        "7.4.2-b",
        "A differential comes with its groups' sizes",
        measures.group_sizes_given,
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
    ),
    shall(
        "7.4.2-c",
        "A missed target size has a reason",
        differentials.missed_targets_explained,
        when.HAS_DATA,
        when.HAS_SHORT_GROUPS,
    ),
    shall(
        "7.4.2-d",
        "A differential comes with the effect that its sizes can detect",
        of_planned_metrics(differentials.detectable_effects_given),
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
        when.PLANNED_METRIC_MEASURED,
    ),
    shall("7.4.2-e", "The threshold is given", thresholds.operating_point_given, when.HAS_MATCHING, when.HAS_DATA),
    shall("7.4.2-f", "The threshold has a reason", thresholds.explained, when.HAS_MATCHING),
    shall(
        "7.4.2-g",
        "A 1:N differential comes with its gallery",
        gallery.counted_by_group,
        when.HAS_SEARCHES,
        when.HAS_DATA,
    ),
    shall(
        "7.4.2-h",
        "Each group's own value is given",
        of_measured_metrics(differentials.group_values_given),
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
    ),
    shall(
        "7.4.2-i",
        "The planned differentials are given",
        of_measured_metrics(differentials.given_as_planned),
        when.HAS_VARIABLES,
        when.HAS_DATA,
    ),
    shall(
        "7.4.2-j",
        "Replacing a zero rate has a reason, and its effect is shown",
        Rollup(("6.5.2-d",), plan_states("analysis.zero_rule_rationale")),
        when.HAS_DATA,
        when.RESTS_ON_REPLACED_ZERO,
    ),
    shall(
        "7.4.2-k",
        "A differential comes with an interval",
        differentials.intervals_given,
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
    ),
    shall(
        "7.4.2-l",
        "An interval comes with its method",
        differentials.interval_method_given,
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
    ),
    shall(
        "7.4.2-m",
        "A gap is judged both as a statistic and by its size",
        of_planned_metrics(differentials.significance_and_size_judged),
        when.HAS_DATA,
        when.HAS_DIFFERENTIALS,
        when.PLANNED_METRIC_MEASURED,
    ),
    shall(
        "7.4.2-n", "Each hypothesis has an outcome", differentials.hypotheses_judged, when.HAS_HYPOTHESES, when.HAS_DATA
    ),
    shall(
        "7.4.3-a",
        "A comparison with a benchmark is reported as fully as one between groups",
        Rollup(_REPORT_OF_A_DIFFERENTIAL),
        when.HAS_BENCHMARKS,
        when.HAS_DATA,
    ),
    shall(
        "7.4.3-b",
        "A comparison with a benchmark comes with its level",
        differentials.benchmark_levels_given,
        when.HAS_BENCHMARKS,
    ),
    shall(
        "7.4.3-c",
        "A comparison with a benchmark comes with its test",
        differentials.benchmarks_tested,
        when.HAS_BENCHMARKS,
        when.HAS_DATA,
    ),
    shall(
        "7.4.4-a",
        "No finding is read off a DET curve",
        differentials.taken_at_operating_point,
        when.HAS_SCORES,
        when.HAS_DATA,
        when.HAS_SWEEP,
    ),
    may(
        "7.4.4-b",
        "Rates and differentials are shown as the threshold moves",
        differentials.given_across_thresholds,
        when.HAS_SCORES,
        when.HAS_DATA,
        when.HAS_SWEEP,
    ),
    shall(
        "7.4.5-a",
        "Thresholds by group come with the system's way of telling the group",
        thresholds.each_varying_system(thresholds.labelling_described),
        when.HAS_GROUP_THRESHOLDS,
    ),
    shall(
        "7.4.5-b",
        "Thresholds by group are listed",
        thresholds.each_varying_system(thresholds.each_threshold_given),
        when.HAS_GROUP_THRESHOLDS,
        when.HAS_DATA,
    ),
    shall(
        "7.4.5-c",
        "Thresholds by group come with the error rates that they give",
        thresholds.each_varying_system(thresholds.error_rates_given),
        when.HAS_GROUP_THRESHOLDS,
        when.HAS_DATA,
    ),
    shall(
        "7.4.5-d",
        "Thresholds by group come with the differentials that they give",
        thresholds.each_varying_system(thresholds.differentials_given),
        when.HAS_GROUP_THRESHOLDS,
        when.HAS_DATA,
    ),
    shall(
        "7.4.5-e",
        "Thresholds by group come with the subjects' own groups",
        thresholds.each_varying_system(thresholds.counted_under_both_labels),
        when.HAS_GROUP_THRESHOLDS,
        when.HAS_DATA,
    ),
    shall(
        "7.4.5-f",
        "Under thresholds by group, every group has its differentials",
        thresholds.each_varying_system(thresholds.each_group_compared),
        when.HAS_GROUP_THRESHOLDS,
        when.HAS_DATA,
    ),
    shall(
        "7.4.5-g",
        "Thresholds by group are named as differential treatment",
        thresholds.each_varying_system(thresholds.treatment_notice_given),
        when.HAS_GROUP_THRESHOLDS,
        when.HAS_DATA,
    ),
    shall(
        "7.4.5-h",
        "Thresholds by group come with the cases where system and tester disagree",
        thresholds.each_varying_system(thresholds.disagreement_given),
        when.HAS_GROUP_THRESHOLDS,
        when.HAS_DATA,
    ),
    should(
        "7.5-a",
        "Scores are compared by the measures of 6.9",
        measures.computed(MEAN_DIFFERENCE_AND_EMD, metric_keys("score")),
        when.HAS_SCORES,
        when.HAS_DATA,
    ),
    may(
        "7.5-b",
        "Scores are put to Z and Kolmogorov-Smirnov tests",
        measures.computed(("mean_difference", "ks"), metric_keys("score")),
        when.HAS_SCORES,
        when.HAS_DATA,
    ),
    should(
        "7.6-a",
        "What is done about exceptions is described",
        plan_states("application.exception_procedures", may_say_none=True),
        when.IS_LIVE_TEST,
    ),
    should(
        "7.6-b", "Exceptions are counted by group", differentials.exceptions_counted, when.IS_LIVE_TEST, when.HAS_DATA
    ),
)

REQUIREMENTS = {requirement.id: requirement for requirement in _TABLE}
"""Every requirement by its id, in the order of the standard."""
