"""Which sections each kind of report has, and in what order.

A result is of an evaluation, of a test plan that has no data yet, or of a comparison of earlier results. An
evaluation's report has what ISO/IEC 19795-10 requires of one (clause 7), with the verdicts and results before the
account of the study. A section that turns out empty is dropped when the document is rendered.

- `view` holds the result's tables (`view.results`) and look-ups into them.
- A *public edition* is a copy of a result made for publishing, from which small groups are *suppressed* (removed).
"""

from collections.abc import Iterator
from dataclasses import replace

from evenmatch.plan.model import Plan
from evenmatch.report.brief import brief_of
from evenmatch.report.document import Document, Section
from evenmatch.report.sections.accuracy import accuracy_section
from evenmatch.report.sections.adjusted import adjusted_section
from evenmatch.report.sections.advice import advice_section
from evenmatch.report.sections.aggregates import aggregates_section
from evenmatch.report.sections.audit_trail import ledger_section, provenance_section, signature_section
from evenmatch.report.sections.benchmarks import benchmarks_section
from evenmatch.report.sections.changes import changes_section, diff_sections
from evenmatch.report.sections.comparison import comparison_sections
from evenmatch.report.sections.conditions import conditions_section
from evenmatch.report.sections.conformance import conformance_section
from evenmatch.report.sections.corrections import corrections_section
from evenmatch.report.sections.criteria import criteria_section
from evenmatch.report.sections.detectable import detectable_section
from evenmatch.report.sections.discard import discard_section
from evenmatch.report.sections.findings import findings_section
from evenmatch.report.sections.methods import methods_section
from evenmatch.report.sections.monitoring import monitoring_section
from evenmatch.report.sections.outcomes import find_outcomes
from evenmatch.report.sections.performance import exceptions_section, outcome_sections, reading_section
from evenmatch.report.sections.plan import application_section, historical_section, plan_section
from evenmatch.report.sections.population import population_section
from evenmatch.report.sections.projections import projections_section
from evenmatch.report.sections.regression import regression_section
from evenmatch.report.sections.scores import scores_section
from evenmatch.report.sections.subgroups import subgroups_section
from evenmatch.report.sections.sweep import sweep_section
from evenmatch.report.sections.thresholds import planned_thresholds_section, treatment_section
from evenmatch.report.sections.transactions import transactions_section
from evenmatch.report.summary import first_page
from evenmatch.report.view import View


def build(view: View, brief: bool = False) -> Document:
    """Return the whole report, or a brief of at most four pages."""
    if brief:
        return brief_of(view)
    match view.results.provenance.kind:
        case "evaluation":
            sections = _evaluation_report(view)
        case "plan":
            sections = _test_plan_report(view)
        case "comparison":
            sections = _comparison_report(view)
        case "diff":
            sections = diff_sections(view)
    return replace(first_page(view), sections=list(sections))


def _evaluation_report(view: View) -> Iterator[Section]:
    """Yield the sections of an evaluation's report."""
    # A public edition keeps only a skeleton of its plan, which is too little for the sections that print the plan.
    full_plan = None if view.public else view.plan
    outcomes = find_outcomes(view)

    # What is to be decided, and what was found.
    yield criteria_section(view)
    yield changes_section(view)  # Of a revised report.
    yield findings_section(view)

    # The results.
    yield reading_section(view, outcomes)
    yield from outcome_sections(view, outcomes)
    yield transactions_section(view)
    yield detectable_section(view)
    if view.plan:
        yield benchmarks_section(view, view.plan)
    yield sweep_section(view)
    if full_plan:
        yield treatment_section(view, full_plan)  # On thresholds that vary by group.
    yield scores_section(view)
    yield exceptions_section(view, outcomes)

    # What explains them, and what follows from them.
    yield regression_section(view)
    if full_plan:
        yield from explanatory_sections(view)
    if len(view.systems) > 1 or view.results.aggregates:
        yield from comparison_sections(view)
        yield aggregates_section(view)  # On measures that merge FMR and FNMR, such as GARBE.
    yield advice_section(view)
    yield discard_section(view)
    yield projections_section(view)
    yield accuracy_section(view)

    # How the study was done.
    if full_plan:
        yield from _study_description(view, full_plan)
    yield conformance_section(view)
    yield corrections_section(view)
    yield ledger_section(view)  # On what became of every input row.
    yield methods_section(view)
    yield provenance_section(view)
    if full_plan:
        yield signature_section(view)


def _test_plan_report(view: View) -> Iterator[Section]:
    """Yield the sections of a test plan, which is written before there are any data."""
    if view.plan:
        yield from _study_description(view, view.plan)
        yield planned_thresholds_section(view.plan)
    yield conformance_section(view)
    yield provenance_section(view)
    yield signature_section(view)


def _comparison_report(view: View) -> Iterator[Section]:
    """Yield the sections of a comparison of systems that were evaluated earlier."""
    yield from comparison_sections(view)
    yield aggregates_section(view)
    yield ledger_section(view)
    yield provenance_section(view)


def _study_description(view: View, plan: Plan) -> Iterator[Section]:
    """Yield the sections that describe the study: its plan, its application, its people and any earlier data."""
    yield plan_section(view, plan)
    yield application_section(view, plan)
    yield population_section(view, plan)
    yield historical_section(view, plan)


def explanatory_sections(view: View) -> list[Section]:
    """Return the sections that help to explain a gap between groups, except those that would be empty."""
    sections = [adjusted_section(view), conditions_section(view), subgroups_section(view), monitoring_section(view)]
    return [section for section in sections if section.blocks]
