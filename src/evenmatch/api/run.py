"""Running a plan: from its inputs to a judged result."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from evenmatch.analysis.pipeline import analyse
from evenmatch.analysis.power.detectable import add_power
from evenmatch.analysis.study import Study
from evenmatch.api.progress import ProgressCallback, progress_bar, progress_to_callback
from evenmatch.api.provenance import BackgroundHashes, plan_folder, provenance
from evenmatch.api.result import Result
from evenmatch.conformance.criteria import criteria_rows
from evenmatch.conformance.judge import judge
from evenmatch.conformance.registration import find_registration
from evenmatch.errors import InputError
from evenmatch.findings.table import add_findings, findings_of
from evenmatch.plan.model import Plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.corrections import Corrections, read_corrections, without_corrections
from evenmatch.result.model import InputFile, Results
from evenmatch.tally.runner import LocalRunner, Runner


def run_plan(
    plan: Plan,
    frames: Mapping[str, object],
    runner: Runner,
    hashes: BackgroundHashes,
    command: str | None,
    logo: str | None,
) -> Result:
    """Read and analyse the data of a plan, record the provenance, and judge the results against the standard.

    Args:
        plan: The plan to run.
        frames: The data frames that were given in place of files, by the names that stand for them in the plan.
        runner: What reads the data in parallel, on threads or on a cluster.
        hashes: What hashes the input files meanwhile.
        command: The command line that would repeat the run, if there is one. It is only recorded.
        logo: The report's logo as a `data:` URL, if the plan has one. It is only recorded.
    """
    # This is the dated copy of the plan that `check(register=True)` stored, or None.
    registration = find_registration(plan)
    # The input files are added to the provenance below, once they have been read and hashed.
    results = Results(provenance=provenance("evaluation", plan, files=[], command=command), plan=plan)
    inputs = Inputs(plan_folder(plan), frames, on_use=hashes.add)
    study = Study(plan, inputs, read_population(plan, inputs), runner)
    results.plan = study.plan  # It has a variable for each answer to a multi-select question.
    # This fills the tables of `results`, and calls `criteria_rows` for the verdicts on the plan's limits.
    measured_systems = analyse(study, results, criteria_rows)
    add_power(results)  # This adds the gaps that a study of this size could have detected.
    corrections = read_corrections(plan, inputs)
    if corrections is not None:
        _disclose_corrections(study, corrections, results, Inputs(plan_folder(plan), frames))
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


def _disclose_corrections(study: Study, corrections: Corrections, results: Results, fresh_inputs: Inputs) -> None:
    """Add the tables that say what the corrections were and what they changed, for which the study is run without them.

    That run leaves out the sweep, the power and the conformance, on which no verdict and no standing depends. It reads
    `fresh_inputs`, so that its notes stay out of the result.
    """
    from evenmatch.analysis import corrections as disclosure  # Most runs have no corrections.

    results.add(disclosure.correction_rows(study, corrections))
    results.ledger = disclosure.ledger_with_changes(study, results.ledger)
    plan = without_corrections(study.plan)
    analysis = plan.analysis.model_copy(update={"skip": (*plan.analysis.skip, "sweep")})
    before = Results(provenance=results.provenance, plan=plan.model_copy(update={"analysis": analysis}))
    assert before.plan is not None
    population = None
    # The corrections may mend the very fault for which the inputs are refused. The report then says that it has no
    # figures from before.
    with suppress(InputError):
        population = read_population(before.plan, fresh_inputs)
        before.plan = before.plan.with_answers(population.groupings)
        analyse(
            Study(before.plan, fresh_inputs, population, study.runner), before, criteria_rows, may_be_published=False
        )
        before.findings = findings_of(before)
        results.add(disclosure.change_rows(before, results.model_copy(update={"findings": findings_of(results)})))
    results.add(disclosure.people_rows(study.inputs, corrections, population))


@contextmanager
def runner_for(scheduler: Any, callback: ProgressCallback | None) -> Iterator[Runner]:
    """Yield what runs the passes over the data: this machine's threads, or else the workers of a Dask scheduler."""
    progress = progress_bar if callback is None else progress_to_callback(callback)
    if scheduler is None:
        yield LocalRunner(progress)
        return
    from evenmatch.tally.cluster import connect  # Only a run on a cluster needs Dask.

    with connect(scheduler, progress) as runner:
        yield runner
