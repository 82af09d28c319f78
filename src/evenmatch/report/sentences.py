"""Findings in plain words."""

from collections.abc import Iterator, Sequence

from evenmatch.plan.base import is_rate
from evenmatch.report.document import Bar, Card, Mark
from evenmatch.report.findings import Finding
from evenmatch.report.view import Pair, View
from evenmatch.report.wording import (
    Format,
    capital,
    counted,
    interval,
    listed,
    metric_words,
    number,
    per_10000,
    quoted,
    seconds,
    stated,
    system_name,
    value_format,
)
from evenmatch.result.power import DetectableRow
from evenmatch.result.rates import DifferentialRow, RobustnessRow

CHECKS = {
    "korn_graubard": "under the published Korn-Graubard interval",
    "looser_threshold": "at a looser threshold",
    "stricter_threshold": "at a stricter threshold",
    "without_top_subjects": "without the few people who have most errors",
}


_FEW_PEOPLE = 100
"""The size that clause 6.10.1 advises for a ratio."""


def lay_format(metric: str) -> Format:
    return per_10000 if is_rate(metric) else seconds


def lay_unit(metric: str) -> str:
    return f"per 10,000 {metric_words(metric).trials}" if is_rate(metric) else ""


def headline(finding: Finding) -> str:
    words = metric_words(finding.outcome.metric)
    if finding.worst is None:
        return f"The {words.name} differs by {finding.variable}"
    return f"Group “{finding.worst}” ({finding.variable}) is {words.harm}"


def _pair_size(view: View, finding: Finding, pair: Pair) -> str:
    metric = finding.outcome.metric
    show, rate = lay_format(metric), is_rate(metric)
    ratio, difference = pair.span("ratio"), pair.span("difference")
    high, low = finding.value(pair.higher), finding.value(pair.lower)
    if high is None:
        start = f"Against “{pair.lower}”, the {metric_words(metric).name} is"
    elif rate:
        start = f"{show(high)} {lay_unit(metric)}, against {show(low)} for “{pair.lower}”. That is"
    else:
        name = metric_words(metric).name
        start = f"The {name if ':' in metric else 'mean ' + name} is {show(high)}, against {show(low)} for "
        start += f"“{pair.lower}”. That is"
    more = f"{show(difference.estimate)} {'more per 10,000' if rate else 'longer'}"
    limits = interval(difference.lower, difference.upper, show)
    if ratio.estimate is None:
        least = f", and at least {number(ratio.lower)} times the rate" if ratio.lower and rate else ""
        return f"{start} {more} ({view.level} interval {limits}){least}."
    times = f"{number(ratio.estimate)} times {'as often' if rate else 'as long'}"
    return f"{start} {times} ({view.level} interval {interval(ratio.lower, ratio.upper)}), or {more} ({limits})."


def size(view: View, finding: Finding) -> str:
    """How large a significant gap is, and how sure that is."""
    if finding.pair:
        return _pair_size(view, finding, finding.pair)
    if row := finding.to_overall:
        metric, value = finding.outcome.metric, finding.value(row.group)
        own = f"{lay_format(metric)(value)} {lay_unit(metric)}".strip() + ", " if value is not None else ""
        return (
            f"“{row.group}” has {own}{number(row.estimate)} times the figure for all groups together "
            f"({view.level} interval {interval(row.lower, row.upper)}). No two groups stand apart on their "
            "own."
        )
    known = any(_beyond_parity(row) for row in finding.summaries)
    return f"Some groups differ, but the data do not show which{'' if known else ', or by how much'}."


def _beyond_parity(summary: DifferentialRow) -> bool:
    return summary.lower is not None and summary.lower > (0 if summary.measure == "gini" else 1)


def higher_still(finding: Finding) -> str:
    """A sentence for a group whose estimate is above the worst served one's, without a significant gap."""
    worst = finding.value(finding.worst)
    above = [
        group
        for group, value in finding.groups.items()
        if worst is not None and not value.withheld and (value.estimate or 0) > worst
    ]
    return f"The estimate is higher still for {quoted(above, 3)}, but less certain." if above else ""


def chance_caveat(finding: Finding) -> str:
    """A sentence for pairs whose interval leaves out parity, but which are not significant."""
    alone = [pair for pair in finding.pairs if pair.stands_out_alone]
    if not alone:
        return ""
    first = f"“{alone[0].higher}” over “{alone[0].lower}” ({finding.variable})"
    which = f"the gap of {first}" if len(alone) == 1 else f"{len(alone)} gaps, such as {first},"
    return (
        f"Taken alone, {which} would stand out; among {len(finding.pairs):,} comparisons "
        f"{'it' if len(alone) == 1 else 'they'} may be chance."
    )


def baseline_caveat(finding: Finding) -> str:
    """A sentence for a variable whose groups were all set against one of them."""
    common = set.intersection(*({pair.higher, pair.lower} for pair in finding.pairs)) if finding.pairs else set()
    if len(common) != 1:
        return ""
    return f"By {finding.variable}, groups were compared with “{common.pop()}” and not with each other."


