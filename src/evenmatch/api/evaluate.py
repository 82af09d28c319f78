"""The public call that runs an evaluation, from a plan or from a few arguments that stand for one."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from evenmatch.api.arguments import PathLike, TableLike, choice_list, with_text_paths
from evenmatch.api.progress import ProgressCallback
from evenmatch.api.provenance import plan_logo
from evenmatch.api.result import Result
from evenmatch.api.run import run_plan, runner_for
from evenmatch.errors import InputError
from evenmatch.plan.load import advice_without_plan, as_plan, parse_plan, quick_plan
from evenmatch.plan.model import Plan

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
    full_plan, frames = plan_and_frames(
        plan,
        scores=scores,
        subjects=subjects,
        by=by,
        bins=bins,
        threshold=threshold,
        target_fmr=target_fmr,
        direction=direction,
        absent=absent,
        skip=skip,
    )
    # The command line can give neither frames nor bins.
    command = None if frames or bins else _equivalent_command(full_plan, skip, from_arguments=plan is None)
    logo = plan_logo(full_plan)
    with runner_for(scheduler, progress) as runner, errors_for_caller(full_plan, from_arguments=plan is None):
        return run_plan(full_plan, frames, runner, command, logo)


def plan_and_frames(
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
) -> tuple[Plan, dict[str, object]]:
    """Return the plan that the arguments of `evaluate` stand for, and its frames and arrays by their names in it."""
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
    return _with_skips(full_plan, choice_list(skip)), frames


@contextmanager
def errors_for_caller(plan: Plan, from_arguments: bool) -> Iterator[None]:
    """Reword an error in the data for a caller who gave arguments in place of a plan, and so has no keys to set."""
    try:
        yield
    except InputError as error:
        if not from_arguments:
            raise
        if error.key is not None and error.key.endswith(".absent"):
            raise InputError(error.problem, _ABSENT_WITHOUT_PLAN, key=error.key) from error
        raise InputError(f"{error}\n{advice_without_plan(plan)}") from error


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
