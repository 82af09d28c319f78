"""What the measured rates would mean in a deployment whose users, or whose gallery, are another mix of the groups.

- `view` holds the result's tables (`view.results`) and look-ups into them.
  `view.confidence_label` is the confidence level as text, such as "95%".
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
- The plan's `deployment` gives each group's share of the users (`shares`), its people in the `gallery`, and the number
  of `attempts` for which to expect errors.
- A projection `from_gallery` is an FPIR for that gallery, worked out from 1:1 comparisons. It may have both limits and
  no estimate, or only an upper limit, and its note then says why.
"""

from collections.abc import Iterator, Sequence

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.plan.analysis import Deployment
from evenmatch.report.document import (
    EMPTY_SECTION,
    LONG_TABLE,
    Block,
    Cell,
    Ditto,
    Fold,
    Section,
    SummaryRow,
    Table,
    Text,
    banded,
    number_columns,
)
from evenmatch.report.sections.explanation import system_band
from evenmatch.report.sections.layout import Footnotes
from evenmatch.report.view import View
from evenmatch.report.wording import (
    EVERYONE,
    bare_percent,
    count,
    interval,
    listed,
    number,
    people,
    percent,
    stated_percent,
    systems_named,
)
from evenmatch.result.base import grouped
from evenmatch.result.decide import ProjectionRow

_MOST_GROUPS_NAMED = 8
_MOST_DEPARTING_GROUPS_NAMED = 6


def projections_section(view: View) -> Section:
    """Return the section with the systems' projected rates.

    It is empty if the plan describes no deployment, or if the result is a copy made for publishing (`view.public`).
    """
    if view.public or view.plan is None or view.plan.deployment is None:
        return EMPTY_SECTION
    deployment = view.plan.deployment
    blocks: list[Block] = [Text(_assumptions(view, deployment))]
    for sentence, systems in grouped(view.systems, lambda system: _mix_sentence(view, system)).items():
        if sentence:
            whose = f"For {systems_named(systems)}: " if len(systems) < len(view.systems) else ""
            blocks.append(Text(whose + sentence))
    table = _projections_table(view, deployment, with_groups=True)
    if len(table.rows) > LONG_TABLE:
        blocks += [_projections_table(view, deployment, with_groups=False), Fold("Projected rates by group", [table])]
    else:
        blocks.append(table)
    return Section("Projections to the deployment", blocks)


def _assumptions(view: View, deployment: Deployment) -> str:
    """Return the paragraph on what the projections assume, and on the users and the gallery that the plan states."""
    text = (
        "These are projections, not measurements. They hold if each group’s users fare like its tested people, with "
        "the same equipment and threshold."
    )
    users = [f"“{group}” ({stated_percent(share)})" for group, share in deployment.shares.items() if share]
    if users:
        text += f" By {deployment.variable}, the users are {listed(users, _MOST_GROUPS_NAMED)}."

    gallery = [f"“{group}” ({size:,})" for group, size in deployment.gallery.items() if size]
    if gallery and any(row.from_gallery for row in view.results.projections):
        text += (
            f" The gallery holds {people(sum(deployment.gallery.values()))}: {listed(gallery, _MOST_GROUPS_NAMED)}. "
            "Its FPIR is the share of searches for someone who is not enrolled that raise a false alert. It is worked "
            "out from 1:1 comparisons, so it does not hold for an engine that normalises its scores, and is no "
            "measured FPIR (6.6)."
        )
    elif gallery:
        text += " No system is 1:1, so nothing is projected for the gallery."
    return text


def _mix_sentence(view: View, system: str) -> str:
    """Return a warning if the people on whom a system was tested are not the users' mix, and otherwise ""."""
    departures = [
        f"“{row.group}” is {percent(row.sample_share)} of the sample and {percent(row.stated_share)} of the users"
        for row in view.rows(view.results.representation, system)
        if row.departs
    ]
    if not departures:
        return ""
    named = "; ".join(departures[:_MOST_DEPARTING_GROUPS_NAMED])
    return (
        f"The tested people are not the users’ mix (6.10.2): {named}. "
        "So the measured rates for everyone may not carry over."
    )


def _projections_table(view: View, deployment: Deployment, with_groups: bool) -> Table:
    """Return the table of each system's projected rates, and of the numbers of errors to expect.

    Only FMR, FNMR, FPIR and FNIR have rows for the groups, and only `with_groups`.
    """
    footnotes = Footnotes()
    parts = []
    for system in view.systems:
        by_metric = grouped(view.rows(view.results.projections, system), lambda row: row.metric)
        rows: list[list[Cell]] = []
        for metric in sorted(by_metric, key=metric_order):
            is_main_error_rate = metric_entry(metric).error_type is not None
            shown = by_metric[metric] if with_groups and is_main_error_rate else by_metric[metric][:1]
            rows.extend(_metric_rows(shown, footnotes))
        parts.append((system_band(view, system), rows))

    remarks = []
    if deployment.attempts and deployment.shares:
        remarks.append(f"Errors are expected in {count(deployment.attempts)} trials of each metric’s own kind.")
    numeric_columns = number_columns("Share, %", "Projected, %", f"{view.confidence_label} interval", "Expected errors")
    return Table(
        "Projected rates" if with_groups else "Projected rates for everyone",
        ["Metric", "Group", *numeric_columns, "Note"],
        banded(parts),
        notes=[*remarks, *footnotes.texts],
        name="projections" if with_groups else "projections everyone",
    )


def _metric_rows(projections: Sequence[ProjectionRow], footnotes: Footnotes) -> Iterator[list[Cell]]:
    """Yield one metric's rows, starting with everyone's."""
    first = projections[0]
    entry = metric_entry(first.metric)
    title = f"{entry.label} in the gallery" if first.from_gallery else entry.label
    for row in projections:
        cells: list[Cell] = [
            title if row is first else Ditto(title),
            EVERYONE if row.group is None else row.group,
            "" if row.share is None else bare_percent(row.share),
            "no estimate" if row.estimate is None and row.upper is not None else bare_percent(row.estimate),
            interval(row.lower, row.upper, bare_percent),
            _expected_errors(row),
            footnotes.cite(row.note),
        ]
        yield SummaryRow(cells) if row.group is None else cells


def _expected_errors(row: ProjectionRow) -> str:
    """Return the number of errors to expect or, for a rate without an estimate, what is known of its limits."""
    if row.expected_errors is None and row.expected_errors_upper is not None:
        return interval(row.expected_errors_lower, row.expected_errors_upper, _number_of_errors)
    return _number_of_errors(row.expected_errors)


def _number_of_errors(errors: float | None) -> str:
    """Return an expected number of errors as a whole number, or with two significant digits if it is under ten."""
    if errors is None:
        return ""
    return count(round(errors)) if errors >= 10 else number(errors, digits=2)
