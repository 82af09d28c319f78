"""The people, samples and pairs of people behind a 1:1 system's errors.

Trials and errors are those of FNMR and FMR at the operating threshold. Presentation attacks are left out. A mated trial
counts once for its person, and a non-mated trial for both of its people. Either kind counts for both of its samples.

People's counts are those from which the rates were made. Samples and pairs take one further *pass*, which is a reading
of all the trials. A sample is known there by its *key* (see `read/trials/samples.py`). A *suspect* is a likely error of
ground truth, and is one that the evaluation found too.
"""

import math
from functools import partial

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch._sorting import distinct
from evenmatch.analysis.inspection.cases import Cases
from evenmatch.analysis.pipeline import MeasuredSystem
from evenmatch.analysis.study import Study
from evenmatch.analysis.suspects import Suspects
from evenmatch.analysis.verification.outcomes import CountedTrials
from evenmatch.tally.cases import (
    ChosenPairs,
    ErringSamples,
    FailedPairings,
    FalselyMatchedPairs,
    PairTotals,
    SampleTotals,
    pair_numbers,
)
from evenmatch.tally.people import MATED_FAILED, MATED_SCORED
from evenmatch.tally.rules import threshold_range

_IMPOSTOR_QUANTILE = 0.99
"""A score looks like an impostor's if it is below this quantile of the non-mated scores."""
_COLUMNS_OF_METRIC = {"fnmr": ("mated_trials", "false_non_matches"), "fmr": ("non_mated_trials", "false_matches")}
_KINDS = ("mated_trials", "false_non_matches", "non_mated_trials", "false_matches", "failed_comparisons")
_TRIALS = (pl.col("mated_trials") + pl.col("non_mated_trials")).alias("trials")
_ERRORS = (pl.col("false_non_matches") + pl.col("false_matches")).alias("errors")


def verification_cases(study: Study, name: str, system: MeasuredSystem) -> Cases:
    """Return the cases of a 1:1 system: every person and sample, and the pairs with a false match or under suspicion.

    People and samples have the trials and errors of each kind, and `failed_comparisons`. A sample also has:

    - `mean_mated_score`;
    - `unlike_own`, which says that its mated trials look like impostors' while its person's other samples match;
    - `closest`, `closest_sample` and `closest_score`, which are the other person, their sample and the score of its
      most alike non-mated trial. For a suspect, `other_sample` repeats that sample if it is one of `other`'s.

    A pair's `closest_score` is that of its most alike trial, whose samples are `subject_sample` and `other_sample`.
    A mean leaves out the trials that have only a decision.
    """
    trials = system.trials
    assert trials is not None
    if study.population.anonymous:
        nothing = pl.DataFrame()
        return Cases(nothing, nothing, nothing, ["The trials name nobody, so there are no people, samples or pairs."])

    suspect_pairs, suspect_samples = _suspect_lists(system.suspects)
    suspect_pair_numbers = pair_numbers(suspect_pairs[:, 0], suspect_pairs[:, 1], len(study.population))
    passes, rule = trials.passes, trials.first_pass.rule
    layout = passes.layout

    # The pairs with a false match are usually known from the trials that the first pass kept.
    falsely_matched = passes.request(partial(FalselyMatchedPairs, layout, rule), threshold_range(rule))
    passes.run_pending()
    chosen = ChosenPairs(np.concatenate([falsely_matched.tally.pairs(), suspect_pair_numbers]))
    pair_totals = passes.request(partial(PairTotals, layout, rule, chosen), needs_samples=True)
    all_samples = passes.request(partial(SampleTotals, layout, rule), needs_samples=True)
    failed_pairings = passes.request(partial(FailedPairings, layout))
    passes.run_pending()

    notes = []
    sample_totals = all_samples.tally
    most = study.limits.listed_cases
    if not sample_totals.is_complete():
        sample_totals = _count_erring_samples(trials, suspect_samples["key"].to_numpy())
        notes.append(f"There are over {most:,} samples, so only some are listed: up to that many that have an error.")
    else:
        notes += _unnamed_sample_notes(trials, sample_totals)

    failed = trials.outcomes.attempts_by_subject[:, MATED_FAILED] + failed_pairings.tally.by_subject
    suspect_people = np.concatenate([suspect_pairs.ravel(), suspect_samples["subject"].to_numpy()])
    pairs = _pairs(trials, pair_totals.tally, sample_totals, suspect_pair_numbers)
    if len(pairs) and pairs["errors"].sum() < trials.metrics["fmr"].overall.total_errors:
        notes.append(f"Over {most:,} pairs have a false match, so only that many are listed: those most alike.")
    if system.suspects is None:
        notes.append("No suspects were looked for, since the system gives no scores.")
    elif system.suspects.note:
        notes.append(system.suspects.note)
    samples = _samples(trials, sample_totals, suspect_samples)
    return Cases(_people(system, failed, suspect_people), samples, pairs, notes)


