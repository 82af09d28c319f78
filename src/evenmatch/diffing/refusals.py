"""How much of a fall in a rate a system may owe to refusing more than it did.

FNMR counts only the comparisons that gave a score, and FRR only the people who were enrolled, so refusing hard samples
or hard people lowers them. The *kept share* is the share of genuine trials that reach such a rate. If it fell, the
trials that were lost are the *extra refusals*, and a fall in the rate must still show with those counted as errors.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.diffing.matching import Matching, Run
from evenmatch.result.rates import RateRow

_RATES_OF_THE_ENROLLED = ("fnmr", "fnmr_with_failures", "false_reject", "frr", "ftar", "bpcer", "comparison_failure")
_RATES_OF_COMPARISONS = ("fnmr", "fnmr_with_failures")
_MOST_LACKING = 0.25
"""A list of trials that is shorter by more than this share is taken for a smaller design, and not for refusals."""
_SHARE_DUE_TO_REFUSALS = 0.5
"""A system buys its fewer false matches by refusing if its extra refusals are this share of its extra rejections."""


def extra_refusals(matching: Matching, metric: str, old: RateRow, new: RateRow) -> float:
    """Return how many more trials the new rate would have, had the system refused no larger a share than before."""
    old_share, new_share = _kept_share(matching.old, metric, old), _kept_share(matching.new, metric, new)
    if not (new.trials and new_share):
        return 0.0
    return max(new.trials * (old_share / new_share - 1), _lacking_trials(matching, metric, old, new), 0.0)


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


def _lacking_trials(matching: Matching, metric: str, old: RateRow, new: RateRow) -> int:
    """Return the mated trials that a new list of scores seems to have dropped without a word.

    They must be somewhat fewer than before. If everybody has lost as many, that is taken for a smaller design.
    """
    if metric not in (*_RATES_OF_COMPARISONS, "false_reject", "frr"):
        return 0
    if not (new.system in matching.systems_with_shorter_lists and old.trials and new.trials and new.subjects):
        return 0
    lacking = old.trials - new.trials
    is_even = new.subjects == old.subjects and new.trials_per_subject == new.trials / new.subjects
    return 0 if is_even or lacking > _MOST_LACKING * old.trials else lacking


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
