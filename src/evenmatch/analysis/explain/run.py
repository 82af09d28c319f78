"""Every analysis that explains a gap, in step with each other so that they share their passes."""

from itertools import chain, zip_longest

from evenmatch.analysis.explain.adjusted import planned_adjustments
from evenmatch.analysis.explain.imbalance import unequal_use
from evenmatch.analysis.explain.monitor import monitor
from evenmatch.analysis.explain.rechecks import adjusted_checks
from evenmatch.analysis.explain.strata import rates_by_level
from evenmatch.analysis.needs import Steps
from evenmatch.analysis.study import Measured, Study
from evenmatch.result.results import Results


def explain(study: Study, results: Results, measured: Measured) -> Steps:
    analyses = [rates_by_level, unequal_use, planned_adjustments]
    if "robustness" not in study.plan.analysis.skip:
        analyses.append(adjusted_checks)
    if study.plan.subgroups is not None:
        from evenmatch.analysis.explain.subgroups import search_subgroups

        analyses.append(search_subgroups)
    if study.plan.monitor is not None:
        analyses.append(monitor)
    for needs in zip_longest(*(analysis(study, results, measured) for analysis in analyses), fillvalue=()):
        yield list(dict.fromkeys(chain.from_iterable(needs)))
