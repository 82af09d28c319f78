"""The pipeline's entry."""

from evenmatch.analysis.decide.accuracy import accuracy_rows
from evenmatch.analysis.decide.advice import advise
from evenmatch.analysis.decide.projections import check_groups, projection_rows
from evenmatch.analysis.needs import Steps
from evenmatch.analysis.study import Measured, Study
from evenmatch.result.results import Results


def decide(study: Study, results: Results, measured: Measured) -> Steps:
    plan = study.plan
    if plan.deployment:
        check_groups(study, plan.deployment)
    yield []
    if "scores" not in plan.analysis.skip:
        results.add(accuracy_rows(plan, measured))
    if plan.deployment:
        results.add(projection_rows(study, plan.deployment, measured, results.cross_group))
    if plan.advice:
        yield from advise(study, plan.advice, results, measured)
