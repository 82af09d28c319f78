"""The figure of one metric: forest plots with a line for each group, under a subheading for each variable.

One system gets a plot of the groups' values, beside one of their ratios to a reference group. Several systems get a
plot of the values each, side by side on one scale.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`). `view.confidence_label` is the confidence level as text, such as "95%".
- A `Finding` is what the tests say of one metric of one system by one demographic variable. `MetricFindings` holds a
  metric's findings for all variables.
- A *withheld* group has figures but enters no comparison, for instance because it has too few people.
- A metric is *exploratory* if the plan lists its metrics and this one is not among them.
- A finding's `pairs` are the pairs of groups that were compared. A pair's `higher` and `lower` are its groups' names.
- An *intersection* is a variable that crosses others, such as sex with age. Any other variable is *plain*.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import GroupPair, SystemMetric, reversed_span, span_of
from evenmatch.findings.metric_kinds import is_percentile, is_rate
from evenmatch.findings.metrics import MetricFindings
from evenmatch.plan.labels import MISSING
from evenmatch.report.document import Figure, Picture
from evenmatch.report.plots.forest import ForestLine, LineKind, Panel, forest, forest_panels
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import (
    NumberFormat,
    capital,
    chart_title,
    counted,
    listed,
    paragraph,
    stated,
    value_format,
)
from evenmatch.result.base import Span, grouped
from evenmatch.result.values import Value

MOST_PANELS = 4
"""This many systems stand side by side in one picture."""
_MOST_SYSTEMS = 12
_LINES_ON_A_PAGE = 46
_FEWEST_LINES_FOR_A_PART = 13
"""A variable that does not fit whole is drawn in part only if this many lines are left."""

_LinesByVariable = Mapping[str, Sequence[ForestLine]]


def forest_figure(view: View, system_metric: SystemMetric, most_lines: int = _LINES_ON_A_PAGE) -> Figure:
    """Return the figure of a metric, with at most `most_lines` lines. It has no pictures if no group has a value."""
    metric_findings = view.findings.of(system_metric)
    findings = metric_findings.by_variable
    room = _room_by_variable(_worth_drawing(metric_findings), most_lines)
    if not room:
        return Figure("", [])

    values = {}
    ratios = {}
    for finding in findings:
        if finding.variable in room:
            reference = _reference_group(view, finding)
            groups = _groups_that_fit(finding, reference, room[finding.variable])
            values[finding.variable] = [_value_line(finding, group) for group in groups]
            ratios[finding.variable] = _ratio_lines(finding, groups, reference)

    picture, caption = _plot_of_values(view, metric_findings, values)
    pictures = [picture]
    sentences = [caption]
    if any(line.span.estimate for line in _all_lines(ratios)):
        picture, caption = _plot_of_ratios(view, system_metric, ratios)
        pictures.append(picture)
        sentences.append(caption)

    if any(finding.compared and view.withheld_groups(system_metric, finding.variable) for finding in findings):
        sentences.append("Withheld groups are in the table only.")
    drawable = sum(len(_drawable_groups(finding)) for finding in findings)
    left_out = drawable - sum(room.values())
    if left_out:
        sentences.append(f"To save room, this leaves out {left_out:,} of the {drawable:,} groups.")
    return Figure(paragraph(*sentences), pictures, [topic("rates", system_metric.metric, system_metric.system)])


def systems_figure(
    view: View, metric: str, systems: Sequence[str], variables: Sequence[str], most_lines: int = _LINES_ON_A_PAGE
) -> Figure:
    """Return the figure with a panel for each of these systems. It has no pictures if no group has a value."""
    drawn = systems[:_MOST_SYSTEMS]
    of_systems = [view.findings.of(SystemMetric(system, metric)) for system in drawn]
    findings = [finding for own in of_systems for finding in own.by_variable if finding.variable in variables]
    by_variable = grouped(findings, lambda finding: finding.variable)
    # Where there is no room for all groups, the system with the firmest gap in a variable says which are drawn.
    leading = [min(alike, key=_firmest_first) for alike in by_variable.values()]
    room = _room_by_variable(leading, most_lines)
    if not room:
        return Figure("", [])

    groups = {}
    drawable = 0
    for finding in leading:
        of_any_system = dict.fromkeys(group for own in by_variable[finding.variable] for group in _drawable_groups(own))
        drawable += len(of_any_system)
        if room.get(finding.variable) == len(_drawable_groups(finding)):
            groups[finding.variable] = list(of_any_system)
        elif finding.variable in room:
            groups[finding.variable] = _groups_that_fit(finding, None, room[finding.variable])

    panels = [_panel(metric_findings, groups) for metric_findings in of_systems]
    entry = metric_entry(metric)
    pictures = []
    for start in range(0, len(panels), MOST_PANELS):
        row = panels[start : start + MOST_PANELS]
        names = listed([panel.title for panel in row])
        alt = f"Forest plots of each group’s {entry.name} for {names}. The tables give every value."
        title = _title_of_values(metric)
        pictures.append(forest_panels(row, title, alt, percent=is_rate(metric), name=f"forest {metric}"))
    lines = [line for panel in panels for line in _all_lines(panel.parts)]
    sentences = [
        f"{entry.title}, with {view.confidence_label} intervals. Plots that stand side by side have one scale.",
        _legend_of_values(lines, has_guide=any(panel.guide is not None for panel in panels)),
    ]
    left_out = drawable - sum(map(len, groups.values()))
    if left_out:
        sentences.append(f"To save room, this leaves out {left_out:,} of the {drawable:,} groups.")
    if len(drawn) < len(systems):
        sentences.append(
            f"To save room, it leaves out {counted(len(systems) - len(drawn), 'system')}, which the tables have."
        )
    return Figure(paragraph(*sentences), pictures, [topic("rates", metric, system) for system in drawn])


def _firmest_first(finding: Finding) -> tuple[bool, int, int]:
    """Return the key that sorts findings by their rank, and those without one by the most groups to draw."""
    return finding.row is None, finding.rank, -len(_drawable_groups(finding))


def _panel(metric_findings: MetricFindings, groups: Mapping[str, Sequence[str]]) -> Panel:
    """Return one system's panel, with a line for these groups of each variable."""
    finding_of = {finding.variable: finding for finding in metric_findings.by_variable}
    parts: dict[str, list[ForestLine]] = {}
    for variable, names in groups.items():
        finding = finding_of.get(variable)
        parts[variable] = []
        for group in names:
            if finding is None or finding.estimate_of(group) is None:
                parts[variable].append(ForestLine(group, Span(None, None, None), "plain", "no figure"))
            else:
                parts[variable].append(_value_line(finding, group))
    return Panel(metric_findings.system_metric.system, parts, _everyone(metric_findings))


