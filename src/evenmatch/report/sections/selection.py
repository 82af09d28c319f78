"""Which systems, variables, groups and pairs the report has room for, and how it says what it left out.

A study may have dozens of systems and hundreds of groups. results.json holds every figure, and the report shows those
that bear most on the findings.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- An *intersection* is a variable that crosses others, such as sex with age. A *plain* variable is one that is not an
  intersection, and `plan.variables` holds only those.
- A *withheld* group has figures but enters no comparison, for instance because it has too few people.
- A *finding* is a significant gap between the groups of one variable in one metric.
- The *clearest* pairs of groups are those whose gap has the highest lower confidence limit (`gap_lower_limit`).
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import base_metric, metric_entry, metric_order
from evenmatch.findings.index import GroupPair, SystemMetric
from evenmatch.findings.metric_kinds import is_duration
from evenmatch.plan.labels import MISSING
from evenmatch.report.document import Text
from evenmatch.report.style import MOST_COLOURED_LINES
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE, listed

MOST_SYSTEMS_TABLED = 60
"""The sections that describe the people and explain the gaps have this many systems at most."""
_MOST_SYSTEMS_ALL_DRAWN = 6
_SYSTEMS_DRAWN_AMONG_MANY = 3
_MOST_SYSTEMS_UNFOLDED = 2
_MOST_PAIRS = 28
_MOST_PAIRS_OF_AN_INTERSECTION = 6


# Systems


def drawn_systems(view: View) -> list[str]:
    """Return the systems that get charts, in their usual order.

    That is all of them if there are few. If there are many, it is the three with the most pressing significant gaps,
    made up with the first systems if fewer show a gap.
    """
    if len(view.systems) <= _MOST_SYSTEMS_ALL_DRAWN:
        return view.systems
    # The most pressing metric comes first.
    most_pressing = [findings.system_metric.system for findings in view.findings.metrics_with_gap]
    chosen = list(dict.fromkeys([*most_pressing, *view.systems]))[:_SYSTEMS_DRAWN_AMONG_MANY]
    return [system for system in view.systems if system in chosen]


def leading_systems(view: View, system_metrics: Sequence[SystemMetric]) -> list[str]:
    """Return the few systems whose details are drawn for these metrics, in their usual order.

    They are those with the most pressing gaps in the metrics, and at most three. One or two systems are always drawn,
    and of more that show no gap, the first.
    """
    systems = list(dict.fromkeys(key.system for key in system_metrics))
    if len(systems) <= _MOST_SYSTEMS_UNFOLDED:
        return systems
    with_gap = [found.system_metric for found in view.findings.metrics_with_gap]
    most_pressing = list(dict.fromkeys(key.system for key in with_gap if key in system_metrics))
    return [system for system in systems if system in most_pressing[:_SYSTEMS_DRAWN_AMONG_MANY]] or systems[:1]


def has_many_systems(view: View) -> bool:
    """Return whether there are so many systems that the details of each are abridged."""
    return len(view.systems) > _MOST_SYSTEMS_UNFOLDED


# Metrics and variables


def main_metrics_first(metrics: Iterable[str]) -> list[str]:
    """Return each metric once, in the catalogue's order, but with the occasional ones last.

    An occasional metric, such as a rate of exceptions, exists only where the data hold such trials or failures.
    """
    return sorted(set(metrics), key=lambda metric: (metric_entry(metric).occasional, metric_order(metric)))


def has_thresholds_by_group(view: View, metric: str) -> bool:
    """Return whether a metric is one of the two error rates of a system that varies its threshold by group."""
    varying = {row.system for row in view.results.thresholds if row.system_group is not None}
    is_measured = any(SystemMetric(system, metric) in view.system_metrics for system in varying)
    return is_measured and metric_entry(metric).error_type is not None


def asks_for_gaps(view: View, metric: str) -> bool:
    """Return whether the plan asks how the groups differ in a metric, and does not only set a limit on its value.

    A plan that lists no metrics asks that of them all, except that with more than two systems it must name a duration
    or an occasional rate, such as the FRR. Thresholds by group ask it of both kinds of error (7.4.5).
    """
    plan = view.plan
    if plan is None or has_thresholds_by_group(view, metric):
        return True
    is_on_the_side = is_duration(metric) or metric_entry(metric).occasional
    if not plan.analysis.metrics and not (is_on_the_side and has_many_systems(view)):
        return True
    names = [*plan.analysis.metrics, plan.application.primary_error]
    names += [hypothesis.metric for hypothesis in plan.hypotheses]
    names += [criterion.metric for criterion in plan.criteria if MEASURES[criterion.measure].compares_groups]
    return metric in names or base_metric(metric) in names


def featured_variables(view: View, system_metrics: Sequence[SystemMetric], of_people: bool = False) -> list[str]:
    """Return the few variables by which to draw these metrics: those with a finding, or else just one.

    One system gets up to three variables, two systems get up to two, and more systems get one. A variable needs two
    compared groups. Those whose groups can all have a colour come first, and then plain variables come before
    intersections. `of_people` leaves out those with `per = "sample"`, which have no curves.
    """
    left_out = view.plan.sample_variable_names if view.plan and of_people else []
    group_counts = {}
    # The loop runs backwards, so that the first metric's count of a variable's groups overwrites the others'.
    for system_metric in reversed(system_metrics):
        for variable in view.variables(system_metric):
            group_counts[variable] = len(compared_groups(view, system_metric, variable))

    def easiest_to_read_first(variables: Iterable[str]) -> list[str]:
        usable = [variable for variable in dict.fromkeys(variables) if group_counts[variable] > 1]
        usable = [variable for variable in usable if variable not in left_out]
        return sorted(
            usable, key=lambda name: (group_counts[name] > MOST_COLOURED_LINES, view.results.is_intersection(name))
        )

    with_a_finding: list[str] = []
    for system_metric in system_metrics:
        metric_findings = view.findings.of(system_metric)
        with_a_finding.extend(finding.variable for finding in metric_findings.significant)
    most = max(1, 4 - len(view.systems))
    return easiest_to_read_first(with_a_finding)[:most] or easiest_to_read_first(group_counts)[:1]


def charted_variables(view: View, system_metrics: Sequence[SystemMetric]) -> Sequence[str | None]:
    """Return the variables that get a chart with a curve for each group. None stands for one curve of everyone.

    With several systems, each gets only its first featured variable.
    """
    variables = featured_variables(view, system_metrics, of_people=True)
    if not variables:
        return [None]
    return variables[:1] if len(view.systems) > 1 else variables


# Groups


def compared_groups(view: View, system_metric: SystemMetric, variable: str) -> dict[str, float]:
    """Return the estimate of each group, except withheld groups and the people with no value for the variable."""
    return {
        group: value.estimate
        for group, value in view.groups(system_metric, variable).items()
        if group != MISSING and not value.withheld and value.estimate is not None
    }


def charted_groups(view: View, system_metric: SystemMetric, variable: str | None) -> dict[str, str | None]:
    """Return the groups that get a curve, by the curve's label. Without a variable, return {"Everyone": None}."""
    if not variable:
        return {EVERYONE: None}
    return {group or EVERYONE: group for group in compared_groups(view, system_metric, variable)}


