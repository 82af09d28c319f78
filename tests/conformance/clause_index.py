"""Write docs/clauses.md from the table of requirements: python -m tests.conformance.clause_index"""
# ruff: noqa: E501

import ast
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from evenmatch.conformance import table

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "clauses.md"

_COUNTS = "tally/test_counts.py::test_tally_equals_a_brute_force_count"
_SEARCHES = "analysis/identification/test_brute_force.py::test_rates_sweep_and_ranks"
_GALLERY = "analysis/identification/test_brute_force.py::test_false_alerts_gallery_and_ledger"
_PAIRS = "stats/test_vectors.py::test_difference_and_ratio"
_SUMMARIES = "stats/test_summaries.py::test_summaries"
_SCORES = "analysis/test_scores.py::test_distances_agree_with_scipy_with_ties_failures_and_outliers"
_LOGS = "read/transactions/test_transactions.py::test_every_figure_equals_a_count_by_loops"
_DIFFERENTIALS = "analysis/test_differentials.py::test_"
_REPORT = "report/renderers/test_html.py::test_"

# The requirements that evenmatch fulfils itself, the function that does it, and a test of that function.
WORK = [
    ("5.1-o 6.10.3-e 6.10.3-g", "conformance.forecast.forecast_rows", "api/test_check.py::test_the_forecast_agrees_with_size"),
    ("5.1-s", "conformance.criteria.criteria_rows", "conformance/test_criteria.py::test_a_rate_passes_or_fails_only_with_its_whole_interval"),
    ("6.1-a 6.1-b 6.2.3-a 6.2.3-b 6.2.3-c 6.6-b", "analysis.identification.tables.gallery_rows", _GALLERY),
    ("6.2.2-a 6.3-a", "analysis.verification.measure.measure_trials", _COUNTS),
    ("6.3-b", "tally.threshold.loosest_threshold", "tally/test_threshold.py::test_threshold_for_a_target"),
    ("6.4.1-a 6.4.2-a 6.4.2-b 6.7-b 7.4.2-k", "stats.mover.difference", _PAIRS),
    ("6.4.3-a 6.4.3-b", "stats.mover.ratio", _PAIRS),
    ("6.4.1-b 6.5.1-c", "analysis.rates.rate_differentials", "analysis/comparison/test_formulas.py::test_aggregates_come_only_on_request"),
    ("6.5.1-a 6.5.2-e", "stats.summaries.max_over_geomean", _SUMMARIES),
    ("6.5.3-a", "stats.summaries.gini", _SUMMARIES),
    ("6.5.1-b 6.5.2-b 6.10.1-b", "stats.summaries.trial_sd", _DIFFERENTIALS + "chance_level_and_trial_interval_of_a_summary"),
    ("6.5.2-d 7.4.2-j", "stats.summaries.zero_replacements", _DIFFERENTIALS + "zero_rules"),
    ("6.6-a 6.6-c 6.6-d", "analysis.identification.measure.measure_searches", _SEARCHES),
    ("6.7-a 7.6-b", "analysis.transactions.measure_log", _LOGS),
    ("6.8-b", "analysis.regression.models.regression_rows", "analysis/regression/test_fits.py::test_a_linear_fit_agrees_with_a_statsmodels_formula"),
    ("6.9-a 7.5-a", "analysis.scores.measure_scores", "analysis/test_scores.py::test_a_planted_shift_is_found_in_mated_scores_only"),
    ("6.9-b", "stats.distributions.earth_movers", _SCORES),
    ("7.5-b", "stats.distributions.kolmogorov_smirnov", _SCORES),
    ("6.10.2-d 6.10.2-e 6.10.2-f", "analysis.balance.balance_rows", "analysis/test_census.py::test_a_device_that_goes_with_a_group_is_flagged_and_a_balanced_site_is_not"),
    ("6.10.3-f", "analysis.differentials.why_withheld", _DIFFERENTIALS + "thin_and_missing_groups_count_in_the_pool_and_in_no_differential"),
    ("6.5.2-a 6.10.3-i 6.10.3-j 7.4.2-d", "analysis.power.detectable.add_power", "analysis/power/test_evaluation.py::test_the_reference_size_detects_the_reference_gap"),
    ("7.1-a 7.2-c 7.3-g", "report.sections.plan.plan_section", _REPORT + "every_statement_of_the_plan_is_printed"),
    ("7.1-b 7.4.2-c", "conformance.departures.departure_rows", "conformance/test_departures.py::test_sizes_groups_metrics_and_thresholds_of_the_data"),
    ("7.3-a 7.3-b 7.3-c 7.3-d 7.3-e 7.3-f", "analysis.census.census_rows", "analysis/test_census.py::test_people_and_samples_are_counted_once_by_role"),
    ("7.3-i", "analysis.census.census_rows", "synthetic/test_evaluation.py::test_changes_between_collections_are_counted_and_never_assumed_zero"),
    ("7.4.1-a", "report.sections.conformance.conformance_section", _REPORT + "every_rate_and_requirement_is_printed"),
    ("7.4.2-e", "report.sections.thresholds.thresholds_section", _REPORT + "every_rate_and_requirement_is_printed"),
    ("6.5.2-c 7.4.2-a 7.4.2-b 7.4.2-h 7.4.2-i", "report.sections.performance.outcome_sections", _REPORT + "every_rate_and_requirement_is_printed"),
    ("7.4.2-g", "report.sentences.study.gallery_sentence", _REPORT + "the_gallery_stands_beside_every_search_result"),
    ("7.4.2-l", "report.sections.methods.methods_section", "report/test_findings.py::test_only_our_own_interval_is_called_unpublished"),
    ("7.4.2-m", "analysis.differentials.Family", _DIFFERENTIALS + "operational_verdict"),
    ("7.4.2-n", "conformance.hypotheses.hypothesis_rows", "conformance/test_hypotheses.py::test_outcomes"),
    ("7.4.3-c", "analysis.differentials.Family", _DIFFERENTIALS + "benchmark_is_the_exact_binomial_test"),
    ("7.4.4-a", "report.sections.sweep.sweep_section", _REPORT + "the_demo_covers_clause_7_and_ends_with_provenance"),
    ("7.4.4-b", "analysis.sweep.sweep_rows", _DIFFERENTIALS + "sweep_differentials_follow_the_sweep_and_meet_the_operating_point"),
    ("7.4.5-b 7.4.5-c 7.4.5-d 7.4.5-e 7.4.5-f 7.4.5-h", "analysis.treatment.treatment_rows", "analysis/test_group_thresholds.py::test_threshold_follows_the_system_and_results_follow_the_tester"),
    ("7.4.5-g", "report.sentences.study.notices", _REPORT + "thresholds_by_group_are_called_differential_treatment"),
]  # fmt: skip

