"""What was found in one metric of one system by one variable: whether its groups differ, and which is served worst.

Three kinds of test can show that the groups differ. From the most telling down, they are a test between two groups, a
test of one group against the variable's pool (all its groups together), and a test of a summary of all the groups,
such as the Gini. Only a significant test shows a gap. Every metric here is worse when it is higher, except scores.

A *withheld* group, such as one with too few people, is in the pool but enters no comparison. The other groups are the
*compared* ones. Of two gaps, the *clearer* is the one whose interval has the higher lower limit. A *public edition* is
a copy of a result for publication, from which the figures of some groups are *suppressed*.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from evenmatch.catalogue.measures import MEASURES, SUMMARIES
from evenmatch.catalogue.reasons import Reason
from evenmatch.findings.confounding import (
    RemainingGap,
    confounders_of,
    differing_between,
    find_remaining_gaps,
    is_deciding,
    lost_conditions,
)
from evenmatch.findings.index import GroupPair, ResultIndex, SystemMetric, seen_from
from evenmatch.findings.left_out import NOTABLE_RATIO, error_totals, has_suppressed_groups, why_not_compared
from evenmatch.findings.metric_kinds import is_score
from evenmatch.findings.standing import VariableLevel
from evenmatch.findings.suspects import WITHOUT_SUSPECTS, is_lost_without_suspects
from evenmatch.result.findings import FindingRow
from evenmatch.result.power import DetectableRow
from evenmatch.result.rates import DifferentialRow, RobustnessRow
from evenmatch.result.scenario import ConfoundingRow
from evenmatch.result.values import Value
from evenmatch.stats.screening import widened_lower_limit

Importance = Literal["exceeds", "inconclusive", "within"]
"""How the interval of a gap lies against the size of gap that the plan says matters."""

_GRAVEST_IMPORTANCE_FIRST: tuple[Importance, ...] = ("exceeds", "inconclusive", "within")
_ADVISED_GROUP_SIZE = 100
"""The number of people that the standard advises for each group in a ratio (6.10.1)."""
_SHARE_NEEDED_WITH_SUPPORT = 0.5
"""A group's gap to the pool is its own if this share of it remains once the withheld groups are taken out of the pool.
This applies where a pair of groups, or a summary, is significant too."""
_SHARE_NEEDED_ALONE = 0.85
"""The share of a gap to the pool that must remain without the withheld groups, where no other test shows a gap.
Without a second sign that the compared groups differ, the withheld ones must have added next to nothing to the gap."""


class ConfoundedPair(NamedTuple):
    """A firm gap between two groups, and the conditions whose adjustment it lost."""

    pair: GroupPair
    lost_conditions: Sequence[str]
    """Empty if the gap only rests on suspect identities."""


@dataclass(frozen=True)
class Finding:
    """What the tests say of one metric of one system by one variable. It shows a gap only if it is `significant`."""

    system_metric: SystemMetric
    variable: str
    is_intersection: bool
    """Whether the variable crosses several others."""
    exploratory: bool
    """Whether the plan lists its metrics, and names this one nowhere."""
    suppressed: bool
    """Whether a public edition leaves out some of the groups."""
    groups: dict[str, Value]
    """The value of each group, withheld ones included."""
    pairs: Sequence[GroupPair]
    """Every pair of groups that was compared."""
    leading_pair: GroupPair | None
    """The significant pair that has the worst served group, and of several such the clearest. A pair that passes
    `level` comes before one that does not. None if no pair is significant."""
    gap_to_pool: DifferentialRow | None
    """The highest ratio to the pool that is significant, and that also holds against the other compared groups."""
    gap_through_withheld: DifferentialRow | None
    """The highest ratio to the pool that is significant, but mainly because the pool holds withheld groups."""
    summaries: Sequence[DifferentialRow]
    """The measures that sum up all the groups."""
    worst: str | None
    """The group served worst, if one is shown to do worse than what it is compared with."""
    level: VariableLevel
    """What a p-value must be below once all the page's tests are counted."""
    checks: Sequence[RobustnessRow]
    """The most telling significant test, worked out again under other assumptions (rows of the table `robustness`)."""
    lost_conditions: Sequence[str]
    """The conditions and dates whose adjustment the gap does not survive, or of which the groups share no level."""
    confounders: Sequence[str]
    """The conditions of capture and other variables in which this variable's groups are unbalanced."""
    differed_in: Sequence[str]
    """The `confounders`, without those in which the two groups of the leading pair are alike."""
    passed_over: ConfoundedPair | None
    """The gap of a group that fared worse than `worst`, which does not lead because something else may explain it."""
    remaining_gaps: Sequence[RemainingGap]
    """What is left of the gap after each adjustment for confounders. The one that takes most from it comes first."""
    detectable: Sequence[DetectableRow]
    """For each compared pair, the smallest gap that the study could detect."""
    row: FindingRow | None = None
    """Its row of the table `findings`, which has its standing and its rank. None if it shows no gap."""
    explained_by: str | None = None
    """For an intersection, the one of its variables whose gap it only repeats."""
    overruled_by: str | None = None
    """For a gap in FNMR, a rate that also counts refused attempts and does not bear out which group is served worst.
    The finding then has no `worst` group."""

    @property
    def compared(self) -> bool:
        """Whether any two groups were compared."""
        return bool(self.pairs)

    @property
    def significant(self) -> bool:
        """Whether the compared groups are shown to differ."""
        return bool(self.leading_pair or self.gap_to_pool or any(row.significant for row in self.summaries))

    @property
    def rests_on_withheld_groups(self) -> bool:
        """Whether the only gap lies between the compared groups and those that enter no comparison."""
        return self.gap_through_withheld is not None and not self.significant

    @property
    def passes_level(self) -> bool:
        """Whether the gap is significant once all the page's tests are counted."""
        tests = [*(pair.tested for pair in self.pairs), *self.summaries]
        if self.gap_to_pool:
            tests.append(self.gap_to_pool)
        return any(self.level.is_passed_by(row) for row in tests)

    @property
    def is_lead(self) -> bool:
        """Whether the table of findings has this gap as a lead."""
        return self.row is not None and self.row.standing == "lead"

    @property
    def is_confounded(self) -> bool:
        """Whether the table of findings has this gap as confounded."""
        return self.row is not None and self.row.standing == "confounded"

    @property
    def rests_on_suspects(self) -> bool:
        """Whether the gap does not hold without suspect identities. A public edition has only the row to say so."""
        return self.row.rests_on_suspects if self.row else is_lost_without_suspects(self.checks)

    @property
    def rank(self) -> int:
        """The rank in the table of findings, or 0 if the finding is not in it."""
        return self.row.rank if self.row else 0

    @property
    def lower_limit(self) -> float:
        """The lower limit of the worst served group's ratio to the other group, or to the pool. 0 if there is none."""
        if self.worst and self.leading_pair:
            return self.leading_pair.span("ratio").lower or 0.0
        if self.worst and self.gap_to_pool:
            return self.gap_to_pool.lower or 0.0
        return 0.0

    def estimate_of(self, group: str | None) -> float | None:
        """Return a group's estimate, or None if the result has none for it."""
        if group is None or group not in self.groups:
            return None
        return self.groups[group].estimate

    @property
    def higher_still(self) -> list[str]:
        """The compared groups whose estimate is above the worst served group's, though with a gap less firmly shown."""
        worst_estimate = self.estimate_of(self.worst)
        if worst_estimate is None:
            return []
        return [
            group
            for group, value in self.groups.items()
            if not value.withheld and (value.estimate or 0) > worst_estimate
        ]

    @property
    def importance(self) -> Importance | None:
        """The gravest verdict on whether the leading pair's gap is large enough to matter.

        None if there is no leading pair, or if the plan does not say what size of gap matters.
        """
        if self.leading_pair is None:
            return None
        # Each measure of the pair, such as its ratio, has its own verdict in the column `operational`.
        verdicts = {row.operational for row in self.leading_pair.rows.values()}
        return next((verdict for verdict in _GRAVEST_IMPORTANCE_FIRST if verdict in verdicts), None)

    @property
    def summary_shows_size(self) -> bool:
        """Whether some summary's lower limit is above its value for equal groups, and so gives the gap a least size."""
        return any(row.lower is not None and row.lower > (MEASURES[row.measure].parity or 0) for row in self.summaries)

    @property
    def small_group_size(self) -> int | None:
        """The people in the smaller of the groups that the finding names, if under `_ADVISED_GROUP_SIZE`. Else None."""
        named = [self.leading_pair.higher, self.leading_pair.lower] if self.leading_pair else [self.worst]
        sizes = [value.subjects for group, value in self.groups.items() if group in named and value.subjects]
        if sizes and min(sizes) < _ADVISED_GROUP_SIZE:
            return min(sizes)
        return None

    @property
    def unadjusted_confounders(self) -> list[str]:
        """What else the gap's groups differed in, for which it was not adjusted."""
        adjusted_for = {gap.by for gap in self.remaining_gaps}
        return [confounder for confounder in self.differed_in if confounder not in adjusted_for]

    @property
    def sole_baseline(self) -> str | None:
        """The one group that is in every compared pair, as a baseline group is. None unless there is exactly one."""
        if not self.pairs:
            return None
        in_every_pair = set.intersection(*({pair.higher, pair.lower} for pair in self.pairs))
        return in_every_pair.pop() if len(in_every_pair) == 1 else None

    @property
    def pool_is_inflated(self) -> bool:
        """Whether withheld groups put the pool's rate over `NOTABLE_RATIO` times that of the compared groups."""
        pool = error_totals(self.groups.values())
        compared = error_totals(value for value in self.groups.values() if not value.withheld)
        # The two rates are cross-multiplied, so that there is no division by zero trials.
        return pool.errors * compared.trials > NOTABLE_RATIO * compared.errors * pool.trials

    @property
    def why_not_compared(self) -> list[Reason]:
        """The reasons why no two groups were compared. It is empty if some were."""
        if self.compared:
            return []
        return ["suppressed"] if self.suppressed else why_not_compared(self.groups)


