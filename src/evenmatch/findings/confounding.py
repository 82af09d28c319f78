"""What goes with a variable in the data, and what becomes of a gap once like is compared with like.

Groups may have met a system in different conditions, or differ in another variable. The variable is then confounded
with that factor. A crude gap is the gap as it was measured. An adjusted gap gives each group the same mix of the
factor, and it may be smaller than the crude one, or show a gap that the crude figures hide.

"In like conditions" means after such an adjustment. A row of the table `confounding` tests one `variable` against one
`factor`. A *span* is an estimate with its limits. A *check* works a significant gap out again under other assumptions,
and some checks are adjustments.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.catalogue.measures import MEASURES
from evenmatch.findings.index import GroupPair, ResultIndex, SystemMetric, adjustment_of, gap_key, seen_from
from evenmatch.result.base import Span, grouped
from evenmatch.result.explain import AdjustedDifferentialRow
from evenmatch.result.rates import Remainder, RobustnessRow
from evenmatch.result.scenario import BalanceRow, ConfoundingRow

_LEAST_DISTANCE = 0.1
"""Two groups whose shares of a factor's levels are closer than this are alike in it, as in the table `confounding`."""
_MOST_DAMAGING_FIRST: tuple[Remainder, ...] = (
    "reversed",
    "mostly_accounted_for",
    "cannot_tell",
    "smaller",
    "still_there",
)


def find_confounding(index: ResultIndex, system: str | None = None) -> list[ConfoundingRow]:
    """Return one row for each confounded pair of a variable and a factor, in one system's trials or by default in any.

    One system's rows include those that name no system, which are about people's attributes and hold for every system.
    """
    rows = index.results.confounding
    if system is not None:
        rows = [*index.rows(rows, system=None), *index.rows(rows, system)]
    confounded = [row for row in rows if row.confounded]
    # Two variables have a row each way round.
    by_pair = grouped(confounded, lambda row: frozenset((row.variable, row.factor)))
    return [same_pair[0] for same_pair in by_pair.values()]


def confounders_of(variable: str, confounding: Sequence[ConfoundingRow]) -> list[str]:
    """Return the conditions and other variables that these rows show a variable to be confounded with."""
    confounders = []
    for row in confounding:
        if row.variable == variable:
            confounders.append(row.factor)
        elif row.factor == variable:
            confounders.append(row.variable)
    return confounders


def differing_between(
    index: ResultIndex, system: str, variable: str, pair: GroupPair | None, confounding: Sequence[ConfoundingRow]
) -> list[str]:
    """Return a variable's confounders, without those in which the table `balance` shows a pair's groups to be alike."""
    confounders = confounders_of(variable, confounding)
    if pair is None or not confounders:
        return confounders
    balance = [*index.rows(index.results.balance, system=None), *index.rows(index.results.balance, system)]
    tests = [*index.rows(index.results.confounding, system=None), *index.rows(index.results.confounding, system)]
    differing = []
    for factor in confounders:
        distances = []
        for test in tests:
            if test.confounded and (test.variable, test.factor) == (variable, factor):
                distances.append(_distance_between(pair, test, balance))
        if max(distances, default=1.0) >= _LEAST_DISTANCE:
            differing.append(factor)
    return differing


def _distance_between(pair: GroupPair, test: ConfoundingRow, balance: Sequence[BalanceRow]) -> float:
    """Return the total variation distance between two groups' shares of a factor's levels, or 1 if it is unknown.

    The shares cannot tell if the imbalance is one of trials, or if the levels were merged to be shown.
    """
    rows = [
        row for row in balance if (row.system, row.variable, row.factor) == (test.system, test.variable, test.factor)
    ]
    higher = {row.level: row.share for row in rows if row.group == pair.higher}
    lower = {row.level: row.share for row in rows if row.group == pair.lower}
    if test.by_trials or not (higher and lower) or len(higher) < test.levels:
        return 1.0
    return sum(abs(share - lower.get(level, 0.0)) for level, share in higher.items()) / 2


