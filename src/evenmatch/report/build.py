"""The sections of each kind of report, in the order of clause 7."""

from collections.abc import Iterator
from dataclasses import replace

from evenmatch.plan.model import Plan
from evenmatch.report.brief import brief_of
from evenmatch.report.decide.accuracy import accuracy_section
from evenmatch.report.decide.advice import advice_section
from evenmatch.report.decide.projections import projections_section
from evenmatch.report.document import Document, Section
from evenmatch.report.explain.sections import explain_sections
from evenmatch.report.sections.found import findings_section
from evenmatch.report.sections.judgement import conformance_section, criteria_section
from evenmatch.report.sections.performance import benchmarks_section, exceptions_section, performance_section
from evenmatch.report.sections.plan import application_section, historical_section, plan_section
from evenmatch.report.sections.population import population_section
from evenmatch.report.sections.record import (
    ledger_section,
    methods_section,
    provenance_section,
    signature_section,
)
from evenmatch.report.sections.scores import scores_section
from evenmatch.report.sections.thresholds import threshold_statements, treatment_section
from evenmatch.report.sections.tradeoff import tradeoff_section
from evenmatch.report.summary import first_page
from evenmatch.report.view import View
from evenmatch.result.results import Results


def _statements(view: View, plan: Plan) -> Iterator[Section]:
    yield plan_section(view, plan)
    yield application_section(view, plan)
    yield population_section(view, plan)
    yield historical_section(view, plan)


def _systems_compared(view: View) -> list[Section]:
    from evenmatch.report.comparison.section import comparison_sections

    return comparison_sections(view)


def _evaluation(view: View) -> Iterator[Section]:
    # A public result keeps only a skeleton of its plan.
    plan = None if view.public else view.plan
    yield findings_section(view)
    yield from _statements(view, plan) if plan else ()
    yield performance_section(view)
    yield from [benchmarks_section(view, view.plan)] if view.plan else ()
    yield tradeoff_section(view)
    yield from [treatment_section(view, plan)] if plan else ()
    yield scores_section(view)
    yield exceptions_section(view)
    yield from explain_sections(view) if plan else ()
    yield from _systems_compared(view) if len(view.systems) > 1 or view.results.aggregates else ()
    yield criteria_section(view)
    yield from (advice_section(view), projections_section(view), accuracy_section(view))
    yield conformance_section(view)
    yield ledger_section(view)
    yield methods_section(view)
    yield provenance_section(view)
    yield from [signature_section(view)] if plan else ()


def _test_plan(view: View) -> Iterator[Section]:
    if view.plan:
        yield from _statements(view, view.plan)
        yield Section("Thresholds", [threshold_statements(view.plan, without=())], "7.4.2")
    yield conformance_section(view)
    yield provenance_section(view)
    yield signature_section(view)


def _comparison(view: View) -> Iterator[Section]:
    yield from _systems_compared(view)
    yield ledger_section(view)
    yield provenance_section(view)


def build(results: Results, brief: bool = False) -> Document:
    """The whole report, or a brief of at most four pages."""
    view = View(results)
    if brief:
        return brief_of(view)
    sections = {"evaluation": _evaluation, "plan": _test_plan, "comparison": _comparison}[results.provenance.kind]
    return replace(first_page(view), sections=list(sections(view)))