def find_gap(
    index: ResultIndex, system_metric: SystemMetric, variable: str, confounding: Sequence[ConfoundingRow], level: float
) -> Finding:
    """Return the finding for one variable. `confounding` has the confounded factors in this system's trials.

    FNMR leaves out refused attempts, so it names a group as served worst only if the rates that count them agree.
    """
    finding = _find_in_own_tests(index, system_metric, variable, confounding, level)
    system, metric = system_metric
    if metric != "fnmr" or finding.worst is None:
        return finding

    guard = index.refusals.guard(system)
    if guard:
        with_refusals = _find_in_own_tests(index, SystemMetric(system, guard), variable, confounding, level)
        if with_refusals.worst != finding.worst:
            return replace(finding, worst=None, overruled_by=guard)
    if index.refusals.logs_capture(system):
        # These rates have errors of other kinds, which may blur the gap. They overrule it only if they reverse it.
        for wider_metric in ("frr", "false_reject"):
            pairs = index.pairs(SystemMetric(system, wider_metric), variable)
            if any(pair.significant and pair.lower == finding.worst for pair in pairs):
                return replace(finding, worst=None, overruled_by=wider_metric)
    return finding


def _find_in_own_tests(
    index: ResultIndex,
    system_metric: SystemMetric,
    variable: str,
    confounding: Sequence[ConfoundingRow],
    page_level: float,
) -> Finding:
    """Return the finding for one variable as the tests of this one metric give it."""
    groups = index.groups(system_metric, variable)
    pairs = index.pairs(system_metric, variable)
    summaries = index.gaps(system_metric, variable, *SUMMARIES)
    people = {group: value.subjects or 0 for group, value in groups.items()}
    level = VariableLevel(page_level, index.analysis.alpha, people, has_many_groups=len(pairs) > 1)
    leading_pair = _leading_pair(index, system_metric, variable, level)

    has_support = leading_pair is not None or any(row.significant for row in summaries)
    share_needed = _SHARE_NEEDED_WITH_SUPPORT if has_support else _SHARE_NEEDED_ALONE
    gap_to_pool, gap_through_withheld = _gaps_to_pool(index, system_metric, variable, share_needed, level)
    if leading_pair and gap_to_pool and (gap_to_pool.estimate or 0) > 1:
        is_firmer = level.is_passed_by(gap_to_pool) and not level.is_passed_by(leading_pair.tested)
        if is_firmer and not any(pair.significant and pair.higher == gap_to_pool.group for pair in pairs):
            leading_pair = None  # The firm gap is that of a group which is in no significant pair.

    worst = None
    leading_tests = summaries
    if leading_pair:
        worst = leading_pair.higher
        leading_tests = list(reversed(leading_pair.rows.values()))  # The ratio comes before the difference.
    elif gap_to_pool:
        # A group that is significantly below the pool shows a gap too, but is not served worst.
        worst = gap_to_pool.group if (gap_to_pool.estimate or 0) > 1 else None
        leading_tests = [gap_to_pool]
    checks = _first_checks(index, leading_tests)

    return Finding(
        system_metric=system_metric,
        variable=variable,
        is_intersection=index.results.is_intersection(variable),
        exploratory=index.is_exploratory(system_metric.metric),
        suppressed=has_suppressed_groups(index, system_metric, variable),
        groups=groups,
        pairs=pairs,
        leading_pair=leading_pair,
        gap_to_pool=gap_to_pool,
        gap_through_withheld=gap_through_withheld,
        summaries=summaries,
        worst=worst,
        level=level,
        checks=checks,
        lost_conditions=lost_conditions(index, checks),
        confounders=confounders_of(variable, confounding),
        differed_in=differing_between(index, system_metric.system, variable, leading_pair, confounding),
        passed_over=_passed_over(index, pairs, leading_pair, level),
        remaining_gaps=find_remaining_gaps(index, leading_pair, worst, checks),
        # A row without a `versus` is of one group against a benchmark, and not of a pair.
        detectable=[row for row in index.detectable(system_metric, variable) if row.versus and not row.withheld],
    )