def _is_exempt(index: ResultIndex, variable: str, by: str) -> bool:
    """Return whether an adjustment decides nothing, since it holds one demographic variable equal for another.

    A variable of the plan that is a circumstance of capture, such as the site, is not demographic.
    """
    variables = index.plan.variables if index.plan else {}

    def has_demographic_part(name: str) -> bool:
        parts = index.results.parts_of(name)
        return any(part in variables and not variables[part].is_circumstance(part) for part in parts)

    return has_demographic_part(variable) and has_demographic_part(by)


def conditions_going_with(index: ResultIndex, system: str, variable: str) -> list[str]:
    """Return the conditions and dates, but not the other demographic variables, that a variable is confounded with."""
    confounders = confounders_of(variable, find_confounding(index, system))
    return [name for name in confounders if not _is_exempt(index, variable, name)]


def is_deciding(index: ResultIndex, check: RobustnessRow) -> bool:
    """Return whether a check decides a gap's standing: it adjusts for conditions or dates that its groups differ in.

    An adjustment that holds another demographic variable equal does not. Nor does one for conditions in which the
    groups were tested and showed no sign of differing, as a plan may ask for: all that it can lose is precision.
    """
    by = adjustment_of(check)
    if by is None or _is_exempt(index, check.variable or "", by):
        return False
    factors = set(index.results.parts_of(by))
    rows = index.results.confounding
    for row in [*index.rows(rows, system=None), *index.rows(rows, check.system)]:
        is_balanced = not row.confounded and row.p_value is not None and row.p_value >= index.analysis.alpha
        if row.variable == check.variable and is_balanced:
            factors.discard(row.factor)
    return bool(factors)


def lost_conditions(index: ResultIndex, checks: Sequence[RobustnessRow]) -> list[str]:
    """Return what is held equal by each deciding check that a gap lost, or that found no common strata."""
    return [adjustment_of(check) or "" for check in checks if not check.survives and is_deciding(index, check)]


def without_repeating_intersections(index: ResultIndex, confounding: Sequence[ConfoundingRow]) -> list[ConfoundingRow]:
    """Drop the rows of an intersection, such as sex by age, if one of its parts is confounded too."""
    results = index.results
    confounded = {row.variable for row in confounding} | {row.factor for row in confounding}
    return [
        row
        for row in confounding
        if not results.is_intersection(row.variable) or confounded.isdisjoint(results.parts_of(row.variable))
    ]


@dataclass(frozen=True)
class RemainingGap:
    """What is left of a significant gap among trials that are alike in some conditions or variables."""

    by: str
    """The names of what was held equal, joined by `+`."""
    held_equal: tuple[str, ...]
    """The separate conditions or variables that `by` stands for."""
    remainder: Remainder
    """In a word, what is left of the gap, such as "smaller" or "reversed"."""
    measure: str
    span: Span
    """The adjusted gap, seen from the group that is served worst."""
    is_below_crude: bool
    """Whether the whole interval of the adjusted gap lies below the crude estimate."""

    @property
    def persists(self) -> bool:
        """Whether a gap in the same direction is shown to remain."""
        return self.remainder in ("smaller", "still_there")

    @property
    def is_marginal(self) -> bool:
        """Whether the interval lies above no gap, although the gap fails the stricter test that it needs to survive."""
        return self.remainder == "cannot_tell" and (self.span.lower or 0) > (MEASURES[self.measure].parity or 0)

    @property
    def overturns(self) -> bool:
        """Whether the gap is shown to be reversed or mostly gone."""
        return self.remainder in ("reversed", "mostly_accounted_for")


