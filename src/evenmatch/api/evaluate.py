"""The public call that runs an evaluation, from a plan or from a few arguments that stand for one.

This module imports neither NumPy nor Polars, so that the input files can be hashed while those libraries load.
"""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from evenmatch._forks import refuse_forked_child
from evenmatch.api.arguments import ColumnLike, FrameLike, PathLike, TableLike, VectorsLike, choice_list
from evenmatch.api.given_plan import given_plan
from evenmatch.api.progress import ProgressCallback
from evenmatch.api.provenance import BackgroundHashes, plan_logo
from evenmatch.api.result import Result
from evenmatch.api.revision import add_revision, read_superseded
from evenmatch.errors import InputError
from evenmatch.plan.load import (
    ONLY_SYSTEM,
    advice_without_plan,
    parse_plan,
    quick_plan,
    quick_variables,
    score_systems,
)
from evenmatch.plan.model import Plan

_ABSENT_WITHOUT_PLAN = (
    "If pairs that are left out or blank were compared and did not match, give --absent non_match (in Python, "
    'absent="non_match"). If they were never compared, or failed, give --absent not_compared.'
)


def evaluate(
    plan: PathLike | Plan | Mapping[str, Any] | None = None,
    *,
    scores: TableLike | Mapping[str, TableLike] | None = None,
    embeddings: VectorsLike | Mapping[str, VectorsLike] | None = None,
    labels: ColumnLike | None = None,
    groups: Mapping[str, ColumnLike] | FrameLike | ColumnLike | None = None,
    samples: ColumnLike | None = None,
    metric: Literal["cosine", "dot", "euclidean"] | None = None,
    subjects: TableLike | None = None,
    by: str | Sequence[str] = (),
    bins: Mapping[str, Sequence[float]] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    target_fmr: float | Mapping[str, float] | None = None,
    criteria: Sequence[Mapping[str, Any]] | None = None,
    direction: Literal["similarity", "distance"] | None = None,
    absent: Literal["non_match", "not_compared"] | None = None,
    skip: str | Sequence[str] = (),
    scheduler: Any = None,
    progress: ProgressCallback | None = None,
) -> Result:
    """Evaluate the systems of a plan, tables of 1:1 scores, or embeddings.

    Args:
        plan: A plan file, a `Plan`, or a mapping with the keys of a plan file. A mapping takes a frame in place of
            the path of any table, and an array in place of the path of embeddings. With a plan, give none of the
            arguments from `scores` to `absent`.
        scores: In place of a plan: a path, a Polars, pandas or Arrow frame, or a mapping of arrays, with the columns
            `probe_subject`, `reference_subject` and `score`. For several systems, a mapping from each one's name to
            its table.
        embeddings: In place of a plan: a matrix with a row for each sample, of which every pair is compared. For
            several models, a mapping from each one's name to its matrix, with the rows in one order.
        labels: With `embeddings`: the person of each row.
        groups: With `embeddings`: the groups of each row, as a frame or a mapping such as `{"sex": sexes}`.
        samples: With `embeddings`: a name for each row, which `inspect` shows. Default: its number, from 0.
        metric: With `embeddings`: how two vectors are scored. Default: `"cosine"`.
        subjects: A table of the people, with the column `subject`, in any form that `scores` takes.
        by: The columns to compare groups by. `"sex+age"` is an intersection. Default: all of `groups`.
        bins: The cut points of columns of numbers, such as `{"age": [30, 50]}`.
        threshold: A fixed threshold, or a mapping from each system's name to its own.
        target_fmr: In place of `threshold`: the false match rate to set each system's threshold for.
        criteria: Acceptance criteria, each with the keys that it has in a plan.
        direction: `"distance"` where lower scores are more alike. With `embeddings`, that is the Euclidean distance.
        absent: With `scores`: what a pair that is left out or blank means. `"non_match"` is for a list that holds
            only matches. It is needed only where the scores look like such a list.
        skip: Any of `"scores"`, `"sweep"` and `"robustness"`, beyond those that the plan skips.
        scheduler: A Dask client, the address of a scheduler, or `"local"` to start workers on this machine.
        progress: Called during each pass over the data with its label, the rows done, and their total or None.
            Calls come one at a time, from any thread. Default: a bar on a terminal.

    Raises:
        InputError: The plan or the data are at fault. The message says where, and what to change.
    """
    refuse_forked_child()
    full_plan, frames = plan_and_frames(
        plan,
        scores=scores,
        embeddings=embeddings,
        labels=labels,
        groups=groups,
        samples=samples,
        metric=metric,
        subjects=subjects,
        by=by,
        bins=bins,
        threshold=threshold,
        target_fmr=target_fmr,
        criteria=criteria,
        direction=direction,
        absent=absent,
        skip=skip,
    )
    # The command line can give no frames, bins or criteria.
    command = None if frames or bins or criteria else _equivalent_command(full_plan, skip, from_arguments=plan is None)
    logo = plan_logo(full_plan)
    superseded = read_superseded(full_plan)  # A fault in it is worth knowing before a long run.
    with BackgroundHashes() as hashes:
        hashes.start_early(full_plan)
        from evenmatch.api.run import run_plan, runner_for

        with runner_for(scheduler, progress) as runner, errors_for_caller(full_plan, from_arguments=plan is None):
            result = run_plan(full_plan, frames, runner, hashes, command, logo)
    if superseded is not None:
        add_revision(result, superseded)
    return result