def _leading_pair(
    index: ResultIndex, system_metric: SystemMetric, variable: str, level: VariableLevel
) -> GroupPair | None:
    """Return the significant pair that stands for a variable's gap, or None if no pair is significant.

    It is the one that a stored table of findings names. Otherwise it is the pair whose higher group has the highest
    value, and of several such the clearest. But a group is passed over if its gap is less firmly shown than another's:
    if it does not pass `level`, or if a condition or suspect identities may account for it.
    """
    significant = [pair for pair in index.pairs(system_metric, variable) if pair.significant]
    if not significant:
        return None
    if is_score(system_metric.metric):  # A higher score is not worse, so only the clearness of the gap counts.
        return max(significant, key=lambda pair: pair.gap_lower_limit)
    stored = index.stored_findings.get((system_metric, variable))
    for pair in significant:
        if stored and (pair.higher, pair.lower) == (stored.group, stored.versus):
            return pair

    groups = index.groups(system_metric, variable)
    to_pool = index.gaps(system_metric, variable, "ratio_to_overall")
    firmly_above_pool = {row.group for row in to_pool if level.is_passed_by(row) and (row.estimate or 0) > 1}

    def precedence(pair: GroupPair) -> tuple[bool, float, float]:
        is_firm = level.is_passed_by(pair.tested) or pair.higher in firmly_above_pool
        # A public edition may have the ratios of a duration and not its values.
        height = groups[pair.higher].estimate if pair.higher in groups else pair.span("ratio").estimate
        return is_firm, height or 0, pair.gap_lower_limit

    in_order = sorted(significant, key=precedence, reverse=True)
    checks = _checks_of_pair(index, in_order[0])
    if lost_conditions(index, checks) or is_lost_without_suspects(checks):
        deciding = {check.check for check in checks if is_deciding(index, check) or check.check == WITHOUT_SUSPECTS}
        for pair in in_order:
            if level.is_passed_by(pair.tested) and _is_firm_in(deciding, index, pair, level.level / len(significant)):
                return pair
    return in_order[0]


