"""1:1 systems: from trials to FMR, FNMR and what goes with them (6.2.2, 6.3)."""

import math
from collections.abc import Iterator

import numpy as np

from evenmatch.analysis import treatment
from evenmatch.analysis.false_matches import FalseMatches, Side
from evenmatch.analysis.metric import per_subject
from evenmatch.analysis.rates import counted
from evenmatch.analysis.recheck import Rechecks
from evenmatch.analysis.sanity import sanity_notes
from evenmatch.analysis.scores import measure_scores
from evenmatch.analysis.study import Measured, Study, ledger_rows
from evenmatch.analysis.sweep import sweep_rows
from evenmatch.errors import InputError
from evenmatch.read.trials.comparisons import read_comparisons
from evenmatch.read.trials.model import Block, Source, Trials
from evenmatch.result.base import Row, finite
from evenmatch.result.rates import CrossGroupRow, ThresholdRow
from evenmatch.result.study import LedgerRow, NoteRow
from evenmatch.tally.band import Pool
from evenmatch.tally.passes import Job, Passes, Target
from evenmatch.tally.profiles import pack
from evenmatch.tally.recheck import Fixed

_BETWEEN_DECISIONS = 0.5


def measure_verification(study: Study, measured: Measured) -> None:
    plan, population, name = study.plan, study.population, measured.system
    system = plan.systems[name]
    spec = system.comparisons or system.embeddings
    assert spec is not None
    sign = -1.0 if spec.direction == "distance" and system.has_scores else 1.0
    passes = _tally(study, name, *_open(study, measured), sign, spec.failures == "non_match")
    tally = passes.tally
    if system.has_scores:
        measured.rows += sanity_notes(study, name, passes, sign)

    trials = Side.of(tally.attempts.non_mated)
    false_matches = FalseMatches(population, trials, Side.of(tally.errors.false_matches))
    fmr, fnmr, *failures = Rechecks(name, passes, false_matches, sign, system.has_scores).metrics()
    measured.metrics += [fmr, fnmr, *failures]

    ordered = system.embeddings is None or system.embeddings.trials not in ("all_pairs", "same_group")
    measured.rows += _cross_group_rows(study, name, false_matches, ordered)
    measured.rows += _ledger_rows(name, "comparisons" if system.comparisons else "pairs", passes)
    if tally.treatment is not None:
        measured.rows += treatment.verification_rows(study, name, tally.treatment, spec.direction)
    elif system.has_scores:
        measured.rows += _threshold_rows(study, name, passes, false_matches, sign)
    if passes.job.sweep:
        measured.rows += sweep_rows(study, passes, fmr, fnmr, sign)
    if passes.job.fine:
        measure_scores(study, measured, passes, false_matches, sign)

    everyone = np.arange(len(population))
    probes, references = (trials.by_subject(everyone, None, 0, [role]) + tally.attempts.mated > 0 for role in (0, 1))
    either = probes | references
    measured.roles |= {"probe": probes if ordered else either, "reference": references if ordered else either}
    measured.facts += tally.facts


def _open(study: Study, measured: Measured) -> tuple[Source[Trials | Block], Source[Trials] | None]:
    """All the trials, and the mated ones where they can be had apart."""
    name = measured.system
    if study.plan.systems[name].comparisons:
        return read_comparisons(study.plan, name, study.inputs, study.population), None
    from evenmatch.read.embeddings.sources import read_embeddings

    vectors = read_embeddings(study.plan, name, study.inputs, study.population)
    measured.facts.append(vectors.facts)
    measured.rows += ledger_rows(name, vectors.ledger)
    if vectors.failed_templates.any():
        measured.metrics.append(
            per_subject(name, "template_failure", study.population, vectors.templates, vectors.failed_templates)
        )
    return vectors.trials, vectors.mated


def _tally(
    study: Study,
    system: str,
    source: Source[Trials | Block],
    mated: Source[Trials] | None,
    sign: float,
    count_failures: bool,
) -> Passes:
    threshold, skip = study.plan.threshold_of(system), study.plan.analysis.skip
    wanted: Fixed | Target = _BETWEEN_DECISIONS
    groups = None
    if threshold and threshold.by_group:
        wanted = treatment.group_rule(study, threshold.by_group, sign)
    elif threshold and threshold.value is not None:
        wanted = sign * threshold.value
    elif threshold and threshold.target_fmr is not None:
        wanted = Target(threshold.target_fmr)
        groups = study.population.groupings[threshold.within].codes if threshold.within else None
    passes = Job(
        study.runner, source, pack(study.population), Pool(count_failures, groups), wanted, mated=mated,
        sweep=threshold is not None and "sweep" not in skip, fine=threshold is not None and "scores" not in skip,
    ).run()  # fmt: skip
    if not passes.tally.rows:
        reasons = ", ".join(f"{rows:,} as {reason}" for reason, rows in passes.tally.set_aside.items())
        raise InputError(f"{source.name}: no trial is left (set aside: {reasons or 'none'}). Check the subject ids.")
    if passes.rule == math.inf and passes.met:
        raise InputError(
            f"{source.name}: many non-mated trials have the largest score that a float can hold, so no threshold meets "
            "the target. If that score means that a comparison failed, list it in failure_values."
        )
    if not passes.met:
        scope = " within a group" if groups is not None else ""
        raise InputError(
            f"{source.name}: has too few non-mated scores{scope} to set a threshold for a target FMR. "
            "Give the threshold as a value (threshold.value, or --threshold)."
        )
    return passes


def _cross_group_rows(study: Study, system: str, false_matches: FalseMatches, ordered: bool) -> Iterator[Row]:
    for variable in study.plan.variable_names:
        for probe, reference, counts in false_matches.between(variable, ordered):
            yield CrossGroupRow(
                system=system, variable=variable, probe_group=probe, reference_group=reference,
                **counted(study.plan, counts),
            )  # fmt: skip


def _ledger_rows(system: str, table: str, passes: Passes) -> Iterator[LedgerRow]:
    tally = passes.tally
    failed = 0 if passes.job.pool.count_failures else int(tally.attempts.failed.sum()) + tally.attempts.failed_non_mated
    reasons = {
        "used": tally.rows - failed,
        "failed_comparison": failed,
        **dict(sorted(tally.set_aside.items())),
    }
    return ledger_rows(system, {table: reasons})


def _threshold_rows(
    study: Study, system: str, passes: Passes, false_matches: FalseMatches, sign: float
) -> Iterator[Row]:
    threshold = study.plan.threshold_of(system)
    assert threshold is not None and isinstance(passes.rule, float)
    rate = false_matches.split(threshold.within).pool.rate()
    note = None
    if not passes.resolved:
        note = (
            f"These {rate.trials:,} non-mated trials cannot resolve an FMR of {threshold.target_fmr:g}. The threshold "
            "lies just past their strictest score, and the true FMR there may be above the target."
        )
    elif threshold.target_fmr and rate.value < threshold.target_fmr / 2:
        note = "Tied scores are never split, which leaves the achieved FMR below half of the target."
    elif not rate.trials:
        note = "There are no non-mated scores, so the FMR at this threshold is unknown."
    yield ThresholdRow(
        system=system, value=sign * passes.rule + 0.0, target=threshold.target_fmr, achieved=finite(rate.value),
        metric="fmr", direction="distance" if sign < 0 else "similarity", note=note,
    )  # fmt: skip
    if note and rate.trials:
        yield NoteRow(system=system, text=note)
