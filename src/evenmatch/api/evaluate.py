"""The public call that runs an evaluation, from a plan or from a few arguments that stand for one."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from evenmatch.analysis.pipeline import analyse
from evenmatch.analysis.power.detectable import add_power
from evenmatch.analysis.study import Study
from evenmatch.api.arguments import PathLike, TableLike, choice_list, with_text_paths
from evenmatch.api.progress import ProgressCallback, progress_bar, progress_to_callback
from evenmatch.api.provenance import BackgroundHashes, plan_folder, plan_logo, provenance
from evenmatch.api.result import Result
from evenmatch.conformance.criteria import criteria_rows
from evenmatch.conformance.judge import judge
from evenmatch.conformance.registration import find_registration
from evenmatch.errors import InputError
from evenmatch.findings.table import add_findings
from evenmatch.plan.load import advice_without_plan, as_plan, parse_plan, quick_plan
from evenmatch.plan.model import Plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.result.model import InputFile, Results
from evenmatch.tally.runner import LocalRunner, Runner

_ABSENT_WITHOUT_PLAN = (
    "If pairs that are left out or blank were compared and did not match, give --absent non_match (in Python, "
    'absent="non_match"). If they were never compared, or failed, give --absent not_compared.'
)


def evaluate(
    plan: PathLike | Plan | Mapping[str, Any] | None = None,
    *,
    scores: TableLike | Mapping[str, TableLike] | None = None,
    subjects: TableLike | None = None,
    by: str | Sequence[str] = (),
    bins: Mapping[str, Sequence[float]] | None = None,
    threshold: float | None = None,
    target_fmr: float | None = None,
    direction: Literal["similarity", "distance"] | None = None,
    absent: Literal["non_match", "not_compared"] | None = None,
    skip: str | Sequence[str] = (),
    scheduler: Any = None,
    progress: ProgressCallback | None = None,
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
        absent: With `scores`: what a pair that is left out or blank means. `"non_match"` is for a list that holds
            only matches. It is needed only where the scores look like such a list.
        skip: Any of `"scores"`, `"sweep"` and `"robustness"`, beyond those that the plan skips.
        scheduler: A Dask client, the address of a scheduler, or `"local"` to start workers on this machine.
        progress: Called during each pass over the data with its label, the rows done, and their total or None.
            Calls come one at a time, from any thread. Default: a bar on a terminal.

    Raises:
        InputError: The plan or the data are at fault. The message says where, and what to change.
    """
    frames: dict[str, object] = {}
    if plan is None:
        score_paths = with_text_paths(scores, "scores", frames, tables_only=True)
        subject_paths = with_text_paths(subjects, "subjects", frames, tables_only=True)
        variables = [by] if isinstance(by, str) else by
        full_plan = quick_plan(
            score_paths, subject_paths, variables, bins or {}, threshold, target_fmr, direction, absent
        )
    elif by or any(value is not None for value in (scores, subjects, bins, threshold, target_fmr, direction, absent)):
        raise InputError("Give either a plan, or scores with their subjects, variables and threshold, but not both.")
    else:
        full_plan = as_plan(with_text_paths(plan, key="", frames=frames) if isinstance(plan, Mapping) else plan)
    full_plan = _with_skips(full_plan, choice_list(skip))
    # The command line can give neither frames nor bins.
    command = None if frames or bins else _equivalent_command(full_plan, skip, from_arguments=plan is None)
    logo = plan_logo(full_plan)

    with _runner(scheduler, progress) as runner:
        try:
            return _run(full_plan, frames, runner, command, logo)
        except InputError as error:
            if plan is None and error.key is not None and error.key.endswith(".absent"):
                raise InputError(error.problem, _ABSENT_WITHOUT_PLAN, key=error.key) from error
            if plan is None:
                raise InputError(f"{error}\n{advice_without_plan(full_plan)}") from error
            raise


