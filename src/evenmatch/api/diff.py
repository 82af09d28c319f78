"""The public call that says what changed between two evaluations."""

import os
import shlex
from typing import NamedTuple

from evenmatch.api.arguments import PathLike
from evenmatch.api.provenance import provenance
from evenmatch.api.result import Result, load, results_of
from evenmatch.diffing.tables import change_rows, check_is_evaluation, check_shares_a_system
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.result.diff import INDEPENDENT_RUNS
from evenmatch.result.model import InputFile, Results
from evenmatch.result.study import NoteRow


class Evaluation(NamedTuple):
    """An evaluation that is to be compared with another."""

    result: Result
    plan: Plan
    source: str
    """What a message calls it."""


def diff(old: PathLike | Result, new: PathLike | Result) -> Result:
    """Say what changed between two evaluations: the rates by group, the verdicts, the plan and the inputs.

    Stored results hold no ids, so the two runs are taken as independent. Systems are matched by name, and two results
    of one system each are matched whatever the names.

    Args:
        old: The earlier result: a results.json, the folder that holds one, or a `Result`.
        new: The later one, in any of the same forms.

    Raises:
        InputError: A result is not the full result of an evaluation, or the two have nothing in common.
    """
    earlier, later = _evaluation(old, "old"), _evaluation(new, "new")
    both = f"{earlier.source} and {later.source}"
    check_shares_a_system(list(earlier.plan.systems), list(later.plan.systems), both)
    old_input, new_input = _as_input(earlier.result, "<old>"), _as_input(later.result, "<new>")

    command = None
    if not isinstance(old, Result) and not isinstance(new, Result):
        command = shlex.join(["evenmatch", "diff", old_input.path, new_input.path])
    confidence = results_of(later.result).provenance.confidence
    record = provenance("diff", plan=None, files=[], command=command)
    record = record.model_copy(update={"confidence": confidence, "inputs": (old_input, new_input)})
    # The new plan gives the labels. Its cover and its signatures belong to the new report, and not to this one.
    plan = Plan.model_validate(later.plan.model_dump(mode="json", exclude_unset=True, exclude={"report"}))
    plan = plan.with_answers(later.plan.variables)

    results = Results(provenance=record, plan=plan)
    hashes = earlier.result._file_sha256(), later.result._file_sha256()
    results.add(change_rows(results_of(earlier.result), results_of(later.result), *hashes))
    if not results.rate_changes:
        raise InputError(
            f"{both} have no error rate in common, as when one is of 1:1 trials and the other of searches.",
            "Give two evaluations of the same kind of system.",
        )
    results.add([NoteRow(system=None, level="notice", text=INDEPENDENT_RUNS)])
    return Result(results, [*earlier.result._inputs, *later.result._inputs])


def _evaluation(source: PathLike | Result, argument: str) -> Evaluation:
    """Open one of the arguments of `diff`, and check that it is an evaluation."""
    if isinstance(source, Result):
        return as_evaluation(source, f"the {argument} result")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{argument}: give a results.json, its folder or a Result, not {type(source).__name__}.")
    return as_evaluation(load(source), os.fspath(source))


def as_evaluation(result: Result, source: str) -> Evaluation:
    """Return a result as an evaluation, or raise `InputError` if it is none."""
    results = results_of(result)
    check_is_evaluation(results, source)
    assert results.plan is not None
    return Evaluation(result, results.plan, source)


def _as_input(result: Result, name_in_memory: str) -> InputFile:
    """Return the record of a result as an input: its file, or else a name as for a data frame."""
    if result._loaded_from is None:
        return InputFile(path=name_in_memory, sha256=None)
    return InputFile(path=result._loaded_from.as_posix(), sha256=result._file_sha256())