def _suspect_lists(suspects: Suspects | None) -> tuple[Ints, pl.DataFrame]:
    """Return the suspect pairs as rows of two subjects, and the suspect samples' `subject`, `key` and `other`."""
    schema = dict.fromkeys(("subject", "key", "other"), pl.Int64)
    if suspects is None:
        return np.empty((0, 2), np.int64), pl.DataFrame(schema=schema)
    samples = [(sample.subject, sample.key, sample.other) for sample in suspects.samples]
    return suspects.pairs, pl.DataFrame(samples, schema=schema, orient="row")


def _unnamed_sample_notes(trials: CountedTrials, every_sample: SampleTotals) -> list[str]:
    """Return a note if the samples' counts fall short of the people's, because trials do not name their samples."""
    totals = every_sample.totals.frame()
    if totals is None:
        return ["The trials name no samples, so none are listed."]
    # A mated trial may have one id on both sides, and then counts only once.
    lacks_mated = totals["mated_trials"].sum() < trials.metrics["fnmr"].overall.total_trials
    lacks_non_mated = totals["non_mated_trials"].sum() < 2 * trials.metrics["fmr"].overall.total_trials
    if lacks_mated or lacks_non_mated:
        return ["Some trials do not name both of their samples. A sample's counts are of the trials that name it."]
    return []


def _count_erring_samples(trials: CountedTrials, suspect_keys: Ints) -> SampleTotals:
    """Count only the samples that have an error or are suspects. This takes two more passes."""
    passes, rule = trials.passes, trials.first_pass.rule
    erring = passes.request(partial(ErringSamples, passes.layout, rule), needs_samples=True)
    passes.run_pending()
    keys = distinct(np.concatenate([erring.tally.keys(), suspect_keys]))
    totals = passes.request(partial(SampleTotals, passes.layout, rule, keys), needs_samples=True)
    passes.run_pending()
    return totals.tally


def _people(system: MeasuredSystem, failed_comparisons: Ints, suspect_people: Ints) -> pl.DataFrame:
    """Return a row for each person who had a comparison. `failed_comparisons` has an item for every subject."""
    subjects = len(failed_comparisons)
    counts: dict[str, Ints] = {kind: np.zeros(subjects, np.int64) for kind in _KINDS}
    counts["failed_comparisons"] = failed_comparisons
    for metric in system.measurements.metrics:
        if metric.name in _COLUMNS_OF_METRIC:
            trials_column, errors_column = _COLUMNS_OF_METRIC[metric.name]
            counts[trials_column][metric.overall.subjects] = metric.overall.trials
            counts[errors_column][metric.overall.subjects] = metric.overall.errors
    numbers = np.arange(subjects)
    people = pl.DataFrame({"subject": numbers, "suspect": np.isin(numbers, suspect_people), **counts})
    return people.with_columns(_TRIALS, _ERRORS).filter(pl.col("trials") + pl.col("failed_comparisons") > 0)