def plan_and_frames(
    plan: PathLike | Plan | Mapping[str, Any] | None = None,
    *,
    scores: TableLike | Mapping[str, TableLike] | None = None,
    embeddings: VectorsLike | Mapping[str, VectorsLike] | None = None,
    labels: ColumnLike | None = None,
    groups: Mapping[str, ColumnLike] | FrameLike | ColumnLike | None = None,
    samples: ColumnLike | None = None,
    metric: Literal["cosine", "dot", "euclidean"] | None = None,
    subjects: TableLike | None = None,
    by: str | Sequence[str] = (),
    bins: Mapping[str, Sequence[float]] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    target_fmr: float | Mapping[str, float] | None = None,
    criteria: Sequence[Mapping[str, Any]] | None = None,
    direction: Literal["similarity", "distance"] | None = None,
    absent: Literal["non_match", "not_compared"] | None = None,
    skip: str | Sequence[str] = (),
) -> tuple[Plan, dict[str, object]]:
    """Return the plan that the arguments of `evaluate` stand for, and its frames and arrays by their names in it."""
    frames: dict[str, object] = {}
    by = [by] if isinstance(by, str) else list(by if by is not None else ())
    of_embeddings = {"labels": labels, "groups": groups, "samples": samples, "metric": metric}
    if plan is not None:
        full_plan = given_plan(plan, frames)
        data = {"scores": scores, "embeddings": embeddings, **of_embeddings, "subjects": subjects, "by": by or None}
        settings = {"bins": bins, "threshold": threshold, "target_fmr": target_fmr, "criteria": criteria}
        _refuse(
            {**data, **settings, "direction": direction, "absent": absent},
            "Give either a plan, or scores or embeddings with their groups and threshold, but not both.",
        )
        return _with_skips(full_plan, choice_list(skip)), frames

    from evenmatch.api.frames import with_text_paths

    if embeddings is None:
        _refuse(
            of_embeddings,
            "It goes with embeddings=. A table of scores names its people in the columns probe_subject and "
            "reference_subject, and takes their groups from subjects= and by=.",
        )
        systems = score_systems(with_text_paths(scores, "scores", frames, tables_only=True), direction, absent)
        variables = quick_variables(by, bins or {})
    else:
        from evenmatch.api import labelled_vectors

        _refuse({"scores": scores, "absent": absent}, "It does not go with embeddings=, which are all compared.")
        columns = labelled_vectors.group_columns(groups)
        variables = quick_variables(by or list(columns), bins or {}, known_columns=columns)
        columns = labelled_vectors.chosen_groups(
            columns, variables["variables"], has_subject_table=subjects is not None
        )
        table = labelled_vectors.sample_table(labels, columns, samples)
        systems = labelled_vectors.embedding_systems(embeddings, table, metric, direction, frames)
        labelled_vectors.warn_of_uncut_numbers(table, [name for name in columns if name not in (bins or {})])
    subject_paths = with_text_paths(subjects, "subjects", frames, tables_only=True)
    full_plan = quick_plan(systems, subject_paths, variables, threshold, target_fmr, criteria)
    return _with_skips(full_plan, choice_list(skip)), frames


def _refuse(arguments: Mapping[str, object], remedy: str) -> None:
    """Raise an error that names the first of these arguments that was given, if any was."""
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{name}= has no place in this call.", remedy)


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
    if list(plan.systems) != [ONLY_SYSTEM]:
        return []
    scores = plan.systems[ONLY_SYSTEM].comparisons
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