def find_remaining_gaps(
    index: ResultIndex, pair: GroupPair | None, worst: str | None, checks: Sequence[RobustnessRow]
) -> list[RemainingGap]:
    """Return what each adjustment leaves of a significant gap, starting with those that take most from it.

    Args:
        index: The result.
        pair: The two groups that the gap is between, or None if it is not between two groups.
        worst: The group that is served worst, if any.
        checks: The gap's robustness checks, of which only the adjustments are used.
    """
    remaining = []
    for by, row in _adjusted_rows(index, pair, checks).items():
        # A row need not have a `remainder`. A check then says at least whether the gap survived it.
        survives = isinstance(row, RobustnessRow) and row.survives
        remainder: Remainder = row.remainder or ("still_there" if survives else "cannot_tell")
        span = seen_from(worst, row)  # The worst served group's rate over, or less, the other's.
        crude = pair.span(row.measure).estimate if pair else None
        is_below_crude = crude is not None and span.upper is not None and span.upper < crude
        remaining.append(
            RemainingGap(
                by=by,
                held_equal=index.results.parts_of(by),
                remainder=remainder,
                measure=row.measure,
                span=span,
                is_below_crude=is_below_crude,
            )
        )

    def order(gap: RemainingGap) -> tuple[int, bool, int]:
        # Among adjustments that leave a gap, the one that holds most things equal says most.
        thoroughness = len(gap.held_equal) if gap.persists else 0
        return _MOST_DAMAGING_FIRST.index(gap.remainder), gap.is_marginal, -thoroughness

    return sorted(remaining, key=order)


def _adjusted_rows(
    index: ResultIndex, pair: GroupPair | None, checks: Sequence[RobustnessRow]
) -> dict[str, RobustnessRow | AdjustedDifferentialRow]:
    """Return the rows of a gap's adjustments, by what they hold equal.

    They come from its `checks` and from the table of adjusted differentials. Where both have the same adjustment, the
    pair's adjusted ratio from that table is taken.
    """
    rows: dict[str, RobustnessRow | AdjustedDifferentialRow] = {}
    for check in checks:
        by = adjustment_of(check)
        if by is not None:
            rows[by] = check
    if pair and "ratio" in pair.rows:
        ratio = pair.rows["ratio"]
        for row in index.rows(index.results.adjusted_differentials, ratio.system):
            if row.remainder and gap_key(row) == gap_key(ratio):
                rows[row.by] = row
    return rows


@dataclass(frozen=True)
class HiddenGap:
    """A gap that is significant in like conditions, where the crude figures show none in that direction."""

    system_metric: SystemMetric
    variable: str
    by: str
    """What was held equal."""
    higher: str
    lower: str
    ratio: Span
    """The adjusted rate of the higher group over that of the lower."""
    planned: bool
    """Whether the plan asked for this adjustment."""
    p_adjusted: float
    """The p-value after Holm's adjustment within the variable."""


def find_hidden_gaps(index: ResultIndex) -> list[HiddenGap]:
    """Return the clearest hidden gap of each adjustment, from the clearest down.

    The clearest is the one whose adjusted ratio has the highest lower limit. In an adjustment that the plan did not ask
    for, a gap must stay significant after Bonferroni's correction for the number of all such adjustments.
    """
    results = index.results
    unplanned = {(row.system, row.metric, row.variable, row.by) for row in results.adjusted_rates if not row.planned}
    hidden = []
    for row in results.adjusted_differentials:
        # Only a significant ratio of two groups can be a hidden gap.
        if not (row.significant and row.measure == "ratio" and row.variable and row.group and row.versus):
            continue
        planned = (row.system, row.metric, row.variable, row.by) not in unplanned
        if not planned and (row.p_adjusted or 0) * len(unplanned) >= index.analysis.alpha:
            continue
        if row.estimate is not None and row.estimate < 1:
            higher, lower = row.versus, row.group
        else:
            higher, lower = row.group, row.versus
        system_metric = SystemMetric(row.system, row.metric)
        crude_pairs = index.pairs(system_metric, row.variable)
        if not any(pair.significant and (pair.higher, pair.lower) == (higher, lower) for pair in crude_pairs):
            ratio = seen_from(higher, row)
            p_adjusted = row.p_adjusted or 0.0
            hidden.append(HiddenGap(system_metric, row.variable, row.by, higher, lower, ratio, planned, p_adjusted))
    hidden.sort(key=lambda gap: -(gap.ratio.lower or 0))
    by_adjustment = grouped(hidden, lambda gap: (gap.system_metric, gap.variable, gap.by))
    return [gaps[0] for gaps in by_adjustment.values()]
