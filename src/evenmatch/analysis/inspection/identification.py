"""The people, probes and pairs behind a 1:N system's errors.

A search is *mated* if its subject is in the gallery. A *false positive* is an error of FPIR, and a *false negative* one
of FNIR. In a false positive or a *misidentification* someone is *wrongly returned*: the person of the search's best
alert. A *pair* is a searcher and such a person, in that order, and its trials are all the searcher's searches.

People are known by number. *Filler*, who only pad the gallery, have the numbers after the study's subjects.
"""

from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.identification.measure import CountedSearches
from evenmatch.analysis.inspection.cases import Cases
from evenmatch.analysis.study import Study
from evenmatch.read.people.ids import gather_or_null
from evenmatch.read.searches.model import CandidateBlock, Candidates, Searches

if TYPE_CHECKING:
    from evenmatch.analysis.pipeline import MeasuredSystem

_PAIR = ["subject", "other"]
_COUNTS = [
    "trials",
    "errors",
    "mated_searches",
    "false_negatives",
    "non_mated_searches",
    "false_positives",
    "misidentifications",
]
_CUT_OFF = (
    "Candidate lists leave out most of the gallery, so a pair's mean score is over the searches that list the other "
    "person."
)


def identification_cases(study: Study, name: str, system: "MeasuredSystem") -> Cases:
    """Return the cases of a 1:N system. This reads the candidates once more, for the scores of the pairs.

    The errors of people and of probes add up to those of FPIR and FNIR. The errors of pairs add up to those of FPIR and
    misidentification.
    """
    counted = system.searches
    assert counted is not None
    searches = counted.decisions.outcomes.searches
    has_scores = not study.plan.gives_only_decisions(name)
    each_search = _outcome_of_each_search(counted)

    pairs = _pairs(each_search, counted.suspects.pairs)
    pairs = pairs.join(_scores_of_pairs(study, counted, pairs.select(_PAIR)), on=_PAIR, how="left")
    if not has_scores:
        pairs = pairs.with_columns(mean_score=pl.lit(None, pl.Float64))

    notes = [counted.suspects.note] if counted.suspects.note else []
    if has_scores and not searches.complete:
        notes.append(_CUT_OFF)
    subject_count = len(study.population)
    return Cases(
        people=_people(each_search, counted.suspects.pairs, subject_count),
        samples=_with_filler_ids(_probes(each_search), searches, subject_count),
        pairs=_with_filler_ids(pairs, searches, subject_count),
        notes=notes,
    )


def _outcome_of_each_search(counted: CountedSearches) -> pl.DataFrame:
    """Return a row for each search, with its counts of 0 or 1, whom it wrongly returned, and whom it scores like."""
    decisions, suspects = counted.decisions, counted.suspects
    searches = decisions.outcomes.searches
    is_missed = decisions.events("fnir").is_error
    is_misidentified = decisions.events("misidentification").is_error
    is_non_mated_trial = ~searches.mated
    if "fpir" not in counted.metrics:
        # The plan gives only a rank. So there are no alerts, and someone else is wrongly returned only in a miss.
        is_non_mated_trial = np.zeros_like(searches.mated)
        is_misidentified = is_misidentified & is_missed
    is_false_positive = is_non_mated_trial & decisions.events("fpir").is_error
    frame = pl.DataFrame(
        {
            "trials": searches.mated | is_non_mated_trial,
            "errors": is_missed | is_false_positive,
            "mated_searches": searches.mated,
            "false_negatives": is_missed,
            "non_mated_searches": is_non_mated_trial,
            "false_positives": is_false_positive,
            "misidentifications": is_misidentified,
            "subject": searches.subjects,
        }
    )
    return frame.cast(pl.Int64).with_columns(
        sample=searches.ids.probes,
        returned=_null_unless(is_false_positive | is_misidentified, decisions.top_person),
        scores_like=_null_unless(suspects.is_probe, decisions.outcomes.best_other_person),
    )


def _null_unless(is_kept: Bools, people: Ints) -> pl.Series:
    """Return the people's numbers where `is_kept` is true, and null elsewhere."""
    return pl.Series(np.where(is_kept, people, -1), dtype=pl.Int64).replace(-1, None)


def _people(each_search: pl.DataFrame, suspect_pairs: Ints, subject_count: int) -> pl.DataFrame:
    """Return a row for each subject who has a trial, was wrongly returned or is in a suspect pair."""
    subjects = pl.DataFrame({"subject": np.arange(subject_count, dtype=np.int64)})
    own = each_search.group_by("subject").agg(pl.col(_COUNTS).sum(), has_suspect_probe=pl.col("scores_like").count())
    returned = each_search.group_by(subject="returned").agg(wrongly_returned=pl.len().cast(pl.Int64))
    people = subjects.join(own, on="subject", how="left").join(returned, on="subject", how="left").fill_null(0)
    is_in_pair = pl.col("subject").is_in(suspect_pairs.ravel().tolist())
    people = people.with_columns(suspect=is_in_pair | (pl.col("has_suspect_probe") > 0)).drop("has_suspect_probe")
    return people.filter((pl.col("trials") > 0) | (pl.col("wrongly_returned") > 0) | pl.col("suspect"))


