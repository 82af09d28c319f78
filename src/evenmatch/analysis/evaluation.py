"""The former entry to the pipeline, until its caller has moved."""

from importlib import import_module

from evenmatch.analysis import pipeline
from evenmatch.analysis.study import Measured, Study
from evenmatch.result.results import Results


def analyse(study: Study, results: Results) -> list[Measured]:
    systems = pipeline.analyse(study, results, import_module("evenmatch.conformance.criteria").criteria_rows)
    results.criteria.clear()
    return systems