def other_pairs(finding: Finding) -> str:
    significant = [pair for pair in finding.pairs if pair.significant]
    if len(significant) < 2:
        return ""
    others = list(dict.fromkeys(pair.higher for pair in significant if pair.higher != finding.worst))
    also = f" Also higher than at least one other group: {quoted(others, 6)}." if others else ""
    return f"Significant pairs: {len(significant):,} of {len(finding.pairs):,}.{also}"


def importance(view: View, finding: Finding) -> str:
    """The leading pair against the plan's effect magnitude."""
    effect = view.effect(finding.outcome.metric)
    if effect is None or finding.pair is None:
        return ""
    parts = []
    for measure, limit in (("ratio", effect.ratio), ("difference", effect.difference)):
        row = finding.pair.rows.get(measure)
        if row is None or limit is None or row.operational is None:
            continue
        shown = stated(limit) if measure == "ratio" else value_format(finding.outcome.metric, measure)(limit)
        mark = f"the {measure} of {shown} that the plan says matters"
        more = f"; about {row.more_subjects:,} more people a group would tell" if row.more_subjects else ""
        parts.append(
            {
                "exceeds": f"The gap is beyond {mark}.",
                "within": f"The gap is smaller than {mark}.",
                "inconclusive": f"It is not settled whether the gap reaches {mark}{more}.",
            }[row.operational]
        )
    return " ".join(parts)


def survival(checks: Sequence[RobustnessRow]) -> str:
    """Which checks a finding does not survive."""
    lost = [CHECKS[row.check] for row in checks if not row.survives]
    return f"The finding does not hold {' or '.join(lost)}." if lost else ""


def survival_mark(checks: Sequence[RobustnessRow]) -> Mark:
    held = sum(row.survives for row in checks)
    return Mark(f"Survives {held} of {counted(len(checks), 'check')}", "quiet" if held == len(checks) else "unsure")


_OPERATIONAL = {
    "exceeds": Mark("Large enough to matter", "bad"),
    "inconclusive": Mark("May matter", "unsure"),
    "within": Mark("Too small to matter, by the plan", "good"),
}


def _marks(finding: Finding) -> Iterator[Mark]:
    yield Mark("Statistically significant", "bad")
    verdicts = {row.operational for row in finding.pair.rows.values()} if finding.pair else set()
    if mark := next((mark for verdict, mark in _OPERATIONAL.items() if verdict in verdicts), None):
        yield mark
    if finding.checks:
        yield survival_mark(finding.checks)
    names = (finding.pair.higher, finding.pair.lower) if finding.pair else (finding.worst,)
    sizes = [size for name in names if name in finding.groups and (size := finding.groups[name].subjects)]
    if sizes and min(sizes) < _FEW_PEOPLE:
        yield Mark(f"Only {min(sizes)} people in one group", "unsure")


def card(view: View, finding: Finding, more: str = "", aside: str = "", name_system: bool = False) -> Card:
    metric = finding.outcome.metric
    shown = [finding.pair.higher, finding.pair.lower] if finding.pair else [finding.worst or ""]
    values = [(group, value) for group in shown if (value := finding.value(group)) is not None]
    top = max((value for _, value in values), default=0) or 1
    return Card(
        headline(finding),
        " ".join(filter(None, [size(view, finding), higher_still(finding), more])),
        [*[Mark(capital(system_name(finding.outcome.system)), "quiet")] * name_system, *_marks(finding)],
        [Bar(name, lay_format(metric)(value), value / top) for name, value in values if len(values) > 1],
        lay_unit(metric) or metric_words(metric).name,
        aside,
    )


def blind_spot(rows: Sequence[DetectableRow]) -> str:
    """The smallest detectable ratio, from the strongest comparison to the weakest."""
    ratios = sorted(row.ratio for row in rows if row.ratio is not None)
    if not ratios:
        # Where nobody had an error, no ratio can be stated.
        gaps = sorted(row.difference for row in rows if row.difference is not None and is_rate(row.metric))
        if gaps:
            return f"{' to '.join(dict.fromkeys(map(per_10000, (gaps[0], gaps[-1]))))} per 10,000"
        return "any size" if rows else ""
    least, most = (number(ratio, 3 if ratio < 1.1 else 2) for ratio in (ratios[0], ratios[-1]))
    if len(ratios) < len(rows):
        return f"{least} times (for some pairs, of any size)"
    return f"{least} times" if least == most else f"{least} to {most} times"


def nothing_found(findings: Sequence[Finding]) -> str:
    """For variables without a significant gap. That is never worded as equality."""
    names = [finding.variable for finding in findings]
    if not names:
        return ""
    sentence = f"No gap stood out from chance by {listed(names, joiner='or')}."
    spot = blind_spot([row for finding in findings for row in finding.detectable])
    if not spot:
        return f"{sentence} That does not show that the groups are served equally."
    missed = "Gaps of any size" if spot == "any size" else f"Gaps below {spot}"
    return f"{sentence} {missed} could have been missed."
