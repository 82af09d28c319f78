"""A log and its people, measured without the rest of an evaluation."""

from pathlib import Path

import polars as pl

from evenmatch.analysis.pipeline import measure_system
from evenmatch.analysis.study import Study
from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.tally.runner import LocalRunner

PEOPLE = pl.DataFrame({"subject": list("abcdef"), "sex": ["F", "F", "F", "M", "M", None]})


def study_of(log, people=PEOPLE, folder=Path(), plan=(), **keys):
    """`log` is a frame, or a path in `folder`."""
    frames = {"<people>": people} | ({} if isinstance(log, str) else {"<log>": log})
    plan = parse_plan(
        {
            "format": 1,
            "subjects": {"path": "<people>"},
            "variables": {"sex": {}},
            "systems": {"gate": {"transactions": {"path": log if isinstance(log, str) else "<log>", **keys}}},
            **dict(plan),
        },
        "plan",
    )
    inputs = Inputs(folder, frames)
    return Study(plan, inputs, read_population(plan, inputs), LocalRunner())


def measure(*arguments, **keys):
    return measure_system(study_of(*arguments, **keys), "gate").measurements


def rows_of(rows, kind, **columns):
    return [
        row
        for row in rows
        if isinstance(row, kind) and all(getattr(row, name) == value for name, value in columns.items())
    ]


def counts(measured):
    """By metric, the overall errors and trials."""
    return {m.name: (int(m.overall.errors.sum()), int(m.overall.trials.sum())) for m in measured.metrics}
