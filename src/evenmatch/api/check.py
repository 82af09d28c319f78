"""Auditing and registering a plan, which opens no data file."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from shlex import join

from evenmatch._files import write_files
from evenmatch.api.frames import with_paths
from evenmatch.api.provenance import provenance
from evenmatch.api.result import PathLike, Result
from evenmatch.conformance.departures import plan_changes
from evenmatch.conformance.judge import judge
from evenmatch.conformance.registration import find_registration, registered_path, stamped
from evenmatch.conformance.wording import series
from evenmatch.errors import InputError
from evenmatch.plan.load import as_plan, decode_plan, load_plan
from evenmatch.plan.model import Plan
from evenmatch.report.renderers.cover import read_logo
from evenmatch.result.results import Results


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
    plan = as_plan(with_paths(plan, "", {}) if isinstance(plan, Mapping) else plan)
    if register:
        _register(plan)
    registration = find_registration(plan)
    header = provenance("plan", plan, [], join(["evenmatch", "check", str(plan.file)]) if plan.file else None)
    logo = read_logo((plan.file.parent if plan.file else Path()) / plan.report.logo) if plan.report.logo else None
    header = header.model_copy(update={"registered": registration.date if registration else None, "logo": logo})
    results = Results(provenance=header, plan=plan)
    judge(results, registration)
    return Result(results, [path for path in (plan.file, registration and registration.path) if path])


def _register(plan: Plan) -> None:
    if plan.file is None or load_plan(plan.file).model_dump() != plan.model_dump():
        raise InputError("Only a plan that is saved in a file can be registered. Save it, and give its path.")
    if (earlier := find_registration(plan)) is None:
        content = stamped(decode_plan(plan.file.read_bytes()), datetime.now(UTC))
        write_files({registered_path(plan.file): content}, [plan.file])
    elif changed := [key for key, _, _ in plan_changes(earlier.plan, plan)]:
        raise InputError(
            f"{earlier.path}: another version was registered on {earlier.date[:10]}, and differs in "
            f"{series(changed)}. Explain the changes under [[deviations]] or, if the test has not begun, "
            "move that file away and register again."
        )
