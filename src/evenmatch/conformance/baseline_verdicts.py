"""What keeps a ratio to another system from passing or failing, apart from its interval.

A criterion on `ratio_to_system` holds each system's rate against that of a *baseline*, its `versus_system`. The verdict
must not come from refusals. A pass must also hold with the attempts that the system left out counted as errors, and a
failure must also hold with the baseline's counted. A row's `verdict` goes by the interval, and its `point_verdict` by
the estimate alone.
"""

from evenmatch.result.base import joined
from evenmatch.result.comparison import SystemRatioRow
from evenmatch.result.verdicts import CriterionRow

_NO_ERRORS = (
    "Neither system has any errors, so there is no ratio. More or harder trials would settle it, or limit the rate "
    "itself."
)


def with_reservations(row: CriterionRow, ratio: SystemRatioRow, has_errors: bool) -> CriterionRow:
    """Return the verdict on a ratio, allowing for a rate of 0 and for the attempts that either system left out.

    `has_errors` says whether the system that is judged has any.
    """
    if ratio.estimate is None:
        row = _over_zero(row, has_errors)
    return _held_to_lenient_limit(_held_to_guard(row, ratio), ratio)


def _over_zero(row: CriterionRow, has_errors: bool) -> CriterionRow:
    """Return the verdict on a ratio whose baseline has no errors. Some errors over none are beyond any limit."""
    if not has_errors:
        return row.model_copy(update={"reason": "no_errors", "note": joined(_NO_ERRORS, row.note)})
    note = f"{row.versus_system!r} has no errors, so the ratio has only a lower limit."
    reason = None
    if row.verdict == "inconclusive":
        note += " More or harder trials would settle it."
        reason = "zero_rate"
    return row.model_copy(update={"point_verdict": "fail", "reason": reason, "note": joined(note, row.note)})


def _held_to_guard(row: CriterionRow, ratio: SystemRatioRow) -> CriterionRow:
    """Return a verdict that passes only as far as it also does with the system's left-out attempts counted."""
    if not ratio.left_out or row.verdict == "fail":
        return row
    columns: dict[str, object] = {}
    guard_passes = ratio.guard_upper is not None and ratio.guard_upper <= row.limit
    guard_fails = (ratio.guard_lower or 0) > row.limit
    if guard_fails or (row.verdict == "pass" and not guard_passes):
        columns |= {"verdict": "inconclusive", "reason": "unscored"}
    if row.point_verdict == "pass" and (ratio.guard_estimate is None or ratio.guard_estimate > row.limit):
        columns["point_verdict"] = "inconclusive"
    if not columns:
        return row
    figure = "it does not pass"
    if ratio.guard_estimate is not None and ratio.guard_lower is not None and ratio.guard_upper is not None:
        figure = f"the ratio is {ratio.guard_estimate:.3g} ({ratio.guard_lower:.3g} to {ratio.guard_upper:.3g})"
    note = (
        f"This system refused or lacks {ratio.left_out:,} of these trials. With such trials counted as errors of "
        f"either system, {figure}."
    )
    return row.model_copy(update={**columns, "note": joined(row.note, note)})


def _held_to_lenient_limit(row: CriterionRow, ratio: SystemRatioRow) -> CriterionRow:
    """Return a verdict that fails only if it also does with the baseline's further left-out attempts counted."""
    if row.verdict != "fail" or (ratio.lenient_lower or 0) > row.limit:
        return row
    note = (
        f"{row.versus_system!r} refused or lacks more of these trials, which may be the hardest. Give both systems the "
        "same trials, or limit a rate that counts refusals, such as false_reject."
    )
    unsettled = {"verdict": "inconclusive", "point_verdict": "inconclusive", "reason": "baseline_refused"}
    return row.model_copy(update={**unsettled, "note": joined(row.note, note)})