def _probes(each_search: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each probe that is a trial. `other` is the person whom a suspect probe scores like."""
    by_sample = each_search.filter(pl.col("trials") > 0).group_by("subject", "sample")
    probes = by_sample.agg(pl.col(_COUNTS).sum(), other=pl.col("scores_like").min())
    return probes.with_columns(suspect=pl.col("other").is_not_null())


def _pairs(each_search: pl.DataFrame, suspect_pairs: Ints) -> pl.DataFrame:
    """Return the counts of each pair that has an error, is suspect, or holds a suspect probe and whom it scores like.

    Two ids that seem to be one person are marked in every order in which they are listed.
    """
    wrong = each_search.drop_nulls("returned").group_by("subject", other="returned")
    errors = wrong.agg(pl.col("false_positives", "misidentifications").sum(), errors=pl.len().cast(pl.Int64))
    suspects = pl.DataFrame(suspect_pairs, schema=dict.fromkeys(_PAIR, pl.Int64), orient="row")
    of_probes = each_search.select("subject", other="scores_like").drop_nulls()
    pairs = pl.concat([errors.select(_PAIR), suspects, of_probes]).unique()

    either_way = pl.concat([suspects, suspects.select(subject="other", other="subject")]).with_columns(suspect=True)
    pairs = pairs.join(errors, on=_PAIR, how="left").join(either_way, on=_PAIR, how="left")
    pairs = pairs.join(each_search.group_by("subject").agg(trials=pl.len().cast(pl.Int64)), on="subject")
    return pairs.with_columns(pl.col("suspect").fill_null(False)).fill_null(0)


def _scores_of_pairs(study: Study, counted: CountedSearches, pairs: pl.DataFrame) -> pl.DataFrame:
    """Return each pair's mean score on the system's own scale, and the ids of its two samples that are most alike.

    A search's score for a person is that of the person's best reference.
    """
    outcomes = counted.decisions.outcomes
    searches = outcomes.searches
    make_empty = partial(_CandidatesOfPairs, searches.subjects, pairs)
    found = pl.concat(study.runner.run_pass(searches.candidates, make_empty, "Reading the pairs' scores").frames)
    best_first = found.sort("score", "search", "reference", descending=[True, False, False])
    best_of_search = best_first.unique(["search", "other"], keep="first", maintain_order=True)
    scores = best_of_search.group_by(_PAIR).agg(
        pl.col("search", "reference").first(), mean_score=outcomes.settings.sign * pl.col("score").mean()
    )
    return scores.with_columns(
        subject_sample=searches.ids.probes.gather(scores["search"]),
        other_sample=searches.ids.references.gather(scores["reference"]),
    ).drop("search", "reference")


class _CandidatesOfPairs:
    """A tally that keeps the candidates of some pairs: the rows in which that searcher met that other person."""

    def __init__(self, subjects: Ints, pairs: pl.DataFrame) -> None:
        """`subjects` holds the person behind each search."""
        self._subjects = subjects
        self._pairs = pairs
        schema = {**dict.fromkeys([*_PAIR, "search", "reference"], pl.Int64), "score": pl.Float64}
        self.frames = [pl.DataFrame(schema=schema)]

    def add(self, batch: Candidates | CandidateBlock) -> None:
        """Keep a batch's candidates that are of the pairs."""
        rows = pl.DataFrame({"search": batch.search, "subject": self._subjects[batch.search]}).cast(pl.Int64)
        if isinstance(batch, CandidateBlock):
            matrix = batch.by_reference
            columns = pl.DataFrame({"other": matrix.person, "reference": matrix.reference}).cast(pl.Int64)
            cells = rows.with_row_index("row").join(self._pairs, on="subject")
            cells = cells.join(columns.with_row_index("column"), on="other")
            kept = cells.with_columns(score=matrix.score[cells["row"].to_numpy(), cells["column"].to_numpy()])
        else:
            rows = rows.with_columns(other=batch.person.astype(np.int64), reference=batch.reference, score=batch.score)
            kept = rows.join(self._pairs, on=_PAIR, how="semi")
        schema = self.frames[0].schema
        self.frames.append(kept.select(schema.names()).cast(schema))

    def merge(self, other: Self) -> None:
        self.frames += other.frames


def _with_filler_ids(cases: pl.DataFrame, searches: Searches, subject_count: int) -> pl.DataFrame:
    """Add the column `other_id`, which names `other` where that person is filler, and so has no subject's id."""
    positions = (cases["other"].fill_null(-1).to_numpy() - subject_count).clip(min=-1)
    return cases.with_columns(other_id=gather_or_null(searches.ids.filler, positions))