def _worth_drawing(metric_findings: MetricFindings) -> Sequence[Finding]:
    """Return the findings of the variables to draw, which is usually all of them.

    If the metric is exploratory and a plain variable shows a gap, the intersections are left out as likely repeats.
    """
    plain = [finding for finding in metric_findings.by_variable if not finding.is_intersection]
    if metric_findings.exploratory and any(finding.significant for finding in plain):
        return plain
    return metric_findings.by_variable


def _drawable_groups(finding: Finding) -> dict[str, Value]:
    """Return the groups that have a value.

    Withheld groups would crowd out the rest, so they are included only if no two groups were compared.
    """
    return {
        group: value
        for group, value in finding.groups.items()
        if value.estimate is not None and not (value.withheld and finding.compared)
    }


def _room_by_variable(findings: Sequence[Finding], most_lines: int) -> dict[str, int]:
    """Share out `most_lines`, and return how many groups each variable may draw. Its name takes one more line.

    Variables with a significant gap are served first, but any that would take over half of the lines is served after
    all the smaller ones. A variable that gets no lines is not in the result.
    """

    def serving_order(finding: Finding) -> tuple[bool, bool]:
        return len(_drawable_groups(finding)) > most_lines / 2, not finding.significant

    lines_left = most_lines
    room = {}
    for finding in sorted(findings, key=serving_order):
        wanted = len(_drawable_groups(finding))
        if wanted and (wanted < lines_left or lines_left >= _FEWEST_LINES_FOR_A_PART):
            room[finding.variable] = min(wanted, lines_left - 1)
            lines_left -= room[finding.variable] + 1
    return room


