"""An evaluation, from a plan or from a few arguments."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from evenmatch.analysis.evaluation import analyse
from evenmatch.analysis.power.detectable import add_power
from evenmatch.analysis.robustness import robustness_rows
from evenmatch.analysis.study import Study
from evenmatch.api.progress import progress_bar
from evenmatch.api.provenance import Hashes, provenance
from evenmatch.api.result import PathLike, Result, listed
from evenmatch.conformance.criteria import criteria_rows
from evenmatch.conformance.judge import judge
from evenmatch.conformance.registration import find_registration
from evenmatch.errors import InputError
from evenmatch.plan.load import as_plan, parse_plan
from evenmatch.plan.model import Plan
from evenmatch.plan.quick import advice_without_plan, quick_plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.subjects import read_population
from evenmatch.result.results import InputFile, Results
from evenmatch.tally.runner import LocalRunner, Runner


def evaluate(
    plan: PathLike | Plan | Mapping[str, Any] | None = None,
    *,
    scores: Any = None,
    subjects: Any = None,
    by: str | Sequence[str] = (),
    threshold: float | None = None,
    target_fmr: float | None = None,
    direction: Literal["similarity", "distance"] | None = None,
    skip: str | Sequence[str] = (),
    scheduler: Any = None,
) -> Result:
    """Evaluate the systems of a plan, or one table of 1:1 scores.

    Args:
        plan: A plan file, a `Plan`, or a mapping with the keys of a plan file.
        scores: In place of a plan: a path, or a Polars, pandas or Arrow frame, with the columns `probe_subject`,
            `reference_subject` and `score`.
        subjects: With `scores`: the same for the subject table, which has the column `subject`.
        by: With `scores`: the columns to compare groups by. `"sex+age"` is an intersection.
        threshold: With `scores`: a fixed threshold.
        target_fmr: With `scores`, in place of `threshold`: the false match rate to set it for.
        direction: With `scores`: `"distance"` where lower scores are more alike.
        skip: Any of `"scores"`, `"sweep"` and `"robustness"`, beyond those that the plan skips.
        scheduler: A Dask client, the address of a scheduler, or `"local"` to start workers on this machine.

    Raises:
        InputError: The plan or the data are at fault. The message says where, and what to change.
    """
    frames: dict[str, object] = {}
    if plan is None:
        paths = {
            name: _path_or_frame(name, table, frames) for name, table in (("scores", scores), ("subjects", subjects))
        }
        names = [by] if isinstance(by, str) else by
        chosen = quick_plan(paths["scores"], paths["subjects"], names, threshold, target_fmr, direction)
    elif by or any(given is not None for given in (scores, subjects, threshold, target_fmr, direction)):
        raise InputError("Give either a plan, or scores with their subjects, variables and threshold, but not both.")
    else:
        chosen = as_plan(plan)
    chosen = _skipping(chosen, listed(skip))
    command = None if frames else _command(chosen, plan is None, skip)
    with _runner(scheduler) as runner, Hashes() as hashes:
        try:
            return _run(chosen, frames, runner, hashes, command)
        except InputError as error:
            if plan is None and (advice := advice_without_plan(str(error), chosen)):
                raise InputError(f"{error}\n{advice}") from error
            raise


def _run(plan: Plan, frames: Mapping[str, object], runner: Runner, hashes: Hashes, command: str | None) -> Result:
    registration = find_registration(plan)
    results = Results(provenance=provenance("evaluation", plan, [], command), plan=plan)
    inputs = Inputs(plan.file.parent if plan.file else Path(), frames, on_use=hashes.add)
    study = Study(plan, inputs, read_population(plan, inputs), runner)
    systems = analyse(study, results)
    results.add(list(criteria_rows(results)))
    if "robustness" not in plan.analysis.skip:
        for measured in systems:
            results.add(list(robustness_rows(study, results, measured.metrics)))
    add_power(results)
    files = hashes.files(plan)
    inputs.check_unchanged()
    results.provenance = results.provenance.model_copy(
        update={
            "inputs": (*files, *(InputFile(path=name, sha256=None) for name in frames)),
            "anonymous": study.population.anonymous,
            "registered": registration.date if registration else None,
            "first_trial": min(filter(None, (measured.first_date for measured in systems)), default=None),
        }
    )
    judge(results, registration)
    own = [path for path in (plan.file, registration.path if registration else None) if path]
    return Result(results, [*own, *inputs.files])


@contextmanager
def _runner(scheduler: Any) -> Iterator[Runner]:
    if scheduler is None:
        yield LocalRunner(progress_bar)
        return
    from evenmatch.tally.cluster import connect

    with connect(scheduler, progress_bar) as runner:
        yield runner


def _path_or_frame(name: str, table: Any, frames: dict[str, object]) -> str | list[str] | None:
    if table is None:
        return None
    if isinstance(table, str | os.PathLike):
        return os.fspath(table)
    if isinstance(table, list | tuple) and all(isinstance(path, str | os.PathLike) for path in table):
        return list(map(os.fspath, table))
    frames[f"<{name}>"] = table
    return f"<{name}>"


def _skipping(plan: Plan, skip: list[str]) -> Plan:
    if set(skip) <= set(plan.analysis.skip):
        return plan
    written = plan.model_dump(exclude_unset=True)
    written["analysis"] = written.get("analysis", {}) | {"skip": list(dict.fromkeys((*plan.analysis.skip, *skip)))}
    return plan.model_copy(update={"analysis": parse_plan(written, "skip").analysis})


def _command(plan: Plan, quick: bool, skip: str | Sequence[str]) -> str | None:
    """The command that gives the same tables, where there is one."""
    words = [str(plan.file)] if plan.file else []
    if quick and (spec := plan.systems["system"].comparisons) and isinstance(spec.path, str) and plan.threshold:
        options = {
            "--scores": spec.path, "--subjects": plan.subjects and plan.subjects.path,
            "--threshold": plan.threshold.value, "--target-fmr": plan.threshold.target_fmr,
            "--direction": spec.direction if "direction" in spec.model_fields_set else None,
        }  # fmt: skip
        words = [word for option, value in options.items() if value is not None for word in (option, str(value))]
        words += [word for name in plan.variable_names for word in ("--by", name)]
    if words and skip:
        words += ["--skip", ",".join(listed(skip))]
    return shlex.join(["evenmatch", "evaluate", *words]) if words else None
