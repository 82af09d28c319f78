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
from evenmatch.report.document import EMPTY_SECTION, Block, Cell, Section, Table, Text, folded_if_long, number_columns
from evenmatch.report.sections.layout import Footnotes, under_system_heading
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
)
from evenmatch.result.base import grouped
from evenmatch.result.decide import ProjectionRow

_MOST_GROUPS_NAMED = 8
_MOST_DEPARTING_GROUPS_NAMED = 6


def projections_section(view: View) -> Section:
    """Return the section with each system's projected rates.

    It is empty if the plan describes no deployment, or if the result is a copy made for publishing (`view.public`).
    """
    if view.public or view.plan is None or view.plan.deployment is None:
        return EMPTY_SECTION
    deployment = view.plan.deployment
    blocks: list[Block] = [Text(_assumptions(view, deployment))]
    for system in view.systems:
        blocks += under_system_heading(view, system, _system_blocks(view, deployment, system))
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


def _system_blocks(view: View, deployment: Deployment, system: str) -> Iterator[Block]:
    """Yield a warning if the tested people are not the users' mix, and one system's table of projected rates."""
    departures = [
        f"“{row.group}” is {percent(row.sample_share)} of the sample and {percent(row.stated_share)} of the users"
        for row in view.rows(view.results.representation, system)
        if row.departs
    ]
    if departures:
        named = "; ".join(departures[:_MOST_DEPARTING_GROUPS_NAMED])
        yield Text(
            f"The tested people are not the users’ mix (6.10.2): {named}. "
            "So the measured rates for everyone may not carry over."
        )
    yield folded_if_long(_projections_table(view, deployment, system))


def _projections_table(view: View, deployment: Deployment, system: str) -> Table:
    """Return the table of one system's projected rates, and of the numbers of errors to expect."""
    by_metric = grouped(view.rows(view.results.projections, system), lambda row: row.metric)
    footnotes = Footnotes()
    rows: list[list[Cell]] = []
    for metric in sorted(by_metric, key=metric_order):
        rows.extend(_metric_rows(by_metric[metric], footnotes))

    remarks = []
    if deployment.attempts and deployment.shares:
        remarks.append(f"Errors are expected in {count(deployment.attempts)} trials of each metric’s own kind.")
    numeric_columns = number_columns("Share, %", "Projected, %", f"{view.confidence_label} interval", "Expected errors")
    return Table(
        f"Projected rates{view.caption_suffix(system)}",
        ["Metric", "Group", *numeric_columns, "Note"],
        rows,
        notes=[*remarks, *footnotes.texts],
        name=f"projections {view.system_label(system)}",
    )


def _metric_rows(projections: Sequence[ProjectionRow], footnotes: Footnotes) -> Iterator[list[Cell]]:
    """Yield one metric's rows, starting with everyone's. Only FMR, FNMR, FPIR and FNIR have rows for the groups."""
    first = projections[0]
    entry = metric_entry(first.metric)
    title = f"{entry.label} in the gallery" if first.from_gallery else entry.label
    is_main_error_rate = entry.error_type is not None
    shown = projections if is_main_error_rate else [first]
    for row in shown:
        yield [
            title if row is first else "",
            EVERYONE if row.group is None else row.group,
            "" if row.share is None else bare_percent(row.share),
            "no estimate" if row.estimate is None and row.upper is not None else bare_percent(row.estimate),
            interval(row.lower, row.upper, bare_percent),
            _expected_errors(row),
            footnotes.cite(row.note),
        ]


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