def coloured_groups(view: View, system_metrics: Sequence[SystemMetric], variable: str | None) -> list[str]:
    """Return the labels of the curves that get a colour, which are the same in the charts of all these metrics.

    Where there are more groups than colours, they are each metric's lowest group and its two highest.
    """
    if not variable:
        return [EVERYONE]
    all_groups: list[str] = []
    extremes: set[str] = set()
    for system_metric in system_metrics:
        estimates = compared_groups(view, system_metric, variable)
        all_groups.extend(estimates)
        lowest_first = sorted(estimates, key=lambda group: estimates[group])
        extremes.update(lowest_first[:1], lowest_first[-2:])

    groups = list(dict.fromkeys(all_groups))
    if len(groups) <= MOST_COLOURED_LINES:
        return groups
    return [group for group in groups if group in extremes][:MOST_COLOURED_LINES]


def single_threshold(view: View, system: str) -> float | None:
    """Return the threshold to mark in a system's charts, or None if it has none or varies it by group."""
    thresholds = view.rows(view.results.thresholds, system)
    return thresholds[0].value if len(thresholds) == 1 else None


# Pairs of groups


class ListedPairs(NamedTuple):
    """The pairs of one variable's groups that a table lists."""

    title: str
    """The variable's name, and how many pairs are listed if that is not all of them."""
    pairs: list[GroupPair]