_INTRODUCTION = """\
# Index of clauses

Every row of the conformance table, with the code behind it. The wording is ours, and the standard's own text is what
binds. [From plan to signed report](conformance.md) explains the statuses.

*Check* is the row's entry in [`conformance/table.py`](../src/evenmatch/conformance/table.py). For every id,
`test_requirement_can_fail[ID]` in [`test_requirements.py`](../tests/conformance/test_requirements.py) shows the row
holding and then falling short. Where evenmatch does the work itself, *Done by* names the function and a test of it.

`python -m tests.conformance.clause_index` writes this page.
"""


def _checks() -> dict[str, str]:
    """Each requirement's check, as the table spells it."""
    tree = ast.parse(Path(table.__file__).read_text(encoding="utf-8"))
    constants = {node.targets[0].id: node.value for node in tree.body if isinstance(node, ast.Assign)}

    found = {}
    for row in constants["_TABLE"].elts:
        id, check = row.args[0].value, table.REQUIREMENTS[row.args[0].value].check
        if isinstance(check, table.Rollup):
            own = f"`{ast.unparse(row.args[2].args[-1])}`, and " if check.own_check else ""
            found[id] = f"{own}the worst of {', '.join(check.ids)}"
        else:
            found[id] = f"`{ast.unparse(row.args[2])}`"
    return found


def _lines() -> Iterator[str]:
    checks, work = _checks(), {id: (function, test) for ids, function, test in WORK for id in ids.split()}
    yield _INTRODUCTION
    for clause, rows in groupby(table.REQUIREMENTS.values(), lambda row: ".".join(row.clause.split(".")[:2])):
        yield f"## {clause}\n\n| Id | Level | Requirement | Check | Done by |\n|---|---|---|---|---|"
        for row in rows:
            done = ""
            if row.id in work:
                function, test = work[row.id]
                done = f"`{function}` ([`{test.partition('::')[2]}`](../tests/{test.partition('::')[0]}))"
            text = row.text.replace("*", r"\*")
            yield f"| {row.id} | {row.level} | {text} | {checks[row.id]} | {done} |"
        yield ""


def page() -> str:
    return "\n".join(_lines())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
