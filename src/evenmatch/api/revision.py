"""A *revised* report, whose plan names a result that it supersedes, and which has the tables of `diff` too.

Every evaluation asks this module, and few are revised, so the code that compares results is imported only for those.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from evenmatch.api.arguments import PathLike
from evenmatch.api.provenance import plan_folder
from evenmatch.api.result import Result, check_keeps_results, load, results_of
from evenmatch.errors import InputError
from evenmatch.plan.load import as_plan
from evenmatch.plan.model import Plan
from evenmatch.result.model import InputFile

if TYPE_CHECKING:
    from evenmatch.api.diff import Evaluation


def read_superseded(plan: Plan) -> "Evaluation | None":
    """Return the result that a plan's `report.supersedes` names, or None if it names none.

    Raises:
        InputError: That result is missing, or cannot be compared with what this plan will give.
    """
    if plan.report.supersedes is None:
        return None
    from evenmatch.api.diff import as_evaluation
    from evenmatch.diffing.tables import check_shares_a_system

    path = plan_folder(plan) / os.path.expanduser(plan.report.supersedes)  # noqa: PTH111  # Path's can raise an error.
    if not os.path.exists(path):  # noqa: PTH110  # Path's raises an error for a name that is too long.
        raise InputError(
            f"{path} (report.supersedes): no such file.",
            "Give the results.json of the earlier report, by its path from the plan's folder.",
            key="report.supersedes",
        )
    try:
        superseded = as_evaluation(load(path), str(path))
        check_shares_a_system(list(superseded.plan.systems), list(plan.systems), f"{path} and this plan")
    except InputError as error:
        raise InputError(f"report.supersedes: {error.problem}", error.remedy, key="report.supersedes") from error

    revision, earlier_revision = plan.report.revision, superseded.plan.report.revision or 1
    if revision is not None and revision <= earlier_revision:
        raise InputError(
            f"report.revision: this is revision {revision}, and {path}, which it supersedes, is {earlier_revision}.",
            "Give this report a higher number, or name the issue that came before it.",
            key="report.revision",
        )
    return superseded


def check_keeps_superseded(plan: PathLike, folder: Path) -> None:
    """Raise `InputError` if writing a plan's report to this folder would replace the result that it supersedes."""
    superseded = read_superseded(as_plan(plan))
    if superseded is not None:
        check_keeps_results(folder, [superseded.result._file_sha256()])


def add_revision(result: Result, superseded: "Evaluation") -> None:
    """Add to a new result, in place, the tables of what changed since the one it supersedes, and that as an input."""
    from evenmatch.diffing.tables import change_rows

    results = results_of(result)
    assert results.plan is not None
    sha256 = superseded.result._file_sha256()
    results.add(change_rows(results_of(superseded.result), results, sha256, new_sha256=None))
    # The stored plan has the path without any local folder.
    earlier_file = InputFile(path=str(results.plan.report.supersedes), sha256=sha256)
    results.provenance = results.provenance.model_copy(update={"inputs": (*results.provenance.inputs, earlier_file)})
    result._inputs += superseded.result._inputs
