"""The public call that audits and registers a plan. It opens no data file.

To *register* a plan is to store a dated copy beside its file before the test begins, so that later changes to the plan
can be listed.
"""

import shlex
from collections.abc import Mapping
from datetime import UTC, datetime

from evenmatch._files import write_files
from evenmatch.api.arguments import PathLike
from evenmatch.api.given_plan import given_plan
from evenmatch.api.provenance import plan_logo, provenance
from evenmatch.api.result import Result
from evenmatch.conformance.departures import plan_changes
from evenmatch.conformance.judge import judge
from evenmatch.conformance.registration import find_registration, registered_copy, registered_path
from evenmatch.conformance.wording import series
from evenmatch.errors import InputError
from evenmatch.plan.load import decode_plan, load_plan
from evenmatch.plan.model import Plan
from evenmatch.result.model import Results


def check(plan: PathLike | Plan | Mapping[str, object], *, register: bool = False) -> Result:
    """Audit a plan against the standard. No data file is opened.

    The result has the tables `conformance`, `forecast` and `departures`, and writes the test-plan document.

    Args:
        plan: A plan file, a `Plan`, or a mapping with the keys of a plan file.
        register: Store a dated copy beside the plan's file. Every later check and evaluation lists what has
            changed since.

    Raises:
        InputError: The plan is not valid, or a different version of it is already registered.
    """
    plan = given_plan(plan, frames={})
    if register:
        _register(plan)
    registration = find_registration(plan)
    command = shlex.join(["evenmatch", "check", str(plan.file)]) if plan.file else None
    record = provenance("plan", plan, files=[], command=command).model_copy(
        update={"registered": registration.date if registration else None, "logo": plan_logo(plan)}
    )
    results = Results(provenance=record, plan=plan)
    judge(results, registration)  # This fills the tables of `results`.
    plan_files = [plan.file, registration.path if registration else None]
    return Result(results, inputs=[path for path in plan_files if path])


def _register(plan: Plan) -> None:
    """Store a dated copy of the plan beside its file, unless the same plan is registered already.

    Raises:
        InputError: The plan is not the content of a file, or a different version of it is registered.
    """
    if plan.file is None or load_plan(plan.file).model_dump() != plan.model_dump():
        raise InputError("Only a plan that is saved in a file can be registered. Save it, and give its path.")
    earlier = find_registration(plan)
    if earlier is None:
        content = registered_copy(decode_plan(plan.file.read_bytes()), datetime.now(UTC))
        write_files({registered_path(plan.file): content}, inputs=[plan.file])
        return
    changed_keys = [change.key for change in plan_changes(earlier.plan, plan)]
    if changed_keys:
        day = earlier.date[:10]  # The YYYY-MM-DD of an ISO 8601 time.
        raise InputError(
            f"{earlier.path}: another version was registered on {day}, and differs in "
            f"{series(changed_keys)}. Explain the changes under [[deviations]] or, if the test has not begun, "
            "move that file away and register again."
        )