def _passed_over(
    index: ResultIndex, pairs: Sequence[GroupPair], leading_pair: GroupPair | None, level: VariableLevel
) -> ConfoundedPair | None:
    """Return the clearest firm gap that lost a deciding check, of the groups above the leading pair's worse."""
    if leading_pair is None:
        return None
    above = {pair.higher for pair in pairs if pair.lower == leading_pair.higher}
    firm = [pair for pair in pairs if pair.higher in above and level.is_passed_by(pair.tested)]
    for pair in sorted(firm, key=lambda pair: -pair.gap_lower_limit):
        checks = _checks_of_pair(index, pair)
        lost = lost_conditions(index, checks)
        if lost or is_lost_without_suspects(checks):
            return ConfoundedPair(pair, lost)
    return None


def _is_firm_in(names: Collection[str], index: ResultIndex, pair: GroupPair, level: float) -> bool:
    """Return whether a pair's gap was put to all the checks with these names, and is significant at `level` in each.

    Merely surviving would not do, since one of many pairs will survive by chance.
    """
    checks = index.checks(pair.rows["ratio"]) if "ratio" in pair.rows else []
    ratios = [seen_from(pair.higher, check) for check in checks if check.check in names]
    if len(ratios) < len(names):
        return False
    alpha = index.analysis.alpha
    tests = round(alpha / level)
    return all(widened_lower_limit(ratio.estimate, ratio.lower, alpha, tests) > 1 for ratio in ratios)