def _reference_group(view: View, finding: Finding) -> str | None:
    """Choose the group that the others' ratios are drawn against, or None if no groups were compared.

    Each of these preferences breaks the ties of the one before it: the plan's baseline group; the group that is in most
    pairs; a group whose value is above 0; the lower group of the finding's leading significant pair; the largest group.
    """
    pair_counts = Counter[str]()
    for pair in finding.pairs:
        pair_counts.update([pair.higher, pair.lower])
    baseline = None
    if view.plan and finding.variable in view.plan.variable_names:
        baseline = view.plan.baseline_of(finding.variable)

    def preference(group: str) -> tuple[bool, int, bool, bool, int]:
        """Return the group's standing in each preference in turn. The highest tuple wins."""
        is_lower_of_leading_pair = finding.leading_pair is not None and group == finding.leading_pair.lower
        people = finding.groups[group].subjects if group in finding.groups else None
        return (
            group == baseline,
            pair_counts[group],
            bool(finding.estimate_of(group)),
            is_lower_of_leading_pair,
            people or 0,
        )

    return max(pair_counts, key=preference, default=None)


def _groups_that_fit(finding: Finding, reference: str | None, room: int) -> list[str]:
    """Return at most `room` groups in their usual order, keeping the reference and then the highest compared ones."""
    groups = _drawable_groups(finding)

    def priority(group: str) -> tuple[bool, bool, float]:
        return group != reference, groups[group].withheld, -(groups[group].estimate or 0)

    kept = set(sorted(groups, key=priority)[:room])
    return [group for group in groups if group in kept]


def _value_line(finding: Finding, group: str) -> ForestLine:
    """Return the line of a group's own value, in which the worst served group is marked as significant.

    The people with no value for the variable (`MISSING`) are drawn like a withheld group.
    """
    value = finding.groups[group]
    kind: LineKind = "plain"
    if value.withheld or group == MISSING:
        kind = "withheld"
    elif group == finding.worst:
        kind = "significant"
    return ForestLine(group, span_of(value), kind)


def _ratio_lines(finding: Finding, groups: Sequence[str], reference: str | None) -> list[ForestLine]:
    """Return the lines of these groups' ratios to the reference. A group without one has a remark in its place."""
    pairs_with_reference: dict[str, GroupPair] = {}
    for pair in finding.pairs:
        if pair.lower == reference:
            pairs_with_reference[pair.higher] = pair
        elif pair.higher == reference:
            pairs_with_reference.setdefault(pair.lower, pair)

    lines = []
    for group in groups:
        if group in pairs_with_reference:
            lines.append(_ratio_line(group, pairs_with_reference[group]))
        else:
            remark = "reference" if group == reference else "not compared"
            lines.append(ForestLine(group, Span(estimate=None, lower=None, upper=None), "plain", remark))
    return lines


def _ratio_line(group: str, pair: GroupPair) -> ForestLine:
    """Return the line of a group's ratio to the other group of a pair."""
    if group == pair.higher:
        return ForestLine(group, pair.span("ratio"), "significant" if pair.significant else "plain")
    ratio = reversed_span(pair.span("ratio"), "ratio")
    return ForestLine(group, ratio, "significantly_lower" if pair.significant else "plain")


