"""An evaluation, from a plan or from a few arguments."""

import shlex
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from evenmatch.analysis.pipeline import analyse
from evenmatch.analysis.power.detectable import add_power
from evenmatch.analysis.study import Study
from evenmatch.api.frames import Table, with_paths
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
from evenmatch.report.renderers.cover import read_logo
from evenmatch.result.results import InputFile, Results
from evenmatch.tally.runner import LocalRunner, Progress, Runner


def evaluate(
    plan: PathLike | Plan | Mapping[str, Any] | None = None,
    *,
    scores: Table | Mapping[str, Table] | None = None,
    subjects: Table | None = None,
    by: str | Sequence[str] = (),
    bins: Mapping[str, Sequence[float]] | None = None,
    threshold: float | None = None,
    target_fmr: float | None = None,
    direction: Literal["similarity", "distance"] | None = None,
    skip: str | Sequence[str] = (),
    scheduler: Any = None,
    progress: Callable[[str, int, int | None], object] | None = None,
) -> Result:
    """Evaluate the systems of a plan, or tables of 1:1 scores.

    Args:
        plan: A plan file, a `Plan`, or a mapping with the keys of a plan file. A mapping takes a frame in place of
            the path of any table.
        scores: In place of a plan: a path, or a Polars, pandas or Arrow frame, with the columns `probe_subject`,
            `reference_subject` and `score`. For several systems, a mapping from each one's name to its table.
        subjects: With `scores`: the same for the subject table, which has the column `subject`.
        by: With `scores`: the columns to compare groups by. `"sex+age"` is an intersection.
        bins: With `scores`: the cut points of columns of numbers, such as `{"age": [30, 50]}`.
        threshold: With `scores`: a fixed threshold.
        target_fmr: With `scores`, in place of `threshold`: the false match rate to set it for.
        direction: With `scores`: `"distance"` where lower scores are more alike.
        skip: Any of `"scores"`, `"sweep"` and `"robustness"`, beyond those that the plan skips.
        scheduler: A Dask client, the address of a scheduler, or `"local"` to start workers on this machine.
        progress: Called during each pass over the data with its label, the rows done, and their total or None.
            Calls come one at a time, from any thread. Default: a bar on a terminal.

    Raises:
        InputError: The plan or the data are at fault. The message says where, and what to change.
    """
    frames: dict[str, object] = {}
    if plan is None:
        tables = {"scores": scores, "subjects": subjects}
        paths = {name: with_paths(table, name, frames, is_table=True) for name, table in tables.items()}
        names = [by] if isinstance(by, str) else by
        chosen = quick_plan(paths["scores"], paths["subjects"], names, bins or {}, threshold, target_fmr, direction)
    elif by or any(given is not None for given in (scores, subjects, bins, threshold, target_fmr, direction)):
        raise InputError("Give either a plan, or scores with their subjects, variables and threshold, but not both.")
    else:
        chosen = as_plan(with_paths(plan, "", frames) if isinstance(plan, Mapping) else plan)
    chosen = _skipping(chosen, listed(skip))
    command = None if frames or bins else _command(chosen, plan is None, skip)
    logo = (
        read_logo((chosen.file.parent if chosen.file else Path()) / chosen.report.logo) if chosen.report.logo else None
    )
    with _runner(scheduler, progress_bar if progress is None else _calling(progress)) as runner, Hashes() as hashes:
        try:
            result = _run(chosen, frames, runner, hashes, command)
        except InputError as error:
            if plan is None:
                raise InputError(f"{error}\n{advice_without_plan(chosen)}") from error
            raise
    result._results.provenance = result._results.provenance.model_copy(update={"logo": logo})
    return result


def _run(plan: Plan, frames: Mapping[str, object], runner: Runner, hashes: Hashes, command: str | None) -> Result:
    registration = find_registration(plan)
    results = Results(provenance=provenance("evaluation", plan, [], command), plan=plan)
    inputs = Inputs(plan.file.parent if plan.file else Path(), frames, on_use=hashes.add)
    study = Study(plan, inputs, read_population(plan, inputs), runner)
    systems = analyse(study, results, criteria_rows)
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
def _runner(scheduler: Any, progress: Progress) -> Iterator[Runner]:
    if scheduler is None:
        yield LocalRunner(progress)
        return
    from evenmatch.tally.cluster import connect

    with connect(scheduler, progress) as runner:
        yield runner


def _calling(callback: Callable[[str, int, int | None], object]) -> Progress:
    @contextmanager
    def one_pass(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
        lock, done = threading.Lock(), 0

        def advance(rows: int) -> None:
            nonlocal done
            with lock:
                done += rows
                callback(label, done, total)

        advance(0)
        yield advance

    return one_pass


def _skipping(plan: Plan, skip: list[str]) -> Plan:
    if set(skip) <= set(plan.analysis.skip):
        return plan
    written = plan.model_dump(exclude_unset=True)
    written["analysis"] = written.get("analysis", {}) | {"skip": list(dict.fromkeys((*plan.analysis.skip, *skip)))}
    return plan.model_copy(update={"analysis": parse_plan(written, "skip").analysis})


def _command(plan: Plan, quick: bool, skip: str | Sequence[str]) -> str | None:
    """The command that gives the same tables, where there is one."""
    words = [str(plan.file)] if plan.file else []
    spec = plan.systems["system"].comparisons if quick and list(plan.systems) == ["system"] else None
    if spec and isinstance(spec.path, str) and plan.threshold:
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