def _checks_of_pair(index: ResultIndex, pair: GroupPair) -> list[RobustnessRow]:
    """Return the robustness checks of a pair's ratio or, if that has none, of its difference."""
    return _first_checks(index, list(reversed(pair.rows.values())))


def _first_checks(index: ResultIndex, tests: Sequence[DifferentialRow]) -> list[RobustnessRow]:
    """Return the robustness checks of the first of these tests that has any."""
    for row in tests:
        checks = index.checks(row)
        if checks:
            return checks
    return []


def _gaps_to_pool(
    index: ResultIndex, system_metric: SystemMetric, variable: str, share_needed: float, level: VariableLevel
) -> tuple[DifferentialRow | None, DifferentialRow | None]:
    """Return the highest significant ratio to the pool that is a group's own, and the highest that is not.

    A gap is the group's own if at least `share_needed` of it remains once the withheld groups leave the pool. If the
    result has no counts for the pool, that cannot be worked out, and every gap is taken to be the group's own.
    """
    groups = index.groups(system_metric, variable)
    pool = index.overall(system_metric, variable)
    among_compared = []
    through_withheld = []
    for row in index.gaps(system_metric, variable, "ratio_to_overall"):
        if not row.significant:
            continue
        if pool is None or not pool.trials or _share_remaining(row.group or "", groups, pool) >= share_needed:
            among_compared.append(row)
        else:
            through_withheld.append(row)
    return _highest(among_compared, level), _highest(through_withheld, level)


def _share_remaining(group: str, groups: Mapping[str, Value], pool: Value) -> float:
    """Return a group's gap to the other compared groups, as a share of its gap to the whole rest of the pool.

    This is `(p - p_compared) / (p - p_rest)`, where p is the group's rate and neither of the other two includes the
    group. It is 0 if no other compared group has trials, or if the divisor is 0.
    """
    errors, trials = error_totals([groups[group]])
    compared = error_totals(value for value in groups.values() if not value.withheld)
    everyone = error_totals([pool])
    rate = errors / trials
    gap_to_rest = rate - (everyone.errors - errors) / max(1, everyone.trials - trials)
    if compared.trials <= trials or gap_to_rest == 0:
        return 0
    gap_to_compared = rate - (compared.errors - errors) / (compared.trials - trials)
    return gap_to_compared / gap_to_rest


def _highest(rows: Sequence[DifferentialRow], level: VariableLevel) -> DifferentialRow | None:
    """Return the row with the highest estimate, of those that pass `level` if any does. None if there are no rows."""
    return max(rows, key=lambda row: (level.is_passed_by(row), row.estimate or 0), default=None)