def most_pairs(view: View, system_metric: SystemMetric, variable: str) -> int:
    """Return how many pairs of a variable's groups a table may list.

    An intersection mostly repeats what its parts show, so it gets few, and only one unless the plan asks for the
    metric's gaps.
    """
    if not view.results.is_intersection(variable):
        return _MOST_PAIRS
    if not asks_for_gaps(view, system_metric.metric):
        return 1
    return _MOST_PAIRS_OF_AN_INTERSECTION


def listed_pairs(view: View, system_metric: SystemMetric, variable: str) -> ListedPairs:
    """Return the pairs to list for a variable, with the significant ones first.

    If more pairs exist than `most_pairs` allows, only the clearest significant ones are listed, made up to two with
    other pairs where that is allowed. A metric whose gaps the plan does not ask for lists only its significant pairs,
    or else its one clearest. A pair that decides a criterion is always listed.
    """
    pairs = sorted(view.pairs(system_metric, variable), key=lambda pair: not pair.significant)
    significant_count = sum(pair.significant for pair in pairs)
    room = most_pairs(view, system_metric, variable)
    if not asks_for_gaps(view, system_metric.metric):
        room = min(room, max(significant_count, 1))
    if len(pairs) <= room:
        return ListedPairs(variable, pairs)

    clearest_first = sorted(pairs, key=lambda pair: (not pair.significant, -pair.gap_lower_limit))
    shown = clearest_first[: min(room, max(significant_count, 2))]
    clearest = f"{len(shown)} clearest" if len(shown) > 1 else "clearest"
    title = f"{variable}: the {clearest} of {len(pairs):,} pairs, with {significant_count:,} significant"
    deciding = [pair for pair in clearest_first[len(shown) :] if _decides(view, system_metric, variable, pair)]
    if deciding:
        title += ", and what decides a criterion"
    return ListedPairs(f"{title}; results.json has all", shown + deciding)


def _decides(view: View, system_metric: SystemMetric, variable: str, pair: GroupPair) -> bool:
    """Return whether a pair of groups decides the verdict on a criterion."""
    for criterion in view.findings.criteria:
        row = criterion.deciding
        is_of_variable = (row.system, row.metric, row.variable) == (*system_metric, variable)
        if is_of_variable and {row.group, row.versus} == {pair.higher, pair.lower}:
            return True
    return False


# Saying what was left out


def undrawn_variables_remark(
    view: View, system_metrics: Sequence[SystemMetric], drawn: Collection[str | None], result_table: str
) -> list[Text]:
    """Return a remark that names the variables which could also have been drawn, or an empty list if there are none.

    `result_table` is the table of results.json that has their figures.
    """
    not_drawn = view.variables_in(result_table) - set(drawn)
    undrawn = []
    for system_metric in system_metrics:
        for variable in view.variables(system_metric):
            if variable in not_drawn and len(compared_groups(view, system_metric, variable)) > 1:
                undrawn.append(variable)
    if not undrawn:
        return []
    names = listed(list(dict.fromkeys(undrawn)), joiner="or")
    remark = f"To save room, these are not drawn by {names}. The table “{result_table}” of results.json has them."
    return [Text(remark, "aside")]


def left_out_note(count: int, what: str, result_table: str) -> list[str]:
    """Return a list with the note that a table leaves out `count` things, or an empty list if `count` is 0 or less.

    `what` names the things, such as "levels". `result_table` is the table of results.json that has them all.
    """
    if count <= 0:
        return []
    return [
        f"To save room, this leaves out {count:,} of the {what}. The table “{result_table}” of results.json has all."
    ]
