"""Notes on what else differs between two results, so that a change of method is not taken for one of the system."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.diffing.matching import Matching, Run
from evenmatch.diffing.refusals import lost_trials
from evenmatch.diffing.thresholds import threshold_values
from evenmatch.result.diff import ChangeNoteRow

_LEAST_DIFFERENCE_IN_TRIALS = 0.25
"""A note is made where one run has fewer trials than the other by more than this share."""


def change_note_rows(matching: Matching) -> Iterator[ChangeNoteRow]:
    """Yield the notes on the whole study, and then those on each system that both results have."""
    yield from _study_notes(matching)
    for system in matching.old_names:
        yield from _system_notes(matching, system)


def _study_notes(matching: Matching) -> Iterator[ChangeNoteRow]:
    """Yield the notes on the order of the results, on how they were worked out, and on their people."""
    old, new = matching.old.results.provenance, matching.new.results.provenance
    if _seem_swapped(matching.old, matching.new):
        text = (
            "The result that is given as the new one is the earlier of the two. If they were given the wrong way "
            "round, every “better” here is “worse”, and every “worse” is “better”."
        )
        yield ChangeNoteRow(system=None, code="order", text=text)
    if old.confidence != new.confidence:
        text = (
            f"The confidence level went from {old.confidence * 100:g}% to {new.confidence * 100:g}%. Rates are "
            "compared at the new level, and a verdict may have changed for that reason alone."
        )
        yield ChangeNoteRow(system=None, code="confidence", text=text)
    if old.version != new.version:
        text = (
            f"The old result was made by evenmatch {old.version} and the new one by {new.version}, which may count "
            "or judge some figures differently. To rule that out, evaluate the old data again."
        )
        yield ChangeNoteRow(system=None, code="version", text=text)
    if any(row.independent for run in (matching.old, matching.new) for row in run.results.rates):
        text = (
            "Some trials name nobody, so each was counted as a person of its own. If people took part more than "
            "once, a change may be shown by chance."
        )
        yield ChangeNoteRow(system=None, code="nameless", text=text)
    if matching.shared_groups and not matching.has_same_people:
        text = "The groups are not of the same sizes in both, so everyone’s rate may have moved with the mix of people."
        yield ChangeNoteRow(system=None, code="people", text=text)


def _seem_swapped(old: Run, new: Run) -> bool:
    """Return whether the new result is the earlier: by the revisions where they tell, and otherwise by the dates."""
    old_revision, new_revision = old.plan.report.revision, new.plan.report.revision
    if old_revision and new_revision and old_revision != new_revision:
        return new_revision < old_revision
    superseded = [row.created for row in old.results.compared_results if row.side == "old"]
    if superseded == [new.results.provenance.created] and new.plan.report.supersedes is None:
        return True
    try:
        old_date, new_date = (datetime.fromisoformat(run.results.provenance.created) for run in (old, new))
    except ValueError:
        return False
    return new_date.replace(tzinfo=new_date.tzinfo or UTC) < old_date.replace(tzinfo=old_date.tzinfo or UTC)


def _system_notes(matching: Matching, system: str) -> Iterator[ChangeNoteRow]:
    """Yield the notes on one system's name, threshold, stages, searches and trials."""
    old_name = matching.old_names[system]
    if old_name != system:
        text = f"Each result has one system, so “{system}” is taken for a later version of “{old_name}”."
        yield ChangeNoteRow(system=system, code="renamed", text=text)
    if text := _threshold_text(matching, system):
        yield ChangeNoteRow(system=system, code="threshold", text=text)
    if not matching.has_same_stages(system):
        text = (
            "The two results record failures at different stages, such as capture or the liveness check. Rates that "
            "count those failures are not compared, and the others may leave out different attempts."
        )
        yield ChangeNoteRow(system=system, code="stages", text=text)
    if _search_terms(matching.old, old_name) != _search_terms(matching.new, system):
        text = (
            "The size of the gallery or the rank that counts as found changed, which alone moves the rates of searches."
        )
        yield ChangeNoteRow(system=system, code="searches", text=text)
    if text := _lost_text(matching, system):
        yield ChangeNoteRow(system=system, code="lost", text=text)
    if _has_other_amount_of_trials(matching, system):
        text = (
            "One run has far fewer trials than the other. With fewer, a pass can become inconclusive at the same rate."
        )
        yield ChangeNoteRow(system=system, code="trials", text=text)


def _lost_text(matching: Matching, system: str) -> str:
    """Say how many people or trials are gone from the first rate that lost any, or return "" if none did."""
    for metric in sorted(matching.shared_metrics(system), key=metric_order):
        old = matching.old.rows(matching.old_names[system], metric).get((None, None))
        new = matching.new.rows(system, metric).get((None, None))
        if not (old and new and lost_trials(matching, metric, old, new)):
            continue
        counts = {"people": (old.subjects or 0, new.subjects or 0), "trials": (old.trials or 0, new.trials or 0)}
        gone = [f"{before - now:,} of the {before:,} {noun}" for noun, (before, now) in counts.items() if now < before]
        return (
            f"The subject table is as before, but the rate of {metric_entry(metric).plain} has lost "
            f"{' and '.join(gone)}. A fall is called better only if it holds with those counted as errors."
        )
    return ""


def _threshold_text(matching: Matching, system: str) -> str:
    """Say how a system's threshold changed, or return "" if it did not."""
    old_name = matching.old_names[system]
    old, new = threshold_values(matching.old, old_name), threshold_values(matching.new, system)
    if old == new:
        return ""
    moved = f"from {_threshold_words(old)} to {_threshold_words(new)}"
    old_target, new_target = _target(matching.old, old_name), _target(matching.new, system)
    if old_target is not None and old_target == new_target:
        return f"The threshold was set anew for the same target, and went {moved}. The tests allow for chance in that."
    return (
        f"The threshold changed {moved}. That alone trades one kind of error for the other, so a change in these rates "
        "need not be one in the system."
    )


def _threshold_words(values: Mapping[str | None, float]) -> str:
    """Show a system's threshold, or its several thresholds by its own labels."""
    if not values:
        return "one that is not disclosed"
    return ", ".join(f"{value:.6g} for “{label}”" if label else f"{value:.6g}" for label, value in values.items())


def _target(run: Run, system: str) -> float | None:
    """Return the false positive rate for which a system's threshold was set, or None if it was fixed."""
    return next((row.target for row in run.results.thresholds if row.system == system), None)


def _search_terms(run: Run, system: str) -> tuple[object, ...]:
    """Return the size of a system's gallery and its rank, which are both absent unless it is 1:N."""
    settings = run.plan.systems[system]
    source = settings.identification or settings.embeddings
    sizes = [row.references for row in run.results.gallery if row.system == system and row.variable is None]
    return sizes, source.rank if source else None


def _has_other_amount_of_trials(matching: Matching, system: str) -> bool:
    """Return whether any of a system's rates for everyone rests on far fewer trials in one result than in the other."""
    for metric in matching.shared_metrics(system):
        old = matching.old.rows(matching.old_names[system], metric).get((None, None))
        new = matching.new.rows(system, metric).get((None, None))
        if old and new and old.trials and new.trials:
            fewer, more = sorted([old.trials, new.trials])
            if more - fewer > _LEAST_DIFFERENCE_IN_TRIALS * more:
                return True
    return False