def _samples(trials: CountedTrials, tally: SampleTotals, suspects: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each sample that was counted. `suspects` has the `key` and the `other` of each suspect."""
    totals, names = tally.totals.frame(), tally.names.frame()
    if totals is None or names is None:
        return pl.DataFrame()
    totals = totals.join(names, "key")
    closest = tally.closest.frame()
    if closest is None:
        closest = pl.DataFrame(schema={"key": int, "score": float, "closest": int, "closest_key": int})
    samples = totals.join(closest, "key", how="left").join(suspects.select("key", "other"), "key", how="left")
    samples = _with_sample_ids(samples, tally, "closest_key", "closest_sample")
    suspect = pl.col("other").is_not_null()
    return samples.select(
        "subject",
        "sample",
        _TRIALS,
        _ERRORS,
        *_KINDS,
        "other",
        "closest",
        "closest_sample",
        suspect=suspect,
        other_sample=pl.when(pl.col("closest") == pl.col("other")).then("closest_sample"),
        unlike_own=suspect | _is_unlike_own(trials, samples["subject"].to_numpy()),
        mean_mated_score=_on_own_scale(trials, pl.col("mated_score_sum") / pl.col("mated_scores")),
        closest_score=_on_own_scale(trials, pl.col("score")),
    )


def _is_unlike_own(trials: CountedTrials, subjects: Ints) -> pl.Expr:
    """Return whether each sample of `SampleTotals.totals`, which are those of these subjects, is unlike its person's.

    It is so if most of its mated trials do not match and their mean score is like an impostor's, while most of that
    person's mated trials without it do match. Failed comparisons say nothing either way, and are left out.
    """
    outcomes = trials.outcomes
    person_decided = outcomes.attempts_by_subject[subjects, MATED_SCORED]
    person_misses = outcomes.errors.by_person(subjects)[:, MATED_SCORED]

    misses, matches = pl.col("mated_misses"), pl.col("mated_matches")
    other_misses = pl.lit(pl.Series(person_misses)) - misses
    other_matches = pl.lit(pl.Series(person_decided - person_misses)) - matches
    mean_score = pl.col("mated_score_sum") / pl.col("mated_scores")
    scores_like_impostor = (pl.col("mated_scores") == 0) | (mean_score < _highest_impostor_score(trials))
    return (misses > matches) & scores_like_impostor & (other_matches > other_misses)


def _highest_impostor_score(trials: CountedTrials) -> float:
    """Return the score below which a trial looks like an impostor's, or infinity if the scores cannot say."""
    if not trials.has_scores:
        return math.inf
    pilot = trials.first_pass.pilot
    if pilot is None or not len(pilot.non_mated):
        pilot = trials.passes.fair_sample(trials.first_pass)
    scores = pilot.non_mated[np.isfinite(pilot.non_mated)]
    return float(np.quantile(scores, _IMPOSTOR_QUANTILE)) if len(scores) else math.inf


def _pairs(trials: CountedTrials, tally: PairTotals, samples: SampleTotals, suspect_pairs: Ints) -> pl.DataFrame:
    """Return a row for each pair that was counted, with the lower of its two subject numbers as `subject`."""
    totals, closest = tally.totals.frame(), tally.closest.frame()
    if totals is None or closest is None:
        return pl.DataFrame()
    pairs = totals.join(closest, "pair", how="left")
    pairs = _with_sample_ids(pairs, samples, "lower_key", "subject_sample")
    pairs = _with_sample_ids(pairs, samples, "higher_key", "other_sample")
    subjects = trials.passes.layout.subjects
    return pairs.select(
        "trials",
        "errors",
        "failed_comparisons",
        "subject_sample",
        "other_sample",
        subject=pl.col("pair") // subjects,
        other=pl.col("pair") % subjects,
        suspect=pl.col("pair").is_in(suspect_pairs.tolist()),
        mean_score=_on_own_scale(trials, pl.col("score_sum") / pl.col("scores")),
        closest_score=_on_own_scale(trials, pl.col("score")),
    )


def _with_sample_ids(rows: pl.DataFrame, samples: SampleTotals, key_column: str, id_column: str) -> pl.DataFrame:
    """Return some rows with a column of the ids of the keys in another. A sample that was not counted has null."""
    names = samples.names.frame()
    if names is None:
        return rows.with_columns(pl.lit(None, pl.String).alias(id_column))
    ids = names.select(pl.col("key").alias(key_column), pl.col("sample").alias(id_column))
    return rows.join(ids, key_column, how="left")


def _on_own_scale(trials: CountedTrials, scores: pl.Expr) -> pl.Expr:
    """Return scores as the system gave them, so that a distance is a distance. A mere decision gives null."""
    # Adding 0 turns -0.0 into 0.0.
    return pl.when(scores.is_finite() & trials.has_scores).then(scores * trials.sign + 0.0)