def _everyone(metric_findings: MetricFindings) -> float | None:
    """Return everyone's value, at which a plot of the groups has a dashed line.

    Everyone's FMR includes pairs of people from different groups, and a group's FMR does not. So it gets no line.
    """
    if metric_findings.overall is None or metric_entry(metric_findings.system_metric.metric).has_two_people:
        return None
    return metric_findings.overall.estimate


def _title_of_values(metric: str) -> str:
    """Return the heading of a plot of the groups' values."""
    name = metric_entry(metric).name
    if is_rate(metric):
        return chart_title(metric)
    return f"{capital(name)}, seconds" if is_percentile(metric) else f"Mean {name}, seconds"


def _legend_of_values(lines: Sequence[ForestLine], has_guide: bool) -> str:
    """Say what the markers and the dashed line in a plot of the groups' values mean."""
    kinds = {line.kind for line in lines}
    sentences = []
    if "significant" in kinds:
        sentences.append("Diamond: the group that fared worst, in a gap or a lead.")
    if "withheld" in kinds:
        sentences.append("Cross: not compared.")
    if has_guide:
        sentences.append("Dashed line: everyone.")
    return paragraph(*sentences)


def _plot_of_values(view: View, metric_findings: MetricFindings, lines: _LinesByVariable) -> tuple[Picture, str]:
    """Return the plot of the groups' values, and its part of the caption."""
    system, metric = metric_findings.system_metric
    entry = metric_entry(metric)
    everyone = _everyone(metric_findings)
    picture = forest(
        lines,
        _title_of_values(metric),
        _alt_text(f"Forest plot of each group’s {entry.name}", lines, value_format(metric)),
        guide=everyone,
        percent=is_rate(metric),
        name=view.file_name("forest", metric_findings.system_metric),
    )
    opening = f"{entry.title}{view.caption_suffix(system)}, with {view.confidence_label} intervals."
    return picture, paragraph(opening, _legend_of_values(_all_lines(lines), has_guide=everyone is not None))


def _plot_of_ratios(view: View, system_metric: SystemMetric, lines: _LinesByVariable) -> tuple[Picture, str]:
    """Return the plot of the groups' ratios to the reference, and its part of the caption."""
    effect = view.effect(system_metric.metric)  # The size of gap that the plan says matters.
    ratio_that_matters = effect.ratio if effect else None
    show = value_format(system_metric.metric, "ratio")
    picture = forest(
        lines,
        "Ratio to the reference group",
        _alt_text("Forest plot of each group’s ratio to the reference group", lines, show),
        guide=1,  # The dashed line at the ratio of equal groups.
        band=(1 / ratio_that_matters, ratio_that_matters) if ratio_that_matters else None,
        log=True,
        name=view.file_name("ratios", system_metric),
    )

    sentences = []
    if any(line.kind != "plain" for line in _all_lines(lines)):
        sentences.append("A ratio with a diamond is significant.")
    if ratio_that_matters:
        sentences.append(f"Shaded: under the ratio of {stated(ratio_that_matters)} that matters.")
    return picture, paragraph(*sentences)


def _all_lines(lines: _LinesByVariable) -> list[ForestLine]:
    return [line for variable_lines in lines.values() for line in variable_lines]


def _alt_text(description: str, lines: _LinesByVariable, show: NumberFormat) -> str:
    """Describe a plot for a reader who cannot see it, with its lowest and highest compared groups."""
    estimates = [
        (line.span.estimate, line.name)
        for line in _all_lines(lines)
        if line.span.estimate is not None and line.kind != "withheld"
    ]
    if not estimates:
        return f"{description}."
    lowest, lowest_group = min(estimates)
    highest, highest_group = max(estimates)
    return (
        f"{description}, from {show(lowest)} for {lowest_group} to {show(highest)} for {highest_group}. "
        "The tables give every value."
    )