def _run(plan: Plan, frames: Mapping[str, object], runner: Runner, command: str | None, logo: str | None) -> Result:
    """Read and analyse the data of a plan, record the provenance, and judge the results against the standard.

    Args:
        plan: The plan to run.
        frames: The data frames that were given in place of files, by the names that stand for them in the plan.
        runner: What reads the data in parallel, on threads or on a cluster.
        command: The command line that would repeat the run, if there is one. It is only recorded.
        logo: The report's logo as a `data:` URL, if the plan has one. It is only recorded.
    """
    # This is the dated copy of the plan that `check(register=True)` stored, or None.
    registration = find_registration(plan)
    # The input files are added to the provenance below, once they have been read and hashed.
    results = Results(provenance=provenance("evaluation", plan, files=[], command=command), plan=plan)
    with BackgroundHashes() as hashes:
        inputs = Inputs(plan_folder(plan), frames, on_use=hashes.add)
        study = Study(plan, inputs, read_population(plan, inputs), runner)
        # This fills the tables of `results`, and calls `criteria_rows` for the verdicts on the plan's limits.
        measured_systems = analyse(study, results, criteria_rows)
        add_power(results)  # This adds the gaps that a study of this size could have detected.
        hashed_files = hashes.input_files(plan)
    inputs.check_unchanged()  # It raises an error if a file has changed since it was read.

    unhashed_frames = [InputFile(path=name, sha256=None) for name in frames]
    first_dates = [system.first_date for system in measured_systems if system.first_date]
    results.provenance = results.provenance.model_copy(
        update={
            "inputs": (*hashed_files, *unhashed_frames),
            "anonymous": study.population.anonymous,  # The trials name nobody.
            "registered": registration.date if registration else None,
            "first_trial": min(first_dates, default=None),
            "logo": logo,
        }
    )
    judge(results, registration)  # This adds the tables of conformance to the standard.
    add_findings(results)
    plan_files = [plan.file, registration.path if registration else None]
    return Result(results, inputs=[path for path in (*plan_files, *inputs.files) if path])


@contextmanager
def _runner(scheduler: Any, callback: ProgressCallback | None) -> Iterator[Runner]:
    """Yield what runs the passes over the data: this machine's threads, or else the workers of a Dask scheduler."""
    progress = progress_bar if callback is None else progress_to_callback(callback)
    if scheduler is None:
        yield LocalRunner(progress)
        return
    from evenmatch.tally.cluster import connect  # Only a run on a cluster needs Dask.

    with connect(scheduler, progress) as runner:
        yield runner


def _with_skips(plan: Plan, skip: list[str]) -> Plan:
    """Return the plan with these analyses added to those that it skips."""
    if set(skip) <= set(plan.analysis.skip):
        return plan
    # The plan is parsed again, so that an unknown name is refused as it would be in a file.
    settings = plan.model_dump(exclude_unset=True)
    all_skips = list(dict.fromkeys((*plan.analysis.skip, *skip)))
    settings["analysis"] = settings.get("analysis", {}) | {"skip": all_skips}
    return plan.model_copy(update={"analysis": parse_plan(settings, source="skip").analysis})


def _equivalent_command(plan: Plan, skip: str | Sequence[str], from_arguments: bool) -> str | None:
    """Return the command line that would give the same tables, or None if there is none.

    `from_arguments` says that the plan was made from `scores` and the other arguments of `evaluate`.
    """
    if from_arguments:
        arguments = _command_options(plan)
    elif plan.file:
        arguments = [str(plan.file)]
    else:
        arguments = []
    if not arguments:
        return None
    if skip:
        arguments += ["--skip", ",".join(choice_list(skip))]
    return shlex.join(["evenmatch", "evaluate", *arguments])


def _command_options(plan: Plan) -> list[str]:
    """Return the command-line options that would give this plan, which was made from the arguments of `evaluate`.

    The list is empty unless the plan has a single file of scores for one unnamed system, which is called "system".
    """
    if list(plan.systems) != ["system"]:
        return []
    scores = plan.systems["system"].comparisons
    if scores is None or not isinstance(scores.path, str) or plan.threshold is None:
        return []
    values = {
        "--scores": scores.path,
        "--subjects": plan.subjects.path if plan.subjects else None,
        "--threshold": plan.threshold.value,
        "--target-fmr": plan.threshold.target_fmr,
        "--direction": scores.direction if "direction" in scores.model_fields_set else None,
        "--absent": scores.absent,
    }
    options = []
    for option, value in values.items():
        if value is not None:
            options += [option, str(value)]
    for name in plan.variable_names:
        options += ["--by", name]
    return options
