"""How much of a fall in a rate a system may owe to refusing more than it did.

FNMR counts only the comparisons that gave a score, and FRR only the people who were enrolled, so refusing hard samples
or hard people lowers them. The *kept share* is the share of genuine trials that reach such a rate. If it fell, the
trials that were lost are the *extra refusals*, and a fall in the rate must still show with those counted as errors.

Trials can also be left out of a file without a word. With the same subject table, those that the new result lacks are
*lost*, however many they are, and count as extra refusals too.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.diffing.matching import Matching, Run
from evenmatch.result.rates import RateRow

_RATES_OF_THE_ENROLLED = ("fnmr", "fnmr_with_failures", "false_reject", "frr", "ftar", "bpcer", "comparison_failure")
_RATES_OF_COMPARISONS = ("fnmr", "fnmr_with_failures")
_RATES_OF_TRANSACTIONS = ("frr", "gfrr", "far")
_SHARE_DUE_TO_REFUSALS = 0.5
"""A system buys its fewer false matches by refusing if its extra refusals are this share of its extra rejections."""


def extra_refusals(matching: Matching, metric: str, old: RateRow, new: RateRow) -> float:
    """Return how many more trials the new rate would have, had the system refused no larger a share than before."""
    old_share, new_share = _kept_share(matching.old, metric, old), _kept_share(matching.new, metric, new)
    recorded = new.trials * (old_share / new_share - 1) if new.trials and new_share else 0.0
    return max(recorded, lost_trials(matching, metric, old, new))


def _kept_share(run: Run, metric: str, row: RateRow) -> float:
    """Return the share of a group's genuine trials that were not refused before they could count in this rate."""
    where = row.variable, row.group
    share = 1.0
    enrolment = run.rates.get((row.system, "fter", *where))
    if enrolment and metric in _RATES_OF_THE_ENROLLED:
        share -= enrolment.estimate or 0.0
    if metric in _RATES_OF_COMPARISONS and row.trials:
        counting_refusals = [
            run.rates.get((row.system, name, *where)) for name in ("false_reject", "fnmr_with_failures")
        ]
        attempts = max([row.trials, *(rate.trials or 0 for rate in counting_refusals if rate)])
        share *= row.trials / attempts
        if run.keeps_log_apart(row.system):
            for name in ("ftar", "bpcer"):
                if failures := run.rates.get((row.system, name, *where)):
                    share *= 1 - (failures.estimate or 0.0)
    return share


def lost_trials(matching: Matching, metric: str, old: RateRow, new: RateRow) -> float:
    """Return the trials that a rate has lost, or the usual trials of the people whom it has lost if those are more.

    In a log only lost people and transactions count, since a better matcher needs fewer retries.
    """
    if not (matching.has_same_subject_table and old.trials):
        return 0.0
    if metric_entry(metric).has_two_people and not _is_shorter_list_of_pairs(matching, metric, old, new):
        return 0.0
    of_lost_people = 0.0
    if old.subjects and new.subjects is not None:
        of_lost_people = (old.subjects - new.subjects) * old.trials / old.subjects
    has_log = matching.new.plan.systems[new.system].transactions is not None
    if has_log and metric not in _RATES_OF_TRANSACTIONS:
        return max(of_lost_people, 0.0)
    return max(of_lost_people, old.trials - (new.trials or 0), 0.0)


def _is_shorter_list_of_pairs(matching: Matching, metric: str, old: RateRow, new: RateRow) -> bool:
    """Return whether a system's new non-mated pairs could be its old ones, less some that went without a word.

    Pairs are often drawn anew, and then some group gains. Refusals on record are left to `buys_fewer_false_matches`.
    """
    if matching.new.refusals.shows_refusals(new.system):
        return False
    old_rows, new_rows = matching.old.rows(old.system, metric), matching.new.rows(new.system, metric)
    shared = (old_rows.keys() & new_rows.keys()) - matching.redefined_groups
    return all((new_rows[where].trials or 0) <= (old_rows[where].trials or 0) for where in shared)


def buys_fewer_false_matches(matching: Matching, system: str, metric: str) -> bool:
    """Return whether this is a rate of false matches, of a system whose rise in rejected attempts is mainly refusals.

    A stricter threshold rejects more attempts too, but that shows in FNMR.
    """
    if not metric_entry(metric).has_two_people:
        return False
    old_rejected, old_refused = _rejected_and_refused(matching.old, matching.old_names[system])
    new_rejected, new_refused = _rejected_and_refused(matching.new, system)
    return new_refused - old_refused >= _SHARE_DUE_TO_REFUSALS * (new_rejected - old_rejected)


def _rejected_and_refused(run: Run, system: str) -> tuple[float, float]:
    """Return the share of a system's genuine attempts that were rejected, and the share that its FNMR leaves out."""
    attempts = run.rows(system, "false_reject")[None, None]
    comparisons = run.rates.get((system, "fnmr", None, None), attempts)
    return attempts.estimate or 0.0, 1 - (comparisons.trials or 0) / (attempts.trials or 1)
